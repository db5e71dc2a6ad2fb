//! Finds the columns that loads give, by planning their queries. Only a source without `columns` needs its file.

use std::sync::Arc;

use super::gathering;
use super::query::{Planner, with_large_stack};
use super::rejects::Rejects;
use super::source::Source;
use crate::model::dates;
use crate::model::ddl::{Columns, Description};
use crate::model::definition::load::Load;
use crate::model::definition::target::{Mode, TableTarget};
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

/// For each of its tables. An aggregate's follow from its facts, which the warehouse knows.
fn columns(attempt: &Arc<Attempt>, load: &Load, params: &Params) -> Result<Vec<Columns>> {
    let rejects = Arc::new(Rejects::new(attempt, 0));
    let sources = load
        .from
        .iter()
        .map(|(name, settings)| Source::open(name, gathering::outline(attempt, name, settings)?, 0, attempt, &rejects));
    let described = sources.collect::<Result<Vec<_>>>().and_then(|sources| {
        let planner = Planner { load, sources: &sources, attempt, params, is_confidential: false };
        let columns = |target: &TableTarget| match (target.mode, &sources[..]) {
            (Mode::Aggregate, _) => Ok(Vec::new()),
            (Mode::Dates, _) => dates::columns(target),
            (_, [only]) if load.query.is_none() && target.query.is_none() && load.conform.is_empty() => {
                Ok(only.columns().map(|(name, kind)| (name.to_owned(), kind.unwrap_or_default())).collect())
            }
            _ => planner.part(target).map(|query| query.columns),
        };
        load.tables().iter().map(columns).collect()
    });
    described.map_err(|error| rejects.conceal(error))
}
