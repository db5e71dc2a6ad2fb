//! The lines that jobs and runners print.

use diesel::prelude::*;

use super::backend::on_either;
use super::columns::{contains, lower};
use super::db::Db;
use super::schema::{logs, runs};
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::listing::{Page, Paging};
use crate::model::moment::Moment;
use crate::model::state::Stream;

#[derive(Clone, Debug, Queryable)]
pub struct LogRow {
    pub id: i64,
    pub run: BatchId,
    pub name: String,
    pub attempt: i32,
    pub at: Moment,
    pub stream: Stream,
    pub text: String,
}

pub struct NewLine {
    pub at: Moment,
    pub stream: Stream,
    pub text: String,
}

/// Whose lines to read.
pub enum LogOf {
    Tree(BatchId),
    Runs(Vec<BatchId>),
}

impl Db<'_> {
    pub fn append_log(&mut self, root: BatchId, run: BatchId, attempt: i32, lines: &[NewLine]) -> Result<()> {
        for chunk in lines.chunks(1000) {
            let whose = (logs::run_id.eq(run.0), logs::root_id.eq(root.0), logs::attempt.eq(attempt));
            let row = |line: &NewLine| {
                (
                    whose,
                    logs::at.eq(line.at.naive()),
                    logs::stream.eq(line.stream.to_string()),
                    logs::text.eq(line.text.clone()),
                )
            };
            let rows: Vec<_> = chunk.iter().map(row).collect();
            on_either!(self.connection, |inner| diesel::insert_into(logs::table).values(rows).execute(inner))?;
        }
        Ok(())
    }

    /// Oldest first, from the cursor on; or with `tail`, the last page.
    pub fn log(&mut self, whose: &LogOf, paging: &Paging, tail: bool) -> Result<Page<LogRow>> {
        let columns = (logs::id, logs::run_id, runs::name, logs::attempt, logs::at, logs::stream, logs::text);
        let mut query = logs::table.inner_join(runs::table.on(runs::id.eq(logs::run_id))).select(columns).into_boxed();
        query = match whose {
            LogOf::Tree(root) => query.filter(logs::root_id.eq(root.0)),
            LogOf::Runs(ids) => query.filter(logs::run_id.eq_any(ids.iter().map(|id| id.0))),
        };
        if let Some(text) = paging.search() {
            query = query.filter(contains!(lower(logs::text), &text));
        }
        if tail {
            let mut items: Vec<LogRow> = query.order(logs::id.desc()).limit(paging.size()?).load(self.connection)?;
            items.reverse();
            return Ok(Page { items, next: None });
        }
        let later = query.filter(logs::id.gt(paging.cursor.unwrap_or(0)));
        paging.page_of(later.order(logs::id).limit(paging.size()? + 1).load(self.connection)?, |line: &LogRow| line.id)
    }
}
