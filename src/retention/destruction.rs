//! Destroys an archive that has expired or been superseded. One person approves, and another does it.

use serde_json::json;

use super::archives::{self, ArchiveState, RecordedArchive};
use super::fixity::check_as;
use super::places::{in_warehouse, locate};
use crate::archive::bag::{self, Bag};
use crate::archive::package::Package;
use crate::context::Context;
use crate::model::error::{Error, Result};
use crate::model::role::Right;
use crate::model::table::TableName;
use crate::repository::archives::{ArchiveRow, Custody};
use crate::warehouse::holds::Holds;

pub fn approve(context: &Context, id: i64) -> Result<RecordedArchive> {
    let archive = archives::kept(context, id, Right::ApproveDestruction)?;
    ensure_free(context, &archive)?;
    archives::record(context, &archive, Right::ApproveDestruction, "archive.approve", |change| {
        let row = change.db.archive(id)?;
        change.db.save_archive(&ArchiveRow { approved_by: Some(context.actor.name.clone()), ..row })?;
        change.db.note_custody(id, &context.actor.name, Custody::Approved, "for destruction")?;
        RecordedArchive::read(context, change.db, id)
    })
}

/// An archive that the actor may destroy.
pub struct Cleared {
    archive: RecordedArchive,
    approver: String,
}

pub fn destroy(context: &Context, id: i64) -> Result<RecordedArchive> {
    carry_out(context, clear(context, id)?)
}

pub fn clear(context: &Context, id: i64) -> Result<Cleared> {
    let archive = archives::kept(context, id, Right::Run).map_err(|error| error.within("cannot destroy it"))?;
    ensure_free(context, &archive)?;
    let Some(approver) = archive.approved_by.clone().filter(|approver| *approver != context.actor.name) else {
        return Err(Error::conflict(format!(
            "the destruction of archive {id} needs the approval of an auditor other than you: `backroom archive approve {id}`"
        )));
    };
    Ok(Cleared { archive, approver })
}

/// Each copy is on record as it goes, so one that is out of reach can be destroyed later.
pub fn carry_out(context: &Context, Cleared { archive, approver }: Cleared) -> Result<RecordedArchive> {
    let (id, actor) = (archive.id, &context.actor.name);
    let _guise = context.as_job_user(&archive.environment)?;
    for copy in &archive.copies {
        let root = locate(context, &archive.environment, &copy.path)?;
        ensure_free(context, &archives::show(context, id)?.archive)?;
        if root.is_local() && root.folder().entry()?.is_none() {
            return Err(Error::unavailable(format!(
                "the folder {} is missing; mount it, or make it anew if its medium has gone for good",
                root.folder()
            )));
        }
        bag::remove(&root)?;
        archives::record(context, &archive, Right::Run, "archive.destroy", |change| {
            let deposit = &archive.deposit;
            change.detail = json!({ "path": copy.path, "table": deposit.table, "rows": deposit.rows, "sha256": deposit.sha256, "approved_by": approver });
            change.db.forget_copy(id, &copy.path)?;
            change.db.note_custody(id, actor, Custody::Destroyed, &format!("{}, as {approver} approved", copy.path))?;
            let row = ArchiveRow { destroyed_at: Some(change.db.now()?), ..change.db.archive(id)? };
            if change.db.copies(id)?.is_empty() { change.db.save_archive(&row) } else { Ok(()) }
        })?;
    }
    Ok(archives::show(context, id)?.archive)
}

/// A condition cannot be tried on an archive's rows, so any hold on one of its tables keeps all of it.
fn ensure_free(context: &Context, archive: &RecordedArchive) -> Result<()> {
    let (id, deposit) = (archive.id, &archive.deposit);
    if deposit.expires_on.is_none_or(|day| day > context.today()) && !has_an_intact_successor(context, archive)? {
        return Err(Error::conflict(format!(
            "archive {id} has not expired: it is kept {}{}",
            if deposit.expires_on.is_some() { "until " } else { "" },
            archive.kept_until()
        )));
    }
    let recorded = context
        .repository
        .read(|db| db.ensure_no_standstill().and_then(|()| db.holds_in_force(&archive.environment)))?;
    in_warehouse(context, &archive.environment, &deposit.connection, |warehouse| {
        for table in tables_in(context, archive) {
            let in_repository = recorded.iter().filter(|hold| hold.table.may_be(&table)).map(|hold| hold.name.clone());
            if let Some(name) =
                Holds::on(warehouse, &table)?.0.into_iter().map(|(name, _)| name).chain(in_repository).next()
            {
                return Err(Error::conflict(format!(
                    "archive {id} has rows of {table}, which is under the hold `{name}`"
                )));
            }
        }
        Ok(())
    })
}

fn has_an_intact_successor(context: &Context, archive: &RecordedArchive) -> Result<bool> {
    let Some(id) = archive.successor else { return Ok(false) };
    let next = check_as(context, &archives::show(context, id)?.archive, &context.actor.name)?;
    Ok(!matches!(next.state, ArchiveState::Damaged | ArchiveState::Destroyed)
        || has_an_intact_successor(context, &next)?)
}

/// Its own, and its dimensions as far as a copy can still say.
fn tables_in(context: &Context, archive: &RecordedArchive) -> Vec<TableName> {
    let described = |path: &str| Package::of(&Bag::at(&locate(context, &archive.environment, path)?)?);
    let resources = archive
        .copies
        .iter()
        .find_map(|copy| described(&copy.path).ok())
        .into_iter()
        .flat_map(|package| package.resources);
    [archive.deposit.table.clone()].into_iter().chain(resources.skip(1).map(|resource| resource.table)).collect()
}
