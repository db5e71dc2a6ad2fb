//! Other tools' events, as they came.

use std::collections::HashSet;

use diesel::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::schema::{lineage_events as events, lineage_progress as progress};
use crate::model::error::Result;
use crate::model::lineage::name::key_of;
use crate::model::listing::{Page, Paging};
use crate::model::moment::Moment;
use crate::repository::backend::on_either;
use crate::repository::columns::{contains, lower};
use crate::repository::db::Db;

#[derive(Debug, Queryable, Serialize, JsonSchema)]
pub struct ReceivedEvent {
    pub id: i64,
    pub received_at: Moment,
    pub sender: String,
    /// The very text that was sent.
    pub content: String,
}

impl Db<'_> {
    /// Each is its sender and its text. Says of each whether it is new.
    pub fn keep_lineage_events(&mut self, environment: &str, sent: &[(&str, &str)]) -> Result<Vec<bool>> {
        let (now, hashes): (_, Vec<i64>) =
            (self.now()?.naive(), sent.iter().map(|(_, text)| key_of(&[environment, text])).collect());
        let mut known: HashSet<i64> = events::table
            .filter(events::hash.eq_any(&hashes))
            .select(events::hash)
            .load(self.connection)?
            .into_iter()
            .collect();
        let are_new: Vec<bool> = hashes.iter().map(|hash| known.insert(*hash)).collect();
        let rows =
            sent.iter().zip(hashes).zip(&are_new).filter(|(_, is_new)| **is_new).map(|(((sender, text), hash), _)| {
                (
                    events::environment.eq(environment),
                    events::hash.eq(hash),
                    events::received_at.eq(now),
                    events::sender.eq(sender),
                    events::content.eq(text),
                )
            });
        let rows: Vec<_> = rows.collect();
        on_either!(self.connection, |inner| diesel::insert_into(events::table).values(&rows).execute(inner))?;
        Ok(are_new)
    }

    /// Those that are not in the graph yet, oldest first, each with its ID and its environment.
    pub fn unobserved_events(&mut self, most: usize) -> Result<Vec<(i64, String, String)>> {
        let done: i64 = progress::table.select(progress::event_id).first(self.connection)?;
        let later = events::table.filter(events::id.gt(done)).order(events::id).limit(most as i64);
        Ok(later.select((events::id, events::environment, events::content)).load(self.connection)?)
    }

    pub fn mark_observed_through(&mut self, id: i64) -> Result<()> {
        diesel::update(progress::table.filter(progress::event_id.lt(id)))
            .set(progress::event_id.eq(id))
            .execute(self.connection)?;
        Ok(())
    }

    /// Oldest first.
    pub fn lineage_events(&mut self, environment: &str, paging: &Paging) -> Result<Page<ReceivedEvent>> {
        let later = events::environment.eq(environment).and(events::id.gt(paging.cursor.unwrap_or(0)));
        let mut query = events::table
            .filter(later)
            .select((events::id, events::received_at, events::sender, events::content))
            .into_boxed();
        if let Some(text) = paging.search() {
            query = query.filter(contains!(lower(events::content), &text));
        }
        paging.page_of(
            query.order(events::id).limit(paging.size()? + 1).load(self.connection)?,
            |event: &ReceivedEvent| event.id,
        )
    }
}
