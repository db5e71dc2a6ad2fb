//! Promotions and rollbacks. An open one holds its environment.

use std::collections::BTreeMap;
use std::time::Duration;

use diesel::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::backend::on_either;
use super::columns::Json;
use super::db::Db;
use super::schema::moves;
use super::schema::releases;
use crate::model::batch_id::BatchId;
use crate::model::ddl::Inspection;
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::release::Approver;
use crate::model::release::{MoveKind, MoveState, OneTimeStep};
use crate::model::version::Version;

/// An open move that has been silent for this long was cut off.
pub const ALIVE_FOR: Duration = Duration::from_secs(6);

#[derive(Clone, Debug, Queryable, Selectable)]
#[diesel(table_name = moves)]
pub struct MoveRow {
    pub id: i64,
    pub environment: String,
    pub kind: MoveKind,
    pub state: MoveState,
    /// What it makes live. None only for taking back a first promotion that was cut off.
    pub version: Option<Version>,
    /// What was live before.
    pub previous: Option<Version>,
    pub actor: String,
    pub started_at: Moment,
    pub finished_at: Option<Moment>,
    pub alive_until: Moment,
    pub details: Json<MoveDetails>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MoveDetails {
    /// The release that a rollback takes back.
    pub undoes: Option<Version>,
    pub keeps_ddl: bool,
    /// Whether a warehouse may be neither as it was nor as it should be. The environment then stays held.
    pub is_half_done: bool,
    /// An admin's reason for passing over the scorecard or the approval.
    pub emergency: Option<String>,
    pub reason: Option<String>,
    pub approvers: Vec<Approver>,
    /// The runs of its DDL.
    pub runs: Vec<BatchId>,
    /// What it is doing, or what went wrong.
    pub remark: Option<String>,
    pub steps: Vec<OneTimeStep>,
    /// The schedules that wait for those steps.
    pub paused: Vec<String>,
}

impl Db<'_> {
    /// Gives its ID.
    pub fn insert_move(&mut self, row: &MoveRow) -> Result<i64> {
        let values = (
            moves::environment.eq(&row.environment),
            moves::kind.eq(row.kind.to_string()),
            moves::state.eq(row.state.to_string()),
            moves::version.eq(row.version.as_ref().map(Version::as_str)),
            moves::previous.eq(row.previous.as_ref().map(Version::as_str)),
            moves::actor.eq(&row.actor),
            moves::started_at.eq(row.started_at.naive()),
            moves::alive_until.eq(row.alive_until.naive()),
            moves::details.eq(serde_json::to_string(&row.details.0)?),
        );
        Ok(on_either!(self.connection, |inner| diesel::insert_into(moves::table)
            .values(values)
            .returning(moves::id)
            .get_result(inner))?)
    }

    pub fn save_move(&mut self, row: &MoveRow) -> Result<()> {
        let change = (
            moves::state.eq(row.state.to_string()),
            moves::finished_at.eq(row.finished_at.map(Moment::naive)),
            moves::alive_until.eq(row.alive_until.naive()),
            moves::details.eq(serde_json::to_string(&row.details.0)?),
        );
        diesel::update(moves::table.find(row.id)).set(change).execute(self.connection)?;
        Ok(())
    }

    /// Leaves the rest as it is now, since a step may have been ticked off meanwhile.
    pub fn set_remark_of_move(&mut self, id: i64, remark: Option<String>) -> Result<()> {
        let mut row = moves::table.find(id).select(MoveRow::as_select()).first(self.connection)?;
        row.details.0.remark = remark;
        self.save_move(&row)
    }

    pub fn keep_move_alive(&mut self, id: i64) -> Result<()> {
        diesel::update(moves::table.find(id))
            .set(moves::alive_until.eq(self.now()?.after(ALIVE_FOR).naive()))
            .execute(self.connection)?;
        Ok(())
    }

    /// Of all environments, oldest first.
    pub fn moves(&mut self) -> Result<Vec<MoveRow>> {
        Ok(moves::table.order(moves::id).select(MoveRow::as_select()).load(self.connection)?)
    }

    pub fn open_move(&mut self, environment: &str) -> Result<Option<MoveRow>> {
        let open =
            moves::table.filter(moves::environment.eq(environment).and(moves::state.eq(MoveState::Open.to_string())));
        Ok(open.select(MoveRow::as_select()).first(self.connection).optional()?)
    }

    /// Why no run of this snapshot may start there now, if none may.
    pub fn bar_to_runs(&mut self, environment: &str, snapshot: &str) -> Result<Option<Error>> {
        if let Some(standstill) = self.standstill()? {
            return Ok(Some(standstill.refusal()));
        } else if let Some(open) = self.open_move(environment)? {
            return Ok(Some(Error::conflict(match open.alive_until > self.now()? {
                true => format!(
                    "`{environment}` is held for a {} by {}; try again when that has ended",
                    open.kind, open.actor
                ),
                false => format!(
                    "`{environment}` is held, because a {} did not finish; roll it forward with `backroom release promote`, or back with `backroom release rollback`",
                    open.kind
                ),
            })));
        }
        let adoption = self.adoption(environment)?;
        let other = adoption.release.filter(|_| adoption.snapshot.as_deref() != Some(snapshot));
        Ok(other.map(|live| {
            Error::conflict(format!(
                "`{environment}` now runs only release {live}; restart an earlier run with --mended"
            ))
        }))
    }

    /// As JSON.
    pub fn document_of_move(&mut self, id: i64) -> Result<Option<String>> {
        Ok(moves::table.find(id).select(moves::document).first(self.connection)?)
    }

    pub fn set_document_of_move(&mut self, id: i64, document: &str) -> Result<()> {
        diesel::update(moves::table.find(id)).set(moves::document.eq(document)).execute(self.connection)?;
        Ok(())
    }

    pub fn set_markdown_of_move(&mut self, id: i64, markdown: &str) -> Result<()> {
        diesel::update(moves::table.find(id)).set(moves::markdown.eq(markdown)).execute(self.connection)?;
        Ok(())
    }

    /// Each promoted version, with its snapshot and its frozen document as Markdown.
    pub fn release_documents(&mut self, environment: &str) -> Result<Vec<(Version, String, String)>> {
        let promoted = moves::table
            .inner_join(releases::table.on(releases::version.nullable().eq(moves::version)))
            .filter(moves::environment.eq(environment).and(moves::markdown.is_not_null()));
        Ok(promoted
            .order(moves::id)
            .select((releases::version, releases::snapshot_id, moves::markdown.assume_not_null()))
            .load(self.connection)?)
    }

    /// By connection, as the move left them.
    pub fn warehouses_of_move(&mut self, id: i64) -> Result<BTreeMap<String, Inspection>> {
        Ok(moves::table
            .find(id)
            .select(moves::warehouses)
            .first::<Option<Json<_>>>(self.connection)?
            .map(|json| json.0)
            .unwrap_or_default())
    }

    pub fn set_warehouses_of_move(&mut self, id: i64, warehouses: &BTreeMap<String, Inspection>) -> Result<()> {
        diesel::update(moves::table.find(id))
            .set(moves::warehouses.eq(serde_json::to_string(warehouses)?))
            .execute(self.connection)?;
        Ok(())
    }
}
