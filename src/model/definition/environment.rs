//! `environments/NAME.toml`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::Deserialize;

use super::values::{one_or_more, params};
use crate::model::param::Params;

pub const DEFAULT_POOL: &str = "default";
const DEFAULT_POOL_SLOTS: u32 = 8;

pub const NOTICE_KINDS: [&str; 7] = ["succeeded", "warned", "failed", "cancelled", "at_risk", "late", "arrived"];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Environment {
    pub scheduled: bool,
    #[serde(deserialize_with = "params")]
    pub params: Params,
    pub connections: BTreeMap<String, String>,
    pub pools: BTreeMap<String, NonZeroU32>,
    pub notify: Vec<Notify>,
    pub about: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    #[serde(deserialize_with = "one_or_more")]
    pub on: Vec<String>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub jobs: Vec<String>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub marts: Vec<String>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub email: Vec<String>,
    pub webhook: Option<String>,
    pub command: Option<String>,
}

impl Environment {
    pub fn slots(&self, pool: &str) -> Option<u32> {
        self.pools.get(pool).map(|slots| slots.get()).or((pool == DEFAULT_POOL).then_some(DEFAULT_POOL_SLOTS))
    }
}
