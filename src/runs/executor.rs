//! What an order is handed to.

use std::sync::Arc;
use std::time::Duration;

use crate::context::Context;
use crate::files::impersonation::JobUser;
use crate::model::definition::kubernetes::Kubernetes;
use crate::model::definition::settings::{self, LOCAL_EXECUTOR};
use crate::model::error::{Error, Result};

#[derive(Clone)]
pub struct Executor {
    pub name: String,
    /// None for a child process of this program, or for a cluster.
    pub command: Option<String>,
    pub kubernetes: Option<Kubernetes>,
    /// None for this process's own.
    pub user: Option<Arc<JobUser>>,
    /// How long the job may take.
    pub timeout: Option<Duration>,
}

impl Executor {
    /// With none named, the local one.
    pub fn of(context: &Context, environment: &str, named: Option<(&String, &settings::Executor)>) -> Result<Self> {
        Ok(Self {
            name: named.map_or(LOCAL_EXECUTOR, |(name, _)| name).to_owned(),
            command: named.and_then(|(_, executor)| executor.command.clone()),
            kubernetes: named.and_then(|(_, executor)| executor.kubernetes.clone()),
            user: context.job_user(environment)?,
            timeout: None,
        })
    }

    pub fn named(context: &Context, environment: &str, name: &str) -> Result<Self> {
        match context.settings.executors.get_key_value(name) {
            None if name != LOCAL_EXECUTOR => {
                Err(Error::conflict(format!("backroom.toml no longer has the executor `{name}`")))
            }
            named => Self::of(context, environment, named),
        }
    }
}
