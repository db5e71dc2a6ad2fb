//! `[oidc]` in `backroom.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::spellings::OneOrMore;
use super::values::one_or_more;
use crate::model::role::Assignment;

/// Stands for everybody whom the provider signs in.
const ANY_GROUP: &str = "*";

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SignOn {
    /// The provider's URL.
    pub issuer: String,
    /// As registered there.
    pub client_id: String,
    /// Or set `BACKROOM_OIDC_SECRET`.
    pub client_secret_file: Option<PathBuf>,
    /// A private certificate authority.
    pub ca_file: Option<PathBuf>,
    /// What the button calls the provider.
    pub title: Option<String>,
    /// Besides `openid`, `profile` and `email`.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub scopes: Vec<String>,
    /// The name of a new account.
    pub name_claim: Option<String>,
    /// By default `groups`.
    pub groups_claim: Option<String>,
    /// From groups to roles, such as `operator@prod`.
    pub groups: BTreeMap<String, Assignments>,
    /// Whether accounts with a password can still sign in.
    pub passwords: Option<bool>,
}

#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "OneOrMore")]
pub struct Assignments(pub Vec<Assignment>);

impl SignOn {
    pub fn groups_claim(&self) -> &str {
        self.groups_claim.as_deref().unwrap_or("groups")
    }

    /// As it is stored: a subject means nothing without its issuer.
    pub fn subject(&self, subject: &str) -> String {
        format!("{} {subject}", self.issuer.trim_end_matches('/'))
    }

    pub fn roles_of(&self, groups: &[String]) -> BTreeSet<Assignment> {
        let own = self.groups.iter().filter(|(group, _)| *group == ANY_GROUP || groups.contains(group));
        own.flat_map(|(_, roles)| roles.0.clone()).collect()
    }
}

impl<'de> Deserialize<'de> for Assignments {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let texts: Vec<String> = one_or_more(deserializer)?;
        texts.iter().map(|text| text.parse()).collect::<Result<_, _>>().map(Self).map_err(D::Error::custom)
    }
}
