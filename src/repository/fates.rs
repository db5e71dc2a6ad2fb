//! What has since become of runs' work.

use std::collections::HashMap;

use diesel::dsl::{Like, sql};
use diesel::expression::SqlLiteral;
use diesel::prelude::*;
use diesel::sql_types::Bool;

use super::columns::Json;
use super::db::Db;
use super::id_lists::by_ids;
use super::runs::RunRow;
use super::schema::runs;
use crate::model::backout::{Fate, Fated};
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::moment::Moment;

/// Spelled out, so that the index on it is used.
fn has_a_fate() -> SqlLiteral<Bool> {
    sql("fate <> 'null'")
}

pub(super) fn fate_is(fate: Fate) -> Like<runs::fate, String> {
    runs::fate.like(format!("%\"{fate}\"%"))
}

impl Db<'_> {
    pub fn set_fate(&mut self, run: BatchId, fate: Option<Fated>) -> Result<()> {
        diesel::update(runs::table.find(run.0))
            .set(runs::fate.eq(serde_json::to_string(&fate)?))
            .execute(self.connection)?;
        Ok(())
    }

    /// Oldest first.
    pub fn runs_fated(&mut self, environment: &str, fate: Fate) -> Result<Vec<RunRow>> {
        let own = runs::table.filter(runs::environment.eq(environment)).filter(has_a_fate()).filter(fate_is(fate));
        Ok(own.order(runs::id).load(self.connection)?)
    }

    /// Of those among these runs that were backed out or reloaded: when their rows left their tables.
    pub fn taken_back(&mut self, among: impl IntoIterator<Item = i64>) -> Result<HashMap<i64, Moment>> {
        let fates: Vec<(i64, Json<Fated>)> = by_ids!(self, among, |ids| {
            let fated = runs::table.filter(runs::id.eq_any(ids)).filter(has_a_fate());
            fated.select((runs::id, runs::fate))
        })?;
        let fates = || fates.iter().filter(|(_, Json(fated))| fated.fate != Fate::Stale);
        let takers = self.runs_by_id(fates().map(|(_, Json(fated))| fated.by))?;
        Ok(fates().filter_map(|(id, Json(fated))| Some((*id, takers.get(&fated.by)?.finished_at?))).collect())
    }

    /// This run does again what they did.
    pub fn refresh_stale(&mut self, run: &RunRow) -> Result<()> {
        let same = runs::environment
            .eq(&run.environment)
            .and(runs::definition.eq(&run.definition))
            .and(runs::business_date.eq(run.business_date));
        let stale = runs::table.filter(same).filter(has_a_fate()).filter(fate_is(Fate::Stale));
        let stale: Vec<RunRow> = stale.load(self.connection)?;
        let gives = |other: &RunRow, name: &String| other.params.0.get(name).map(|param| param.value.clone());
        let is_repeated = |old: &&RunRow| {
            old.params
                .0
                .iter()
                .filter(|(_, param)| param.is_of_its_place())
                .all(|(name, _)| gives(run, name).is_none_or(|value| Some(value) == gives(old, name)))
        };
        stale.iter().filter(is_repeated).try_for_each(|old| self.set_fate(old.id, None))
    }
}
