//! Reads the audit log, and checks its chain of hashes.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::listing::{Page, Paging, Tabular, cell};
use crate::model::moment::Moment;
use crate::model::role::Right;
use crate::repository::audit::{AuditRow, GENESIS};

#[derive(Debug, Serialize, JsonSchema)]
pub struct AuditEntry {
    pub id: i64,
    pub at: Moment,
    pub actor: String,
    pub action: String,
    pub object: String,
    pub environment: Option<String>,
    pub detail: serde_json::Value,
    pub previous_hash: String,
    pub hash: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Verification {
    pub intact: bool,
    /// How many entries were found sound.
    pub entries: i64,
    /// The hash of the last sound entry.
    pub head: String,
    /// What is wrong with the first entry that is not.
    pub problem: Option<String>,
}

pub fn list(context: &Context, paging: &Paging) -> Result<Page<AuditEntry>> {
    context.require(Right::ReadAudit, None)?;
    Ok(context.repository.read(|db| db.audit_entries(paging))?.map(AuditEntry::from))
}

pub fn verify(context: &Context) -> Result<Verification> {
    context.require(Right::ReadAudit, None)?;
    let mut found = Verification { intact: true, entries: 0, head: GENESIS.to_owned(), problem: None };
    let mut after = i64::MIN;
    loop {
        let entries = context.repository.read(|db| db.audit_entries_after(after, 5000))?;
        let Some(last) = entries.last() else { return Ok(found) };
        after = last.id;
        for entry in entries {
            let expected = found.entries + 1;
            let problem = if entry.id > expected {
                format!("entry {expected} has been removed")
            } else if entry.hash != entry.computed_hash() {
                format!("entry {} has been changed", entry.id)
            } else if entry.id < expected || entry.previous_hash != found.head {
                format!("entry {} does not follow from the one before it", entry.id)
            } else {
                (found.entries, found.head) = (expected, entry.hash);
                continue;
            };
            return Ok(Verification { intact: false, problem: Some(problem), ..found });
        }
    }
}

impl Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.problem {
            Some(problem) => write!(f, "The audit log has been tampered with: {problem}."),
            None => write!(f, "The audit log is intact up to entry {}, whose hash is {}.", self.entries, self.head),
        }
    }
}

impl AuditEntry {
    /// The run that it is about, if any.
    pub fn run(&self) -> Option<BatchId> {
        self.object.strip_prefix("run ").filter(|_| self.action.starts_with("run."))?.parse().ok()
    }

    /// The detail as one line, without the parts that say nothing.
    pub fn summary(&self) -> String {
        let telling = |value: &serde_json::Value| !matches!(value.to_string().as_str(), "null" | "false" | "{}" | "[]");
        let parts = self.detail.as_object().into_iter().flatten().filter(|(_, value)| telling(value));
        let part = |(key, value): (&String, &serde_json::Value)| match value.as_str() {
            Some(hash) if key == "snapshot" => format!("{key}: {hash:.12}"),
            Some(text) => format!("{key}: {text}"),
            None => format!("{key}: {value}"),
        };
        parts.map(part).collect::<Vec<_>>().join(", ")
    }
}

impl From<AuditRow> for AuditEntry {
    fn from(AuditRow { id, at, actor, action, object, environment, detail, previous_hash, hash }: AuditRow) -> Self {
        let detail = serde_json::from_str(&detail).unwrap_or(detail.into());
        Self { id, at, actor, action, object, environment, detail, previous_hash, hash }
    }
}

impl Tabular for AuditEntry {
    const HEADINGS: &[&str] =
        &["id", "at", "actor", "action", "object", "environment", "detail", "previous_hash", "hash"];

    fn cells(&self) -> Vec<String> {
        let Self { id, at, actor, action, object, environment, detail, previous_hash, hash } = self;
        let parts: [&dyn ToString; 9] =
            [id, at, actor, action, object, &cell(environment.as_ref()), detail, previous_hash, hash];
        parts.map(ToString::to_string).into()
    }
}
