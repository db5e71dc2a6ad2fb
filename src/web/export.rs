//! Any list as CSV, a page at a time, however long it is.

use super::reply::Reply;
use super::request::Request;
use crate::model::error::{Error, Result};
use crate::model::listing::{MAX_PAGE_SIZE, Page, Paging, Tabular};
use crate::model::spreadsheet::{heading, records};

pub type Lister<T> = fn(&Request, &Paging) -> Result<Page<T>>;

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
    let heading = heading(T::HEADINGS)?;
    let pages = std::iter::successors(Some(Ok(first)), move |page: &Result<_>| match page {
        Ok((_, Some(next))) => Some(after(Some(*next))),
        _ => None,
    });
    let chunks = std::iter::once(Ok(heading)).chain(pages.map(|page| page.map(|(bytes, _)| bytes)));
    Ok(Reply::stream("text/csv; charset=utf-8", Box::new(chunks)).named(&format!("{name}.csv")))
}
