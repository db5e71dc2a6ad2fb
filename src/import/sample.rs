//! Writes a load job for files like a sample.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use arrow::array::AsArray;
use serde::Serialize;
use toml::Value;

use super::draft::{Draft, table, text};
use super::guessing::{self, NULL_WORDS};
use crate::files::{local, text as text_file};
use crate::model::column::{ColumnType, column_name};
use crate::model::copybook;
use crate::model::definition::source::{Column, Format, LoadSource};
use crate::model::definition::target::Mode;
use crate::model::error::{Error, Result};
use crate::model::layout::Layout;
use crate::model::name::{check_name, hint, name_taken};
use crate::model::wording::count;

const MOST_VALUES: usize = 2_000_000;
const TOTALS: [&str; 5] = ["total", "total:", "totals", "grand total", "sum"];
const SECOND_GUESS: &str = "windows-1252";

#[derive(Debug, Serialize)]
pub struct Proposal {
    pub file: String,
    pub definition: String,
    pub columns: Vec<Column>,
    pub rows_sampled: i64,
    /// What the sample does not settle.
    pub doubts: Vec<String>,
}

struct Sampled {
    columns: Vec<Column>,
    /// By column, those that are text and not NULL.
    values: Vec<Vec<String>>,
    rows: i64,
    rejected: Vec<Error>,
}

/// Proposes it, and writes it.
pub fn create(
    folder: &Path,
    name: &str,
    files: (&Path, Option<&Path>),
    source: LoadSource,
    target: (Mode, &[String]),
) -> Result<Proposal> {
    check_name("a job", name)?;
    let mut draft = Draft::for_project(folder)?;
    if draft.is_taken(name) {
        return Err(name_taken(name));
    }
    let proposal = propose(folder, name, files, source, target)?;
    draft.put_job(name, proposal.definition.clone());
    draft.write().map(|_| proposal)
}

/// `source` has the settings that the user has given.
pub fn propose(
    folder: &Path,
    name: &str,
    (sample, copybook): (&Path, Option<&Path>),
    mut source: LoadSource,
    (mode, key): (Mode, &[String]),
) -> Result<Proposal> {
    let mut doubts = Vec::new();
    source.file = as_seen_from(folder, sample)?;
    source.copybook = copybook.map(|path| as_seen_from(folder, path)).transpose()?;
    source.copybook_text = copybook
        .map(|path| std::fs::read(path).map_err(Error::file("read", path)))
        .transpose()?
        .map(|content| copybook::text_of(&content));
    let sampled = read_somehow(sample, &mut source, &mut doubts)?;
    doubts.extend(sampled.rejected.first().map(|first| {
        format!("{} would be rejected, the first as {first}", count(sampled.rejected.len() as i64, "row"))
    }));

    let is_typed = matches!(source.format_of(&source.file), Format::Copybook | Format::Parquet);
    (source.decimal_mark, source.thousands_mark) =
        if is_typed { (None, None) } else { guessing::marks(&sampled.values) };
    let (layout, mut columns) = (Layout::of(&source)?, Vec::new());
    for (own, values) in sampled.columns.iter().zip(&sampled.values) {
        let (words, filled): (Vec<&str>, Vec<&str>) =
            values.iter().map(String::as_str).partition(|value| NULL_WORDS.contains(value));
        let (column, doubt) =
            if is_typed { (own.clone(), None) } else { guessing::column(&own.name, &filled, &layout) };
        source.nulls.extend(words.into_iter().filter(|_| column.kind != ColumnType::Text).map(str::to_owned));
        doubts.extend(doubt);
        columns.push(column);
    }
    source.nulls.sort();
    source.nulls.dedup();
    for (column, values) in columns.iter().zip(&sampled.values).filter(|(column, _)| column.kind == ColumnType::Text) {
        let word = values.iter().find(|value| source.nulls.contains(value));
        doubts.extend(word.map(|word| format!("`nulls` makes NULL of `{word}` in the text of `{}` too", column.name)));
    }
    if columns.len() == 1 && source.format_of(&source.file) == Format::Csv {
        doubts.push(
            "the file seems to have one column; if they have fixed widths, give each its `width`, and if lines stand above the header, set `skip_lines`".to_owned(),
        );
    }
    if sampled.values.iter().filter_map(|values| values.last()).any(|last| TOTALS.contains(&&*last.to_lowercase())) {
        doubts.push("the last row looks like a row of totals; leave it out in a `query`".to_owned());
    }

    let key: Vec<String> = key.iter().map(|column| column_name(column)).collect();
    if let Some(stray) = key.iter().find(|wanted| columns.iter().all(|column| column.name != **wanted)) {
        let known = hint(stray, columns.iter().map(|column| &column.name));
        return Err(Error::invalid(format!("the sample has no column `{stray}` for the key{known}")));
    }
    let target = table([
        ("table", text(&column_name(name))),
        ("mode", text(&mode.to_string())),
        ("key", (!key.is_empty()).then(|| key.into())),
    ]);
    let definition = format!("{}\n[load.into]\n{target}", source_of(name, &source, &columns, &doubts));
    Ok(Proposal { file: format!("jobs/{name}.toml"), definition, columns, rows_sampled: sampled.rows, doubts })
}

fn as_seen_from(folder: &Path, path: &Path) -> Result<String> {
    let (folder, whole) = (
        folder.canonicalize().map_err(Error::file("read", folder))?,
        path.canonicalize().map_err(Error::file("read", path))?,
    );
    Ok(whole.strip_prefix(folder).unwrap_or(&whole).display().to_string())
}

