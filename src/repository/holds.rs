//! Who placed and lifted each hold, and why.

use diesel::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::db::Db;
use super::schema::holds;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::retention::HeldRows;
use crate::model::table::TableName;

#[derive(Clone, Debug, Queryable, Selectable, Serialize, JsonSchema)]
#[diesel(table_name = holds)]
pub struct Hold {
    pub name: String,
    pub connection: String,
    #[diesel(column_name = table_name)]
    pub table: TableName,
    /// Null for the whole table.
    #[diesel(column_name = row_condition)]
    #[serde(rename = "where")]
    pub condition: Option<String>,
    pub reason: String,
    pub placed_by: String,
    pub placed_at: Moment,
    pub lifted_by: Option<String>,
    pub lifted_at: Option<Moment>,
}

impl Hold {
    /// As the warehouse has them.
    pub fn rows(&self) -> HeldRows {
        HeldRows {
            table: self.table.identity().into(),
            condition: self.condition.clone().filter(|text| !text.is_empty()),
        }
    }
}

impl Db<'_> {
    pub fn insert_hold(&mut self, environment: &str, hold: &Hold) -> Result<()> {
        let row = (
            holds::environment.eq(environment),
            holds::name.eq(&hold.name),
            holds::connection.eq(&hold.connection),
            holds::table_name.eq(hold.table.identity()),
            holds::row_condition.eq(&hold.condition),
            holds::reason.eq(&hold.reason),
            holds::placed_by.eq(&hold.placed_by),
            holds::placed_at.eq(hold.placed_at.naive()),
        );
        diesel::insert_into(holds::table).values(row).execute(self.connection)?;
        Ok(())
    }

    pub fn lift_hold(&mut self, environment: &str, name: &str, by: &str) -> Result<()> {
        let in_force = holds::table
            .filter(holds::environment.eq(environment).and(holds::name.eq(name)).and(holds::lifted_at.is_null()));
        diesel::update(in_force)
            .set((holds::lifted_by.eq(by), holds::lifted_at.eq(self.now()?.naive())))
            .execute(self.connection)?;
        Ok(())
    }

    /// Those in force first, and then the newest.
    pub fn holds(&mut self, environment: &str) -> Result<Vec<Hold>> {
        let all = holds::table
            .filter(holds::environment.eq(environment))
            .order((holds::lifted_at.is_not_null(), holds::id.desc()));
        Ok(all.select(Hold::as_select()).load(self.connection)?)
    }

    /// Those in force in one warehouse.
    pub fn holds_in(&mut self, environment: &str, connection: &str) -> Result<Vec<Hold>> {
        Ok(self.holds_in_force(environment)?.into_iter().filter(|hold| hold.connection == connection).collect())
    }

    pub fn holds_in_force(&mut self, environment: &str) -> Result<Vec<Hold>> {
        Ok(self.holds(environment)?.into_iter().filter(|hold| hold.lifted_at.is_none()).collect())
    }
}
