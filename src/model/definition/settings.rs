//! `backroom.toml`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use chrono_tz::Tz;
use core::net::IpAddr;
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::kubernetes::Kubernetes;
use super::sign_on::SignOn;
use super::spellings::OneOrMore;
use super::values::{Span, one_or_more};
use crate::model::error::{Error, Result};
use crate::model::listing::cell;
use crate::model::name::{hint, nearest};
use crate::model::period::{Period, Unit};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8420";
/// Where a project keeps what does not belong in git.
pub const STATE_FOLDER: &str = ".backroom";
/// In that folder: the files from which loads were drafted in the browser.
pub const SAMPLES: &str = "samples";
pub const LOCAL_EXECUTOR: &str = "local";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Shown on every page.
    pub name: String,
    /// An IANA zone, for business dates and for the times that people read. By default UTC.
    #[serde(default)]
    pub timezone: Zone,
    /// In promotion order.
    pub environments: Vec<String>,
    /// Those that developers only read, and where a release needs approval.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub protected: Vec<String>,
    /// Those that this installation runs. Empty is all.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub hosted: Vec<String>,
    /// By environment: the operating-system user whose rights its jobs have.
    #[serde(default)]
    pub run_as: BTreeMap<String, String>,
    /// `sqlite:PATH` or a `postgres://` URL. `BACKROOM_REPOSITORY` overrides it.
    pub repository: Option<String>,
    /// Where people reach the web app.
    pub url: Option<String>,
    /// The addresses whose `X-Forwarded-For` is believed. By default those of loopback.
    pub proxies: Option<Vec<IpAddr>>,
    /// Single sign-on.
    pub oidc: Option<SignOn>,
    /// The branch that the server follows.
    pub git: Option<Remote>,
    /// Opens the arrival board to people who are not signed in.
    #[serde(default)]
    pub public_board: bool,
    /// Rules for releases.
    #[serde(default)]
    pub releases: ReleaseRules,
    /// How long the repository's own detail is kept.
    #[serde(default)]
    pub housekeeping: Housekeeping,
    /// How often each server may be asked.
    #[serde(default)]
    pub limits: Limits,
    /// Where jobs run, if not here.
    #[serde(default)]
    pub executors: BTreeMap<String, Executor>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReleaseRules {
    /// Whether somebody who wrote a commit in a release may approve it.
    pub authors_may_approve: bool,
    /// Of SQL or shell, without blank lines and comments.
    pub max_job_lines: usize,
    /// The tables and sources that a job reads or writes.
    pub max_job_tables: usize,
    /// The SSH public keys of the installations whose releases may be imported.
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub trusted_keys: Vec<String>,
}

impl Default for ReleaseRules {
    fn default() -> Self {
        Self { authors_may_approve: false, max_job_lines: 300, max_job_tables: 25, trusted_keys: Vec::new() }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Housekeeping {
    /// By default a year.
    pub keep_logs: Period,
    /// Events, notices and usage.
    pub keep_detail: Period,
    /// By default 30 days.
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

/// Of each server.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// For each user.
    pub requests_per_minute: NonZeroU32,
    /// For each network address.
    pub anonymous_requests_per_minute: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        let [requests_per_minute, anonymous_requests_per_minute] =
            [60_000, 6_000].map(|count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MAX));
        Self { requests_per_minute, anonymous_requests_per_minute }
    }
}

/// The branch that the working folder follows.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Remote {
    /// The name of one of the working folder's remotes, or a URL.
    pub remote: String,
    /// The one that is followed.
    pub branch: String,
    /// The branch that gets the working folder's own commits, if that is another.
    pub push_to: Option<String>,
    /// How often it is fetched.
    pub every: Span,
    /// The file of a private key for the remote.
    pub key_file: Option<PathBuf>,
}

impl Default for Remote {
    fn default() -> Self {
        let every = Span(Duration::from_secs(30));
        Self { remote: "origin".to_owned(), branch: "main".to_owned(), push_to: None, every, key_file: None }
    }
}

impl Remote {
    pub fn push_to(&self) -> &str {
        self.push_to.as_deref().unwrap_or(&self.branch)
    }
}

/// A command that speaks the runner's protocol, or a cluster. It takes the jobs of its environments and pools, or of all.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Executor {
    /// One that speaks the runner's protocol.
    pub command: Option<String>,
    /// Or a cluster.
    pub kubernetes: Option<Kubernetes>,
    /// Those whose jobs it takes. By default all.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub environments: Vec<String>,
    /// Those whose jobs it takes. By default all.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub pools: Vec<String>,
    /// The project's folder on the runner's machine, where that differs.
    pub project_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, JsonSchema)]
#[schemars(with = "String")]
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

    pub fn hosts(&self, environment: &str) -> bool {
        self.hosted.is_empty() || self.hosted.iter().any(|name| name == environment)
    }

    /// In promotion order.
    pub fn hosted_environments(&self) -> impl DoubleEndedIterator<Item = &String> {
        self.environments.iter().filter(|name| self.hosts(name))
    }

    /// False for an installation that only takes releases from another.
    pub fn has_a_working_folder(&self) -> bool {
        self.hosts(self.first_environment())
    }

    pub fn takes_passwords(&self) -> bool {
        self.oidc.as_ref().is_none_or(|oidc| oidc.passwords != Some(false))
    }

    /// The path of `url`, without a slash at its end.
    pub fn base_path(&self) -> &str {
        let place = self.url.as_deref().and_then(|url| Some(url.split_once("://")?.1)).unwrap_or_default();
        place.find('/').map_or("", |start| place[start..].trim_end_matches('/'))
    }

    pub fn is_a_proxy(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        self.proxies.as_ref().map_or(address.is_loopback(), |proxies| proxies.contains(&address))
    }

    /// The named environment, or else the first that is hosted here.
    pub fn environment(&self, name: Option<&str>) -> Result<String> {
        let name = name.or(self.hosted_environments().next().map(String::as_str)).unwrap_or_default();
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
    pub fn in_words(&self) -> String {
        match &self.kubernetes {
            Some(Kubernetes { image, namespace, .. }) => {
                format!("Kubernetes Jobs of {image}{}", cell(namespace.as_ref().map(|name| format!(" in {name}"))))
            }
            None => self.command.as_deref().unwrap_or_default().trim().to_owned(),
        }
    }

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
