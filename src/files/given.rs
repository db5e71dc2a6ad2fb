//! Gives their types to the values of a record that has been corrected or resubmitted.

use super::cells::{self, Cell};
use crate::model::column::column_name;
use crate::model::definition::source::Column;
use crate::model::error::{Error, Result};
use crate::model::intake::SourceRecord;
use crate::model::layout::Layout;
use crate::model::wording::excerpt;

pub fn cells<'a>(record: &'a SourceRecord, columns: &[Column], layout: &Layout) -> Result<Vec<Cell<'a>>> {
    let flaw = |words: &str| Error::invalid(words).quoting_nothing();
    let cell = |column: &Column| {
        let name = column_name(&column.name);
        let typed = match record.values.iter().find(|(own, _)| *own == name) {
            None => Err(flaw("the record was kept without this column")),
            Some((_, None)) => Ok(Cell::Null),
            Some((_, Some(text))) if text.contains(['\0', char::REPLACEMENT_CHARACTER]) => {
                Err(flaw("the value has a character that could not be read"))
            }
            Some((_, Some(text))) => parse(text, column, layout).map_err(|reason| {
                Error::invalid(format!("`{}` {reason}", excerpt(text))).or_discreetly(format!("the value {reason}"))
            }),
        };
        typed.map_err(|error| error.within(format!("column `{name}`")))
    };
    let typed = if record.is_misshapen {
        Err(flaw("the row's fields do not line up with the columns"))
    } else {
        columns.iter().map(cell).collect()
    };
    typed.map_err(|error| error.within(format!("{}, line {}", record.file, record.line)))
}

/// A time that a file has stored as one was kept in the usual form, whatever its column's `format`.
pub fn parse<'a>(text: &'a str, column: &Column, layout: &Layout) -> Result<Cell<'a>, String> {
    cells::parse(text, (column.kind, column.format.as_deref()), layout).or_else(|reason| {
        let is_usual = column.kind.is_temporal() && text.get(4..5) == Some("-");
        cells::parse(text, (column.kind, None), layout).ok().filter(|_| is_usual).ok_or(reason)
    })
}
