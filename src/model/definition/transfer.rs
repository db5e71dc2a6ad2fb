//! A job's `[transfer]`. The same type travels in an order, with its templates filled in.

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::spellings::{Address, OneOrMore, TextOrFlag};
use super::values::{file_address, recipients};
use crate::model::words::words;

/// Among `recipients`, it stands for the environment's own key.
pub const OWN_KEY: &str = "environment";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    /// A path, a pattern or a URL.
    #[serde(deserialize_with = "file_address")]
    #[schemars(with = "Address")]
    pub from: String,
    /// A path, a folder or a URL.
    #[serde(deserialize_with = "file_address")]
    #[schemars(with = "Address")]
    pub to: String,
    /// The keys that it is encrypted to.
    #[serde(default, deserialize_with = "recipients", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMore")]
    pub recipients: Vec<String>,
    /// Writes what it encrypts as ASCII text.
    #[serde(default)]
    pub armor: bool,
    /// By default, the names say.
    pub decrypt: Option<bool>,
    /// `gzip` or `zstd`.
    #[serde(default, deserialize_with = "compression")]
    #[schemars(with = "TextOrFlag")]
    pub compress: Option<Compression>,
    /// Unpacks `.gz` and `.zst`.
    #[serde(default)]
    pub decompress: bool,
    /// A file to write once all have arrived.
    pub sentinel: Option<String>,
    /// What becomes of the original.
    #[serde(default, deserialize_with = "after_fetch")]
    pub after_fetch: AfterFetch,
    /// How the copy is checked.
    #[serde(default)]
    pub verify: Verify,
    /// Whether finding no file is a success.
    #[serde(default)]
    pub optional: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AfterFetch {
    #[default]
    Keep,
    Delete,
    /// To this folder, on the same server. A relative one starts at the original's own.
    Move(String),
}

words! {
    pub enum Compression {
        Gzip,
        Zstd,
    }

    /// How a copy is checked before it gets its name.
    #[derive(Default)]
    pub enum Verify {
        #[default]
        Hash,
        Size,
        None,
    }
}

impl Compression {
    pub fn ending(self) -> &'static str {
        match self {
            Self::Gzip => "gz",
            Self::Zstd => "zst",
        }
    }
}

impl Transfer {
    /// The settings that may hold `{{ name }}`, each with its key.
    pub fn templates(&mut self) -> Vec<(String, &mut String)> {
        let moved = if let AfterFetch::Move(folder) = &mut self.after_fetch { Some(folder) } else { None };
        let singles = [
            ("from", Some(&mut self.from)),
            ("to", Some(&mut self.to)),
            ("sentinel", self.sentinel.as_mut()),
            ("after_fetch", moved),
        ];
        let recipients = self.recipients.iter_mut().map(|recipient| ("recipients", Some(recipient)));
        singles
            .into_iter()
            .chain(recipients)
            .filter_map(|(key, text)| Some((format!("transfer.{key}"), text?)))
            .collect()
    }
}

fn compression<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Compression>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    match (value.as_str().map(str::to_lowercase).as_deref(), &value) {
        (Some("gzip" | "gz"), _) | (_, Value::Bool(true)) => Ok(Some(Compression::Gzip)),
        (Some("zstd" | "zst"), _) => Ok(Some(Compression::Zstd)),
        (Some("none"), _) | (_, Value::Bool(false) | Value::Null) => Ok(None),
        _ => Err(D::Error::custom("write \"gzip\" or \"zstd\"")),
    }
}

fn after_fetch<'de, D: Deserializer<'de>>(deserializer: D) -> Result<AfterFetch, D::Error> {
    AfterFetch::deserialize(Value::deserialize(deserializer)?)
        .map_err(|_| D::Error::custom("write \"keep\", \"delete\" or { move = \"FOLDER\" }"))
}
