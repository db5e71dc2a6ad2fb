//! Plans, archives, reads the archives back, and deletes.
//!
//! All but the last step take no lock. The last is one transaction, which commits only if what it has deleted is, by
//! count and digest, what was read back, and no hold has come since.

use chrono::Utc;

use super::packer::{Packer, Rows};
use super::selection::Selection;
use crate::archive::bag::DECLARATION;
use crate::archive::reading::{Archive, deposit};
use crate::archive::tally::RowDigest;
use crate::crypto::signing;
use crate::files::file_path::FilePath;
use crate::model::error::Fault;
use crate::model::error::{Error, Result};
use crate::model::extract::folder_of;
use crate::model::moment::Moment;
use crate::model::receipt::Receipt;
use crate::model::rejects::RejectFiles;
use crate::model::report::{Counts, Outcome};
use crate::model::retention::{Horizon, Purge};
use crate::model::table::TableName;
use crate::model::wording::{count, number};
use crate::runner::attempt::{Attempt, Failure};
use crate::runner::transaction;
use crate::warehouse::connection::Connection;
use crate::warehouse::dialect::{Dialect, quote_table};
use crate::warehouse::holds::{self, Holds};
use crate::warehouse::load::residue;
use crate::warehouse::references::References;
use crate::warehouse::{expiry, ledger};

struct Purging<'a> {
    attempt: &'a Attempt,
    purge: &'a Purge,
    horizon: Horizon,
    packer: Option<Packer<'a>>,
    /// For each table that exists, in the order of deleting.
    tables: Vec<Secured>,
}

/// What has been read back from each of a table's copies. With no rows due, there are none.
struct Secured {
    table: TableName,
    copies: Vec<FilePath>,
    digest: RowDigest,
}

pub fn run(attempt: &Attempt, purge: &Purge) -> Result<Outcome, Failure> {
    let order = &attempt.order;
    let warehouse = &mut *transaction::connect(order)?;
    let today = Moment::from(Utc::now()).date_in(order.zone()?);
    let day = if order.dry_run { order.business_date } else { order.business_date.min(today) };
    let Some(before) = purge.keep.before(day) else {
        return Err(Error::invalid(format!(
            "the policy `{}` keeps its rows for {}, so none is due",
            purge.policy, purge.keep
        ))
        .into());
    };
    let packer = purge.packing.as_ref().map(|packing| Packer::new(attempt, packing)).transpose()?;
    let mut purging = Purging {
        attempt,
        purge,
        horizon: Horizon { date_column: purge.date_column.clone(), before },
        packer,
        tables: Vec::new(),
    };
    let outcome = match ledger::committed(warehouse, order)? {
        Some(recorded) => recorded,
        None if order.dry_run => return Ok(purging.outcome(purging.preview(warehouse)?, "would delete")),
        None => purging.carry_out(warehouse)?,
    };
    purging.clear_leftovers(&outcome);
    Ok(outcome)
}

