//! The links under a list.

use crate::model::error::Result;
use crate::model::listing::Page;
use crate::web::export::Lister;
use crate::web::request::Request;

pub struct Pager {
    /// None on the first page.
    pub first: Option<String>,
    pub next: Option<String>,
    pub export: String,
    /// Whether an empty list is empty because of what was asked for.
    pub is_filtered: bool,
}

impl Pager {
    pub fn new<T>(request: &Request, page: &Page<T>) -> Self {
        Self {
            first: (!request.asked("cursor").is_empty()).then(|| request.address_with(&[("cursor", "")])),
            next: page.next.map(|next| request.address_with(&[("cursor", &next.to_string())])),
            export: request.address_with(&[("cursor", ""), ("limit", ""), ("format", "csv")]),
            is_filtered: request.query.iter().any(|(key, _)| key != "env"),
        }
    }

    pub fn read<T>(request: &Request, list: Lister<T>) -> Result<(Vec<T>, Self)> {
        let page = list(request, &request.filter()?)?;
        let pager = Self::new(request, &page);
        Ok((page.items, pager))
    }
}
