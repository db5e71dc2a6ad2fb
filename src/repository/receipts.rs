//! What each purge, archiving and restore has done.

use diesel::prelude::*;

use super::archives::Custody;
use super::columns::Json;
use super::db::Db;
use super::runs::RunRow;
use super::schema::receipts;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::receipt::Receipt;
use crate::model::wording::count;

impl Db<'_> {
    /// With the archives that it has made or opened. A later attempt that reports it again changes nothing.
    pub fn record_receipt(&mut self, run: &RunRow, receipt: &Receipt) -> Result<()> {
        if self.receipt(run.id)?.is_some() {
            return Ok(());
        }
        let content = serde_json::to_string(receipt)?;
        let row = (
            receipts::run_id.eq(run.id.0),
            receipts::environment.eq(&run.environment),
            receipts::policy.eq(&receipt.policy),
            receipts::at.eq(self.now()?.naive()),
            receipts::content.eq(content),
        );
        diesel::insert_into(receipts::table).values(row).execute(self.connection)?;
        receipt
            .tables
            .iter()
            .flat_map(|table| &table.cleared_batch_ids)
            .try_for_each(|id| self.purge_corrections(&run.environment, *id))?;
        for deposit in &receipt.archives {
            let id = self.insert_archive(&run.environment, run.id, deposit)?;
            self.note_custody(
                id,
                &run.started_by,
                Custody::Created,
                &format!("by run {}, in {}", run.id, deposit.paths.join(" and ")),
            )?;
        }
        for id in
            receipt.restored.as_ref().map(|sha256| self.archives_with_hash(sha256)).transpose()?.into_iter().flatten()
        {
            self.note_custody(
                id,
                &run.started_by,
                Custody::Restored,
                &format!("by run {}, in {}", run.id, run.environment),
            )?;
        }
        if let Some(sha256) = &receipt.restored {
            let object =
                self.archives_with_hash(sha256)?.first().map_or("archive".to_owned(), |id| format!("archive {id}"));
            self.append_audit(
                &run.started_by,
                "archive.restore",
                &object,
                Some(&run.environment),
                &serde_json::json!({ "batch_id": run.id, "sha256": sha256 }),
            )?;
        }
        if let Some(policy) = &receipt.policy {
            let detail = serde_json::json!({ "batch_id": run.id, "deleted": count(receipt.total(|table| table.rows), "row"), "due_before": receipt.due_before,
                "archives": receipt.archives.iter().map(|archive| (&archive.name, &archive.sha256)).collect::<Vec<_>>() });
            self.append_audit(&run.started_by, "purge", policy, Some(&run.environment), &detail)?;
        }
        Ok(())
    }

    pub fn receipt(&mut self, run: BatchId) -> Result<Option<Receipt>> {
        Ok(receipts::table
            .find(run.0)
            .select(receipts::content)
            .first::<Json<Receipt>>(self.connection)
            .optional()?
            .map(|json| json.0))
    }

    pub fn last_purge(&mut self, environment: &str, policy: &str) -> Result<Option<(BatchId, Moment, Json<Receipt>)>> {
        let own = receipts::table.filter(receipts::environment.eq(environment).and(receipts::policy.eq(policy)));
        Ok(own
            .order(receipts::run_id.desc())
            .select((receipts::run_id, receipts::at, receipts::content))
            .first(self.connection)
            .optional()?)
    }
}
