//! From some runs back through the runs whose work they have read.
//!
//! A file is followed by its hash. A table holds what has been written to it since it was last replaced.

use std::cmp::Reverse;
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
    /// How many of those have none.
    newest: usize,
    /// So many writers of one dataset are more than fit, even if all the first runs are among them.
    too_many: usize,
    room: usize,
    is_cut_short: bool,
}

/// Of one dataset, newest first.
pub struct Writers {
    pub runs: Vec<i64>,
    /// From when on these are all: its last replacement, or else the oldest of them if it has more.
    since: Option<Moment>,
    pub has_more: bool,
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
    let ((searched, found, newest, is_cut_short), too_many) = (Default::default(), first.len() + most + 1);
    let mut search = Search { steps, settled, seen, searched, found, newest, too_many, room: most, is_cut_short };
    leads.into_iter().for_each(|lead| search.take(0, lead));
    let (mut runs, mut followed) = (first, 0);
    loop {
        runs.extend(steps.read_all(search.as_many_as_fit())?);
        if followed == runs.len() {
            return Ok(Chain { runs, is_cut_short: search.is_cut_short });
        }
        // What a table's last reader has seen mostly covers its earlier ones.
        let mut readers = Vec::from_iter(&runs[followed..]);
        readers.sort_by_key(|step| (step.depth, step.finished_at.map(Reverse)));
        readers.into_iter().try_for_each(|step| search.behind(step))?;
        followed = runs.len();
    }
}

/// Of all that it holds now.
pub fn writers(steps: &Steps<'_>, dataset: &Name) -> Result<Writers> {
    writers_seen(steps, dataset, (None, None), false, 2 * MOST_STEPS)
}

/// Those since it was last replaced. A reader may have seen any of these, whenever in its run it looked.
fn writers_seen(
    steps: &Steps<'_>,
    dataset: &Name,
    (start, end): Period,
    only_outside: bool,
    most: usize,
) -> Result<Writers> {
    let (ids, writes) =
        ([dataset.key(steps.environment, NodeKind::Dataset)], UseFilter { is_output: true, ..UseFilter::default() });
    steps.ask(|db| {
        let replacing = UseFilter { to: start, only_replacing: true, ..writes };
        let from = db.dataset_uses(&ids, &replacing, 1)?.pop().map(|last| last.at());
        let filter = UseFilter { from, to: end, only_outside, only_changing: true, ..writes };
        let mut found = db.dataset_users(&ids, &filter, most + 1)?;
        let has_more = found.len() > most;
        found.truncate(most);
        let since = found.last().filter(|_| has_more).map(|(_, at)| *at).or(from);
        Ok(Writers { runs: found.into_iter().map(|(run, _)| run).collect(), since, has_more })
    })
}

impl Search<'_> {
    fn take(&mut self, rank: usize, lead: Lead) {
        if self.seen.insert(lead.run) {
            self.newest += usize::from(rank == 0);
            self.found.push((rank, lead));
        }
    }

    fn is_full(&self) -> bool {
        self.is_cut_short || self.newest > self.room
    }

    /// The newest of each dataset, so that one with a long history does not crowd the others out.
    fn as_many_as_fit(&mut self) -> Vec<Lead> {
        let mut found: Vec<_> = self.found.drain(..).enumerate().collect();
        self.newest = 0;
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
        let Writers { mut runs, since, .. } =
            writers_seen(self.steps, dataset, (start, end), only_outside, self.too_many)?;
        searched.push((since, end));
        runs.retain(|run| !self.seen.contains(run));
        Ok(runs)
    }
}
