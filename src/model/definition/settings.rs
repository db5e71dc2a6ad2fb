//! `backroom.toml`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use chrono_tz::Tz;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::values::Span;
use super::values::one_or_more;
use crate::model::error::{Error, Result};
use crate::model::name::{hint, nearest};
use crate::model::period::{Period, Unit};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8420";
/// Where a project keeps what does not belong in git.
pub const STATE_FOLDER: &str = ".backroom";
pub const LOCAL_EXECUTOR: &str = "local";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub name: String,
    #[serde(default)]
    pub timezone: Zone,
    /// In promotion order.
    pub environments: Vec<String>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub protected: Vec<String>,
    pub repository: Option<String>,
    /// Where people reach the web app, for the links in notices.
    pub url: Option<String>,
    /// Opens the arrival board to people who are not signed in.
    #[serde(default)]
    pub public_board: bool,
    #[serde(default)]
    pub releases: ReleaseRules,
    #[serde(default)]
    pub housekeeping: Housekeeping,
    #[serde(default)]
    pub executors: BTreeMap<String, Executor>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReleaseRules {
    /// Whether somebody who wrote a commit in a release may approve it.
    pub authors_may_approve: bool,
    /// Of SQL or shell, without blank lines and comments.
    pub max_job_lines: usize,
    /// The tables and sources that a job reads or writes.
    pub max_job_tables: usize,
}

impl Default for ReleaseRules {
    fn default() -> Self {
        Self { authors_may_approve: false, max_job_lines: 300, max_job_tables: 25 }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Housekeeping {
    pub keep_logs: Period,
    /// Events, notices and usage.
    pub keep_detail: Period,
    pub check_archives_every: Span,
}

impl Default for Housekeeping {
    fn default() -> Self {
        Self {
            keep_logs: Period::Of(1, Unit::Year),
            keep_detail: Period::Of(2, Unit::Year),
            check_archives_every: Span(Duration::from_secs(30 * 24 * 3600)),
        }
    }
}

/// A command that speaks the runner's protocol. It takes the jobs of its environments and pools, or of all.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Executor {
    pub command: String,
    #[serde(default, deserialize_with = "one_or_more")]
    pub environments: Vec<String>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub pools: Vec<String>,
    /// The project's folder on the runner's machine, where that differs.
    pub project_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Zone(pub Tz);

impl Zone {
    pub fn named(name: &str) -> Result<Self> {
        name.parse().map(Self).map_err(|_| {
            let near = nearest(name, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name()));
            Error::invalid(format!(
                "unknown time zone `{name}`; use a name such as `{}`",
                near.as_deref().unwrap_or("Europe/Berlin")
            ))
        })
    }
}

impl<'de> Deserialize<'de> for Zone {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::named(&String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

impl Settings {
    pub fn first_environment(&self) -> &str {
        self.environments.first().map_or("", String::as_str)
    }

    /// The named environment, or else the first.
    pub fn environment(&self, name: Option<&str>) -> Result<String> {
        let name = name.unwrap_or(self.first_environment());
        if !self.environments.iter().any(|known| known == name) {
            return Err(Error::not_found(format!("unknown environment `{name}`{}", hint(name, &self.environments))));
        }
        Ok(name.to_owned())
    }

    /// None for the first.
    pub fn before(&self, environment: &str) -> Option<&str> {
        self.environments.windows(2).find(|pair| pair[1] == environment).map(|pair| pair[0].as_str())
    }

    pub fn is_protected(&self, environment: &str) -> bool {
        self.protected.iter().any(|name| name == environment)
    }

    /// The executor that names the job most closely: by pool before by environment. None is the local one.
    pub fn executor_for(&self, environment: &str, pool: &str) -> Option<(&String, &Executor)> {
        let covers = |names: &[String], name: &str| names.is_empty() || names.iter().any(|listed| listed == name);
        self.executors
            .iter()
            .filter(|(_, executor)| covers(&executor.environments, environment) && covers(&executor.pools, pool))
            .max_by_key(|(_, executor)| executor.closeness())
    }
}

impl Executor {
    fn closeness(&self) -> (bool, bool) {
        (!self.pools.is_empty(), !self.environments.is_empty())
    }

    /// Whether some job would fit both equally well.
    pub fn competes_with(&self, other: &Self) -> bool {
        let meet = |a: &[String], b: &[String]| a.is_empty() || a.iter().any(|name| b.contains(name));
        self.closeness() == other.closeness()
            && meet(&self.environments, &other.environments)
            && meet(&self.pools, &other.pools)
    }
}
