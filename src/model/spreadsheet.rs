//! CSV that a spreadsheet opens as it is meant.

use super::error::{Error, Result};

/// With a byte-order mark, without which Excel takes the file for Windows-1252.
pub fn heading(names: &[&str]) -> Result<Vec<u8>> {
    Ok(["\u{feff}".as_bytes(), &records([names.iter().map(|name| name.to_string()).collect()])?].concat())
}

pub fn records(rows: impl IntoIterator<Item = Vec<String>>) -> Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.into_iter().map(as_text)).map_err(Error::internal)?;
    }
    writer.into_inner().map_err(Error::internal)
}

/// An apostrophe keeps a spreadsheet from taking a cell for a formula.
fn as_text(cell: String) -> String {
    let could_run = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    let is_negative_number = cell.starts_with('-') && cell.parse::<f64>().is_ok_and(f64::is_finite);
    if could_run && !is_negative_number { format!("'{cell}") } else { cell }
}

#[cfg(test)]
mod tests {
    use super::as_text;

    #[test]
    fn formulas_become_text_and_numbers_stay() {
        let cells = ["=1+1", " @x", "+1", "-1+2", "-inf", "\tx", "-1.5", "a=b"].map(|cell| as_text(cell.to_owned()));
        assert_eq!(cells, ["'=1+1", "' @x", "'+1", "'-1+2", "'-inf", "'\tx", "-1.5", "a=b"]);
    }
}
