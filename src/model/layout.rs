//! How a delimited file is laid out: a source's settings, validated.

use chrono::format::StrftimeItems;
use encoding_rs::Encoding;

use super::conversion::Wrapping;
use super::definition::load::FileSource;
use super::file_address::FileAddress;

#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// None leaves it to the header.
    pub delimiter: Option<u8>,
    pub quote: Option<u8>,
    /// None is UTF-8, or what a byte-order mark says.
    pub encoding: Option<&'static Encoding>,
    /// None is a point, unless that is ambiguous.
    pub decimal_mark: Option<char>,
    pub thousands_mark: Option<char>,
}

/// Endings of files that are not delimited text.
pub const OTHER_FORMATS: [&str; 7] = ["zip", "parquet", "jsonl", "json", "xml", "xlsx", "xls"];

impl Layout {
    /// On failure, gives each wrong setting's key and what is wrong with it.
    pub fn of(source: &FileSource) -> Result<Self, Vec<(String, String)>> {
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
        let layout = Self {
            delimiter: source.delimiter.as_deref().and_then(|text| one_byte("delimiter", text)),
            quote: Some(source.quote.as_deref().unwrap_or("\""))
                .filter(|text| !text.is_empty())
                .and_then(|text| one_byte("quote", text)),
            encoding: source.encoding.as_deref().and_then(encoding_named),
            decimal_mark: source.decimal_mark,
            thousands_mark: source.thousands_mark,
        };

        let ending = format_ending(&source.file);
        if source.file.trim().is_empty() {
            wrong("file", "the path is empty");
        } else if source.format.is_none() && OTHER_FORMATS.contains(&ending.as_str()) {
            wrong("file", &format!("this version reads only delimited text, not .{ending} files"));
        }
        if layout.delimiter.is_some() && layout.delimiter == layout.quote {
            wrong("delimiter", "`delimiter` and `quote` must differ");
        }
        if let (Some(label), None) = (&source.encoding, layout.encoding) {
            wrong(
                "encoding",
                &format!("unknown encoding `{label}`; use a name such as `utf-8`, `utf-16le` or `windows-1252`"),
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
        if !source.has_header() && source.columns.is_empty() {
            wrong("header", "a file without a header needs `columns`");
        }
        for (index, column) in source.columns.iter().enumerate() {
            let Some(format) = &column.format else { continue };
            if !column.kind.is_temporal() {
                wrong(
                    &format!("columns.{index}"),
                    "`format` is for dates and times; numbers take `decimal_mark` and `thousands_mark`",
                );
            } else if format.contains("%Z") {
                wrong(
                    &format!("columns.{index}"),
                    "`%Z` cannot be read, since zones share their abbreviations; use `%z` for an offset",
                );
            } else if !format.contains('%') || StrftimeItems::new(format).parse().is_err() {
                wrong(&format!("columns.{index}"), &format!("`{format}` is not a format such as \"%d/%m/%Y\""));
            }
        }
        let encoding = layout.encoding.filter(|encoding| *encoding != encoding_rs::UTF_8);
        if mistakes.is_empty() { Ok(Self { encoding, ..layout }) } else { Err(mistakes) }
    }
}

fn encoding_named(label: &str) -> Option<&'static Encoding> {
    [label.to_owned(), label.replace(['-', '_'], "")]
        .iter()
        .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
}

/// In lower case: `csv` for `a.CSV.gz.age`.
pub fn format_ending(address: &str) -> String {
    Wrapping::of(FileAddress::parse(address).name())
        .1
        .rsplit_once('.')
        .map(|(_, ending)| ending.to_lowercase())
        .unwrap_or_default()
}
