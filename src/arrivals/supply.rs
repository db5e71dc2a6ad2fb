//! Where each table that a promise still lacks is to come from, and what is in the way.

use std::rc::Rc;
use std::time::Duration;

use super::agenda::Agenda;
use super::evidence::Evidence;
use super::reasons::{Reason, awaited};
use super::underway::Underway;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::lineage::observation::KnownRun;
use crate::model::moment::Moment;
use crate::model::promise::Due;
use crate::model::state::{RunKind, RunState};
use crate::model::table::TableName;
use crate::repository::runs::RunRow;

/// A slot that has been due for less than this is about to start.
const START_GRACE: Duration = Duration::from_secs(10);
/// A pause may well be over before a start that is further off.
const PAUSE_HORIZON: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Origin {
    Run(BatchId),
    /// A job or a batch that is still to start: at a slot, or whenever its trigger or a person starts it.
    Coming(String, Option<Moment>),
    /// A table that another tool writes, with that tool's job and its start if it is running.
    Outside(TableName, Option<(i64, Moment)>),
}

pub struct Lack<'a> {
    pub table: &'a TableName,
    pub reason: Reason,
    /// None where nothing will load it as things stand.
    pub origin: Option<Origin>,
    /// The outermost run that the reason is about, and the reason as the ETL team would put it.
    pub run: Option<BatchId>,
    pub detail: Option<String>,
}

/// How far one promise has got.
pub struct Position<'a> {
    pub agenda: &'a Agenda<'a>,
    pub due: Due,
    /// The most pressing first.
    pub lacks: Vec<Lack<'a>>,
    pub last_load: Option<Moment>,
}

enum Finding<'a> {
    Loaded(Moment),
    Lacking(Lack<'a>),
}

impl<'a> Lack<'a> {
    fn outside(table: &'a TableName, attempt: Option<(i64, KnownRun)>) -> Self {
        let coming = |running| Some(Origin::Outside(table.clone(), running));
        let Some((job, run)) = attempt else {
            return Self { table, reason: Reason::OtherSystem, origin: coming(None), run: None, detail: None };
        };
        let (reason, origin) = match run.state() {
            RunState::Failed => (Reason::Failed, None),
            RunState::Cancelled => (Reason::Cancelled, None),
            RunState::Skipped => (Reason::LeftOut, None),
            _ => (Reason::Loading, coming(Some((job, run.started_at)))),
        };
        Self {
            table,
            reason,
            origin,
            run: None,
            detail: Some(format!("{}: {}", run.job, run.error.as_deref().unwrap_or(run.state().into()))),
        }
    }
}

impl<'a> Position<'a> {
    pub fn of(evidence: &mut Evidence<'_>, agenda: &'a Agenda<'a>, due: Due) -> Result<Self> {
        let arrived_at = evidence.arrived_at(agenda.name, &agenda.mart.tables, &due)?;
        let mut position = Self { agenda, due, lacks: Vec::new(), last_load: arrived_at };
        for table in agenda.mart.tables.iter().filter(|_| arrived_at.is_none()) {
            match position.find(evidence, table)? {
                Finding::Loaded(at) => position.last_load = position.last_load.max(Some(at)),
                Finding::Lacking(lack) => position.lacks.push(lack),
            }
        }
        position.lacks.sort_by(|a, b| a.reason.cmp(&b.reason));
        Ok(position)
    }

    pub fn has_obstacle(&self) -> bool {
        self.lacks.iter().any(|lack| lack.reason.is_obstacle())
    }

    pub fn is_underway(&self) -> bool {
        self.lacks.iter().any(|lack| matches!(lack.origin, Some(Origin::Run(_) | Origin::Outside(_, Some(_)))))
    }

