//! Finds the columns that loads give, by planning their queries. Only a source without `columns` needs its file.

use std::sync::Arc;

use super::query::{Query, with_large_stack};
use super::rejects::Rejects;
use super::source::Source;
use crate::model::column::column_name;
use crate::model::ddl::{Columns, Description};
use crate::model::definition::load::Load;
use crate::model::error::Result;
use crate::model::param::Params;
use crate::model::report::{Body, Outcome};
use crate::runner::attempt::{Attempt, Failure};

pub fn run(attempt: &Arc<Attempt>, loads: &[(Load, Params)]) -> Result<Outcome, Failure> {
    with_large_stack(|| {
        for (load, params) in loads {
            let load = columns(attempt, load, params)
                .map_or_else(|error| Description::Unknown(error.message), Description::Columns);
            attempt.reporter.send(Body::Description { load });
        }
        Ok(Outcome::default())
    })
}

fn columns(attempt: &Arc<Attempt>, load: &Load, params: &Params) -> Result<Columns> {
    if let Some(only) = load.from.values().next().filter(|source| load.query.is_none() && !source.columns.is_empty()) {
        return Ok(only.columns.iter().map(|column| (column_name(&column.name), column.kind)).collect());
    }
    let rejects = Arc::new(Rejects::new(attempt, 0));
    let sources = load.from.iter().map(|(name, settings)| Source::declared(name, settings, attempt, &rejects));
    let query =
        sources.collect::<Result<Vec<_>>>().and_then(|sources| Query::plan(load, &sources, attempt, params, false));
    query.map(|query| query.columns).map_err(|error| rejects.conceal(error))
}
