//! Runs, at every level.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use chrono::NaiveDate;
use diesel::dsl::{count_star, max};
use diesel::prelude::*;
use diesel::sql_types::{BigInt, Nullable, Text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::backend::{AnyConnection, end_of_search, on_either};
use super::columns::{Json, contains, lower};
use super::db::Db;
use super::id_lists::by_ids;
use super::schema::{leases, runs};
use crate::crypto::digest::nonce;
use crate::model::backout::Fated;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::flow::Standing;
use crate::model::listing::{Page, Paging};
use crate::model::moment::Moment;
use crate::model::overrides::Override;
use crate::model::param::{RecordedParams, Values};
use crate::model::state::{RunKind, RunState};

const READ_AT_A_TIME: i64 = 100;

#[derive(Clone, Debug, Queryable)]
pub struct RunRow {
    pub id: BatchId,
    pub root: BatchId,
    pub parent: Option<BatchId>,
    /// Its place in the plan, which a mended definition leaves as it is.
    pub path: String,
    pub position: i32,
    /// The step's name.
    pub name: String,
    /// The job's or batch's name.
    pub definition: String,
    pub kind: RunKind,
    pub environment: String,
    pub business_date: NaiveDate,
    pub state: RunState,
    pub snapshot: String,
    pub started_by: String,
    pub nonce: String,
    pub params: Json<RecordedParams>,
    pub outputs: Json<Values>,
    pub note: Option<String>,
    pub error: Option<String>,
    pub waived: bool,
    pub cancelled_by: Option<String>,
    pub attempts: i32,
    /// Failed attempts since it was last started or restarted.
    pub failures: i32,
    pub not_before: Option<Moment>,
    pub rows_read: i64,
    pub rows_written: i64,
    pub rows_rejected: i64,
    pub queued_at: Moment,
    pub started_at: Option<Moment>,
    pub finished_at: Option<Moment>,
    /// Those that went into its last attempt.
    pub overrides: Json<Vec<Override>>,
    pub wait: Json<Wait>,
    pub fate: Json<Option<Fated>>,
}

impl RunRow {
    /// Since when its `[wait]` has been looking in vain, also if it has given up.
    pub fn lacks_signal_since(&self) -> Option<Moment> {
        self.wait.0.since.filter(|_| self.wait.0.signal.is_none())
    }

    pub fn standing(&self, is_gated: bool) -> Standing {
        Standing { state: self.state, waived: self.waived, cancel_requested: self.cancelled_by.is_some(), is_gated }
    }
}

/// How far a run has got with its `[wait]`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Wait {
    pub since: Option<Moment>,
    pub signal: Option<String>,
    pub ended_at: Option<Moment>,
    /// How long after the outermost run was called for the signal came. Zero if it was there at the first look.
    pub came_after_ms: Option<u64>,
}

/// A run that was done, with as much as statistics need.
#[derive(Clone, Debug, Queryable)]
pub struct PastRun {
    pub id: BatchId,
    pub root: BatchId,
    pub business_date: NaiveDate,
    pub wait: Json<Wait>,
}

/// The outermost runs of one job or batch that share a business date and a state.
#[derive(Clone, Debug, Queryable)]
pub struct RunGroup {
    pub business_date: NaiveDate,
    pub definition: String,
    pub state: RunState,
    pub count: i64,
    pub latest: Option<BatchId>,
}

pub struct NewRun<'a> {
    /// The outermost run and the parent, unless this is the outermost.
    pub inside: Option<(BatchId, BatchId)>,
    pub path: &'a str,
    pub position: usize,
    pub name: &'a str,
    pub definition: &'a str,
    pub kind: RunKind,
    pub environment: &'a str,
    pub business_date: NaiveDate,
    pub snapshot: &'a str,
    pub started_by: &'a str,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct RunFilter {
    /// The runs of this job or batch, also those inside other runs. Without it, only outermost runs are listed.
    pub name: Option<String>,
    pub state: Option<RunState>,
    /// The business date.
    pub date: Option<NaiveDate>,
}

