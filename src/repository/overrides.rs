//! Operators' overrides.

use diesel::prelude::*;

use super::db::Db;
use super::schema::overrides;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::overrides::{Override, OverrideKind, Overrides};

impl Db<'_> {
    /// Those that have not expired.
    pub fn overrides(&mut self, environment: &str) -> Result<Overrides> {
        let in_force = overrides::expires_at.is_null().or(overrides::expires_at.gt(self.now()?.naive()));
        let query = overrides::table.filter(overrides::environment.eq(environment)).filter(in_force);
        let rows =
            query.order((overrides::kind, overrides::name)).load::<(String, _, _, _, _, _, _, _)>(self.connection)?;
        let set = |(_, kind, name, value, reason, set_by, set_at, expires_at)| Override {
            kind,
            name,
            value,
            reason,
            set_by,
            set_at,
            expires_at,
        };
        Ok(Overrides(rows.into_iter().map(set).collect()))
    }

    pub fn set_override(&mut self, environment: &str, set: &Override) -> Result<()> {
        self.remove_override(environment, set.kind, &set.name)?;
        let row = (
            overrides::environment.eq(environment),
            overrides::kind.eq(set.kind.to_string()),
            overrides::name.eq(&set.name),
            overrides::value.eq(&set.value),
            overrides::reason.eq(&set.reason),
            overrides::set_by.eq(&set.set_by),
            overrides::set_at.eq(set.set_at.naive()),
            overrides::expires_at.eq(set.expires_at.map(Moment::naive)),
        );
        diesel::insert_into(overrides::table).values(row).execute(self.connection)?;
        Ok(())
    }

    pub fn remove_override(&mut self, environment: &str, kind: OverrideKind, name: &str) -> Result<()> {
        diesel::delete(overrides::table.find((environment, kind.to_string(), name))).execute(self.connection)?;
        Ok(())
    }
}
