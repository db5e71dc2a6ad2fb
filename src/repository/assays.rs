//! A load's stages and checks, and what a back-out or a reload has taken back.

use std::collections::HashMap;

use diesel::prelude::*;

use super::columns::Json;
use super::db::Db;
use super::id_lists::by_ids;
use super::schema::assays;
use crate::model::assay::Assay;
use crate::model::backout::Reversal;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::report::Outcome;

pub type Findings = (Json<Option<Assay>>, Json<Option<Reversal>>);

impl Db<'_> {
    /// Replaces what an earlier attempt recorded.
    pub fn record_assay(&mut self, run: BatchId, Outcome { assay, reversal, .. }: &Outcome) -> Result<()> {
        if assay.is_some() || reversal.is_some() {
            diesel::delete(assays::table.find(run.0)).execute(self.connection)?;
            let row = (
                assays::run_id.eq(run.0),
                assays::assay.eq(serde_json::to_string(assay)?),
                assays::reversal.eq(serde_json::to_string(reversal)?),
            );
            diesel::insert_into(assays::table).values(row).execute(self.connection)?;
        }
        Ok(())
    }

    pub fn assays(&mut self, runs: impl Iterator<Item = BatchId>) -> Result<HashMap<BatchId, Findings>> {
        let columns = (assays::run_id, (assays::assay, assays::reversal));
        let found = by_ids!(self, runs.map(|run| run.0), |ids| {
            assays::table.filter(assays::run_id.eq_any(ids)).select(columns)
        })?;
        Ok(found.into_iter().collect())
    }
}
