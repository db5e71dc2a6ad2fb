//! The handle through which every table is read and written. Each table's file adds its methods.

use chrono::Utc;
use diesel::prelude::*;

use super::backend::AnyConnection;
use super::schema::identity;
use crate::model::error::Result;
use crate::model::moment::Moment;

pub struct Db<'a> {
    pub(super) connection: &'a mut AnyConnection,
    pub(super) now: Option<Moment>,
}

impl Db<'_> {
    /// The database's clock, which all dispatchers share. It stands still for the life of this handle.
    pub fn now(&mut self) -> Result<Moment> {
        let now = match (self.now, &mut *self.connection) {
            (Some(now), _) => now,
            (None, AnyConnection::Sqlite(_)) => Utc::now().into(),
            (None, AnyConnection::Postgres(connection)) => {
                let clock = diesel::dsl::sql::<diesel::sql_types::Timestamp>("clock_timestamp() AT TIME ZONE 'UTC'");
                diesel::select(clock).get_result(connection)?
            }
        };
        Ok(*self.now.insert(now))
    }

    /// For recording something that happened then.
    pub fn as_of(&mut self, moment: Moment) -> Db<'_> {
        Db { connection: self.connection, now: Some(moment) }
    }

    /// Random, and made with the repository. A ledger's rows carry it.
    pub fn identity(&mut self) -> Result<String> {
        Ok(identity::table.select(identity::id).first(self.connection)?)
    }
}
