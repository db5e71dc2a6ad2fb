//! How a file's text and values are written: a source's settings, validated.

use chrono::format::StrftimeItems;
use encoding_rs::Encoding;

use super::column::ColumnType;
use super::definition::source::{Column, Format, LoadSource, spans_of};
use super::ebcdic::CodePage;
use super::error::{Error, Result};

pub const MAX_RECORD_BYTES: usize = 16 << 20;
pub const MAX_COLUMNS: usize = 1600;

/// The `format` of a number whose digits have no decimal mark, and perhaps a sign punched over one of them.
pub const IMPLIED: &str = "implied";
/// The `format` of a date that is a spreadsheet's count of days.
pub const SERIAL: &str = "excel";

#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// None leaves it to the header.
    pub delimiter: Option<u8>,
    pub quote: Option<u8>,
    /// None is UTF-8, or what a byte-order mark says.
    pub encoding: Option<&'static Encoding>,
    pub code_page: Option<CodePage>,
    /// With neither mark, a number is read in whichever one way it can be.
    pub decimal_mark: Option<char>,
    pub thousands_mark: Option<char>,
    pub century_window: Option<i32>,
}

/// A setting's key, and what is wrong with it.
pub type Mistake = (String, String);

impl Layout {
    pub fn of(source: &LoadSource) -> Result<Self> {
        Self::checked(source).map_err(|mut mistakes| Error::invalid(mistakes.remove(0).1).quoting_nothing())
    }

    pub fn checked(source: &LoadSource) -> Result<Self, Vec<Mistake>> {
        let mut mistakes = Vec::new();
        let mut wrong = |key: &str, message: &str| mistakes.push((key.to_owned(), message.to_owned()));
        let mut one_byte = |key: &str, text: &str| match text.as_bytes() {
            b"\\t" | b"tab" => Some(b'\t'),
            [byte] if !b"\r\n".contains(byte) => Some(*byte),
            _ => {
                wrong(key, &format!("`{key}` is one ASCII character; a tab is written \"\\t\""));
                None
            }
        };
        let (format, label) = (source.format_of(&source.file), source.encoding.as_deref());
        let layout = Self {
            delimiter: source.delimiter.as_deref().and_then(|text| one_byte("delimiter", text)),
            quote: Some(source.quote.as_deref().unwrap_or("\""))
                .filter(|text| !text.is_empty())
                .and_then(|text| one_byte("quote", text)),
            encoding: label.and_then(encoding_named),
            code_page: label.map_or((format == Format::Copybook).then_some(CodePage::USUAL), CodePage::named),
            decimal_mark: source.decimal_mark,
            thousands_mark: source.thousands_mark,
            century_window: source.century_window,
        };

        if layout.delimiter.is_some() && layout.delimiter == layout.quote {
            wrong("delimiter", "`delimiter` and `quote` must differ");
        }
        if let (Some(label), None, None) = (label, layout.encoding, layout.code_page) {
            let names = "`utf-8`, `utf-16le`, `windows-1252` or `cp037`";
            wrong("encoding", &format!("unknown encoding `{label}`; use a name such as {names}"));
        }
        if format == Format::Copybook && layout.encoding.is_some_and(|encoding| !encoding.is_ascii_compatible()) {
            wrong(
                "encoding",
                "a copybook counts bytes, so its file is in an EBCDIC code page or an encoding like ASCII",
            );
        }
        if !matches!(layout.decimal_mark, None | Some('.' | ',')) {
            wrong("decimal_mark", "`decimal_mark` is \".\" or \",\"");
        }
        if layout
            .thousands_mark
            .is_some_and(|mark| mark == layout.decimal_mark.unwrap_or('.') || mark.is_alphanumeric())
        {
            wrong("thousands_mark", "`thousands_mark` is a sign that differs from `decimal_mark`");
        }
        if layout.century_window.is_some_and(|year| !(1000..=9900).contains(&year)) {
            wrong("century_window", "`century_window` is the first of a hundred years, such as 1950");
        }
        if source.columns.is_empty() && format == Format::Fixed {
            wrong("format", "a file of fixed width needs `columns`, each with its `width`");
        } else if source.columns.is_empty() && !source.has_header() && matches!(format, Format::Csv | Format::Xlsx) {
            wrong("header", "a file without a header needs `columns`");
        }
        if source.record_length.is_some_and(|length| length == 0 || length as usize > MAX_RECORD_BYTES) {
            wrong("record_length", &format!("a record has 1 byte to {} MiB", MAX_RECORD_BYTES >> 20));
        }
        mistakes.extend(mistakes_in(&source.columns, format, source.record_length));
        let encoding = layout.encoding.filter(|encoding| *encoding != encoding_rs::UTF_8);
        if mistakes.is_empty() { Ok(Self { encoding, ..layout }) } else { Err(mistakes) }
    }

    /// For a number that was stored as one, and that a reader has written out.
    pub fn with_plain_numbers(&self) -> Self {
        Self { decimal_mark: Some('.'), thousands_mark: None, ..self.clone() }
    }
}

pub fn mistakes_in(columns: &[Column], format: Format, record_length: Option<u32>) -> Vec<Mistake> {
    let longest = record_length.map_or(MAX_RECORD_BYTES, |length| length as usize);
    let mistake = |(column, span): (&Column, std::ops::Range<usize>)| match format {
        Format::Fixed if span.is_empty() => Some("a column of a fixed-width file needs a `width`".to_owned()),
        Format::Fixed if column.start == Some(0) => Some("`start` counts from 1".to_owned()),
        Format::Fixed if span.end > longest => Some(format!("it ends at {}, and a record at {longest}", span.end)),
        _ if format != Format::Fixed && column.start.or(column.width).is_some() => {
            Some("`start` and `width` are for `format = \"fixed\"`".to_owned())
        }
        _ => format_mistake(column.kind, column.format.as_deref()?),
    };
    let all = columns.iter().zip(spans_of(columns)).map(mistake).enumerate();
    all.filter_map(|(index, message)| Some((format!("columns.{index}"), message?))).collect()
}

fn format_mistake(kind: ColumnType, format: &str) -> Option<String> {
    match (kind, format) {
        (ColumnType::Int | ColumnType::Decimal { .. }, IMPLIED)
        | (ColumnType::Date | ColumnType::Timestamp, SERIAL) => None,
        _ if !kind.is_temporal() => Some(format!(
            "`format` is for dates and times; numbers take `decimal_mark` and `thousands_mark`, or the format \"{IMPLIED}\""
        )),
        _ if format.contains("%Z") => {
            Some("`%Z` cannot be read, since zones share their abbreviations; use `%z` for an offset".to_owned())
        }
        _ => (!format.contains('%') || StrftimeItems::new(format).parse().is_err())
            .then(|| format!("`{format}` is not a format such as \"%d/%m/%Y\"")),
    }
}

pub fn encoding_named(label: &str) -> Option<&'static Encoding> {
    [label.to_owned(), label.replace(['-', '_'], "")]
        .iter()
        .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
}
