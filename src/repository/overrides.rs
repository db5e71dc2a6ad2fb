//! Operators' overrides of parameters.

use diesel::prelude::*;

use super::db::Db;
use super::schema::overrides;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::param::Values;

#[derive(Clone, Debug, Queryable)]
pub struct Override {
    pub name: String,
    pub value: String,
    pub reason: Option<String>,
    pub set_by: String,
    pub set_at: Moment,
}

impl Db<'_> {
    pub fn overrides(&mut self, environment: &str) -> Result<Vec<Override>> {
        let columns = (overrides::name, overrides::value, overrides::reason, overrides::set_by, overrides::set_at);
        Ok(overrides::table.filter(overrides::environment.eq(environment)).select(columns).load(self.connection)?)
    }

    pub fn override_values(&mut self, environment: &str) -> Result<Values> {
        Ok(self.overrides(environment)?.into_iter().map(|set| (set.name, set.value)).collect())
    }

    pub fn set_override(&mut self, environment: &str, set: &Override) -> Result<()> {
        self.remove_override(environment, &set.name)?;
        let row = (
            overrides::environment.eq(environment),
            overrides::name.eq(&set.name),
            overrides::value.eq(&set.value),
            overrides::reason.eq(&set.reason),
            overrides::set_by.eq(&set.set_by),
            overrides::set_at.eq(set.set_at.naive()),
        );
        diesel::insert_into(overrides::table).values(row).execute(self.connection)?;
        Ok(())
    }

    /// False if there was none.
    pub fn remove_override(&mut self, environment: &str, name: &str) -> Result<bool> {
        Ok(diesel::delete(overrides::table.find((environment, name))).execute(self.connection)? > 0)
    }
}
