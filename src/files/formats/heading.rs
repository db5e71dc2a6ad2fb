//! Finds a file's header and its delimiter, and matches the declared columns to it.

use super::splitting::Splitter;
use crate::files::record::{Field, Record};
use crate::model::column::{ColumnType, column_name, heading_key};
use crate::model::conversion::format_ending;
use crate::model::definition::source::{Column, LoadSource};
use crate::model::error::{Error, Result};
use crate::model::layout::{Layout, MAX_COLUMNS};
use crate::model::name::{nearest, quoted_list};
use crate::model::wording::excerpt;

pub const DELIMITERS: [u8; 4] = *b",;\t|";
pub const LINES_SEARCHED: usize = 50;

/// Where the header is. For a file without one, where the rows start.
pub struct Start {
    pub delimiter: u8,
    pub lines_above: u64,
    /// Of those, the ones that nobody asked to skip.
    pub titles: u64,
    /// The number of one of them that looks more like a row than a title.
    pub row_above: Option<u64>,
}

/// `opening` is the start of the file.
pub fn find_start(opening: &[u8], source: &LoadSource, layout: &Layout) -> Start {
    // Excel reads a first line such as `sep=;` as the delimiter, so exporters write one.
    let announced = match opening {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter, b'\r' | b'\n', ..] => Some(*delimiter),
        _ => None,
    };
    let skipped = u64::from(source.skip_lines).max(announced.is_some().into());
    let usual = if format_ending(&source.file) == "tsv" { b'\t' } else { b',' };
    let given = layout.delimiter.or(announced);
    let fallback = Start { delimiter: given.unwrap_or(usual), lines_above: skipped, titles: 0, row_above: None };
    if !source.has_header() {
        return fallback;
    }

    let candidates = given.map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
    let found = candidates.into_iter().filter_map(|delimiter| {
        let records = first_records(opening, delimiter, layout.quote, skipped);
        let (start, merit) = start_among(&records, &source.columns, skipped)?;
        Some(((merit, delimiter == usual), Start { delimiter, ..start }))
    });
    found.max_by_key(|(rank, _)| *rank).map_or(fallback, |(_, start)| start)
}

/// Also gives how well its header fits.
pub fn start_among(records: &[Record], columns: &[Column], skipped: u64) -> Option<(Start, (usize, usize))> {
    let (header, merit) =
        if columns.is_empty() { first_full_line(records)? } else { line_naming_most(records, columns)? };
    let lines_above = header.line - 1;
    let start =
        Start { delimiter: b',', lines_above, titles: lines_above - skipped, row_above: row_above(records, header) };
    Some((start, (merit, header.len())))
}

/// A line that is as full as the header, with no blank line between them to set it apart.
fn row_above(records: &[Record], header: &Record) -> Option<u64> {
    let adjoining =
        records.iter().rev().skip_while(|record| record.line >= header.line).take_while(|record| !record.is_blank());
    let is_row = |record: &&Record| record.len() == header.len() && filled(record) > (filled(header) / 2).max(1);
    adjoining.filter(is_row).map(|record| record.line).last()
}

fn filled(record: &Record) -> usize {
    record.fields().filter(|field| !field.is_blank()).count()
}

fn first_records(opening: &[u8], delimiter: u8, quote: Option<u8>, skipped: u64) -> Vec<Record> {
    let mut records = Splitter::new(opening, delimiter, quote);
    let _ = records.skip_lines(skipped);
    let next = || {
        let mut record = Record::default();
        records.read(&mut record).ok()?.then_some(record)
    };
    std::iter::from_fn(next).take(LINES_SEARCHED).collect()
}

fn line_naming_most<'a>(records: &'a [Record], columns: &[Column]) -> Option<(&'a Record, usize)> {
    let named = |record: &Record| {
        let keys: Vec<String> = record.texts().iter().map(|text| heading_key(text)).collect();
        columns.iter().filter(|column| keys.contains(&heading_key(&column.name))).count()
    };
    records
        .iter()
        .filter(|record| !record.is_blank())
        .map(|record| (record, named(record)))
        .rev()
        .max_by_key(|(_, named)| *named)
}

