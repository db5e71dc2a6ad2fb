//! The servers that share this repository.

use std::collections::BTreeMap;
use std::time::Duration;

use diesel::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::columns::Json;
use super::db::Db;
use super::schema::servers;
use crate::model::error::Result;
use crate::model::moment::Moment;

const REMEMBERED_FOR: Duration = Duration::from_secs(3600);

/// What a server says of itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Server {
    pub name: String,
    pub url: String,
    pub version: String,
    /// Its host, and its project's folder there.
    pub place: String,
    pub owns_the_working_folder: bool,
    pub is_draining: bool,
    /// Of its clock, against the repository's.
    pub seconds_ahead: f64,
    /// The public half of each environment's current key.
    pub keys: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Queryable)]
pub struct ServerRow {
    pub id: String,
    pub started_at: Moment,
    /// It can be counted on until then.
    pub good_until: Moment,
    pub content: Json<Server>,
}

impl Db<'_> {
    pub fn save_server(&mut self, row: &ServerRow) -> Result<()> {
        let forgotten = servers::good_until.lt(self.now()?.before(REMEMBERED_FOR).naive());
        diesel::delete(servers::table.filter(servers::id.eq(&row.id).or(forgotten))).execute(self.connection)?;
        let values = (
            servers::id.eq(&row.id),
            servers::started_at.eq(row.started_at.naive()),
            servers::good_until.eq(row.good_until.naive()),
            servers::content.eq(serde_json::to_string(&row.content.0)?),
        );
        diesel::insert_into(servers::table).values(values).execute(self.connection)?;
        Ok(())
    }

    /// Those that run, oldest first.
    pub fn servers(&mut self) -> Result<Vec<ServerRow>> {
        let alive = servers::table.filter(servers::good_until.gt(self.now()?.naive()));
        Ok(alive.order((servers::started_at, servers::id)).load(self.connection)?)
    }

    pub fn has_server(&mut self) -> Result<bool> {
        Ok(!self.servers()?.is_empty())
    }

    /// That of the oldest that runs, or else of the last that did.
    pub fn server_url(&mut self) -> Result<Option<String>> {
        let last = servers::table.order(servers::good_until.desc()).first::<ServerRow>(self.connection).optional()?;
        Ok(self.servers()?.into_iter().next().or(last).map(|row| row.content.0.url))
    }
}
