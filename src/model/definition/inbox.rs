//! `[inboxes.NAME]`: a folder to which a source system may push files.

use std::num::NonZeroU32;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::Deserialize;

use super::spellings::{Address, OneOrMore, Scalar};
use super::values::{file_address, one_or_more};

const DEFAULT_MAX_SIZE: ByteSize = ByteSize::gib(1);
const DEFAULT_MAX_PER_MINUTE: u32 = 60;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Inbox {
    /// The folder.
    #[serde(deserialize_with = "file_address")]
    #[schemars(with = "Address")]
    pub to: String,
    /// Besides the environment's own key.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub recipients: Vec<String>,
    /// Of one file. By default 1 GiB.
    #[schemars(with = "Scalar", default)]
    max_size: Option<ByteSize>,
    /// Files. By default 60.
    max_per_minute: Option<NonZeroU32>,
    /// Whether a file takes the place of a different one of its name.
    #[serde(default)]
    pub replace: bool,
}

impl Inbox {
    pub fn max_bytes(&self) -> i64 {
        self.max_size.unwrap_or(DEFAULT_MAX_SIZE).as_u64().try_into().unwrap_or(i64::MAX)
    }

    pub fn max_per_minute(&self) -> u32 {
        self.max_per_minute.map_or(DEFAULT_MAX_PER_MINUTE, NonZeroU32::get)
    }

    pub fn templates(&self) -> impl Iterator<Item = (&'static str, &String)> {
        self.recipients.iter().map(|recipient| ("recipients", recipient)).chain([("to", &self.to)])
    }
}
