//! Checks the chain of hashes, and names the first entry that breaks it.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::model::error::{Fault, Result};
use crate::model::role::Right;
use crate::repository::audit::{AuditRow, GENESIS};
use crate::repository::db::Db;

/// How far a renumbered entry is sought under its old number.
const LONGEST_GAP: i64 = 10_000;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Verification {
    pub intact: bool,
    /// How many entries were found sound.
    pub entries: i64,
    /// The hash of the last sound entry.
    pub head: String,
    /// The first entry that is not.
    pub first_bad_entry: Option<i64>,
    pub problem: Option<String>,
    /// The last entry that a checkpoint vouches for, if one was given.
    pub checkpoint: Option<i64>,
}

/// An entry, and what has been done to it.
type Flaw = (i64, &'static str);

pub fn verify(context: &Context) -> Result<Verification> {
    context.require(Right::ReadAudit, None)?;
    let mut found = Verification {
        intact: true,
        entries: 0,
        head: GENESIS.to_owned(),
        first_bad_entry: None,
        problem: None,
        checkpoint: None,
    };
    Ok(match context.repository.read(|db| first_flaw(db, &mut found))? {
        Some((entry, fate)) => found.broken(entry, format!("entry {entry} has been {fate}")),
        None => found,
    })
}

fn first_flaw(db: &mut Db<'_>, found: &mut Verification) -> Result<Option<Flaw>> {
    let (respelled, mut at_a_time) = (db.first_respelled_audit_entry()?, 5000);
    loop {
        // In this order, so that an entry that is added meanwhile is not missed.
        let head = db.audit_head()?;
        let entries = match db.audit_entries_after(if found.entries == 0 { i64::MIN } else { found.entries }, at_a_time)
        {
            Err(error) if error.fault == Fault::Internal && at_a_time == 1 => {
                return Ok(Some((found.entries + 1, "changed")));
            }
            // One of them cannot even be read.
            Err(error) if error.fault == Fault::Internal => {
                at_a_time = 1;
                continue;
            }
            entries => entries?,
        };
        if entries.is_empty() {
            return Ok(match head.unwrap_or((0, GENESIS.to_owned())) {
                (0, _) if found.entries > 0 => {
                    Some((found.entries + 1, "removed, or else the record of which entry is the last"))
                }
                (last, _) if last > found.entries => Some((found.entries + 1, "removed")),
                (last, _) if last < found.entries => Some((last + 1, "inserted")),
                (last, hash) => (hash != found.head).then_some((last, "changed")),
            });
        }
        for entry in entries {
            if entry.id != found.entries + 1 || entry.previous_hash != found.head || entry.hash != entry.computed_hash()
            {
                return explain(db, &entry, found).map(Some);
            }
            if Some(entry.id) == respelled {
                return Ok(Some((entry.id, "changed")));
            }
            (found.entries, found.head) = (entry.id, entry.hash);
        }
    }
}

/// Whoever takes an entry out or puts one in may renumber the rest, and give their own a hash that fits.
fn explain(db: &mut Db<'_>, entry: &AuditRow, found: &Verification) -> Result<Flaw> {
    let (expected, was_numbered) =
        (found.entries + 1, |id| AuditRow { id, ..entry.clone() }.computed_hash() == entry.hash);
    let is_after_the_last = db.audit_head()?.is_some_and(|(_, hash)| hash == found.head);
    if entry.id < expected || is_after_the_last || db.audit_successors(&found.head)?.iter().any(|id| *id > entry.id) {
        return Ok((entry.id, "inserted"));
    }
    let follows = if entry.previous_hash == GENESIS { Some(0) } else { db.audit_entry_with(&entry.previous_hash)? };
    Ok(match follows.filter(|id| *id < found.entries) {
        Some(earlier) if was_numbered(entry.id) || was_numbered(earlier + 1) => (earlier + 1, "inserted"),
        _ if entry.id > expected => (expected, "removed"),
        _ if was_numbered(entry.id) => (found.entries.max(1), "changed"),
        _ if (1..=LONGEST_GAP).any(|gap| was_numbered(entry.id + gap)) => (expected, "removed"),
        _ => (entry.id, "changed"),
    })
}

impl Verification {
    pub(super) fn broken(self, entry: i64, problem: String) -> Self {
        Self { intact: false, first_bad_entry: Some(entry), problem: Some(problem), ..self }
    }
}

impl Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(problem) = &self.problem {
            return write!(f, "The audit log has been tampered with: {problem}.");
        }
        write!(f, "The audit log is intact up to entry {}, whose hash is {}.", self.entries, self.head)?;
        self.checkpoint.map_or(Ok(()), |entry| write!(f, " A checkpoint vouches for it up to entry {entry}."))
    }
}
