//! Reads the audit log.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::listing::{Page, Paging, Tabular, cell};
use crate::model::moment::Moment;
use crate::model::role::Right;
use crate::repository::audit::{AuditRow, Selection};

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

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct AuditFilter {
    pub actor: Option<String>,
    /// Such as `run.start`, or `run` for all of its kind.
    pub action: Option<String>,
    /// The whole of it, or some of its words: `run 12`, `sales`.
    pub object: Option<String>,
    /// A date or a time.
    pub from: Option<String>,
    /// A time, or the end of a date.
    pub to: Option<String>,
}

/// Newest first.
pub fn list(context: &Context, filter: &AuditFilter, paging: &Paging) -> Result<Page<AuditEntry>> {
    context.require(Right::ReadAudit, None)?;
    let [actor, action, object] = [&filter.actor, &filter.action, &filter.object]
        .map(|text| text.as_ref().map(|text| text.trim().to_lowercase()));
    let from = filter.from.as_deref().map(|text| Moment::parse(text, context.zone())).transpose()?;
    let to = filter.to.as_deref().map(|text| Moment::parse_end(text, context.zone())).transpose()?;
    Ok(context
        .repository
        .read(|db| db.audit_entries(&Selection { actor, action, object, from, to }, paging))?
        .map(AuditEntry::from))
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
