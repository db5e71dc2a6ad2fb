//! The promises that have been watched: what was said of each, what was forecast, and whether it was kept.

use chrono::NaiveDate;
use diesel::dsl::count_star;
use diesel::prelude::*;

use super::columns::Json;
use super::db::Db;
use super::schema::promises;
use crate::model::arrival::{ArrivalStatus, Forecast};
use crate::model::error::Result;
use crate::model::moment::Moment;

#[derive(Clone, Debug, PartialEq, Eq, Queryable)]
pub struct PromiseRow {
    pub environment: String,
    pub mart: String,
    pub business_date: NaiveDate,
    pub part: i64,
    pub listed_at: Moment,
    pub promised_at: Option<Moment>,
    pub arrived_at: Option<Moment>,
    /// None until it is kept or broken.
    pub kept: Option<bool>,
    pub told: Json<Vec<ArrivalStatus>>,
    /// Those made while it was being loaded. Once it has arrived, only the one from half way.
    pub forecasts: Json<Vec<Forecast>>,
}

impl Db<'_> {
    pub fn promise(&mut self, environment: &str, mart: &str, date: NaiveDate, part: i64) -> Result<Option<PromiseRow>> {
        Ok(promises::table.find((environment, mart, date, part)).first(self.connection).optional()?)
    }

    /// Whether any promise of this date has been met.
    pub fn has_arrived(&mut self, environment: &str, mart: &str, date: NaiveDate) -> Result<bool> {
        let own =
            promises::environment.eq(environment).and(promises::mart.eq(mart)).and(promises::business_date.eq(date));
        let met = promises::table.filter(own.and(promises::arrived_at.is_not_null())).select(promises::part);
        Ok(met.first::<i64>(self.connection).optional()?.is_some())
    }

    /// Opens the promises that were met by a load of that moment, or after it. False if there are none.
    pub fn withdraw_arrivals(&mut self, environment: &str, mart: &str, date: NaiveDate, since: Moment) -> Result<bool> {
        let own =
            promises::environment.eq(environment).and(promises::mart.eq(mart)).and(promises::business_date.eq(date));
        let met: Vec<PromiseRow> =
            promises::table.filter(own.and(promises::arrived_at.ge(since.naive()))).load(self.connection)?;
        for mut row in met.iter().cloned() {
            row.told.0.retain(|status| *status != ArrivalStatus::Arrived);
            self.save_promise(&PromiseRow { arrived_at: None, kept: row.kept.filter(|kept| !kept), ..row })?;
        }
        Ok(!met.is_empty())
    }

    /// Those that still wait for their data.
    pub fn open_promises(&mut self, environment: &str, since: Moment) -> Result<Vec<PromiseRow>> {
        let recent = promises::environment.eq(environment).and(promises::listed_at.ge(since.naive()));
        Ok(promises::table.filter(recent.and(promises::arrived_at.is_null())).load(self.connection)?)
    }

    /// Latest first.
    pub fn promises_of(
        &mut self,
        environment: &str,
        mart: &str,
        before: Moment,
        limit: i64,
    ) -> Result<Vec<PromiseRow>> {
        let own = promises::environment
            .eq(environment)
            .and(promises::mart.eq(mart))
            .and(promises::listed_at.lt(before.naive()));
        Ok(promises::table.filter(own).order(promises::listed_at.desc()).limit(limit).load(self.connection)?)
    }

    /// When each of a mart's was listed, and whether it was kept.
    pub fn verdicts_on(&mut self, environment: &str, mart: &str, since: Moment) -> Result<Vec<(Moment, bool)>> {
        let own = promises::environment.eq(environment).and(promises::mart.eq(mart));
        let decided = promises::listed_at.ge(since.naive()).and(promises::kept.is_not_null());
        let columns = (promises::listed_at, promises::kept.assume_not_null());
        Ok(promises::table.filter(own.and(decided)).select(columns).load(self.connection)?)
    }

    /// How many were kept and how many broken, of one mart or else of each.
    pub fn promises_kept(
        &mut self,
        environment: &str,
        mart: Option<&str>,
        since: Moment,
    ) -> Result<Vec<(String, Option<bool>, i64)>> {
        let recent =
            promises::table.filter(promises::environment.eq(environment).and(promises::listed_at.ge(since.naive())));
        let counted = recent.group_by((promises::mart, promises::kept));
        let mut query = counted.select((promises::mart, promises::kept, count_star())).into_boxed();
        if let Some(mart) = mart {
            query = query.filter(promises::mart.eq(mart));
        }
        Ok(query.load(self.connection)?)
    }

    pub fn save_promise(&mut self, row: &PromiseRow) -> Result<()> {
        diesel::delete(promises::table.find((&row.environment, &row.mart, row.business_date, row.part)))
            .execute(self.connection)?;
        let values = (
            promises::environment.eq(&row.environment),
            promises::mart.eq(&row.mart),
            promises::business_date.eq(row.business_date),
            promises::part.eq(row.part),
            promises::listed_at.eq(row.listed_at.naive()),
            promises::promised_at.eq(row.promised_at.map(Moment::naive)),
            promises::arrived_at.eq(row.arrived_at.map(Moment::naive)),
            promises::kept.eq(row.kept),
            promises::told.eq(serde_json::to_string(&row.told.0)?),
            promises::forecasts.eq(serde_json::to_string(&row.forecasts.0)?),
        );
        diesel::insert_into(promises::table).values(values).execute(self.connection)?;
        Ok(())
    }
}
