//! The pause of a whole repository, which may be behind what has really happened.

use diesel::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::columns::Json;
use super::db::Db;
use super::schema::identity;
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Standstill {
    /// It knows of nothing later.
    pub as_of: Moment,
    /// Null for one that has been restored.
    pub moved_to: Option<String>,
}

impl Standstill {
    pub fn refusal(&self) -> Error {
        Error::conflict(match &self.moved_to {
            Some(place) => format!("this repository has moved to {place}; name that in `repository` or BACKROOM_REPOSITORY"),
            None => "everything is paused, because the repository has been restored from a backup; an admin ends that with `backroom backup reconcile`".to_owned(),
        })
    }
}

impl Db<'_> {
    pub fn standstill(&mut self) -> Result<Option<Standstill>> {
        let stored: Option<Json<Standstill>> = identity::table.select(identity::standstill).first(self.connection)?;
        Ok(stored.map(|json| json.0))
    }

    pub fn ensure_no_standstill(&mut self) -> Result<()> {
        self.standstill()?.map_or(Ok(()), |standstill| Err(standstill.refusal()))
    }

    /// A change to one that has moved would be lost.
    pub fn ensure_not_moved(&mut self) -> Result<()> {
        self.standstill()?
            .filter(|standstill| standstill.moved_to.is_some())
            .map_or(Ok(()), |moved| Err(moved.refusal()))
    }

    pub fn set_standstill(&mut self, standstill: Option<&Standstill>) -> Result<()> {
        let json = standstill.map(serde_json::to_string).transpose()?;
        diesel::update(identity::table).set(identity::standstill.eq(json)).execute(self.connection)?;
        Ok(())
    }
}
