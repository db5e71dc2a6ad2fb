//! A job's `[load]`. The same types travel in an order, with their templates filled in.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::sieve::Sieve;
use super::source::{Column, Format, LoadSource, columns_schema};
use super::spellings::{Address, OneOrMore, or_in_short};
use super::target::{ColumnName, TableTarget};
use super::transfer::Verify;
use super::values::{file_address, recipients};
use crate::model::conversion::Wrapping;
use crate::model::file_address::FileAddress;
use crate::model::period::Period;
use crate::model::words::words;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Load {
    /// SQL over the sources. Optional with one source.
    pub query: Option<String>,
    /// With more rejected rows, the load fails.
    #[serde(default)]
    pub max_rejects: u64,
    /// The most memory that the query may hold before it spills to disk.
    pub memory_mb: Option<u32>,
    /// How long a copy of the source files is kept, from which the load can be run again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_extract: Option<Period>,
    /// Its sources, each under the name that the query calls it. None where the rows are made in the warehouse.
    #[serde(default)]
    pub from: BTreeMap<String, LoadSource>,
    /// Columns whose codes go through a mapping.
    #[serde(default)]
    pub conform: Vec<Conform>,
    /// Conditions on each row.
    #[serde(default)]
    pub checks: Vec<Check>,
    /// A table, a list of tables, or a file.
    #[schemars(schema_with = "or_in_short::<LoadTarget, TableTarget>")]
    pub into: LoadTarget,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum LoadTarget {
    /// They are written in this order, in one transaction.
    Tables(Vec<TableTarget>),
    File(FileTarget),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileTarget {
    /// Where it is written.
    #[serde(deserialize_with = "file_address")]
    #[schemars(with = "Address")]
    pub file: String,
    /// By default from the name.
    pub format: Option<Format>,
    /// Whether the first line names the columns.
    pub header: Option<bool>,
    /// By default a comma.
    pub delimiter: Option<char>,
    /// Where each goes in a line of fixed width.
    #[serde(default)]
    #[schemars(schema_with = "columns_schema")]
    pub columns: Vec<Column>,
    /// The keys that it is encrypted to.
    #[serde(default, deserialize_with = "recipients", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMore")]
    pub recipients: Vec<String>,
    /// Writes what it encrypts as ASCII text.
    #[serde(default)]
    pub armor: bool,
    /// How the copy is checked.
    #[serde(default)]
    pub verify: Verify,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// For messages and the record.
    pub name: String,
    /// A SQL condition on a row. NULL fails it.
    pub rule: String,
    /// What becomes of a row that fails it.
    #[serde(default)]
    pub on_failure: CheckFailure,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Conform {
    /// Of the query.
    pub column: ColumnName,
    /// The name of a file under `mappings/`.
    pub mapping: String,
    /// What becomes of a code that the mapping lacks.
    #[serde(default)]
    pub missing: Unmapped,
    /// The mapping's content, which an order gives. The empty code stands for NULL too.
    #[serde(default)]
    pub codes: BTreeMap<String, Option<String>>,
}

words! {
    #[derive(Default)]
    pub enum CheckFailure {
        #[default]
        Reject,
        Warn,
        Fail,
    }

    /// What becomes of a code that its mapping lacks.
    #[derive(Default)]
    pub enum Unmapped {
        #[default]
        Reject,
        Keep,
        /// It becomes NULL.
        Unknown,
        Fail,
    }
}

impl Load {
    pub fn tables(&self) -> &[TableTarget] {
        if let LoadTarget::Tables(tables) = &self.into { tables } else { &[] }
    }

    pub fn tables_mut(&mut self) -> &mut [TableTarget] {
        if let LoadTarget::Tables(tables) = &mut self.into { tables } else { &mut [] }
    }

    /// Each with its key in the job's file.
    pub fn keyed_tables(&self) -> impl Iterator<Item = (String, &TableTarget)> {
        self.tables().iter().enumerate().map(|(index, target)| (key_of(index, self.tables().len()), target))
    }

    pub fn file(&self) -> Option<&FileTarget> {
        if let LoadTarget::File(file) = &self.into { Some(file) } else { None }
    }

    pub fn has_a_watermark(&self) -> bool {
        self.from.values().any(|source| source.watermark.is_some())
    }

    /// Whether a source is read by starting something, which only a run that is sure to load may do.
    pub fn runs_a_source(&self) -> bool {
        self.from.values().any(|source| !source.is_a_file())
    }

    /// The settings that may hold `{{ name }}`, each with its key.
    pub fn templates(&mut self) -> Vec<(String, &mut String)> {
        let mut all = Vec::new();
        for (name, source) in &mut self.from {
            all.extend(source.templates().into_iter().map(|(key, text)| (format!("load.from.{name}.{key}"), text)));
        }
        match &mut self.into {
            LoadTarget::Tables(targets) => {
                let count = targets.len();
                for (index, target) in targets.iter_mut().enumerate() {
                    let own = target.templates().into_iter();
                    all.extend(own.map(|(key, text)| (format!("{}.{key}", key_of(index, count)), text)));
                }
            }
            LoadTarget::File(target) => {
                all.push(("load.into.file".to_owned(), &mut target.file));
                all.extend(
                    target.recipients.iter_mut().map(|recipient| ("load.into.recipients".to_owned(), recipient)),
                );
            }
        }
        all
    }
}

fn key_of(index: usize, tables: usize) -> String {
    if tables == 1 { "load.into".to_owned() } else { format!("load.into.{index}") }
}

impl Conform {
    /// As it is looked up. An accent may have been saved as a character of its own.
    pub fn code(text: Option<&str>) -> Cow<'_, str> {
        let text = text.unwrap_or_default().trim();
        if text.is_ascii() { text.into() } else { text.nfc().collect() }
    }

    pub fn path(&self) -> String {
        format!("mappings/{}.csv", self.mapping.trim_start_matches("mappings/").trim_end_matches(".csv"))
    }
}

impl FileTarget {
    pub const FORMATS: &str = "a file is written as csv, fixed or parquet, and compressed as .gz or .zst";

    pub fn format(&self) -> Format {
        self.format.unwrap_or_else(|| if self.columns.is_empty() { Format::by_name(&self.file) } else { Format::Fixed })
    }

    pub fn is_encrypted(&self) -> bool {
        !self.recipients.is_empty() || Wrapping::of(FileAddress::parse(&self.file).name()).0.is_encrypted
    }
}

impl<'de> Deserialize<'de> for LoadTarget {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TableOrFile;

        impl<'de> Visitor<'de> for TableOrFile {
            type Value = LoadTarget;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a table with `table` or `file`")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, tables: A) -> Result<LoadTarget, A::Error> {
                Some(Vec::deserialize(SeqAccessDeserializer::new(tables))?)
                    .filter(|tables| !tables.is_empty())
                    .map(LoadTarget::Tables)
                    .ok_or_else(|| de::Error::custom("list at least one table"))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<LoadTarget, A::Error> {
                let mut sieve = Sieve::new(
                    map,
                    &["file", "format", "header", "delimiter", "columns", "recipients", "armor", "verify"],
                );
                let table = Deserialize::deserialize(MapAccessDeserializer::new(&mut sieve));
                match (sieve.caught.keys().next(), &sieve.first_passed) {
                    (None, _) => table.map(|table| LoadTarget::Tables(vec![table])),
                    (Some(_), None) => {
                        FileTarget::deserialize(sieve.caught).map(LoadTarget::File).map_err(de::Error::custom)
                    }
                    (Some(_), Some(other)) if sieve.caught.contains_key("file") => {
                        Err(de::Error::custom(format!("`{other}` is not a key of a target that is a `file`")))
                    }
                    // The keys after one that nobody knows have not been seen.
                    (Some(_), Some(other))
                        if table
                            .as_ref()
                            .is_err_and(|error| error.to_string().contains(&format!("unknown field `{other}`"))) =>
                    {
                        Err(de::Error::custom(format!("`{other}` is not a key of a target")))
                    }
                    (Some(own), Some(_)) => {
                        Err(de::Error::custom(format!("`{own}` is only for a target that is a `file`")))
                    }
                }
            }
        }
        deserializer.deserialize_any(TableOrFile)
    }
}
