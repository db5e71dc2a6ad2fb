//! Writes rows as lines of fixed width. Numbers stand at the right of their columns, and all else at the left.

use std::fmt::Write;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::DataType;
use arrow::util::display::FormatOptions;

use crate::model::column::{ColumnType, as_text, column_name};
use crate::model::definition::source::{Column, spans_of};
use crate::model::error::{Error, Result};
use crate::model::layout::IMPLIED;
use crate::model::name::hint;
use crate::model::wording::excerpt;

/// From left to right.
pub struct Widths(Vec<Place>);

struct Place {
    column: Column,
    /// Among the load's columns.
    index: usize,
    span: Range<usize>,
}

impl Widths {
    pub fn new(listed: &[Column], given: &[(String, ColumnType)]) -> Result<Self> {
        let wrong = |words: String| Error::invalid(words).quoting_nothing();
        if let Some((name, _)) =
            given.iter().find(|(name, _)| listed.iter().all(|column| column_name(&column.name) != *name))
        {
            return Err(wrong(format!(
                "the file's `columns` have no place for `{name}`; give it one, or leave it out in the query"
            )));
        }
        let place = |(column, span): (&Column, Range<usize>)| {
            let name = column_name(&column.name);
            let index = given.iter().position(|(own, _)| *own == name).ok_or_else(|| {
                wrong(format!("the load has no column `{name}`{}", hint(&name, given.iter().map(|(own, _)| own))))
            })?;
            Ok(Place { column: Column { name, kind: given[index].1, ..column.clone() }, index, span })
        };
        let mut places = listed.iter().zip(spans_of(listed)).map(place).collect::<Result<Vec<_>>>()?;
        places.sort_by_key(|place| place.span.start);
        match places.windows(2).find(|pair| pair[0].span.end > pair[1].span.start) {
            Some([left, right]) => {
                Err(wrong(format!("the columns `{}` and `{}` overlap", left.column.name, right.column.name)))
            }
            _ => Ok(Self(places)),
        }
    }

    pub fn header(&self) -> String {
        let mut line = String::new();
        for Place { column, span, .. } in &self.0 {
            let _ = write!(
                line,
                "{:gap$}{:width$.width$}",
                "",
                column.name,
                gap = span.start - line.chars().count(),
                width = span.len()
            );
        }
        line + "\n"
    }

    pub fn rows(&self, batch: &RecordBatch) -> Result<String> {
        let arrays = self
            .0
            .iter()
            .map(|place| texts_of(batch.column(place.index), &place.column))
            .collect::<Result<Vec<_>>>()?;
        let mut text = String::new();
        for row in 0..batch.num_rows() {
            let mut end = 0;
            for (Place { column, span, .. }, array) in self.0.iter().zip(&arrays) {
                let value = if array.is_valid(row) { array.as_string::<i32>().value(row) } else { "" };
                text.extend(std::iter::repeat_n(' ', span.start - std::mem::replace(&mut end, span.end)));
                put(&mut text, value, column, span.len())?;
            }
            text.push('\n');
        }
        Ok(text)
    }
}

fn texts_of(array: &ArrayRef, column: &Column) -> Result<ArrayRef> {
    let Some(format) = column.format.as_deref().filter(|_| column.kind.is_temporal()) else { return as_text(array) };
    let format = Some(format);
    let format_options = FormatOptions::new()
        .with_display_error(false)
        .with_date_format(format)
        .with_timestamp_format(format)
        .with_timestamp_tz_format(format);
    Ok(cast_with_options(array, &DataType::Utf8, &CastOptions { safe: false, format_options })?)
}

fn put(text: &mut String, value: &str, column: &Column, width: usize) -> Result<()> {
    let start = text.len();
    let _ = match (column.kind.is_number(), column.format.as_deref()) {
        (true, Some(IMPLIED)) if !value.is_empty() => {
            let (sign, digits) = value.strip_prefix('-').map_or(("", value), |digits| ("-", digits));
            write!(
                text,
                "{sign}{:0>width$}",
                digits.replace('.', "").trim_start_matches('0'),
                width = width.saturating_sub(sign.len())
            )
        }
        (true, _) => write!(text, "{value:>width$}"),
        (false, _) => write!(text, "{value:width$}"),
    };
    let fault = match text[start..].chars().count() {
        _ if value.contains(['\n', '\r', '\t']) => {
            "has a line break or a tab, which a line of fixed width cannot hold".to_owned()
        }
        length if length > width => format!("is longer than its `width` of {width}"),
        _ => return Ok(()),
    };
    let error = Error::invalid(format!("`{}` {fault}", excerpt(value))).or_discreetly(format!("a value {fault}"));
    Err(error.within(format!("the file's column `{}`", column.name)))
}
