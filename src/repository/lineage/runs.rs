//! The runs of every tool's jobs, and the datasets that each has used.

use chrono::NaiveDateTime;
use diesel::dsl::{exists, not};
use diesel::prelude::*;

use super::schema::{lineage_runs as runs, lineage_uses as uses};
use crate::model::backout::Fate;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::lineage::observation::KnownRun;
use crate::model::listing::{Page, Paging};
use crate::model::moment::Moment;
use crate::repository::backend::MultiBackend;
use crate::repository::columns::Json;
use crate::repository::db::Db;
use crate::repository::fates::fate_is;
use crate::repository::id_lists::by_ids;
use crate::repository::schema::runs as own_runs;

#[derive(Clone, Debug, Queryable, Selectable)]
#[diesel(table_name = runs)]
pub struct ObservedRun {
    pub id: i64,
    pub wiring_id: Option<i64>,
    pub content: Json<KnownRun>,
}

#[derive(Clone, Debug, Queryable, Selectable, Insertable)]
#[diesel(table_name = uses, treat_none_as_default_value = false)]
pub struct DatasetUse {
    pub run_id: i64,
    pub dataset_id: i64,
    pub is_output: bool,
    pub(super) at: NaiveDateTime,
    pub(super) counts_at: NaiveDateTime,
    pub is_replaced: bool,
    pub rows_written: Option<i64>,
}

/// Which uses of some datasets are wanted. Both ends of a period count.
#[derive(Clone, Copy, Default)]
pub struct UseFilter {
    pub is_output: bool,
    pub from: Option<Moment>,
    pub to: Option<Moment>,
    pub counts_from: Option<Moment>,
    pub counts_before: Option<Moment>,
    pub only_outside: bool,
    /// Not those that were backed out, since what they replaced has come back.
    pub only_replacing: bool,
    /// Leaves out the loads that are known to have written no row.
    pub only_changing: bool,
    pub is_oldest_first: bool,
}

pub fn batch_id_of(run: i64) -> Option<BatchId> {
    (run > 0).then_some(BatchId(run))
}

impl DatasetUse {
    pub fn at(&self) -> Moment {
        self.at.and_utc().into()
    }

    pub fn counts_at(&self) -> Moment {
        self.counts_at.and_utc().into()
    }
}

impl Db<'_> {
    pub fn observed_runs(&mut self, ids: impl IntoIterator<Item = i64>) -> Result<Vec<ObservedRun>> {
        by_ids!(self, ids, |ids| runs::table.filter(runs::id.eq_any(ids)).select(ObservedRun::as_select()))
    }

    /// Oldest first, with the declarations.
    pub fn all_observed_runs(&mut self, environment: &str) -> Result<Vec<ObservedRun>> {
        Ok(runs::table
            .filter(runs::environment.eq(environment))
            .order((runs::heard_at, runs::id))
            .select(ObservedRun::as_select())
            .load(self.connection)?)
    }

    /// Oldest first.
    pub fn own_observed_runs(&mut self, environment: &str, paging: &Paging) -> Result<Page<BatchId>> {
        let later =
            runs::table.filter(runs::environment.eq(environment).and(runs::id.gt(paging.cursor.unwrap_or(0).max(0))));
        paging.page_of(
            later.order(runs::id).select(runs::id).limit(paging.size()? + 1).load(self.connection)?,
            |id: &BatchId| id.0,
        )
    }

    /// Newest first, without the declarations.
    pub fn observed_runs_of(&mut self, job: i64, most: i64) -> Result<Vec<ObservedRun>> {
        let latest = runs::table.filter(runs::job_id.eq(job)).order(runs::heard_at.desc()).limit(most);
        let found: Vec<ObservedRun> = latest.select(ObservedRun::as_select()).load(self.connection)?;
        Ok(found.into_iter().filter(|run| run.content.0.id.is_some()).collect())
    }

    pub fn dataset_uses(&mut self, datasets: &[i64], filter: &UseFilter, most: usize) -> Result<Vec<DatasetUse>> {
        Ok(uses_of(datasets, filter, most).select(DatasetUse::as_select()).load(self.connection)?)
    }

    /// Only their runs and times, which are much quicker to read.
    pub fn dataset_users(&mut self, datasets: &[i64], filter: &UseFilter, most: usize) -> Result<Vec<(i64, Moment)>> {
        Ok(uses_of(datasets, filter, most).select((uses::run_id, uses::at)).load(self.connection)?)
    }
}

fn uses_of<'a>(datasets: &'a [i64], filter: &UseFilter, most: usize) -> uses::BoxedQuery<'a, MultiBackend> {
    let mut query = uses::table.filter(uses::is_output.eq(filter.is_output)).limit(most as i64).into_boxed();
    query = match datasets {
        // With a list, PostgreSQL reads and sorts all of a dataset's history.
        [only] => query.filter(uses::dataset_id.eq(*only)),
        _ => query.filter(uses::dataset_id.eq_any(datasets)),
    };
    if let Some(from) = filter.from.max(filter.counts_from) {
        query = query.filter(uses::at.ge(from.naive()));
    }
    if let Some(to) = filter.to {
        query = query.filter(uses::at.le(to.naive()));
    }
    if let Some(from) = filter.counts_from {
        query = query.filter(uses::counts_at.ge(from.naive()));
    }
    if let Some(before) = filter.counts_before {
        query = query.filter(uses::counts_at.lt(before.naive()));
    }
    if filter.only_outside {
        query = query.filter(uses::run_id.lt(0));
    }
    if filter.only_changing {
        query = query.filter(uses::rows_written.is_null().or(uses::rows_written.ne(0)).or(uses::run_id.lt(0)));
    }
    if filter.only_replacing {
        let backed_out = own_runs::table.filter(own_runs::id.eq(uses::run_id).and(fate_is(Fate::BackedOut)));
        query = query.filter(uses::is_replaced).filter(not(exists(backed_out.select(own_runs::id))));
    }
    if filter.is_oldest_first { query.order(uses::at) } else { query.order(uses::at.desc()) }
}
