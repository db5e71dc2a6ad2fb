//! The roles that users have besides their own.

use diesel::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::db::Db;
use super::schema::grants;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::role::{Assignment, Role};

#[derive(Clone, Debug, Queryable, Serialize, JsonSchema)]
pub struct Grant {
    pub id: i64,
    pub user: String,
    pub role: Role,
    /// Null is every one.
    pub environment: Option<String>,
    pub reason: Option<String>,
    pub granted_by: String,
    pub granted_at: Moment,
    pub expires_at: Option<Moment>,
}

impl Grant {
    pub fn assignment(&self) -> Assignment {
        Assignment { role: self.role, environment: self.environment.clone() }
    }
}

impl Db<'_> {
    /// Those that have not expired, oldest first.
    pub fn grants(&mut self, user: Option<&str>) -> Result<Vec<Grant>> {
        let all = grants::table.order(grants::id);
        let mut found: Vec<Grant> = match user {
            Some(user) => all.filter(grants::user_name.eq(user)).load(self.connection)?,
            None => all.load(self.connection)?,
        };
        if !found.is_empty() {
            let now = self.now()?;
            found.retain(|grant| grant.expires_at.is_none_or(|end| end > now));
        }
        Ok(found)
    }

    /// Also clears out those that have expired.
    pub fn insert_grant(
        &mut self,
        user: &str,
        Assignment { role, environment }: &Assignment,
        (by, reason): (&str, Option<&str>),
        expires_at: Option<Moment>,
    ) -> Result<Grant> {
        let now = self.now()?.naive();
        diesel::delete(grants::table.filter(grants::expires_at.le(now))).execute(self.connection)?;
        let what = (grants::user_name.eq(user), grants::role.eq(role.to_string()), grants::environment.eq(environment));
        let why = (grants::granted_by.eq(by), grants::reason.eq(reason));
        let when = (grants::granted_at.eq(now), grants::expires_at.eq(expires_at.map(Moment::naive)));
        diesel::insert_into(grants::table).values((what, why, when)).execute(self.connection)?;
        Ok(grants::table.order(grants::id.desc()).first(self.connection)?)
    }

    pub fn remove_grant(&mut self, id: i64) -> Result<()> {
        diesel::delete(grants::table.find(id)).execute(self.connection)?;
        Ok(())
    }
}
