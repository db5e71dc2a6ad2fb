//! Serves the app under the path of `url`. Handlers and templates write their addresses as if there were none.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Users' text cannot look like this, since its quotes are escaped.
static ADDRESSES: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"\s(?:href|src|action|formaction|hx-get)="/"#).ok());

/// A proxy may pass the path on as it is, or take the base off itself.
pub fn taken_off<'a>(base: &str, path: &'a str) -> &'a str {
    match path.strip_prefix(base) {
        Some("") => "/",
        Some(rest) if rest.starts_with('/') => rest,
        _ => path,
    }
}

pub fn put_into(base: &str, page: &str) -> String {
    let with_base = |found: &Captures<'_>| format!("{}{base}/", found[0].trim_end_matches('/'));
    ADDRESSES.as_ref().map_or(page.into(), |addresses| addresses.replace_all(page, with_base)).into_owned()
}
