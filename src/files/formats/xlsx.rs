//! One sheet of an Excel workbook. A formula gives the value that was saved with it.

use std::collections::VecDeque;
use std::io::BufReader;
use std::sync::mpsc::Receiver;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use super::headed;
use super::heading::{LINES_SEARCHED, Start, start_among};
use crate::files::expansion::Expansion;
use crate::files::record::{Form, Opened, Record, Records, UNSAVED, too_long};
use crate::files::relay::{Give, relay};
use crate::files::spool::Spool;
use crate::files::zip_file;
use crate::model::decimal::as_shown;
use crate::model::definition::source::LoadSource;
use crate::model::error::{Error, Result};
use crate::model::layout::MAX_RECORD_BYTES;
use crate::model::name::quoted_list;
use crate::model::wording::bytes;

const SHEET_COLUMNS: u32 = 16_384;
/// A workbook's texts are one list, which has to be in memory.
const MAX_TEXT_BYTES: u64 = 1 << 30;

struct Rows {
    name: String,
    first: VecDeque<Record>,
    coming: Receiver<Result<Record>>,
}

pub fn open(name: &str, file: Spool, source: &LoadSource) -> Result<Opened> {
    let (sheet, limit, skipped) = (source.sheet.clone(), Expansion(source.max_expansion), u64::from(source.skip_lines));
    let coming = relay(256, move |give| read_sheet(file, sheet.as_deref(), limit, give));
    let (mut rows, mut first, mut record) =
        (Rows { name: name.to_owned(), first: VecDeque::new(), coming }, Vec::new(), Record::default());
    while first.len() < LINES_SEARCHED && rows.read(&mut record)? {
        let before = first.last().map_or(skipped, |last: &Record| last.line);
        // A sheet does not store an empty row, and one sets a title apart.
        first.extend((record.line > before + 1).then(|| Record { line: before + 1, ..Record::default() }));
        first.extend((record.line > skipped).then(|| std::mem::take(&mut record)));
    }
    let width = first.iter().map(Record::len).max().unwrap_or(0);
    first.iter_mut().for_each(|record| record.spans.resize(width, Default::default()));
    let found = start_among(&first, &source.columns, skipped).filter(|_| source.has_header());
    let start =
        found.map_or(Start { delimiter: 0, lines_above: skipped, titles: 0, row_above: None }, |(start, _)| start);
    let row_bytes = first.iter().map(|record| record.bytes.len()).sum::<usize>() / first.len().max(1);
    rows.first = first.into_iter().filter(|record| record.line > start.lines_above).collect();
    Ok(Opened { row_bytes, ..headed::open(name, rows, (start, "row"), source)? })
}

fn read_sheet(file: Spool, wanted: Option<&str>, limit: Expansion, give: &mut Give<'_, Record>) -> Result<()> {
    let is_old = std::io::Read::bytes(BufReader::new(file.at(0))).take(4).flatten().eq(*b"\xd0\xcf\x11\xe0");
    if is_old {
        return Err(
            Error::invalid("it has a password, or is in the old format; save it as a plain .xlsx").quoting_nothing()
        );
    }
    if zip_file::ensure_sound(&file, limit)?
        .iter()
        .any(|part| part.bytes > MAX_TEXT_BYTES && !part.name.contains("worksheets/"))
    {
        return Err(Error::invalid(format!("its texts are over the limit of {}", bytes(MAX_TEXT_BYTES as i64)))
            .quoting_nothing());
    }
    let explain = |error: XlsxError| {
        Error::invalid(format!("it is damaged, or is no workbook ({error})"))
            .or_discreetly("it is damaged, or is no workbook")
    };
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(explain)?;
    let sheets: Vec<_> =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).cloned().collect();
    let chosen = sheets.iter().find(|sheet| {
        wanted.map_or(sheet.visible == SheetVisible::Visible, |wanted| {
            sheet.name.trim().to_lowercase() == wanted.trim().to_lowercase()
        })
    });
    let chosen = chosen.ok_or_else(|| {
        let all = quoted_list(sheets.iter().map(|sheet| &sheet.name));
        Error::invalid(format!("it has no sheet `{}`, only {all}", wanted.unwrap_or("that is shown"))).quoting_nothing()
    })?;
    let (mut cells, mut record) = (workbook.worksheet_cells_reader(&chosen.name).map_err(explain)?, Record::default());
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(explain)? {
        let is_unsaved = cell.formula.is_some() && cell.value == DataRef::Empty;
        let ((row, column), (text, form)) =
            (cell.pos, if is_unsaved { (UNSAVED.to_owned(), Form::Faulty) } else { text_of(&cell.value) });
        if u64::from(row) + 1 != record.line {
            let next = Record { line: u64::from(row) + 1, ..Record::default() };
            Some(std::mem::replace(&mut record, next)).filter(|done| !done.is_blank()).map_or(Ok(()), &mut *give)?;
        }
        if !text.is_empty() && column < SHEET_COLUMNS {
            record.set(column as usize, text.as_bytes(), form);
        }
        if record.bytes.len() > MAX_RECORD_BYTES {
            return Err(too_long("").within(format!("row {}", record.line)));
        }
    }
    if record.is_blank() { Ok(()) } else { give(record) }
}

fn text_of(value: &DataRef<'_>) -> (String, Form) {
    match value {
        DataRef::Int(number) => (number.to_string(), Form::Number),
        DataRef::Float(number) => (as_shown(*number), Form::Number),
        DataRef::String(text) | DataRef::DurationIso(text) => (text.clone(), Form::Bare),
        DataRef::SharedString(text) => ((*text).to_owned(), Form::Bare),
        DataRef::Bool(truth) => (truth.to_string(), Form::Bare),
        DataRef::DateTime(time) => (time_as_text(time), Form::Time),
        DataRef::DateTimeIso(text) => (text.trim_end_matches('Z').to_owned(), Form::Time),
        DataRef::Error(error) => (error.to_string(), Form::Faulty),
        DataRef::Empty => (String::new(), Form::Bare),
    }
}

fn time_as_text(time: &ExcelDateTime) -> String {
    if time.is_duration() || time.as_f64() < 1.0 {
        let seconds = (time.as_f64() * 86_400.0).round() as i64;
        return format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match time.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, milli) => {
            let fraction = if milli > 0 { format!(".{milli:03}") } else { String::new() };
            format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{fraction}")
        }
    }
}

impl Records for Rows {
    fn read(&mut self, record: &mut Record) -> Result<bool> {
        let next = self.first.pop_front().map(Ok).or_else(|| self.coming.recv().ok()).transpose();
        Ok(next.map_err(|error| error.within(&self.name))?.map(|next| *record = next).is_some())
    }
}
