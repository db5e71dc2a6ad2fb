//! Which tables have been loaded for which business dates. A mart's arrival follows from these.

use std::collections::HashMap;

use chrono::NaiveDate;
use diesel::prelude::*;

use super::db::Db;
use super::id_lists::by_ids;
use super::runs::RunRow;
use super::schema::{freshness, loads};
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::table::TableName;

/// A table's last load for its latest business date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Queryable)]
pub struct Freshness {
    pub business_date: NaiveDate,
    pub asked_at: Moment,
    pub at: Moment,
}

impl Db<'_> {
    /// `asked_at` is the slot of the outermost run, or else when that was queued.
    pub fn record_load(&mut self, run: &RunRow, table: &TableName, asked_at: Moment) -> Result<()> {
        let (now, environment, table) = (self.now()?.naive(), &run.environment, table.identity());
        diesel::delete(loads::table.find((run.id.0, table))).execute(self.connection)?;
        let key = (
            loads::environment.eq(environment),
            loads::business_date.eq(run.business_date),
            loads::table_name.eq(table),
        );
        let earlier: i64 = loads::table
            .filter(key.0.and(key.1).and(loads::is_first.eq(true)).and(key.2))
            .count()
            .get_result(self.connection)?;
        let row = (
            key,
            loads::run_id.eq(run.id.0),
            loads::asked_at.eq(asked_at.naive()),
            loads::at.eq(now),
            loads::is_first.eq(earlier == 0),
        );
        diesel::insert_into(loads::table).values(row).execute(self.connection)?;

        let stored = freshness::table.find((environment, table));
        let known: Option<(NaiveDate, Moment)> =
            stored.select((freshness::business_date, freshness::asked_at)).first(self.connection).optional()?;
        if known <= Some((run.business_date, asked_at)) {
            let at = self.now()?;
            self.set_freshness(environment, table, Some(Freshness { business_date: run.business_date, asked_at, at }))?;
        }
        Ok(())
    }

    /// As if the run had loaded nothing. Gives each table, with when it was loaded.
    pub fn withdraw_loads(&mut self, run: &RunRow) -> Result<Vec<(String, Moment)>> {
        let (own, environment) = (loads::table.filter(loads::run_id.eq(run.id.0)), &run.environment);
        let withdrawn: Vec<(String, Moment)> = own.select((loads::table_name, loads::at)).load(self.connection)?;
        diesel::delete(own).execute(self.connection)?;
        for (table, _) in &withdrawn {
            let of_table = loads::table.filter(loads::environment.eq(environment).and(loads::table_name.eq(table)));
            let of_date =
                of_table.filter(loads::business_date.eq(run.business_date)).order(loads::at).select(loads::run_id);
            if let Some(first) = of_date.first::<i64>(self.connection).optional()? {
                diesel::update(loads::table.find((first, table)))
                    .set(loads::is_first.eq(true))
                    .execute(self.connection)?;
            }
            let latest = of_table.order((loads::business_date.desc(), loads::asked_at.desc()));
            let latest =
                latest.select((loads::business_date, loads::asked_at, loads::at)).first(self.connection).optional()?;
            self.set_freshness(environment, table, latest)?;
        }
        Ok(withdrawn)
    }

    fn set_freshness(&mut self, environment: &str, table: &str, latest: Option<Freshness>) -> Result<()> {
        diesel::delete(freshness::table.find((environment, table))).execute(self.connection)?;
        if let Some(Freshness { business_date, asked_at, at }) = latest {
            let key = (freshness::environment.eq(environment), freshness::table_name.eq(table));
            let row = (
                key,
                freshness::business_date.eq(business_date),
                freshness::asked_at.eq(asked_at.naive()),
                freshness::at.eq(at.naive()),
            );
            diesel::insert_into(freshness::table).values(row).execute(self.connection)?;
        }
        Ok(())
    }

    /// When each table was first loaded for this date.
    pub fn first_loads(&mut self, environment: &str, date: NaiveDate) -> Result<HashMap<String, Moment>> {
        let first = loads::environment.eq(environment).and(loads::business_date.eq(date)).and(loads::is_first.eq(true));
        Ok(loads::table
            .filter(first)
            .select((loads::table_name, loads::at))
            .load(self.connection)?
            .into_iter()
            .collect())
    }

    /// The first load that was called for at `since` or later, for one of these dates.
    pub fn load_since(
        &mut self,
        environment: &str,
        table: &TableName,
        since: Moment,
        (first, last): (NaiveDate, NaiveDate),
    ) -> Result<Option<Moment>> {
        let own = loads::environment.eq(environment).and(loads::table_name.eq(table.identity()));
        let later = loads::table
            .filter(own.and(loads::asked_at.ge(since.naive())).and(loads::business_date.between(first, last)));
        Ok(later.order(loads::asked_at).select(loads::at).first(self.connection).optional()?)
    }

    /// As if no later date had been loaded.
    pub fn freshness_by(&mut self, environment: &str, table: &TableName, date: NaiveDate) -> Result<Option<Freshness>> {
        let own = loads::environment
            .eq(environment)
            .and(loads::table_name.eq(table.identity()))
            .and(loads::business_date.le(date));
        let latest = loads::table.filter(own).order((loads::business_date.desc(), loads::asked_at.desc()));
        Ok(latest.select((loads::business_date, loads::asked_at, loads::at)).first(self.connection).optional()?)
    }

    /// By table.
    pub fn freshness<'a>(
        &mut self,
        environment: &str,
        tables: impl IntoIterator<Item = &'a TableName>,
    ) -> Result<HashMap<String, Freshness>> {
        let columns = (freshness::table_name, (freshness::business_date, freshness::asked_at, freshness::at));
        let found = by_ids!(self, tables.into_iter().map(TableName::identity), |some| {
            let named = freshness::environment.eq(environment).and(freshness::table_name.eq_any(some));
            freshness::table.filter(named).select(columns)
        });
        Ok(found?.into_iter().collect())
    }
}
