//! Whether a server is running, and where.

use std::time::Duration;

use diesel::prelude::*;

use super::db::Db;
use super::schema::heartbeat;
use crate::model::error::Result;

impl Db<'_> {
    /// Says that a server can be counted on for this long.
    pub fn beat(&mut self, url: &str, good_for: Duration) -> Result<()> {
        diesel::delete(heartbeat::table).execute(self.connection)?;
        let row = (heartbeat::url.eq(url), heartbeat::good_until.eq(self.now()?.after(good_for).naive()));
        diesel::insert_into(heartbeat::table).values(row).execute(self.connection)?;
        Ok(())
    }

    pub fn has_server(&mut self) -> Result<bool> {
        let alive = heartbeat::table.filter(heartbeat::good_until.gt(self.now()?.naive()));
        Ok(alive.count().get_result::<i64>(self.connection)? > 0)
    }

    /// That of the last server, whether or not it still runs.
    pub fn server_url(&mut self) -> Result<Option<String>> {
        Ok(heartbeat::table.select(heartbeat::url).first(self.connection).optional()?)
    }
}
