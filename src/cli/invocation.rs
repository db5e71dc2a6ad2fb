//! What every command starts from, and how it ends.

use std::path::Path;

use serde::Serialize;

use super::arguments::{Common, ListOptions};
use super::terminal::{is_confirmed, note, print, print_json, table};
use crate::access::tokens;
use crate::context::Context;
use crate::lineage::backlog;
use crate::model::error::Result;
use crate::model::listing::{MAX_PAGE_SIZE, Page, Paging, Tabular};
use crate::model::moment::Moment;
use crate::project::contents::read_settings;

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

    /// Shows a plan, and without `yes` asks at the terminal. One that is turned down is the command's result.
    pub fn agrees_to(&self, plan: &impl Serialize, in_words: &str, question: &str, yes: bool) -> Result<bool> {
        self.show_plan(plan, in_words, || is_confirmed(question, yes))
    }

    /// The plan is the command's result, unless it goes on.
    pub fn show_plan(&self, plan: &impl Serialize, in_words: &str, goes_on: impl FnOnce() -> bool) -> Result<bool> {
        if self.0.json {
            note(in_words)
        } else {
            print(in_words)?
        }
        let goes_on = goes_on();
        (self.0.json && !goes_on).then(|| print_json(plan)).transpose().map(|_| goes_on)
    }

    pub fn answer_with_table<T: Serialize + Tabular>(&self, rows: &[T], if_none: &str) -> Result<Verdict> {
        let zone = read_settings(self.folder()).map(|settings| settings.timezone).unwrap_or_default().0;
        let readable = |(cell, heading): (String, &&str)| match Moment::parse(&cell, zone) {
            Ok(at) if heading.rsplit('_').next() == Some("at") => at.local(zone),
            _ => cell,
        };
        self.answer(rows, |rows| match rows {
            [] => if_none.to_owned(),
            _ => table(
                T::HEADINGS,
                rows.iter().map(|row| row.cells().into_iter().zip(T::HEADINGS).map(readable).collect()),
            ),
        })
    }

    /// The rows that `--search` and `--limit` ask for.
    pub fn gather<T>(&self, options: ListOptions, list: impl Fn(&Paging) -> Result<Page<T>>) -> Result<Vec<T>> {
        let limit = options.limit.unwrap_or(if self.0.json { usize::MAX } else { ROWS_ON_A_SCREEN });
        let mut paging = Paging { q: options.search, ..Paging::default() };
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
        if options.limit.is_none() {
            note(format!("These are the first {limit}; --limit shows more."));
        }
        Ok(rows)
    }
}
