//! Any list as CSV, a page at a time, however long it is.

use actix_web::http::header;

use super::reply::Reply;
use super::request::Request;
use crate::model::error::{Error, Result};
use crate::model::listing::{MAX_PAGE_SIZE, Page, Paging, Tabular};

pub type Lister<T> = fn(&Request, &Paging) -> Result<Page<T>>;

/// Without it, Excel takes the file for Windows-1252.
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub fn is_wanted(request: &Request) -> Result<bool> {
    match request.asked("format") {
        "csv" => Ok(true),
        "" | "json" => Ok(false),
        other => Err(Error::invalid(format!("a list cannot be had as `{other}`; ask for `format=csv`"))),
    }
}

/// Every row that passes the request's filters, from the first on.
pub fn csv<T: Tabular + 'static>(request: &Request, list: Lister<T>) -> Result<Reply> {
    let (request, paging) = (request.clone(), Paging { cursor: None, limit: Some(MAX_PAGE_SIZE), ..request.filter()? });
    let name: String =
        request.path.trim_start_matches("/api/v1")[1..].replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let after = move |cursor| {
        let page = list(&request, &Paging { cursor, ..paging.clone() })?;
        Ok((records(page.items.iter().map(T::cells))?, page.next))
    };
    // The first page is read now, while a refusal can still have its status.
    let first = after(None)?;
    let heading = records([T::HEADINGS.iter().map(|heading| heading.to_string()).collect()])?;
    let pages = std::iter::successors(Some(Ok(first)), move |page: &Result<_>| match page {
        Ok((_, Some(next))) => Some(after(Some(*next))),
        _ => None,
    });
    let chunks = std::iter::once(Ok([BYTE_ORDER_MARK.as_bytes(), &heading].concat()))
        .chain(pages.map(|page| page.map(|(bytes, _)| bytes)));
    let reply = Reply::stream("text/csv; charset=utf-8", Box::new(chunks));
    Ok(reply.with_header(header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.csv\"")))
}

fn records(rows: impl IntoIterator<Item = Vec<String>>) -> Result<Vec<u8>> {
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
