//! What every command starts from, and how it ends.

use crate::lineage::backlog;
use std::path::Path;

use serde::Serialize;

use super::arguments::{Common, Window};
use super::terminal::{is_confirmed, note, print, print_json, table};
use crate::access::tokens;
use crate::context::Context;
use crate::model::error::Result;
use crate::model::listing::{MAX_PAGE_SIZE, Page, Paging, Tabular};

const ROWS_ON_A_SCREEN: usize = 50;

pub struct Invocation(pub Common);

/// The exit status.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Done = 0,
    Failed = 1,
    /// A wrong call, or an invalid project.
    Wrong = 2,
}

impl Verdict {
    pub fn done_if(done: bool) -> Self {
        if done { Self::Done } else { Self::Failed }
    }
}

impl Invocation {
    pub fn folder(&self) -> &Path {
        self.0.project.as_deref().unwrap_or(Path::new("."))
    }

    /// The context of the owner of `BACKROOM_TOKEN`, or else of the operating-system user; and the environment.
    pub fn open(&self) -> Result<(Context, String)> {
        let context = Context::open(self.folder())?;
        let environment = context.settings.environment(self.0.env.as_deref())?;
        backlog::catch_up(&context);
        match std::env::var_os("BACKROOM_TOKEN").filter(|token| !token.is_empty()) {
            None => Ok((context, environment)),
            Some(token) => {
                let owner = tokens::authenticate(&context, &token.to_string_lossy().into());
                Ok((owner.map_err(|error| error.within("BACKROOM_TOKEN"))?, environment))
            }
        }
    }

    /// Prints the result as JSON, or else as text.
    pub fn answer<T: Serialize + ?Sized>(&self, result: &T, text: impl FnOnce(&T) -> String) -> Result<Verdict> {
        if self.0.json { print_json(result) } else { print(text(result)) }?;
        Ok(Verdict::Done)
    }

    /// Shows a plan, and asks at the terminal. One that is turned down is the command's result.
    pub fn agrees_to<T: Serialize>(&self, plan: &T, text: impl FnOnce(&T) -> String, question: &str) -> Result<bool> {
        if self.0.json {
            note(text(plan))
        } else {
            print(text(plan))?
        }
        let is_agreed = is_confirmed(question, false);
        (self.0.json && !is_agreed).then(|| print_json(plan)).transpose().map(|_| is_agreed)
    }

    pub fn answer_with_table<T: Serialize + Tabular>(&self, rows: &[T], if_none: &str) -> Result<Verdict> {
        self.answer(rows, |rows| match rows {
            [] => if_none.to_owned(),
            _ => table(T::HEADINGS, rows.iter().map(T::cells)),
        })
    }

    /// The rows that `--search` and `--limit` ask for.
    pub fn gather<T>(&self, window: Window, list: impl Fn(&Paging) -> Result<Page<T>>) -> Result<Vec<T>> {
        let limit = window.limit.unwrap_or(if self.0.json { usize::MAX } else { ROWS_ON_A_SCREEN });
        let mut paging = Paging { q: window.search, ..Paging::default() };
        let mut rows = Vec::new();
        while rows.len() < limit {
            paging.limit = Some((limit - rows.len()).min(MAX_PAGE_SIZE as usize) as i64);
            let page = list(&paging)?;
            rows.extend(page.items);
            paging.cursor = page.next;
            if page.next.is_none() {
                return Ok(rows);
            }
        }
        if window.limit.is_none() {
            note(format!("These are the first {limit}; --limit shows more."));
        }
        Ok(rows)
    }
}
