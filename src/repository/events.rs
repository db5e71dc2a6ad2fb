//! The outbox. A consumer keeps the number of the last event that it has handled.

use diesel::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::backend::end_of_search;
use super::columns::{Json, contains, lower};
use super::db::Db;
use super::schema::{cursors, events};
use crate::model::error::Result;
use crate::model::event::Event;
use crate::model::listing::{Page, Paging, Tabular};
use crate::model::moment::Moment;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PublishedEvent {
    pub id: i64,
    pub at: Moment,
    #[serde(flatten)]
    pub event: Event,
}

impl Db<'_> {
    pub fn publish(&mut self, event: &Event) -> Result<()> {
        let row = (
            events::at.eq(self.now()?.naive()),
            events::kind.eq(<&str>::from(event)),
            events::payload.eq(serde_json::to_string(event)?),
        );
        diesel::insert_into(events::table).values(row).execute(self.connection)?;
        Ok(())
    }

    pub fn cursor(&mut self, consumer: &str) -> Result<i64> {
        Ok(cursors::table.find(consumer).select(cursors::event_id).first(self.connection).optional()?.unwrap_or(0))
    }

    pub fn last_event(&mut self) -> Result<i64> {
        Ok(events::table.select(events::id).order(events::id.desc()).first(self.connection).optional()?.unwrap_or(0))
    }

    pub fn drop_cursor(&mut self, consumer: &str) -> Result<()> {
        diesel::delete(cursors::table.find(consumer)).execute(self.connection)?;
        Ok(())
    }

    pub fn move_cursor(&mut self, consumer: &str, to: i64) -> Result<()> {
        self.drop_cursor(consumer)?;
        let row = (cursors::consumer.eq(consumer), cursors::event_id.eq(to));
        diesel::insert_into(cursors::table).values(row).execute(self.connection)?;
        Ok(())
    }

    /// As if every consumer had handled them all.
    pub fn pass_over_events(&mut self) -> Result<()> {
        diesel::update(cursors::table).set(cursors::event_id.eq(self.last_event()?)).execute(self.connection)?;
        Ok(())
    }

    /// Oldest first, after the cursor.
    pub fn events(&mut self, paging: &Paging) -> Result<Page<PublishedEvent>> {
        let found = contains!(lower(events::payload), &paging.search().unwrap_or_default());
        let later = events::table.filter(events::id.gt(paging.cursor.unwrap_or(0)));
        let end = end_of_search!(self, paging.search().is_some(), later, events::id, asc);
        let later = later.filter(found.and(events::id.le(end.unwrap_or(i64::MAX)))).order(events::id);
        let rows = later.limit(paging.size()? + 1).select((events::id, events::at, events::payload)).load::<(
            i64,
            Moment,
            Json<Event>,
        )>(
            self.connection,
        )?;
        Ok(paging.page_of(rows, |(id, ..)| *id)?.searched_to(end).map(|(id, at, Json(event))| PublishedEvent {
            id,
            at,
            event,
        }))
    }
}

impl Tabular for PublishedEvent {
    const HEADINGS: &[&str] = &["id", "at", "kind", "event"];

    fn cells(&self) -> Vec<String> {
        let payload = serde_json::to_string(&self.event).unwrap_or_default();
        vec![self.id.to_string(), self.at.to_string(), <&str>::from(&self.event).to_owned(), payload]
    }
}
