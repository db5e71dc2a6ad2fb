//! Rows under a header, or by position, as delimited files and spreadsheets have them.

use super::heading::{self, DELIMITERS, Start};
use crate::files::record::{Field, Opened, Record, Records};
use crate::files::typing::text_of;
use crate::model::definition::source::{Format, LoadSource};
use crate::model::error::{Error, Result};
use crate::model::layout::MAX_COLUMNS;
use crate::model::wording::count;

const NO_HEADING: &str = "the row has a value in a column with no heading; list the `columns` to read, or set `skip_lines` if a title stands above the header";

struct Headed<R> {
    rows: R,
    /// Empty for a file without one.
    header: Vec<String>,
    /// The fields that a row must have: up to the last heading, or one for each column.
    width: usize,
    /// How many columns at the left have no heading, and so must be empty.
    margin: usize,
    is_declared: bool,
    /// Its rows end with their last value.
    is_a_sheet: bool,
    is_at_first_row: bool,
}

/// `rows` has passed over the lines above the header. `unit` is what it calls one.
pub fn open(
    name: &str,
    rows: impl Records + 'static,
    (start, unit): (Start, &'static str),
    source: &LoadSource,
) -> Result<Opened> {
    let Start { lines_above, titles, row_above, .. } = start;
    if let Some(line) = row_above {
        return Err(Error::invalid(format!(
            "{name}, {unit} {line}: this looks like a row, but the header is on {unit} {}; set `skip_lines = {lines_above}` if the lines above it are titles",
            lines_above + 1
        ))
        .quoting_nothing());
    }
    let (mut columns, mut record) = (source.columns.clone(), Record::default());
    let (is_declared, is_a_sheet) = (!columns.is_empty(), source.format_of(&source.file) == Format::Xlsx);
    let mut headed = Headed {
        rows,
        header: Vec::new(),
        width: columns.len(),
        margin: 0,
        is_declared,
        is_a_sheet,
        is_at_first_row: true,
    };
    if !source.has_header() {
        return Ok(Opened { lines_above, ..Opened::new(headed, columns, unit, 0) });
    }
    if !headed.read_filled(&mut record)? {
        return Err(Error::invalid(format!("{name} is empty: it has not even a header")).quoting_nothing());
    }
    let within = |error: Error| error.within(format!("{name}, {unit} {}", record.line));
    headed.header = record.texts();
    headed.width = headed.header.iter().rposition(|heading| !heading.trim().is_empty()).map_or(0, |last| last + 1);
    if !is_declared {
        if headed.width > MAX_COLUMNS {
            return Err(within(heading::too_wide()));
        }
        text_of(&record.bytes, None).map_err(|reason| within(Error::invalid(format!("the header {reason}"))))?;
        headed.margin = headed.header.iter().take_while(|heading| heading.trim().is_empty()).count();
        columns = heading::columns_under(&headed.header, headed.margin).map_err(within)?;
    }
    let advice = match headed.width {
        _ if is_a_sheet => "; set `sheet` if the table is on another one",
        1 => "; set `delimiter`, or `header = false`",
        _ => "; set `header = false` if the file has none",
    };
    let positions = heading::positions(&headed.header, &columns, advice).map_err(within)?;
    // Whoever typed a space after each of the header's delimiters did so in the rows too.
    let is_spaced = record.len() > 1
        && record.fields().skip(1).all(|field| field.form == Default::default() && field.bytes.starts_with(b" "));
    Ok(Opened { positions, lines_above: lines_above + 1, titles, is_spaced, ..Opened::new(headed, columns, unit, 0) })
}

impl<R: Records> Headed<R> {
    fn read_filled(&mut self, record: &mut Record) -> Result<bool> {
        while self.rows.read(record)? {
            if !record.is_blank() && !self.repeats_header(record) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// As in files that were joined end to end.
    fn repeats_header(&self, record: &Record) -> bool {
        let same = |(field, heading): (Field<'_>, &String)| {
            field.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(field.bytes) == heading.as_bytes()
        };
        self.header.len() > 1 && record.len() == self.header.len() && record.fields().zip(&self.header).all(same)
    }

    fn flaw_of(&self, record: &Record) -> Option<String> {
        let (found, width) = (|| count(record.len() as i64, "field"), self.width);
        let has_more_than = |fields: usize| record.fields().skip(fields).any(|field| !field.is_blank());
        if self.is_a_sheet {
            return (!self.is_declared && has_more_than(width)).then(|| NO_HEADING.to_owned());
        }
        if self.header.is_empty() {
            let other = || DELIMITERS.into_iter().find(|delimiter| record.field(0).bytes.contains(delimiter));
            let advice =
                || other().map(|other| format!("; should it be `delimiter = {:?}`?", char::from(other).to_string()));
            return (record.len() < width).then(|| {
                format!("the row has {}, but there are {width} columns{}", found(), advice().unwrap_or_default())
            });
        }
        let advice = match record.len() > width {
            true if self.is_at_first_row => {
                "; quote a value that holds the delimiter, or set `skip_lines` if a title stands above the header"
            }
            true => "; a value that holds the delimiter needs quotes",
            false => "",
        };
        (record.len() < width || has_more_than(self.header.len()))
            .then(|| format!("the row has {}, but the header has {width}{advice}", found()))
    }
}

impl<R: Records> Records for Headed<R> {
    fn read(&mut self, record: &mut Record) -> Result<bool> {
        let is_there = self.read_filled(record)?;
        if is_there && record.len() != self.width {
            self.flaw_of(record).into_iter().for_each(|words| record.spoil(words));
        }
        if is_there && (0..self.margin).any(|index| !record.field(index).is_blank()) {
            record.spoil(NO_HEADING);
        }
        self.is_at_first_row = false;
        Ok(is_there)
    }

    fn bytes_ahead(&mut self) -> usize {
        self.rows.bytes_ahead()
    }
}
