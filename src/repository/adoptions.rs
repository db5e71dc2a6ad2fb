//! The snapshot that servers go by in each environment.

use diesel::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::db::Db;
use super::schema::adoptions;
use crate::model::error::Result;
use crate::model::version::Version;

#[derive(Clone, Debug, Default, PartialEq, Eq, Queryable, Serialize, JsonSchema)]
pub struct Adoption {
    pub environment: String,
    /// The last good one.
    pub snapshot: Option<String>,
    /// Why the working folder has not been adopted.
    pub problem: Option<String>,
    /// In an environment after the first, the release that is live.
    pub release: Option<Version>,
}

impl Db<'_> {
    pub fn adoptions(&mut self) -> Result<Vec<Adoption>> {
        Ok(adoptions::table.load(self.connection)?)
    }

    pub fn adoption(&mut self, environment: &str) -> Result<Adoption> {
        let stored = adoptions::table.find(environment).first(self.connection).optional()?;
        Ok(stored.unwrap_or_else(|| Adoption { environment: environment.to_owned(), ..Adoption::default() }))
    }

    pub fn save_adoption(&mut self, Adoption { environment, snapshot, problem, release }: &Adoption) -> Result<()> {
        diesel::delete(adoptions::table.find(environment)).execute(self.connection)?;
        let row = (
            adoptions::environment.eq(environment),
            adoptions::snapshot_id.eq(snapshot),
            adoptions::problem.eq(problem),
            adoptions::version.eq(release.as_ref().map(Version::as_str)),
        );
        diesel::insert_into(adoptions::table).values(row).execute(self.connection)?;
        Ok(())
    }
}
