//! The record of one file's way from one place to another.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::definition::transfer::Compression;
use super::moment::Moment;
use super::words::words;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileTransfer {
    pub state: TransferState,
    pub from: TransferEnd,
    pub to: TransferEnd,
    /// The size of the original, if that was known at the start.
    pub bytes_to_read: Option<i64>,
    /// How much of an interrupted copy was kept.
    pub resumed_at_bytes: i64,
    /// Whether the original's encryption was taken off.
    pub decrypted: bool,
    pub decompressed: bool,
    /// What this transfer compressed it with.
    pub compression: Option<Compression>,
    /// Those to whom this transfer encrypted it.
    pub recipients: Vec<String>,
    /// Such as what became of the original.
    pub note: Option<String>,
    /// Changes when the original does. A later attempt goes by it.
    pub fingerprint: Option<String>,
    pub started_at: Moment,
    pub finished_at: Option<Moment>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TransferEnd {
    /// A path or a URL, with no password.
    pub name: String,
    /// Read or written so far.
    pub bytes: i64,
    /// Of the bytes as they lie there, once the transfer has succeeded.
    pub sha256: Option<String>,
}

words! {
    pub enum TransferState {
        Running,
        Succeeded,
        Failed,
    }
}

impl FileTransfer {
    pub fn begin(from: impl ToString, to: impl ToString, started_at: Moment) -> Self {
        let end = |name: String| TransferEnd { name, bytes: 0, sha256: None };
        Self {
            state: TransferState::Running,
            from: end(from.to_string()),
            to: end(to.to_string()),
            bytes_to_read: None,
            resumed_at_bytes: 0,
            decrypted: false,
            decompressed: false,
            compression: None,
            recipients: Vec::new(),
            note: None,
            fingerprint: None,
            started_at,
            finished_at: None,
            error: None,
        }
    }

    pub fn end(&mut self, at: Moment, error: Option<String>) {
        self.state = if error.is_some() { TransferState::Failed } else { TransferState::Succeeded };
        (self.finished_at, self.error) = (Some(at), error);
    }

    /// What was done to the bytes on the way.
    pub fn treatment(&self) -> String {
        if self.state == TransferState::Succeeded && self.to.sha256.is_none() {
            return "a repeat, not stored again".to_owned();
        }
        let steps = [
            self.decrypted.then(|| "decrypted".to_owned()),
            self.decompressed.then(|| "decompressed".to_owned()),
            self.compression.map(|kind| format!("compressed with {kind}")),
            (!self.recipients.is_empty()).then(|| "encrypted".to_owned()),
        ];
        steps.into_iter().flatten().reduce(|all, step| format!("{all}, {step}")).unwrap_or("copied as it is".to_owned())
    }
}

impl TransferEnd {
    pub fn file_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }
}
