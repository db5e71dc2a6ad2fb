//! From some runs back through the runs whose work they have read.
//!
//! A file is followed by its hash. A table holds what has been written to it since it was last replaced.

use std::collections::{HashMap, HashSet};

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

/// Both ends count, and an open one is None.
type Period = (Option<Moment>, Option<Moment>);

struct Search<'a> {
    steps: &'a Steps<'a>,
    settled: &'a HashSet<(i64, Name)>,
    seen: HashSet<i64>,
    /// By the dataset and `only_outside`: the periods whose writers have all been found.
    searched: HashMap<(Name, bool), Vec<Period>>,
    /// Each with the number of its dataset's writers that are newer.
    found: Vec<(usize, Lead)>,
    most: usize,
    room: usize,
    is_cut_short: bool,
}

/// `settled` has each run and input whose very rows are among the leads, so that no other writer of it matters.
pub fn follow(
    steps: &Steps<'_>,
    first: Vec<Step>,
    leads: Vec<Lead>,
    settled: &HashSet<(i64, Name)>,
    most: usize,
) -> Result<Chain> {
    let seen = first.iter().filter_map(|step| Some(step.batch_id?.0)).collect();
    let (searched, found) = Default::default();
    let mut search = Search { steps, settled, seen, searched, found, most, room: most, is_cut_short: false };
    leads.into_iter().for_each(|lead| search.take(0, lead));
    let (mut runs, mut followed) = (first, 0);
    loop {
        runs.extend(steps.read_all(search.as_many_as_fit())?);
        if followed == runs.len() {
            return Ok(Chain { runs, is_cut_short: search.is_cut_short });
        }
        runs[followed..].iter().try_for_each(|step| search.behind(step))?;
        followed = runs.len();
    }
}

/// Of all that it holds now, newest first.
pub fn writers(steps: &Steps<'_>, dataset: &Name) -> Result<Vec<i64>> {
    Ok(writers_seen(steps, dataset, (None, None), false, 2 * MOST_STEPS)?.1)
}

/// When it was last replaced, and its writers since, newest first. A reader may have seen any of these, whenever in its
/// run it looked.
fn writers_seen(
    steps: &Steps<'_>,
    dataset: &Name,
    (start, end): Period,
    only_outside: bool,
    most: usize,
) -> Result<(Option<Moment>, Vec<i64>)> {
    let (ids, writes) =
        ([dataset.key(steps.environment, NodeKind::Dataset)], UseFilter { is_output: true, ..UseFilter::default() });
    steps.ask(|db| {
        let replacing = UseFilter { to: start, only_replacing: true, ..writes };
        let from = db.dataset_uses(&ids, &replacing, 1)?.pop().map(|last| last.at());
        let filter = UseFilter { from, to: end, only_outside, only_changing: true, ..writes };
        Ok((from, db.dataset_users(&ids, &filter, most)?))
    })
}

impl Search<'_> {
    fn take(&mut self, rank: usize, lead: Lead) {
        self.found.extend(self.seen.insert(lead.run).then_some((rank, lead)));
    }

    fn is_full(&self) -> bool {
        self.is_cut_short || self.found.iter().filter(|(rank, _)| *rank == 0).nth(self.room).is_some()
    }

    /// The newest of each dataset, so that one with a long history does not crowd the others out.
    fn as_many_as_fit(&mut self) -> Vec<Lead> {
        let mut found: Vec<_> = self.found.drain(..).enumerate().collect();
        self.is_cut_short |= found.len() > self.room;
        found.sort_by_key(|(_, (rank, _))| *rank);
        found.truncate(self.room);
        found.sort_by_key(|(place, _)| *place);
        self.room -= found.len();
        found.into_iter().map(|(_, (_, lead))| lead).collect()
    }

    fn behind(&mut self, step: &Step) -> Result<()> {
        let lead = |run, what: String, is_certain| Lead {
            run,
            depth: step.depth + 1,
            link: format!("{what}, which {} read", step.title()),
            is_certain: is_certain && step.is_certain,
        };
        if let Some(own) = &step.own {
            let carriers = own.transfers.iter().rev();
            for (run, file) in carriers.filter_map(|transfer| Some((transfer.batch_id?, transfer.file.to.file_name())))
            {
                self.take(0, lead(run.0, format!("wrote {file}"), true));
            }
            own.extract
                .iter()
                .for_each(|kept| self.take(0, lead(kept.batch_id.0, "took the extract".to_owned(), true)));
        }
        for input in &step.reads {
            if self.is_full() || step.batch_id.is_some_and(|id| self.settled.contains(&(id.0, input.clone()))) {
                continue;
            }
            let is_known_by_hash = step.own.is_some() && input.table().is_none();
            let writers = self.new_writers(input, (step.started_at, step.finished_at), is_known_by_hash)?;
            let writer = lead(0, format!("wrote {}", input.short()), false);
            for (rank, run) in writers.into_iter().enumerate() {
                self.take(rank, Lead { run, ..writer.clone() });
            }
        }
        Ok(())
    }

    /// Every run of a job would otherwise ask for the same ones again.
    fn new_writers(&mut self, dataset: &Name, (start, end): Period, only_outside: bool) -> Result<Vec<i64>> {
        let searched = self.searched.entry((dataset.clone(), only_outside)).or_default();
        let is_within = |(from, to): &Period| {
            start.is_none_or(|start| *from <= Some(start)) && to.is_none_or(|to| end.is_some_and(|end| end <= to))
        };
        if searched.iter().any(is_within) {
            return Ok(Vec::new());
        }
        // Some will be in the trace already.
        let most = 2 * self.most;
        let (from, mut found) = writers_seen(self.steps, dataset, (start, end), only_outside, most)?;
        searched.extend((found.len() < most).then_some((from, end)));
        found.retain(|run| !self.seen.contains(run));
        Ok(found)
    }
}
