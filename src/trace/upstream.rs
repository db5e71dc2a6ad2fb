//! From some runs back through the runs whose work they have read.
//!
//! A file is followed by its hash. A table holds what has been written to it since it was last replaced.

use std::collections::{HashSet, VecDeque};

use schemars::JsonSchema;
use serde::Serialize;

use super::step::{Lead, Step, Steps};
use crate::model::error::Result;
use crate::model::lineage::name::{Name, NodeKind};
use crate::model::moment::Moment;
use crate::repository::lineage::runs::UseFilter;

/// Besides those from which a trace starts.
pub const MOST_STEPS: usize = 200;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Chain {
    /// The nearest first, and of those the newest.
    pub runs: Vec<Step>,
    pub is_cut_short: bool,
}

/// `settled` has each run and input whose very rows are among the leads, so that no other writer of it matters.
pub fn follow(steps: &Steps<'_>, first: Vec<Step>, leads: Vec<Lead>, settled: &HashSet<(i64, Name)>) -> Result<Chain> {
    let (mut seen, most): (HashSet<i64>, _) =
        (first.iter().filter_map(|step| Some(step.batch_id?.0)).collect(), first.len() + MOST_STEPS);
    let (mut chain, mut open, mut followed) = (Chain { runs: first, is_cut_short: false }, VecDeque::from(leads), 0);
    loop {
        while let Some(lead) = open.pop_front() {
            if !seen.insert(lead.run) {
                continue;
            } else if chain.runs.len() >= most {
                return Ok(Chain { is_cut_short: true, ..chain });
            }
            chain.runs.push(steps.read(lead)?);
        }
        let Some(step) = chain.runs.get(followed) else { return Ok(chain) };
        open.extend(behind(steps, step, settled)?);
        followed += 1;
    }
}

/// Newest first. A reader may have seen any of these, whenever in its run it looked.
pub fn writers(
    steps: &Steps<'_>,
    dataset: &Name,
    (start, end): (Option<Moment>, Option<Moment>),
    only_outside: bool,
) -> Result<Vec<i64>> {
    let (ids, writes) =
        ([dataset.key(steps.environment, NodeKind::Dataset)], UseFilter { is_output: true, ..UseFilter::default() });
    steps.ask(|db| {
        let from = db
            .dataset_uses(&ids, &UseFilter { to: start, only_replacing: true, ..writes }, 1)?
            .pop()
            .map(|last| last.at());
        let since = db.dataset_uses(
            &ids,
            &UseFilter { from, to: end, only_outside, only_changing: true, ..writes },
            2 * MOST_STEPS,
        )?;
        Ok(since.into_iter().map(|used| used.run_id).collect())
    })
}

fn behind(steps: &Steps<'_>, step: &Step, settled: &HashSet<(i64, Name)>) -> Result<Vec<Lead>> {
    let lead = |run, what: String, is_certain| Lead {
        run,
        depth: step.depth + 1,
        link: format!("{what}, which {} read", step.title()),
        is_certain: is_certain && step.is_certain,
    };
    let mut leads = Vec::new();
    if let Some(own) = &step.own {
        let carriers =
            own.transfers.iter().rev().filter_map(|transfer| Some((transfer.batch_id?, transfer.file.to.file_name())));
        leads.extend(carriers.map(|(run, file)| lead(run.0, format!("wrote {file}"), true)));
        leads.extend(own.extract.iter().map(|extract| lead(extract.batch_id.0, "took the extract".to_owned(), true)));
    }
    for input in
        step.reads.iter().filter(|input| step.batch_id.is_none_or(|id| !settled.contains(&(id.0, (*input).clone()))))
    {
        let is_known_by_hash = step.own.is_some() && input.table().is_none();
        let found = writers(steps, input, (step.started_at, step.finished_at), is_known_by_hash)?;
        leads.extend(found.into_iter().map(|run| lead(run, format!("wrote {}", input.short()), false)));
    }
    Ok(leads)
}
