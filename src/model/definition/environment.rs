//! `environments/NAME.toml`.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::file_server::FileServer;
use super::inbox::Inbox;
use super::notify::{Notify, Smtp};
use super::spellings::{OneOrMore, Scalars};
use super::values::{Span, one_or_more, params};
use crate::model::file_address::Scheme;
use crate::model::overrides::OverrideKind;
use crate::model::param::Params;

pub const DEFAULT_POOL: &str = "default";
const DEFAULT_POOL_SLOTS: u32 = 8;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Environment {
    /// Whether a server keeps schedules and triggers here.
    pub scheduled: bool,
    /// The lowest level of parameters.
    #[serde(deserialize_with = "params")]
    #[schemars(with = "Scalars")]
    pub params: Params,
    /// Each is `sqlite:PATH`, a `postgres://` URL, or a file server.
    #[schemars(with = "BTreeMap<String, Connection>")]
    pub connections: Connections,
    /// Folders to which source systems push.
    pub inboxes: BTreeMap<String, Inbox>,
    /// How many jobs of each pool may run at once.
    pub pools: BTreeMap<String, NonZeroU32>,
    /// Where notices go.
    pub notify: Vec<Notify>,
    /// The mail server.
    pub smtp: Option<Smtp>,
    /// The server to which runs are reported.
    pub openlineage: Option<OpenLineage>,
    /// What an operator may override, if the environment is protected.
    pub overridable: Overridable,
    /// Which disks to watch.
    pub disks: Disks,
    /// How usage is collected.
    pub usage: Usage,
    /// What release documents say of the environment, such as its servers.
    pub about: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default)]
pub struct Connections {
    pub databases: BTreeMap<String, String>,
    pub file_servers: BTreeMap<String, FileServer>,
}

/// The server to which the environment's runs are reported.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenLineage {
    /// Where events are posted.
    pub url: String,
    /// Sent as a bearer token.
    pub api_key: Option<String>,
}

impl OpenLineage {
    pub fn templates(&self) -> Vec<(&'static str, &String)> {
        [("url", &self.url)].into_iter().chain(self.api_key.iter().map(|key| ("api_key", key))).collect()
    }
}

/// When a disk counts as nearly full, and which to watch besides those that Backroom knows of.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Disks {
    /// Besides those of the project, the repository and SQLite warehouses.
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub paths: Vec<String>,
    /// Below this, a disk is nearly full.
    pub min_free_percent: f64,
}

impl Default for Disks {
    fn default() -> Self {
        Self { paths: Vec::new(), min_free_percent: 5.0 }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Usage {
    /// Zero is never. By default it is every hour where the environment is `scheduled`.
    pub collect_every: Option<Span>,
    /// How long a table must have gone unread.
    pub dormant_after: Span,
    /// Database users whose queries do not count.
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub ignore_users: Vec<String>,
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            collect_every: None,
            dormant_after: Span(std::time::Duration::from_secs(90 * 24 * 3600)),
            ignore_users: Vec::new(),
        }
    }
}

/// What an operator may override, where the environment is protected.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Overridable {
    /// Parameters, by name.
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    params: Vec<String>,
    /// Connections, by name.
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    connections: Vec<String>,
    /// Routes of notices, by name.
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    routes: Vec<String>,
}

impl Overridable {
    pub fn of(&self, kind: OverrideKind) -> &[String] {
        match kind {
            OverrideKind::Param => &self.params,
            OverrideKind::Connection => &self.connections,
            OverrideKind::Route => &self.routes,
        }
    }
}

impl Environment {
    /// Each `[[notify]]` with its name. One that has none is called after its channel: `email1`, `email2`.
    pub fn routes(&self) -> impl Iterator<Item = (String, &Notify)> {
        self.notify.iter().enumerate().map(|(index, route)| {
            let number = self.notify[..=index].iter().filter(|other| other.channel() == route.channel()).count();
            (route.name.clone().unwrap_or_else(|| format!("{}{number}", route.channel())), route)
        })
    }

    pub fn route(&self, name: &str) -> Option<&Notify> {
        self.routes().find(|(known, _)| known == name).map(|(_, route)| route)
    }

    pub fn slots(&self, pool: &str) -> Option<u32> {
        self.pools.get(pool).map(|slots| slots.get()).or((pool == DEFAULT_POOL).then_some(DEFAULT_POOL_SLOTS))
    }
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
enum Connection {
    Database(String),
    FileServer(Box<FileServer>),
}

impl<'de> Deserialize<'de> for Connections {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut all = Self::default();
        for (name, connection) in BTreeMap::<String, Connection>::deserialize(deserializer)? {
            match connection {
                Connection::Database(address) => drop(all.databases.insert(name, address)),
                Connection::FileServer(server) => drop(all.file_servers.insert(name, *server)),
            }
        }
        Ok(all)
    }
}

impl<'de> Deserialize<'de> for Connection {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextOrTable;

        impl<'de> Visitor<'de> for TextOrTable {
            type Value = Connection;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a database's address, or a table with a file server's `url`")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Connection, E> {
                Ok(match Scheme::of(text) {
                    Ok(_) => {
                        Connection::FileServer(FileServer { url: text.to_owned(), ..FileServer::default() }.into())
                    }
                    Err(_) => Connection::Database(text.to_owned()),
                })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Connection, A::Error> {
                Deserialize::deserialize(MapAccessDeserializer::new(map)).map(Connection::FileServer)
            }
        }
        deserializer.deserialize_any(TextOrTable)
    }
}
