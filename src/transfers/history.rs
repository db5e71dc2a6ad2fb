//! Transfers as people and programs read them.

use std::time::Duration;

use chrono::Utc;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::file_transfer::{FileTransfer, TransferState};
use crate::model::listing::{Page, Paging, Tabular, cell};
use crate::model::moment::Moment;
use crate::repository::transfers::TransferRow;
use crate::runs::history::withhold;

/// An upload that has not been heard from for this long has lost its server.
pub const LOST_AFTER: Duration = Duration::from_secs(90);

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RecordedTransfer {
    pub id: i64,
    pub environment: String,
    /// The job run that made it. Null for an upload.
    pub batch_id: Option<BatchId>,
    pub inbox: Option<String>,
    /// The job, or the sender's token and address.
    pub by: String,
    #[serde(flatten)]
    pub file: FileTransfer,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct TransferFilter {
    /// Only those of the job run with this batch ID.
    pub batch_id: Option<BatchId>,
}

/// Newest first.
pub fn list(
    context: &Context,
    environment: &str,
    filter: &TransferFilter,
    paging: &Paging,
) -> Result<Page<RecordedTransfer>> {
    Ok(context
        .repository
        .read(|db| db.transfers(environment, filter.batch_id, paging))?
        .map(|row| RecordedTransfer::shown_to(context, row)))
}

pub fn show(context: &Context, id: i64) -> Result<RecordedTransfer> {
    Ok(RecordedTransfer::shown_to(context, context.repository.read(|db| db.transfer(id))?))
}

impl RecordedTransfer {
    pub fn shown_to(context: &Context, row: TransferRow) -> Self {
        let mut file = row.content.0;
        if row.inbox.is_some()
            && file.state == TransferState::Running
            && Moment::from(Utc::now()).since(row.heard_at) > LOST_AFTER
        {
            file.end(row.heard_at, Some("the server that was taking it has stopped".to_owned()));
        }
        withhold(context, &row.environment, &mut file.error);
        Self { id: row.id, environment: row.environment, batch_id: row.run_id, inbox: row.inbox, by: row.carrier, file }
    }

    pub fn is_running(&self) -> bool {
        self.file.state == TransferState::Running
    }

    pub fn duration(&self) -> Option<Duration> {
        Some(self.file.finished_at?.since(self.file.started_at))
    }

    /// Who made it, in words.
    pub fn maker(&self) -> String {
        match (self.batch_id, &self.inbox) {
            (Some(run), _) => format!("{} ({run})", self.by),
            (None, inbox) => format!("inbox {}", cell(inbox.as_ref())),
        }
    }
}

impl Tabular for RecordedTransfer {
    const HEADINGS: &[&str] = &[
        "id",
        "state",
        "batch_id",
        "inbox",
        "by",
        "started_at",
        "finished_at",
        "from",
        "from_bytes",
        "from_sha256",
        "to",
        "to_bytes",
        "to_sha256",
        "recipients",
        "error",
    ];

    fn cells(&self) -> Vec<String> {
        let file = &self.file;
        let who = [
            self.id.to_string(),
            file.state.to_string(),
            cell(self.batch_id),
            cell(self.inbox.as_ref()),
            self.by.clone(),
        ];
        let ends =
            [&file.from, &file.to].map(|end| [end.name.clone(), end.bytes.to_string(), cell(end.sha256.as_ref())]);
        [
            &who[..],
            &[file.started_at.to_string(), cell(file.finished_at)],
            ends.as_flattened(),
            &[file.recipients.join(", "), cell(file.error.as_ref())],
        ]
        .concat()
    }
}