/// With no names to look for, only lines that are clearly titles are passed over: those with one cell filled,
/// which a spreadsheet has padded or a blank line sets apart from a wider table.
fn first_full_line(records: &[Record]) -> Option<(&Record, usize)> {
    let first = records.iter().position(|record| filled(record) > 0)?;
    let wider = records.iter().position(|record| filled(record) > 1).unwrap_or(first);
    let above = &records[first..wider];
    let whole = records[wider].fields().skip_while(Field::is_blank).all(|field| !field.is_blank());
    let are_titles = above.last().is_some_and(Record::is_blank) || (whole && above.iter().all(|title| title.len() > 2));
    let header = set_apart(records).unwrap_or(if are_titles { wider } else { first });
    let fitting = records[header..].iter().filter(|record| record.len() == records[header].len());
    Some((&records[header], if records[header].len() > 1 { fitting.count() } else { 0 }))
}

/// The fullest line, if it is all words, and a blank line sets it apart from lines of a title, or a label and its value.
fn set_apart(records: &[Record]) -> Option<usize> {
    let (place, most) = (records.iter().position(|record| filled(record) > 2)?, records.iter().map(filled).max()?);
    let is_a_word = |field: Field<'_>| {
        field.is_blank() || field.bytes.iter().any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii())
    };
    let is_under_titles = records[..place].last()?.is_blank();
    (is_under_titles && filled(&records[place]) == most && records[place].fields().all(is_a_word)).then_some(place)
}

/// A text column for each heading after the margin. Empty headings at the end, which spreadsheets leave, are no columns.
pub fn columns_under(headings: &[String], margin: usize) -> Result<Vec<Column>> {
    let named = headings.iter().rposition(|heading| !heading.trim().is_empty()).map_or(0, |last| last + 1);
    let column = |(index, heading): (usize, &String)| match heading_key(heading).is_empty() {
        false => Ok(Column::new(column_name(heading), ColumnType::Text)),
        true => Err(Error::invalid(format!(
            "the heading of column {} is `{}`, which gives no name; list the `columns` to read, or set `skip_lines` if this is not the header",
            index + 1,
            excerpt(heading)
        ))),
    };
    headings[..named].iter().enumerate().skip(margin).map(column).collect()
}

/// For a file that has names and types of its own: the declared columns or else those, and where they are in it.
pub fn choose(own: Vec<Column>, declared: &[Column]) -> Result<(Vec<Column>, Vec<usize>)> {
    let names: Vec<String> = own.iter().map(|column| column.name.clone()).collect();
    if declared.is_empty() && own.len() > MAX_COLUMNS {
        return Err(too_wide());
    }
    let columns = if declared.is_empty() { own } else { declared.to_vec() };
    positions(&names, &columns, "").map(|positions| (columns, positions)).map_err(Error::quoting_nothing)
}

pub fn too_wide() -> Error {
    Error::invalid(format!("a table holds at most {MAX_COLUMNS} columns; list the `columns` to read")).quoting_nothing()
}

/// The position of each column among the headings. With no `advice`, those are no header's.
pub fn positions(headings: &[String], columns: &[Column], advice: &str) -> Result<Vec<usize>> {
    let keys = [column_name, heading_key].map(|key| (key, Vec::from_iter(headings.iter().map(|heading| key(heading)))));
    let position = |column: &Column| {
        let [exact, loose] = keys.each_ref().map(|(key, all)| {
            let own = key(&column.name);
            Vec::from_iter((0..all.len()).filter(|index| all[*index] == own))
        });
        match *(if exact.is_empty() { loose } else { exact }) {
            [position] => Ok(position),
            [first, second, ..] => Err(Error::invalid(format!(
                "columns {} and {} are both headed `{}`",
                first + 1,
                second + 1,
                column.name
            ))),
            [] => {
                let shown: Vec<String> = headings.iter().take(30).map(|heading| excerpt(heading.trim())).collect();
                let slip =
                    nearest(&column.name, headings).map(|near| format!(" (did you mean `{}`?)", excerpt(near.trim())));
                let lacking =
                    format!("{} has no column `{}`", if advice.is_empty() { "it" } else { "the header" }, column.name);
                Err(Error::invalid(format!(
                    "{lacking}{}, only {}{advice}",
                    slip.unwrap_or_default(),
                    quoted_list(shown)
                ))
                .or_discreetly(format!("{lacking}{advice}")))
            }
        }
    };
    columns.iter().map(position).collect()
}