/// Tries another encoding, and a file without a header, where the usual reading fails.
fn read_somehow(sample: &Path, source: &mut LoadSource, doubts: &mut Vec<String>) -> Result<Sampled> {
    let is_not_utf8 = |error: &Error| error.message.contains("is not UTF-8");
    let mut sampled = read(sample, source);
    if source.encoding.is_none()
        && sampled.as_ref().map_or_else(is_not_utf8, |sampled| sampled.rejected.iter().any(is_not_utf8))
    {
        if looks_like_ebcdic(sample) {
            return Err(Error::invalid(format!(
                "{} looks like EBCDIC; name its copybook, or its encoding, such as cp037",
                sample.display()
            )));
        }
        source.encoding = Some(SECOND_GUESS.to_owned());
        doubts.push(format!("the file is not UTF-8, and {SECOND_GUESS} is a guess"));
        sampled = read(sample, source);
    }
    let is_a_value = |column: &Column| {
        column.name.chars().all(|c| c.is_ascii_digit() || c == '_') && !matches!(column.name.parse(), Ok(1900..2100))
    };
    let may_be_headless = source.format_of(&source.file) == Format::Csv
        && sampled.as_ref().ok().is_none_or(|sampled| sampled.columns.iter().any(is_a_value));
    match first_row(sample).filter(|_| may_be_headless) {
        Some((delimiter, width)) => {
            source.columns =
                (1..=width).map(|number| Column::new(format!("column_{number}"), ColumnType::Text)).collect();
            (source.header, source.delimiter) = (Some(false), Some(delimiter.to_string()));
            doubts.push("the first line looks like a row and not a header, so the columns need names".to_owned());
            read(sample, source)
        }
        None => sampled,
    }
}

/// By its many blanks and digits, and its want of ASCII's blanks, delimiters and line ends.
fn looks_like_ebcdic(sample: &Path) -> bool {
    let mut opening = Vec::new();
    let is_read = text_file::open(sample).is_ok_and(|file| file.take(4096).read_to_end(&mut opening).is_ok());
    let share = |is_one: fn(&&u8) -> bool| opening.iter().filter(is_one).count() as f64 / opening.len() as f64;
    is_read && share(|byte| matches!(byte, 0x40 | 0xF0..=0xF9)) > 0.3 && share(|byte| b" ,;|\t\n".contains(byte)) < 0.02
}

/// The delimiter and the number of fields of a first line that has a number in it.
fn first_row(sample: &Path) -> Option<(char, usize)> {
    let mut line = Vec::new();
    BufReader::new(text_file::open(sample).ok()?.take(1 << 20)).read_until(b'\n', &mut line).ok()?;
    let fields = |delimiter: u8| {
        csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .from_reader(&line[..])
            .byte_headers()
            .cloned()
            .unwrap_or_default()
    };
    let (delimiter, fields) =
        b"|\t;,".iter().map(|delimiter| (*delimiter, fields(*delimiter))).max_by_key(|(_, fields)| fields.len())?;
    let is_a_number = |field: &[u8]| field.iter().any(u8::is_ascii_digit) && !field.iter().any(u8::is_ascii_alphabetic);
    fields.iter().any(is_a_number).then_some((delimiter.into(), fields.len()))
}

fn read(sample: &Path, source: &LoadSource) -> Result<Sampled> {
    let mut file = local::open_table(sample, source)?;
    let (columns, mut rejected) = (file.columns().to_vec(), Vec::new());
    let mut values = vec![Vec::new(); columns.len()];
    let mut reject = |record: crate::files::table_file::BadRecord| {
        rejected.push(record.reason);
        if rejected.len() > MOST_VALUES / 100 { Err(rejected.swap_remove(0)) } else { Ok(()) }
    };
    while file.rows_read as usize * columns.len() < MOST_VALUES
        && let Some(batch) = file.next_batch(&mut reject)?
    {
        for (values, array) in values.iter_mut().zip(batch.columns()) {
            let texts = array.as_string_opt::<i32>().into_iter().flatten().flatten().map(str::trim);
            values.extend(texts.filter(|text| !text.is_empty()).map(str::to_owned));
        }
    }
    Ok(Sampled { columns, values, rows: file.rows_read, rejected })
}

fn source_of(name: &str, source: &LoadSource, columns: &[Column], doubts: &[String]) -> String {
    let own = |setting: &Option<String>| setting.as_deref().and_then(text);
    let mark = |mark: Option<char>| mark.map(|mark| mark.to_string().into());
    let settings = table([
        ("file", text(&source.file)),
        ("copybook", own(&source.copybook)),
        ("encoding", own(&source.encoding)),
        ("sheet", own(&source.sheet)),
        ("record", own(&source.record)),
        ("skip_lines", (source.skip_lines > 0).then(|| source.skip_lines.into())),
        ("header", source.header.map(Value::from)),
        ("delimiter", own(&source.delimiter)),
        ("decimal_mark", mark(source.decimal_mark)),
        ("thousands_mark", mark(source.thousands_mark)),
        ("nulls", (!source.nulls.is_empty()).then(|| source.nulls.clone().into())),
    ]);
    let line = |Column { name, kind, format, .. }: &Column| match (kind, format) {
        (_, Some(format)) => {
            format!("  {{ name = \"{name}\", type = \"{kind}\", format = {} }},\n", Value::from(format.as_str()))
        }
        (ColumnType::Text, _) => format!("  \"{name}\",\n"),
        _ => format!("  \"{name} {kind}\",\n"),
    };
    let comments =
        String::from_iter(doubts.iter().map(|doubt| format!("# Check: {}.\n", doubt.replace(char::is_control, " "))));
    let (table, columns) = (column_name(name), String::from_iter(columns.iter().map(line)));
    format!(
        "{comments}[load.from.{}]\n{settings}columns = [\n{columns}]\n",
        Value::from(table.as_str()).to_string().trim_matches(|c| c == '"' && table.is_ascii())
    )
}