impl Purging<'_> {
    fn preview(&self, warehouse: &mut dyn Connection) -> Result<Receipt> {
        let (mut receipt, (selections, _)) = (Receipt::default(), self.plan(warehouse)?);
        receipt.tables = selections.iter().map(|selection| selection.count(warehouse)).collect::<Result<_>>()?;
        ledger::roll_back(warehouse).map(|()| receipt)
    }

    fn plan(&self, warehouse: &mut dyn Connection) -> Result<(Vec<Selection>, References)> {
        warehouse.begin_reading()?;
        holds::ensure_none_is_adrift(warehouse)?;
        let (references, mut selections) = (References::find(warehouse, &self.purge.references)?, Vec::new());
        for table in references.in_order(&self.purge.tables) {
            match warehouse.has(&table)? {
                true => {
                    selections.push(Selection::of(warehouse, &self.attempt.order, &table, &self.horizon, &references)?)
                }
                false => self.attempt.reporter.log(format!("{table} does not exist")),
            }
        }
        Ok((selections, references))
    }

    fn carry_out(&mut self, warehouse: &mut dyn Connection) -> Result<Outcome, Failure> {
        let (selections, references) = self.plan(warehouse)?;
        for selection in &selections {
            let planned = selection.count(warehouse)?;
            self.attempt.reporter.log(format!("due, as dated before {}: {planned}", self.horizon.before));
            let (copies, digest) = match self.packer.as_ref().filter(|_| planned.rows > 0) {
                Some(packer) => self.secure(packer, warehouse, selection, &references)?,
                None => Default::default(),
            };
            self.tables.push(Secured { table: selection.table.clone(), copies, digest });
        }
        ledger::roll_back(warehouse)?;
        if let Some(recorded) = transaction::begin(warehouse, self.attempt)? {
            return Ok(recorded);
        }
        // Under the order's lock, so no other attempt is about to rely on them.
        let receipt = self.delete(warehouse).inspect_err(|error| {
            self.packer
                .iter()
                .filter(|_| error.fault == Fault::Conflict)
                .for_each(|packer| self.tables.iter().for_each(|table| packer.discard(&table.copies)));
        })?;
        self.packer
            .iter()
            .for_each(|packer| self.tables.iter().for_each(|table| packer.tidy_up(&table.table, &table.copies)));
        transaction::commit(warehouse, self.attempt, self.outcome(receipt, "deleted"))
    }

    /// Takes up an earlier attempt's archive, if that is whole and the rows have not changed since.
    fn secure(
        &self,
        packer: &Packer<'_>,
        warehouse: &mut dyn Connection,
        selection: &Selection,
        references: &References,
    ) -> Result<(Vec<FilePath>, RowDigest)> {
        let Selection { table, horizon, .. } = selection;
        for copies in (1..self.attempt.order.attempt).rev().map(|attempt| packer.copies(table, attempt)) {
            if let Ok(digest) = self.read_back(&copies)
                && digest == selection.tally(warehouse)?.digest
            {
                self.attempt.reporter.log(format!("goes on with the archive {} of an earlier attempt", copies[0]));
                return Ok((copies, digest));
            }
        }
        let in_words = format!(
            "those that the policy {} purged, whose {} is before {}",
            self.purge.policy, horizon.date_column, horizon.before
        );
        let copies = packer.pack(
            warehouse,
            &Rows { table, condition: &selection.condition(), date_column: Some(&horizon.date_column), in_words },
            references,
        )?;
        // Left there even if this fails, since a later attempt may be relying on it by now.
        let digest = self.read_back(&copies)?;
        Ok((copies, digest))
    }

    fn read_back(&self, copies: &[FilePath]) -> Result<RowDigest> {
        let signers = self
            .purge
            .packing
            .iter()
            .map(|packing| signing::public_half(&packing.signing_key))
            .collect::<Result<Vec<_>>>()?;
        let mut digests = Vec::new();
        for copy in copies {
            copy.forget_cached_contents();
            let digest = Archive::open(copy, &signers)?.read_back(&self.attempt.keyring()?)?;
            self.attempt.reporter.log(format!("read {} back from {copy}", count(digest.rows, "row")));
            digests.push(digest);
        }
        digests.dedup();
        if let [digest] = digests[..] {
            Ok(digest)
        } else {
            Err(Error::unavailable("the copies of the archive differ"))
        }
    }

    fn delete(&self, warehouse: &mut dyn Connection) -> Result<Receipt> {
        let (references, mut receipt, mut honoured) =
            (References::find(warehouse, &self.purge.references)?, Receipt::default(), Vec::new());
        for table in self
            .tables
            .iter()
            .map(|secured| &secured.table)
            .filter(|_| warehouse.dialect() == Dialect::Postgres)
            .collect::<Vec<_>>()
        {
            // Readers go on. Writers of what points to it wait too, or they could point to a row that is about to go.
            warehouse.run(&format!("lock table {} in share row exclusive mode", quote_table(table)))?;
            references.to(table).try_for_each(|reference| {
                warehouse.run(&format!("lock table {} in share mode", quote_table(&reference.table))).map(drop)
            })?;
        }
        for Secured { table, copies, digest } in &self.tables {
            let selection = Selection::of(warehouse, &self.attempt.order, table, &self.horizon, &references)?;
            let mut clearance = selection.count(warehouse)?;
            if clearance.rows > 0 {
                residue::keep(
                    warehouse,
                    (table, &selection.condition()),
                    &self.purge.aggregates,
                    self.attempt.order.batch_id,
                )?;
            }
            let gone = selection.delete(warehouse, &mut clearance)?;
            selection.clear_undo(warehouse, &self.attempt.order, &gone)?;
            let deleted = gone.digest;
            if self.packer.is_some() && deleted != *digest {
                let how = if deleted.rows == digest.rows {
                    "some have other values".to_owned()
                } else {
                    format!("{} are due, and {} were archived", number(deleted.rows), number(digest.rows))
                };
                return Err(refusal(format!(
                    "the rows of {table}, or its holds, have changed since they were archived: {how}"
                )));
            }
            for copy in copies {
                copy.below(DECLARATION)
                    .entry()?
                    .ok_or_else(|| refusal(format!("the archive {copy} has gone since it was read back")))?;
            }
            if deleted.rows > 0 {
                expiry::record_horizon(warehouse, table, &selection.horizon, self.attempt.order.batch_id)?;
            }
            receipt.archives.extend((!copies.is_empty()).then(|| deposit(copies)).transpose()?);
            receipt.tables.push(clearance);
            honoured.push(selection);
        }
        for Selection { table, holds, .. } in &honoured {
            if Holds::settled(warehouse, table)? != *holds {
                return Err(refusal(format!("the holds on {table} have changed while it was being purged")));
            }
        }
        Ok(receipt)
    }

    fn outcome(&self, receipt: Receipt, verb: &str) -> Outcome {
        let receipt =
            Receipt { policy: Some(self.purge.policy.clone()), due_before: Some(self.horizon.before), ..receipt };
        let mut parts: Vec<String> = receipt.tables.iter().map(|table| format!("{verb} {table}")).collect();
        parts.extend(receipt.archives.iter().map(|archive| format!("archived in {}", archive.paths.join(" and "))));
        parts.extend(receipt.tables.is_empty().then(|| "none of the policy's tables exists".to_owned()));
        Outcome {
            note: Some(parts.join("; ")),
            counts: Counts { rows_read: receipt.total(|table| table.rows), ..Counts::default() },
            receipt: Some(receipt.into()),
            ..Outcome::default()
        }
    }

    fn clear_leftovers(&self, outcome: &Outcome) {
        let order = &self.attempt.order;
        for id in outcome.receipt.iter().flat_map(|receipt| &receipt.tables).flat_map(|table| &table.cleared_batch_ids)
        {
            let rejects = RejectFiles::of(&order.project_dir, &order.environment, *id);
            let removals = rejects
                .all()
                .map(std::fs::remove_file)
                .into_iter()
                .chain([std::fs::remove_dir_all(folder_of(&order.project_dir, &order.environment, *id))]);
            for error in removals.filter_map(Result::err).filter(|error| error.kind() != std::io::ErrorKind::NotFound) {
                self.attempt.reporter.log(format!("cannot clear what batch {id} has left: {error}"));
            }
        }
    }
}

fn refusal(why: String) -> Error {
    Error::conflict(format!("{why}. Nothing was deleted; restart the run to purge what is due now"))
}
