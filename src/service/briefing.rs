//! What whoever is on duty must know of an environment: what is wrong, what runs, and what comes next.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;

use crate::arrivals::board::{Arrival, BoardRequest, board};
use crate::context::Context;
use crate::model::error::Result;
use crate::model::listing::Paging;
use crate::model::moment::Moment;
use crate::model::role::Right;
use crate::model::state::RunState;
use crate::repository::db::Db;
use crate::repository::notices::NoticeRow;
use crate::runs::history::{RunFilter, RunSummary};
use crate::runs::recovery;
use crate::schedule::overview::{self, Scheduled};

const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);
/// Of each kind of thing.
pub const MOST_LISTED: usize = 10;
const MOST_LOOKED_AT: i64 = 100;

pub struct Briefing {
    /// Outermost runs of the last week, unless the same has been run again for that date.
    pub failures: Vec<(RunSummary, Option<String>)>,
    pub delays: Vec<Arrival>,
    /// Those about neither a run nor a promise that nobody has taken in hand, each subject once.
    pub alarms: Vec<NoticeRow>,
    /// Paused, or with a trigger that cannot look.
    pub halted: Vec<Scheduled>,
    pub underway: Vec<RunSummary>,
    pub coming: Vec<Scheduled>,
    pub latest: Vec<RunSummary>,
}

pub fn briefing(context: &Context, environment: &str) -> Result<Arc<Briefing>> {
    // So nothing is withheld from anybody who shares the answer.
    context.require(Right::ReadLogs, Some(environment))?;
    context.lately(format!("the briefing of {environment}"), || work_out(context, environment).map(Arc::new))
}

fn work_out(context: &Context, environment: &str) -> Result<Briefing> {
    let since = Moment::from(Utc::now()).before(WEEK);
    let (failures, alarms, underway, latest) = context.repository.read(|db| {
        let mut underway = Vec::new();
        for state in [RunState::Running, RunState::Waiting, RunState::Queued] {
            underway.extend(runs(
                db,
                environment,
                RunFilter { state: Some(state), ..RunFilter::default() },
                MOST_LISTED as i64,
            )?);
        }
        let mut latest = runs(db, environment, RunFilter::default(), MOST_LISTED as i64)?;
        latest.retain(|run| run.state.is_finished());
        Ok((failures(db, environment, since)?, alarms(db, environment, since)?, underway, latest))
    })?;
    let with_recovery = |run: RunSummary| recovery::of(context, run.id).map(|recovery| (run, recovery));
    let mut delays = board(context, environment, &BoardRequest::default())?;
    delays.retain(|arrival| arrival.status.is_delayed());
    let (halted, mut coming): (Vec<_>, Vec<_>) =
        overview::all(context, environment)?.into_iter().partition(|one| one.pause.is_some() || one.problem.is_some());
    coming.retain(|one| one.next.is_some());
    coming.sort_by_key(|one| one.next.as_ref().map(|next| next.at));
    Ok(Briefing {
        failures: failures.into_iter().map(with_recovery).collect::<Result<_>>()?,
        delays: few(delays),
        alarms: few(alarms),
        halted: few(halted),
        underway: few(underway),
        coming: few(coming),
        latest,
    })
}

fn failures(db: &mut Db<'_>, environment: &str, since: Moment) -> Result<Vec<RunSummary>> {
    let failed =
        runs(db, environment, RunFilter { state: Some(RunState::Failed), ..RunFilter::default() }, MOST_LOOKED_AT)?;
    let mut standing = Vec::new();
    for run in failed.into_iter().filter(|run| run.finished_at > Some(since)) {
        let alike = RunFilter { name: Some(run.definition.clone()), date: Some(run.business_date), state: None };
        if standing.len() < MOST_LISTED && runs(db, environment, alike, 1)?.iter().all(|last| last.id == run.id) {
            standing.push(run);
        }
    }
    Ok(standing)
}

fn alarms(db: &mut Db<'_>, environment: &str, since: Moment) -> Result<Vec<NoticeRow>> {
    let (mut all, mut subjects) = (db.notices(environment, &Paging::first(MOST_LOOKED_AT))?.items, HashSet::new());
    all.retain(|NoticeRow { content, acknowledged_by, .. }| {
        let (notice, details) = (&content.0, &content.0.details);
        let is_an_alarm = notice.kind.needs_action() && details.root.is_none() && details.promise.is_none();
        is_an_alarm && notice.at > since && subjects.insert(notice.subject.clone()) && acknowledged_by.is_none()
    });
    Ok(all)
}

fn runs(db: &mut Db<'_>, environment: &str, filter: RunFilter, most: i64) -> Result<Vec<RunSummary>> {
    Ok(db.runs(environment, &filter, &Paging::first(most))?.map(RunSummary::from).items)
}

fn few<T>(mut all: Vec<T>) -> Vec<T> {
    all.truncate(MOST_LISTED);
    all
}

impl Briefing {
    pub fn is_all_well(&self) -> bool {
        self.failures.is_empty() && self.delays.is_empty() && self.alarms.is_empty() && self.halted.is_empty()
    }

    pub fn is_cut_short(&self) -> bool {
        [self.failures.len(), self.delays.len(), self.alarms.len(), self.halted.len()].contains(&MOST_LISTED)
    }
}
