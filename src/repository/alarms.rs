//! What the monitor has spoken up about.

use diesel::prelude::*;

use super::db::Db;
use super::schema::alarms;
use crate::model::error::Result;

impl Db<'_> {
    pub fn alarm(&mut self, subject: &str) -> Result<Option<String>> {
        Ok(alarms::table.find(subject).select(alarms::text).first(self.connection).optional()?)
    }

    /// False if it was raised before.
    pub fn raise_alarm(&mut self, subject: &str, text: &str) -> Result<bool> {
        let is_new = self.alarm(subject)?.is_none();
        if is_new {
            diesel::insert_into(alarms::table)
                .values((alarms::subject.eq(subject), alarms::text.eq(text)))
                .execute(self.connection)?;
        }
        Ok(is_new)
    }

    pub fn clear_alarm(&mut self, subject: &str) -> Result<()> {
        diesel::delete(alarms::table.find(subject)).execute(self.connection)?;
        Ok(())
    }
}