impl Db<'_> {
    pub fn insert_run(&mut self, run: &NewRun<'_>) -> Result<BatchId> {
        self.insert_run_as(run, None, &nonce())
    }

    /// With an ID for one that this repository gave out, and has lost.
    pub fn insert_run_as(&mut self, run: &NewRun<'_>, id: Option<BatchId>, nonce: &str) -> Result<BatchId> {
        let row = (
            id.map(|id| runs::id.eq(id.0)),
            runs::root_id.eq(run.inside.map_or(0, |(root, _)| root.0)),
            runs::parent_id.eq(run.inside.map(|(_, parent)| parent.0)),
            runs::path.eq(run.path),
            runs::position.eq(run.position as i32),
            runs::name.eq(run.name),
            runs::definition.eq(run.definition),
            runs::kind.eq(run.kind.to_string()),
            runs::environment.eq(run.environment),
            runs::business_date.eq(run.business_date),
            runs::state.eq(RunState::Queued.to_string()),
            runs::snapshot_id.eq(run.snapshot),
            runs::started_by.eq(run.started_by),
            runs::nonce.eq(nonce),
            runs::queued_at.eq(self.now()?.naive()),
        );
        let id: i64 = on_either!(self.connection, |inner| diesel::insert_into(runs::table)
            .values(row)
            .returning(runs::id)
            .get_result(inner))?;
        if run.inside.is_none() {
            diesel::update(runs::table.find(id)).set(runs::root_id.eq(id)).execute(self.connection)?;
        }
        Ok(BatchId(id))
    }

    /// Writes all that can change, except who cancelled it: another process may have set that meanwhile.
    pub fn save_run(&mut self, run: &RunRow) -> Result<()> {
        let definition = (
            runs::position.eq(run.position),
            runs::definition.eq(&run.definition),
            runs::kind.eq(run.kind.to_string()),
            runs::snapshot_id.eq(&run.snapshot),
            runs::params.eq(serde_json::to_string(&run.params.0)?),
            runs::overrides.eq(serde_json::to_string(&run.overrides.0)?),
            runs::wait.eq(serde_json::to_string(&run.wait.0)?),
        );
        let progress = (
            runs::state.eq(run.state.to_string()),
            runs::outputs.eq(serde_json::to_string(&run.outputs.0)?),
            runs::note.eq(&run.note),
            runs::error.eq(&run.error),
            runs::waived.eq(run.waived),
            runs::attempts.eq(run.attempts),
            runs::failures.eq(run.failures),
            runs::not_before.eq(run.not_before.map(Moment::naive)),
            runs::rows_read.eq(run.rows_read),
            runs::rows_written.eq(run.rows_written),
            runs::rows_rejected.eq(run.rows_rejected),
            runs::started_at.eq(run.started_at.map(Moment::naive)),
            runs::finished_at.eq(run.finished_at.map(Moment::naive)),
        );
        diesel::update(runs::table.find(run.id.0)).set((definition, progress)).execute(self.connection)?;
        Ok(())
    }

    pub fn run(&mut self, id: BatchId) -> Result<RunRow> {
        let run = runs::table.find(id.0).first(self.connection).optional()?;
        run.ok_or_else(|| Error::not_found(format!("there is no run with the batch ID {id}")))
    }

    pub fn runs_by_id(&mut self, ids: impl IntoIterator<Item = BatchId>) -> Result<HashMap<BatchId, RunRow>> {
        let rows: Vec<RunRow> =
            by_ids!(self, ids.into_iter().map(|id| id.0), |ids| runs::table.filter(runs::id.eq_any(ids)))?;
        Ok(rows.into_iter().map(|row| (row.id, row)).collect())
    }

    /// An outermost run and everything in it, in the order of its plan.
    pub fn run_tree(&mut self, root: BatchId) -> Result<Vec<RunRow>> {
        Ok(runs::table.filter(runs::root_id.eq(root.0)).order((runs::position, runs::id)).load(self.connection)?)
    }

    /// Newest first.
    pub fn runs(&mut self, environment: &str, filter: &RunFilter, paging: &Paging) -> Result<Page<RunRow>> {
        let (search, older) = (paging.search(), runs::id.lt(paging.cursor.unwrap_or(i64::MAX)));
        let date = search.as_ref().and_then(|text| text.parse::<NaiveDate>().ok());
        let listed = || {
            let mut query = runs::table.filter(runs::environment.eq(environment).and(older)).into_boxed();
            query = match &filter.name {
                Some(name) => query.filter(runs::definition.eq(name)),
                None => query.filter(runs::parent_id.is_null()),
            };
            if let Some(state) = filter.state {
                query = query.filter(runs::state.eq(state.to_string()));
            }
            filter.date.into_iter().chain(date).fold(query, |query, date| query.filter(runs::business_date.eq(date)))
        };
        let search = search.as_ref().filter(|_| date.is_none());
        let (end, mut query) = (end_of_search!(self, search.is_some(), listed(), runs::id, desc), listed());
        if let Some(text) = search {
            let searched = runs::name.concat(" ").concat(runs::state).concat(" ").concat(runs::started_by).concat(" ");
            let searched = searched.concat(diesel::dsl::sql::<Text>("CAST(business_date AS text)"));
            let found = contains!(lower(searched), text).or(runs::id.eq(text.parse().unwrap_or(0_i64)));
            query = query.filter(found.and(runs::id.ge(end.unwrap_or(0))));
        }
        // The IDs first, which a search finds in the index alone.
        let ids: Vec<i64> =
            query.select(runs::id).order(runs::id.desc()).limit(paging.size()? + 1).load(self.connection)?;
        let rows = runs::table.filter(runs::id.eq_any(ids)).order(runs::id.desc()).load(self.connection)?;
        Ok(paging.page_of(rows, |run: &RunRow| run.id.0)?.searched_to(end))
    }

    /// Newest first. With `step`, only those that ran under that name.
    pub fn done_runs(
        &mut self,
        environment: &str,
        definition: &str,
        step: Option<&str>,
        limit: i64,
    ) -> Result<Vec<PastRun>> {
        let done = runs::state.eq("succeeded").or(runs::state.eq("warned"));
        let columns = (runs::id, runs::root_id, runs::business_date, runs::wait);
        let own = runs::environment.eq(environment).and(runs::definition.eq(definition));
        let query = runs::table.filter(own.and(done)).select(columns).order(runs::id.desc()).limit(limit);
        Ok(match step {
            Some(step) => query.filter(runs::name.eq(step)).load(self.connection)?,
            None => query.load(self.connection)?,
        })
    }

    /// When the latest runs of a job or a batch were queued, newest first, without those of backfills.
    pub fn starts(
        &mut self,
        environment: &str,
        definition: &str,
        date: Option<NaiveDate>,
        limit: i64,
    ) -> Result<Vec<(NaiveDate, Moment)>> {
        let own = runs::environment.eq(environment).and(runs::definition.eq(definition));
        let query = runs::table
            .inner_join(leases::table.on(leases::run_id.eq(runs::root_id)))
            .filter(own.and(leases::is_backfill.eq(false)))
            .select((runs::business_date, runs::queued_at))
            .order(runs::id.desc())
            .limit(limit);
        Ok(match date {
            Some(date) => query.filter(runs::business_date.eq(date)).load(self.connection)?,
            None => query.load(self.connection)?,
        })
    }

    /// The snapshots that have run there, the one that last did first.
    pub fn snapshots_run(&mut self, environment: &str) -> Result<Vec<String>> {
        let mut all: Vec<(i64, String)> = Vec::new();
        // One step in the index for each snapshot, however many runs it has had.
        loop {
            let mut earlier = runs::table.filter(runs::environment.eq(environment)).into_boxed();
            if let Some((_, snapshot)) = all.last() {
                earlier = earlier.filter(runs::snapshot_id.lt(snapshot.clone()));
            }
            let last = earlier.order((runs::snapshot_id.desc(), runs::id.desc())).select((runs::id, runs::snapshot_id));
            let Some(found) = last.first(self.connection).optional()? else { break };
            all.push(found);
        }
        all.sort();
        Ok(all.into_iter().rev().map(|(_, snapshot)| snapshot).collect())
    }

    /// For each of these jobs, its last run that was done with this snapshot.
    pub fn done_with(&mut self, environment: &str, snapshot: &str, jobs: &[&str]) -> Result<Vec<(String, BatchId)>> {
        let own = runs::table.filter(runs::environment.eq(environment)).select((runs::id, runs::snapshot_id));
        let first = own.filter(runs::snapshot_id.ge(snapshot)).order((runs::snapshot_id, runs::id));
        let first = first.first::<(i64, String)>(self.connection).optional()?;
        let Some((first, _)) = first.filter(|(_, found)| found == snapshot) else { return Ok(Vec::new()) };
        let last = own.filter(runs::snapshot_id.le(snapshot)).order((runs::snapshot_id.desc(), runs::id.desc()));
        let (last, _) = last.first::<(i64, String)>(self.connection)?;
        // The concatenation keeps the index by snapshot out of it, in which each job would pass all the others' runs.
        let with_it = format!("AND snapshot_id || '' = (SELECT snapshot_id FROM runs known WHERE known.id = {last})");
        self.last_done_among(environment, jobs, first..=last, &with_it)
    }

    /// For each of these jobs, its last run that was done.
    pub fn last_done(&mut self, environment: &str, jobs: &[&str]) -> Result<Vec<(String, BatchId)>> {
        self.last_done_among(environment, jobs, 0..=i64::MAX, "")
    }

    fn last_done_among(
        &mut self,
        environment: &str,
        jobs: &[&str],
        ids: RangeInclusive<i64>,
        and_also: &str,
    ) -> Result<Vec<(String, BatchId)>> {
        let (first, last) = ids.into_inner();
        let lookup = format!(
            "SELECT runs.id FROM runs WHERE environment = $1
             AND (definition, runs.id) >= (value, {first}) AND (definition, runs.id) <= (value, {last})
             AND state IN ('succeeded', 'warned') {and_also}"
        );
        let ids = self.last_of_each(environment, jobs, &lookup)?;
        by_ids!(self, ids, |ids| runs::table.filter(runs::id.eq_any(ids)).select((runs::definition, runs::id)))
    }

    /// The end of each run of a job or a batch that was queued since then.
    pub fn outcomes(&mut self, environment: &str, definition: &str, since: Moment) -> Result<Vec<(Moment, RunState)>> {
        let (own, mut found) = (runs::environment.eq(environment).and(runs::definition.eq(definition)), Vec::new());
        // IDs rise with the time of queueing, so the rest of its history is never read.
        let mut before = i64::MAX;
        loop {
            let older = runs::table.filter(own.and(runs::id.lt(before))).order(runs::id.desc()).limit(READ_AT_A_TIME);
            let some: Vec<(i64, Moment, RunState)> =
                older.select((runs::id, runs::queued_at, runs::state)).load(self.connection)?;
            found.extend(some.iter().filter(|(_, at, _)| *at >= since).map(|(_, at, state)| (*at, *state)));
            match some.get(READ_AT_A_TIME as usize - 1) {
                Some((id, at, _)) if *at >= since => before = *id,
                _ => return Ok(found),
            }
        }
    }

    /// How many outermost runs there are in each state.
    pub fn runs_by_state(&mut self, environment: &str) -> Result<Vec<(RunState, i64)>> {
        let outermost = runs::table.filter(runs::environment.eq(environment).and(runs::parent_id.is_null()));
        Ok(outermost.group_by(runs::state).select((runs::state, count_star())).load(self.connection)?)
    }

    pub fn latest_run(&mut self, environment: &str, definition: &str) -> Result<Option<RunRow>> {
        Ok(self.latest_runs(environment, &[definition])?.pop())
    }

    /// Of each of these jobs and batches that has run.
    pub fn latest_runs(&mut self, environment: &str, definitions: &[&str]) -> Result<Vec<RunRow>> {
        let lookup = "SELECT CASE WHEN definition = value THEN runs.id END FROM runs WHERE environment = $1 AND definition <= value";
        let ids = self.last_of_each(environment, definitions, lookup)?;
        by_ids!(self, ids, |ids| runs::table.filter(runs::id.eq_any(ids)))
    }

    /// In `lookup`, `value` is the definition. It asks by a range of the index's own order: asked for `max(id)`,
    /// PostgreSQL may walk back through all runs.
    fn last_of_each(&mut self, environment: &str, definitions: &[&str], lookup: &str) -> Result<Vec<i64>> {
        #[derive(QueryableByName)]
        struct Last {
            #[diesel(sql_type = Nullable<BigInt>)]
            id: Option<i64>,
        }
        let names = match self.connection {
            AnyConnection::Postgres(_) => "json_array_elements_text($2::json)",
            AnyConnection::Sqlite(_) => "json_each($2)",
        };
        let query =
            format!("SELECT ({lookup} ORDER BY definition DESC, runs.id DESC LIMIT 1) AS id FROM {names} names");
        let query =
            diesel::sql_query(query).bind::<Text, _>(environment).bind::<Text, _>(serde_json::to_string(definitions)?);
        Ok(query.load::<Last>(self.connection)?.into_iter().filter_map(|last| last.id).collect())
    }

    pub fn runs_by_date(&mut self, environment: &str, dates: RangeInclusive<NaiveDate>) -> Result<Vec<RunGroup>> {
        let outermost = runs::table.filter(runs::environment.eq(environment).and(runs::parent_id.is_null()));
        let groups = outermost.filter(runs::business_date.between(dates.start(), dates.end())).group_by((
            runs::business_date,
            runs::definition,
            runs::state,
        ));
        Ok(groups
            .select((runs::business_date, runs::definition, runs::state, count_star(), max(runs::id)))
            .load(self.connection)?)
    }

    pub fn request_cancel(&mut self, id: BatchId, by: &str) -> Result<()> {
        diesel::update(runs::table.find(id.0)).set(runs::cancelled_by.eq(by)).execute(self.connection)?;
        Ok(())
    }

    pub fn cancel_requests(&mut self, root: BatchId) -> Result<Vec<(BatchId, Option<String>)>> {
        let cancelled = runs::table.filter(runs::root_id.eq(root.0)).filter(runs::cancelled_by.is_not_null());
        Ok(cancelled.select((runs::id, runs::cancelled_by)).load(self.connection)?)
    }

    pub fn clear_cancel_requests(&mut self, root: BatchId) -> Result<()> {
        let cancelled = runs::table.filter(runs::root_id.eq(root.0)).filter(runs::cancelled_by.is_not_null());
        diesel::update(cancelled).set(runs::cancelled_by.eq(None::<String>)).execute(self.connection)?;
        Ok(())
    }

    pub fn highest_batch_id(&mut self) -> Result<BatchId> {
        let highest = runs::table.select(runs::id).order(runs::id.desc()).first(self.connection).optional()?;
        Ok(highest.unwrap_or(BatchId(0)))
    }

    /// The last that has been given out or skipped.
    pub fn last_batch_id(&mut self) -> Result<BatchId> {
        Ok(BatchId(self.last_id("runs")?.unwrap_or(0)))
    }

    /// Makes every later batch ID larger than this one.
    pub fn skip_batch_ids_through(&mut self, BatchId(last): BatchId) -> Result<()> {
        self.skip_ids_through("runs", last)
    }
}
