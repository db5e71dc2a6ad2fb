//! The log of a run and of everything in it.

use schemars::JsonSchema;
use serde::Serialize;

use super::history;
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::listing::{Page, Paging, Tabular};
use crate::model::moment::Moment;
use crate::model::role::Right;
use crate::model::state::{RunKind, Stream};
use crate::repository::logs::{LogOf, LogRow};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LogLine {
    /// Rises from line to line. Pass it as `cursor` to get the lines after this one.
    pub id: i64,
    pub batch_id: BatchId,
    pub name: String,
    pub attempt: i32,
    pub at: Moment,
    pub stream: Stream,
    pub text: String,
}

/// Oldest first.
pub fn lines(context: &Context, id: BatchId, paging: &Paging) -> Result<Page<LogLine>> {
    read(context, id, paging, false)
}

pub fn last_lines(context: &Context, id: BatchId, count: i64) -> Result<Vec<LogLine>> {
    Ok(read(context, id, &Paging::first(count), true)?.items)
}

fn read(context: &Context, id: BatchId, paging: &Paging, tail: bool) -> Result<Page<LogLine>> {
    let run = context.repository.read(|db| db.run(id))?;
    context.require(Right::ReadLogs, Some(&run.environment))?;
    let whose = match (run.parent, run.kind) {
        (None, _) => LogOf::Tree(id),
        (Some(_), RunKind::Batch) => {
            LogOf::Runs(history::show(context, id)?.walk().iter().map(|(_, run)| run.id).collect())
        }
        (Some(_), _) => LogOf::Runs(vec![id]),
    };
    let line = |LogRow { id, run, name, attempt, at, stream, text }| LogLine {
        id,
        batch_id: run,
        name,
        attempt,
        at,
        stream,
        text,
    };
    Ok(context.repository.read(|db| db.log(&whose, paging, tail))?.map(line))
}

impl Tabular for LogLine {
    const HEADINGS: &[&str] = &["at", "batch_id", "name", "attempt", "stream", "text"];

    fn cells(&self) -> Vec<String> {
        let parts: [&dyn ToString; 6] = [&self.at, &self.batch_id, &self.name, &self.attempt, &self.stream, &self.text];
        parts.map(ToString::to_string).into()
    }
}
