//! What the servers of a repository are going by.

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::model::error::Result;
use crate::repository::adoptions::Adoption;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Status {
    /// Whether a server has been heard from in the last few seconds.
    pub has_server: bool,
    #[serde(flatten)]
    pub adoption: Adoption,
}

pub fn status(context: &Context, environment: &str) -> Result<Status> {
    context.repository.read(|db| Ok(Status { has_server: db.has_server()?, adoption: db.adoption(environment)? }))
}
