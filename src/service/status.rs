//! The servers of a repository, and what they are going by.

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::model::error::Result;
use crate::model::listing::Tabular;
use crate::model::role::Right;
use crate::repository::adoptions::Adoption;
use crate::repository::servers::Server;
use crate::repository::standstill::Standstill;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Status {
    /// Whether a server has been heard from in the last few seconds.
    pub has_server: bool,
    /// Set while everything is paused.
    pub standstill: Option<Standstill>,
    #[serde(flatten)]
    pub adoption: Adoption,
}

pub fn status(context: &Context, environment: &str) -> Result<Status> {
    context.repository.read(|db| {
        Ok(Status { has_server: db.has_server()?, standstill: db.standstill()?, adoption: db.adoption(environment)? })
    })
}

/// Those that run, oldest first.
pub fn servers(context: &Context) -> Result<Vec<Server>> {
    context.require(Right::ReadLogs, None)?;
    Ok(context.repository.read(|db| db.servers())?.into_iter().map(|row| row.content.0).collect())
}

impl Tabular for Server {
    const HEADINGS: &[&str] = &["name", "url", "version", "place", "owns_the_working_folder", "is_draining"];

    fn cells(&self) -> Vec<String> {
        let flags = [self.owns_the_working_folder, self.is_draining].map(|flag| flag.to_string());
        [&self.name, &self.url, &self.version, &self.place].into_iter().cloned().chain(flags).collect()
    }
}
