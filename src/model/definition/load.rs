//! A job's `[load]`. The same types travel in an order, with their templates filled in.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::sieve::Sieve;
use super::transfer::Verify;
use super::values::{file_address, one_or_more, recipients};
use crate::model::column::{ColumnType, column_name};
use crate::model::conversion::Wrapping;
use crate::model::file_address::FileAddress;
use crate::model::period::Period;
use crate::model::state::words;
use crate::model::table::TableName;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Load {
    pub query: Option<String>,
    #[serde(default)]
    pub max_rejects: u64,
    /// The most memory that the query may hold before it spills to disk.
    pub memory_mb: Option<u32>,
    /// How long a copy of the source files is kept, from which the load can be run again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_extract: Option<Period>,
    pub from: BTreeMap<String, FileSource>,
    #[serde(default)]
    pub checks: Vec<Check>,
    pub into: LoadTarget,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum LoadTarget {
    Table(Box<TableTarget>),
    File(FileTarget),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileTarget {
    #[serde(deserialize_with = "file_address")]
    pub file: String,
    pub format: Option<Format>,
    pub header: Option<bool>,
    pub delimiter: Option<char>,
    #[serde(default, deserialize_with = "recipients", skip_serializing_if = "Vec::is_empty")]
    pub recipients: Vec<String>,
    #[serde(default)]
    pub armor: bool,
    #[serde(default)]
    pub verify: Verify,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSource {
    #[serde(deserialize_with = "file_address")]
    pub file: String,
    pub format: Option<Format>,
    #[serde(default)]
    pub columns: Vec<Column>,
    pub header: Option<bool>,
    pub delimiter: Option<String>,
    /// Empty for files that quote nothing.
    pub quote: Option<String>,
    pub encoding: Option<String>,
    #[serde(default)]
    pub skip_lines: u32,
    /// Takes the spaces off unquoted text.
    pub trim: Option<bool>,
    /// Unquoted words that stand for NULL.
    #[serde(default, deserialize_with = "one_or_more")]
    pub nulls: Vec<String>,
    pub decimal_mark: Option<char>,
    pub thousands_mark: Option<char>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Column {
    pub name: String,
    #[serde(default, rename = "type")]
    pub kind: ColumnType,
    /// For dates and times, as `strftime` writes it.
    pub format: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub name: String,
    pub rule: String,
    #[serde(default)]
    pub on_failure: CheckFailure,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TableTarget {
    pub table: String,
    pub mode: Mode,
    pub connection: Option<String>,
    #[serde(rename = "where")]
    pub slice: Option<String>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub key: Vec<ColumnName>,
    pub surrogate: Option<ColumnName>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub type1: Vec<ColumnName>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub type2: Vec<ColumnName>,
    pub effective: Option<ColumnName>,
    /// Makes each member's first version valid from the beginning of time.
    #[serde(default)]
    pub backdate_first: bool,
    #[serde(default)]
    pub close_missing: bool,
    pub max_closed_share: Option<f64>,
    pub on_duplicate: Option<OnDuplicate>,
    /// How long the rows that this load overwrites or deletes are kept.
    pub undo_days: Option<u16>,
    #[serde(default)]
    pub lookups: Vec<Lookup>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    pub dimension: String,
    /// From the load's columns to the dimension's.
    #[serde(deserialize_with = "column_pairs")]
    pub on: BTreeMap<ColumnName, ColumnName>,
    pub as_of: Option<ColumnName>,
    /// The dimension's own key column. By default that of the job that loads it, or else its primary key.
    pub surrogate: Option<ColumnName>,
    pub into: Option<ColumnName>,
    #[serde(default)]
    pub missing: Missing,
}

words! {
    pub enum Format {
        Csv,
    }

    pub enum Mode {
        Append,
        Replace,
        Dimension,
        Fact,
    }

    #[derive(Default)]
    pub enum CheckFailure {
        #[default]
        Reject,
        Warn,
        Fail,
    }

    #[derive(Default)]
    pub enum OnDuplicate {
        #[default]
        Skip,
        Update,
        Fail,
    }

    #[derive(Default)]
    pub enum Missing {
        #[default]
        Reject,
        Unknown,
    }
}

/// A column that a definition refers to, in lower case with underscores however it was typed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(from = "String")]
pub struct ColumnName(String);

impl From<String> for ColumnName {
    fn from(text: String) -> Self {
        Self(column_name(&text))
    }
}

impl std::ops::Deref for ColumnName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for ColumnName {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ColumnName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Load {
    pub fn table(&self) -> Option<&TableTarget> {
        if let LoadTarget::Table(table) = &self.into { Some(table) } else { None }
    }

    pub fn file(&self) -> Option<&FileTarget> {
        if let LoadTarget::File(file) = &self.into { Some(file) } else { None }
    }

    /// The settings that may hold `{{ name }}`, each with its key.
    pub fn templates(&mut self) -> Vec<(String, &mut String)> {
        let mut all: Vec<_> =
            self.from.iter_mut().map(|(name, source)| (format!("load.from.{name}.file"), &mut source.file)).collect();
        match &mut self.into {
            LoadTarget::Table(target) => {
                all.push(("load.into.table".to_owned(), &mut target.table));
                let lookups = target.lookups.iter_mut().enumerate();
                all.extend(
                    lookups
                        .map(|(index, lookup)| (format!("load.into.lookups.{index}.dimension"), &mut lookup.dimension)),
                );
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

impl FileTarget {
    pub fn is_encrypted(&self) -> bool {
        !self.recipients.is_empty() || Wrapping::of(FileAddress::parse(&self.file).name()).0.is_encrypted
    }
}

impl FileSource {
    pub fn has_header(&self) -> bool {
        self.header.unwrap_or(true)
    }
}

impl TableTarget {
    pub fn table(&self) -> TableName {
        self.table.as_str().into()
    }

    /// `vendor_key` for `dim_vendor`, unless it is set.
    pub fn surrogate(&self) -> ColumnName {
        let by_table = || format!("{}_key", self.table().bare().trim_start_matches("dim_")).into();
        self.surrogate.clone().unwrap_or_else(by_table)
    }

    /// The query's columns that these settings refer to, each with the key that does so.
    pub fn column_references(&self) -> Vec<(String, &ColumnName)> {
        let lists = [("key", &self.key), ("type1", &self.type1), ("type2", &self.type2)];
        let listed = lists.into_iter().flat_map(|(key, columns)| columns.iter().map(|column| (key.to_owned(), column)));
        let mut references: Vec<_> =
            listed.chain(self.effective.iter().map(|column| ("effective".to_owned(), column))).collect();
        for (index, lookup) in self.lookups.iter().enumerate() {
            references.extend(lookup.on.keys().map(|column| (format!("lookups.{index}.on"), column)));
            references.extend(lookup.as_of.iter().map(|column| (format!("lookups.{index}.as_of"), column)));
        }
        references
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

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<LoadTarget, A::Error> {
                let mut sieve =
                    Sieve::new(map, &["file", "format", "header", "delimiter", "recipients", "armor", "verify"]);
                let table = Deserialize::deserialize(MapAccessDeserializer::new(&mut sieve));
                match (sieve.caught.keys().next(), &sieve.first_passed) {
                    (None, _) => table.map(LoadTarget::Table),
                    (Some(_), None) => {
                        FileTarget::deserialize(sieve.caught).map(LoadTarget::File).map_err(de::Error::custom)
                    }
                    (Some(_), Some(other)) if sieve.caught.contains_key("file") => {
                        Err(de::Error::custom(format!("`{other}` is not a key of a target that is a `file`")))
                    }
                    (Some(own), Some(_)) => {
                        Err(de::Error::custom(format!("`{own}` is only for a target that is a `file`")))
                    }
                }
            }
        }
        deserializer.deserialize_map(TableOrFile)
    }
}

impl Serialize for Column {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Column {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ShortOrLong;

        impl<'de> Visitor<'de> for ShortOrLong {
            type Value = Column;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a column such as \"amount decimal(15,2)\", or a table with `name` and `type`")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Column, E> {
                let (name, kind) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), "text"));
                Ok(Column { name: name.to_owned(), kind: kind.parse().map_err(E::custom)?, format: None })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Column, A::Error> {
                Column::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(ShortOrLong)
    }
}

fn column_pairs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<ColumnName, ColumnName>, D::Error> {
    struct Pairs;

    impl<'de> Visitor<'de> for Pairs {
        type Value = BTreeMap<ColumnName, ColumnName>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of columns, or a table from the load's columns to the dimension's")
        }

        fn visit_str<E: de::Error>(self, name: &str) -> Result<Self::Value, E> {
            Ok(BTreeMap::from([(name.to_owned().into(), name.to_owned().into())]))
        }

        fn visit_seq<A: SeqAccess<'de>>(self, names: A) -> Result<Self::Value, A::Error> {
            let names = Vec::<ColumnName>::deserialize(SeqAccessDeserializer::new(names))?;
            Ok(names.into_iter().map(|name| (name.clone(), name)).collect())
        }

        fn visit_map<A: MapAccess<'de>>(self, pairs: A) -> Result<Self::Value, A::Error> {
            BTreeMap::deserialize(MapAccessDeserializer::new(pairs))
        }
    }

    deserializer.deserialize_any(Pairs)
}
