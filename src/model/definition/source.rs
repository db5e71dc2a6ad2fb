//! A source under `[load.from]`: a file, a command's output, or a query's rows.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::spellings::{Address, OneOrMore, Scalar, or_in_short};
use super::values::{file_address, one_or_more, optional_file_address, scalar};
use crate::model::column::{ColumnType, MAX_PRECISION};
use crate::model::conversion::format_ending;
use crate::model::decimal;
use crate::model::error::{Error, Result};
use crate::model::words::words;

/// What a source's query may call the value from which it is to read.
pub const WATERMARK_PARAM: &str = "watermark";

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LoadSource {
    /// A path, a pattern or a URL.
    #[serde(deserialize_with = "file_address", skip_serializing_if = "String::is_empty")]
    #[schemars(with = "Address")]
    pub file: String,
    /// Its output is read as a file.
    pub command: Option<String>,
    /// Those that the command gets as environment variables.
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub secrets: Vec<String>,
    /// For `query`.
    pub connection: Option<String>,
    /// SQL in that database.
    pub query: Option<String>,
    /// Reads only the rows above the last load.
    pub watermark: Option<Watermark>,
    /// Reads ranges of a column at once.
    pub parallel: Option<Parallel>,
    /// By default from the name.
    pub format: Option<Format>,
    /// Each is `"name type"`, or a table. By default every column is text.
    #[schemars(schema_with = "columns_schema")]
    pub columns: Vec<Column>,
    /// Whether the first line names the columns.
    pub header: Option<bool>,
    /// By default as the header shows.
    pub delimiter: Option<String>,
    /// Empty for files that quote nothing.
    pub quote: Option<String>,
    /// By default UTF-8.
    pub encoding: Option<String>,
    /// Lines above the header.
    pub skip_lines: u32,
    /// Takes the spaces off unquoted text.
    pub trim: Option<bool>,
    /// Unquoted words that stand for NULL.
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub nulls: Vec<String>,
    /// By default a point.
    pub decimal_mark: Option<char>,
    /// By default none.
    pub thousands_mark: Option<char>,
    /// The first of the hundred years for which two digits stand.
    pub century_window: Option<i32>,
    /// For a pattern: whether the files that have been loaded before are read too.
    pub whole: Option<bool>,
    /// Guards its rows as those of an encrypted file are.
    pub confidential: bool,
    /// A pattern for the files in a zip archive.
    pub member: Option<String>,
    /// How many times its own size a compressed file may come to.
    pub max_expansion: Option<u32>,
    /// Of a workbook. By default the first.
    pub sheet: Option<String>,
    /// The XML element that is one row.
    pub record: Option<String>,
    /// For fixed widths with no line ends.
    pub record_length: Option<u32>,
    /// The path of a COBOL copybook.
    pub copybook: Option<String>,
    /// The copybook's content, which an order gives.
    pub copybook_text: Option<String>,
    /// How one of a copybook's records is told from the next.
    pub framing: Option<Framing>,
    /// How `COMP-1` and `COMP-2` are stored.
    pub floats: Option<Floats>,
    /// For a copybook's item, the condition under which a record has it: `KIND = A, B`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub when: BTreeMap<String, String>,
    /// What the last line looks like, such as `TRL|{rows}|{amount}`.
    pub trailer: Option<String>,
    /// A file in which the sender says what to expect.
    pub control: Option<Control>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Column {
    /// With a header, it matches whatever the case and spacing.
    pub name: String,
    /// By default `text`.
    #[serde(default, rename = "type")]
    pub kind: ColumnType,
    /// For dates and times, as `strftime` writes it, or `excel`. For numbers, `implied`.
    pub format: Option<String>,
    /// From 1. By default it follows the column before it.
    pub start: Option<u32>,
    /// In a line of fixed width.
    pub width: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Watermark {
    /// One that only rises.
    pub column: String,
    /// The first load takes what lies above it.
    #[serde(default, deserialize_with = "scalar")]
    #[schemars(with = "Scalar")]
    pub start: Option<String>,
    /// A number, or a length of time.
    #[serde(default, deserialize_with = "scalar")]
    #[schemars(with = "Scalar")]
    pub overlap: Option<String>,
    /// The parameters for each of whose values it is kept apart.
    pub per: Option<Vec<String>>,
}

pub enum Overlap {
    /// Digits, as SQL reads them.
    Number(String),
    Time(Duration),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Parallel {
    /// A number or a time.
    pub column: String,
    /// How many are read at once.
    pub ranges: u8,
}

/// A file in which the sender says what a data file holds. It has one of `file` and `ending`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Control {
    /// Its address.
    #[serde(deserialize_with = "optional_file_address", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Address>")]
    pub file: Option<String>,
    /// Of a file that lies beside each data file, and is named after it.
    pub ending: Option<String>,
    /// What its lines look like, such as `count={rows}`.
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub lines: Vec<String>,
}

words! {
    #[derive(Default)]
    pub enum Format {
        #[default]
        Csv,
        Fixed,
        Copybook,
        Parquet,
        Jsonl,
        Xml,
        Xlsx,
    }

    /// How one of a copybook's records is told from the next.
    pub enum Framing {
        Fixed,
        Lines,
        /// Each starts with its length, in a record descriptor word.
        Variable,
    }

    /// How `COMP-1` and `COMP-2` are stored.
    pub enum Floats {
        Ibm,
        Ieee,
    }
}

impl Format {
    pub fn by_name(address: &str) -> Self {
        match format_ending(address).as_str() {
            "parquet" | "pq" => Self::Parquet,
            "jsonl" | "ndjson" | "json" => Self::Jsonl,
            "xml" => Self::Xml,
            "xlsx" | "xlsm" => Self::Xlsx,
            _ => Self::Csv,
        }
    }

    /// Whether its reader has to jump about in the file.
    pub fn needs_to_seek(self) -> bool {
        matches!(self, Self::Parquet | Self::Xlsx)
    }
}

impl LoadSource {
    pub fn is_a_file(&self) -> bool {
        self.command.is_none() && self.query.is_none()
    }

    pub fn has_header(&self) -> bool {
        self.header.unwrap_or(matches!(self.format_of(""), Format::Csv | Format::Xlsx))
    }

    /// Of its file with this name.
    pub fn format_of(&self, name: &str) -> Format {
        self.format.unwrap_or_else(|| match self.columns.iter().any(|column| column.width.is_some()) {
            _ if self.copybook.is_some() => Format::Copybook,
            true => Format::Fixed,
            false => Format::by_name(name),
        })
    }

    /// The settings that may hold `{{ name }}`, each with its key.
    pub fn templates(&mut self) -> Vec<(&'static str, &mut String)> {
        let file = self.is_a_file().then_some(&mut self.file);
        let all = [
            ("file", file),
            ("member", self.member.as_mut()),
            ("sheet", self.sheet.as_mut()),
            ("copybook", self.copybook.as_mut()),
            ("control.file", self.control.as_mut().and_then(|control| control.file.as_mut())),
            ("watermark.start", self.watermark.as_mut().and_then(|watermark| watermark.start.as_mut())),
        ];
        all.into_iter().filter_map(|(key, text)| Some((key, text?))).collect()
    }

    /// Of all the files that a runner opens for it.
    pub fn addresses(&self) -> impl Iterator<Item = &String> {
        let copybook = self.copybook.as_ref().filter(|_| self.copybook_text.is_none());
        let control = self.control.as_ref().and_then(|control| control.file.as_ref());
        self.is_a_file().then_some(&self.file).into_iter().chain(copybook).chain(control)
    }
}

impl Watermark {
    /// None for none, or for zero.
    pub fn overlap(&self) -> Result<Option<Overlap>> {
        let Some(text) = self.overlap.as_deref().map(str::trim) else { return Ok(None) };
        match (decimal::parse(text, MAX_PRECISION, 10), humantime::parse_duration(text)) {
            (Ok(0), _) | (_, Ok(Duration::ZERO)) => Ok(None),
            (Ok(1..), _) => Ok(Some(Overlap::Number(text.to_owned()))),
            (_, Ok(time)) => Ok(Some(Overlap::Time(time))),
            _ => Err(Error::invalid("`overlap` is a number, or a length of time such as \"10 minutes\"")),
        }
    }
}

impl Column {
    pub fn new(name: impl Into<String>, kind: ColumnType) -> Self {
        Self { name: name.into(), kind, ..Self::default() }
    }
}

pub(super) fn columns_schema(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "array", "items": or_in_short::<Column, String>(generator) })
}

/// The characters of a line that each column has, from 0.
pub fn spans_of(columns: &[Column]) -> Vec<std::ops::Range<usize>> {
    let span = |end: &mut usize, column: &Column| {
        let start = column.start.map_or(*end, |start| start.saturating_sub(1) as usize);
        *end = start + column.width.unwrap_or(0) as usize;
        Some(start..*end)
    };
    columns.iter().scan(0, span).collect()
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
                Ok(Column::new(name, kind.parse().map_err(E::custom)?))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Column, A::Error> {
                Column::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(ShortOrLong)
    }
}
