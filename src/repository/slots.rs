//! What became of each slot of a schedule.

use std::ops::RangeInclusive;

use chrono::NaiveDate;
use diesel::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::columns::contains;
use super::db::Db;
use super::schema::slots;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::listing::{Page, Paging, Tabular, cell};
use crate::model::moment::Moment;
use crate::model::timetable::Slot;
use crate::model::timetable::catch_up::{SkipReason, Skipped};

/// A slot that was run, or some in a row that were skipped.
#[derive(Clone, Debug, Queryable, Serialize, JsonSchema)]
pub struct PastSlot {
    #[serde(skip)]
    id: i64,
    pub environment: String,
    pub name: String,
    /// When the first was due, and the last.
    pub at: Moment,
    pub last_at: Moment,
    pub count: i64,
    /// That of the first.
    pub business_date: NaiveDate,
    pub run: Option<BatchId>,
    pub skipped: Option<SkipReason>,
}

impl Db<'_> {
    pub fn record_started_slot(&mut self, environment: &str, name: &str, slot: &Slot, run: BatchId) -> Result<()> {
        self.insert_slots((environment, name), slot, (slot.at, 1), Some(run), None)
    }

    /// False if they only lengthen the last row, which keeps a frequent schedule that is paused to a row a day.
    pub fn record_skipped_slots(&mut self, environment: &str, name: &str, skipped: &Skipped) -> Result<bool> {
        let Skipped { first, last_at, count, reason } = skipped;
        let last = self.slots(environment, name, &Paging::first(1))?.items.pop();
        let Some(last) = last.filter(|last| last.skipped == Some(*reason) && last.business_date == first.business_date)
        else {
            return self
                .insert_slots((environment, name), first, (*last_at, *count), None, Some(*reason))
                .map(|()| true);
        };
        let longer = (slots::last_at.eq(last_at.naive()), slots::count.eq(last.count + count));
        diesel::update(slots::table.find(last.id)).set(longer).execute(self.connection)?;
        Ok(false)
    }

    /// Newest first. The search is for a business date, a batch ID or a reason.
    pub fn slots(&mut self, environment: &str, name: &str, paging: &Paging) -> Result<Page<PastSlot>> {
        let mut query = slots::table.filter(slots::environment.eq(environment).and(slots::name.eq(name))).into_boxed();
        query = match paging.search() {
            Some(text) if let Ok(date) = text.parse::<NaiveDate>() => query.filter(slots::business_date.eq(date)),
            Some(text) if let Ok(run) = text.parse::<i64>() => query.filter(slots::run_id.eq(run)),
            Some(text) if text == "skipped" => query.filter(slots::skipped.is_not_null()),
            Some(text) => query.filter(contains!(slots::skipped, &text)),
            None => query,
        };
        let older = query.filter(slots::id.lt(paging.cursor.unwrap_or(i64::MAX))).order(slots::id.desc());
        paging.page_of(older.limit(paging.size()? + 1).load(self.connection)?, |slot: &PastSlot| slot.id)
    }

    pub fn has_started_slot(&mut self, environment: &str, name: &str, date: NaiveDate) -> Result<bool> {
        let own = slots::table.filter(slots::environment.eq(environment).and(slots::name.eq(name)));
        Ok(own
            .filter(slots::business_date.eq(date).and(slots::run_id.is_not_null()))
            .count()
            .get_result::<i64>(self.connection)?
            > 0)
    }

    pub fn skipped_slots(&mut self, environment: &str, dates: RangeInclusive<NaiveDate>) -> Result<Vec<PastSlot>> {
        let skipped = slots::table.filter(slots::environment.eq(environment).and(slots::skipped.is_not_null()));
        Ok(skipped.filter(slots::business_date.between(dates.start(), dates.end())).load(self.connection)?)
    }

    fn insert_slots(
        &mut self,
        (environment, name): (&str, &str),
        first: &Slot,
        (last_at, count): (Moment, i64),
        run: Option<BatchId>,
        skipped: Option<SkipReason>,
    ) -> Result<()> {
        let row = (
            slots::environment.eq(environment),
            slots::name.eq(name),
            slots::at.eq(first.at.naive()),
            slots::last_at.eq(last_at.naive()),
            slots::count.eq(count),
            slots::business_date.eq(first.business_date),
            slots::run_id.eq(run.map(|run| run.0)),
            slots::skipped.eq(skipped.map(|reason| reason.to_string())),
        );
        diesel::insert_into(slots::table).values(row).execute(self.connection)?;
        Ok(())
    }
}

impl Tabular for PastSlot {
    const HEADINGS: &[&str] = &["at", "last_at", "count", "business_date", "run", "skipped"];

    fn cells(&self) -> Vec<String> {
        let Self { at, last_at, count, business_date, run, skipped, .. } = *self;
        vec![
            at.to_string(),
            last_at.to_string(),
            count.to_string(),
            business_date.to_string(),
            cell(run),
            cell(skipped),
        ]
    }
}
