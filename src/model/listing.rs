//! Lists come a page at a time, by cursor, so that a late page costs no more than the first.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};

const DEFAULT_PAGE_SIZE: i64 = 50;
pub const MAX_PAGE_SIZE: i64 = 1000;
/// Of a list that grows with history, so that a page costs the same however long that is.
pub const SEARCHED_FOR_A_PAGE: i64 = 2500;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Paging {
    /// Keeps the rows that contain this text, whatever its case.
    pub q: Option<String>,
    /// The `next` of the page before.
    pub cursor: Option<i64>,
    /// Rows on a page: 50 by default, 1,000 at most.
    pub limit: Option<i64>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "PageOf{T}")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The `cursor` of the next page, if there is one. A search of a long history can give it with few items or none.
    pub next: Option<i64>,
}

impl Paging {
    pub fn first(limit: i64) -> Self {
        Self { limit: Some(limit), ..Self::default() }
    }

    pub fn size(&self) -> Result<i64> {
        match self.limit.unwrap_or(DEFAULT_PAGE_SIZE) {
            size @ 1..=MAX_PAGE_SIZE => Ok(size),
            _ => Err(Error::invalid(format!("`limit` must be between 1 and {MAX_PAGE_SIZE}"))),
        }
    }

    pub fn search(&self) -> Option<String> {
        self.q.as_deref().map(|text| text.trim().to_lowercase()).filter(|text| !text.is_empty())
    }

    /// Makes a page from the rows of a query that asked for one more than `size`.
    pub fn page_of<T>(&self, mut items: Vec<T>, cursor: impl Fn(&T) -> i64) -> Result<Page<T>> {
        let size = self.size()? as usize;
        let next = (items.len() > size).then(|| cursor(&items[size - 1]));
        items.truncate(size);
        Ok(Page { items, next })
    }

    pub fn finds(&self, item: &impl Tabular) -> bool {
        self.search().is_none_or(|search| item.cells().iter().any(|cell| cell.to_lowercase().contains(&search)))
    }

    /// Searches and pages a list that is held in memory.
    pub fn slice<T: Tabular>(&self, items: impl IntoIterator<Item = T>) -> Result<Page<T>> {
        let numbered = (1..).zip(items.into_iter().filter(|item| self.finds(item)));
        let rest = numbered.skip(self.cursor.unwrap_or(0).max(0) as usize).take(self.size()? as usize + 1);
        Ok(self.page_of(rest.collect(), |(number, _)| *number)?.map(|(_, item)| item))
    }
}

impl<T: Clone> Page<&T> {
    pub fn cloned(self) -> Page<T> {
        self.map(T::clone)
    }
}

impl<T> Page<T> {
    /// For a search that has stopped at this cursor, with rows left to look at.
    pub fn searched_to(self, cursor: Option<i64>) -> Self {
        Self { next: self.next.or(cursor), ..self }
    }

    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }
}

/// A row of a list, for CSV exports and for tables at the terminal.
pub trait Tabular {
    const HEADINGS: &[&str];

    fn cells(&self) -> Vec<String>;
}

pub fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

impl<T: Tabular> Tabular for &T {
    const HEADINGS: &'static [&'static str] = T::HEADINGS;

    fn cells(&self) -> Vec<String> {
        T::cells(self)
    }
}

impl Tabular for &str {
    const HEADINGS: &'static [&'static str] = &["name"];

    fn cells(&self) -> Vec<String> {
        vec![self.to_string()]
    }
}
