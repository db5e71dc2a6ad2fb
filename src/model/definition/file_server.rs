//! A connection that is a table: a server of files. The same type travels in an order, with its templates filled in.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::spellings::OneOrMore;
use super::values::{Span, one_or_more};
use crate::model::error::Result;
use crate::model::file_address::Scheme;
use crate::model::secret::Secret;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// The settings whose values must never be seen.
pub const CREDENTIALS: [&str; 6] = ["password", "private_key", "passphrase", "token", "secret_key", "session_token"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileServer {
    /// With the scheme `sftp`, `ftp`, `ftps`, `http`, `https` or `s3`.
    pub url: String,
    /// To sign in.
    pub user: Option<String>,
    /// To sign in.
    pub password: Option<Secret>,
    /// The text of an SSH key.
    pub private_key: Option<Secret>,
    /// The file of an SSH key.
    pub key_file: Option<String>,
    /// The SSH key's.
    pub passphrase: Option<Secret>,
    /// Public keys or their fingerprints, one of which the server must have.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub host_key: Vec<String>,
    /// A file of SSH servers' keys.
    pub known_hosts: Option<String>,
    /// The authorities to trust in place of the system's.
    pub ca_file: Option<String>,
    /// TLS from the first byte, in place of `AUTH TLS`.
    #[serde(default)]
    pub implicit_tls: bool,
    /// Sent as a bearer token.
    pub token: Option<Secret>,
    /// For S3 that is not Amazon's.
    pub endpoint: Option<String>,
    /// For S3.
    pub region: Option<String>,
    /// For S3.
    pub access_key: Option<String>,
    /// For S3.
    pub secret_key: Option<Secret>,
    /// For S3.
    pub session_token: Option<Secret>,
    /// How long the server may be silent.
    pub timeout: Option<Span>,
}

impl FileServer {
    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(DEFAULT_TIMEOUT, |span| span.0)
    }

    /// Each text that is set, with its key.
    pub fn texts(&self) -> Vec<(String, String)> {
        let mut texts = Vec::new();
        let _ = self.filled(|key, text| {
            texts.push((key.to_owned(), text.to_owned()));
            Ok(text.to_owned())
        });
        texts
    }

    /// `fill` gets each key and its text.
    pub fn filled(&self, mut fill: impl FnMut(&str, &str) -> Result<String>) -> Result<Self> {
        let mut table = serde_json::to_value(self)?;
        for (key, value) in table.as_object_mut().into_iter().flatten() {
            let values = match value {
                serde_json::Value::Array(items) => items.as_mut_slice(),
                single => std::slice::from_mut(single),
            };
            for value in values {
                if let Some(text) = value.as_str() {
                    *value = fill(key, text)?.into();
                }
            }
        }
        Ok(serde_json::from_value(table)?)
    }

    /// The keys that mean something for this kind of server, besides `url` and `timeout`.
    pub fn keys_for(scheme: Scheme) -> &'static [&'static str] {
        match scheme {
            Scheme::Sftp => &["user", "password", "private_key", "key_file", "passphrase", "host_key", "known_hosts"],
            Scheme::Ftp => &["user", "password"],
            Scheme::Ftps => &["user", "password", "ca_file", "implicit_tls"],
            Scheme::Https => &["user", "password", "token", "ca_file"],
            Scheme::Http => &["user", "password", "token"],
            Scheme::S3 => &["endpoint", "region", "access_key", "secret_key", "session_token", "ca_file"],
        }
    }
}