    fn find(&self, evidence: &mut Evidence<'_>, table: &'a TableName) -> Result<Finding<'a>> {
        if let Some(at) = evidence.loaded_at(table, &self.due)? {
            return Ok(Finding::Loaded(at));
        }
        if let Some(outside) = evidence.outside.get(table.identity()) {
            return Ok(Finding::Lacking(Lack::outside(table, evidence.ask(|db, _| outside.attempt(db, &self.due))?)));
        }
        let mut stuck = None;
        for root in evidence.runs_for(table, &self.due)? {
            let tree = evidence.tree(root)?;
            match self.in_run(evidence, &tree, table)? {
                Some(Finding::Lacking(lack)) if lack.origin.is_none() => stuck = stuck.or(Some(lack)),
                Some(found) => return Ok(found),
                None => {}
            }
        }
        Ok(Finding::Lacking(stuck.map_or_else(|| self.without_a_run(evidence, table), Ok)?))
    }

    fn in_run(
        &self,
        evidence: &Evidence<'_>,
        tree: &Rc<Underway>,
        table: &'a TableName,
    ) -> Result<Option<Finding<'a>>> {
        let (project, names) = (evidence.project, evidence.project.supplies().writers(table));
        let runs = tree.runs.iter().enumerate().filter_map(|(node, run)| Some((node, run.as_ref()?)));
        let writers: Vec<(usize, &RunRow)> =
            runs.filter(|(_, run)| run.kind != RunKind::Batch && names.contains(&run.definition)).collect();
        if writers.is_empty() || Some(tree.asked_at()) < self.due.since {
            return Ok(None);
        }
        let to_do: Vec<usize> =
            writers.iter().filter(|(_, run)| !run.state.is_done() && !run.waived).map(|(node, _)| *node).collect();
        let lack = |reason, origin, about: Option<&RunRow>| {
            let detail = about.map(|run| {
                format!("{}: {}", run.name, run.error.as_deref().or(run.note.as_deref()).unwrap_or(run.state.into()))
            });
            Finding::Lacking(Lack { table, reason, origin, run: Some(tree.root.id), detail })
        };
        if to_do.is_empty() {
            let waived = writers.iter().map(|(_, run)| *run).find(|run| run.waived);
            let reason =
                if writers.iter().any(|(_, run)| run.fate.0.is_some()) { Reason::Withdrawn } else { Reason::LeftOut };
            return Ok(Some(
                evidence.loaded_by_now(table, &self.due)?.map_or_else(|| lack(reason, None, waived), Finding::Loaded),
            ));
        }
        let bearing: Vec<&RunRow> = tree.bearing_on(&to_do).collect();
        if to_do.iter().any(|node| tree.doomed[*node]) {
            let is_tolerated =
                |run: &RunRow| tree.plan.nodes.get(run.position as usize).is_some_and(|node| node.tolerates_failure());
            let ended =
                bearing.iter().copied().filter(|run| matches!(run.state, RunState::Failed | RunState::Cancelled));
            // A batch that has failed only repeats what a step says, unless it has not got past its wait.
            let cause = ended.min_by_key(|run| {
                (run.kind == RunKind::Batch && run.started_at.is_some(), is_tolerated(run), run.finished_at)
            });
            return Ok(Some(lack(cause.map_or(Reason::Cancelled, |run| Reason::of_ending(project, run)), None, cause)));
        }
        let doing = |run: &RunRow| match (
            run.state,
            project.wait_of(&run.definition).filter(|_| run.lacks_signal_since().is_some()),
        ) {
            (RunState::Waiting, Some(signal)) if tree.is_stalled => Reason::StalledWait(awaited(signal)),
            (RunState::Waiting, Some(signal)) => Reason::Signal(awaited(signal)),
            _ if tree.is_stalled => Reason::Stalled,
            (RunState::Waiting, None) if run.not_before.is_some() => Reason::Retrying,
            (RunState::Running, _) if run.kind != RunKind::Batch => Reason::Loading,
            (RunState::Queued, _) if run.parent.is_none() && run.note.is_some() => Reason::EarlierLoad,
            _ => Reason::Queued,
        };
        let (reason, about) = bearing
            .iter()
            .map(|run| (doing(run), *run))
            .min_by(|a, b| a.0.cmp(&b.0))
            .unwrap_or((Reason::Queued, &tree.root));
        let about = Some(about).filter(|run| run.note.is_some() || run.error.is_some());
        Ok(Some(lack(reason.clone(), (!reason.is_obstacle()).then_some(Origin::Run(tree.root.id)), about)))
    }

    fn without_a_run(&self, evidence: &Evidence<'_>, table: &'a TableName) -> Result<Lack<'a>> {
        let (project, writers, due, now) =
            (evidence.project, evidence.project.supplies().writers(table), &self.due, evidence.now);
        let lack = |reason, origin| Lack { table, reason, origin, run: None, detail: None };
        let carrier = self.agenda.carrier.filter(|carrier| writers.contains(*carrier));
        let other = || {
            writers
                .iter()
                .max_by_key(|name| (project.starts_by_itself(name), project.batches.items.contains_key(*name)))
                .map(String::as_str)
        };
        let Some(name) = carrier.or_else(other) else { return Ok(lack(Reason::OtherSystem, None)) };
        let coming = |at| Some(Origin::Coming(name.to_owned(), at));

        let (timetable, kept) =
            (project.timetable(name), evidence.schedule(name)?.filter(|_| project.is_scheduled(evidence.environment)));
        let after = due
            .since
            .map(|since| since.before(Duration::from_micros(1)))
            .max(Some(now.before(START_GRACE)))
            .unwrap_or(now);
        let next = timetable.as_ref().and_then(|timetable| match due.is_of_a_start() {
            true => timetable.next_after(after),
            false => Some(timetable.first_for(due.business_date, after)?.at),
        });
        if let Some(pause) = kept
            .and_then(|row| row.pause.0.as_ref())
            .filter(|_| next.unwrap_or(due.listed_at) < now.after(PAUSE_HORIZON))
        {
            let detail = Some(format!("{name} was paused by {}", pause.by));
            return Ok(Lack { detail, ..lack(Reason::Paused, None) });
        }
        let has_slot = timetable.map(|timetable| timetable.has_business_date(due.business_date));
        let had_slot = has_slot == Some(true) && kept.is_some_and(|row| !row.rule.is_empty());
        Ok(match (next, project.trigger_of(name)) {
            (Some(_), _) => lack(Reason::Scheduled, coming(next)),
            (None, Some(signal)) => lack(Reason::Signal(awaited(signal)), coming(None)),
            (None, None) if has_slot == Some(false) => Lack {
                detail: Some(format!("{name} has no slot for {}", due.business_date)),
                ..lack(Reason::NoSlot, None)
            },
            (None, None) if !had_slot => lack(Reason::NotStarted, coming(None)),
            // The slot is kept back until that run has ended.
            (None, None) if evidence.open.iter().any(|run| run.definition == name) => {
                lack(Reason::EarlierLoad, coming(due.starts_at))
            }
            (None, None) => Lack {
                detail: Some(format!("{name} has no run for {}", due.business_date)),
                ..lack(Reason::MissedStart, None)
            },
        })
    }
}
