//! The files in which a load leaves what it has turned away.

use std::path::{Path, PathBuf};

use super::batch_id::BatchId;
use super::definition::settings::STATE_FOLDER;

pub struct RejectFiles {
    pub clear: PathBuf,
    /// In place of that, for a load of encrypted data.
    pub encrypted: PathBuf,
    /// Why such a load failed, with the values that its report leaves out.
    pub failure: PathBuf,
    /// The source's records behind the rejects, which can be corrected and resubmitted.
    pub records: PathBuf,
    pub encrypted_records: PathBuf,
}

impl RejectFiles {
    pub fn of(project_dir: &Path, environment: &str, id: BatchId) -> Self {
        let clear = project_dir.join(format!("{STATE_FOLDER}/rejects/{environment}/{id}.jsonl"));
        Self {
            encrypted: clear.with_added_extension("age"),
            failure: clear.with_extension("failure.age"),
            records: clear.with_extension("records"),
            encrypted_records: clear.with_extension("records.age"),
            clear,
        }
    }

    pub fn all(&self) -> [&PathBuf; 5] {
        [&self.clear, &self.encrypted, &self.failure, &self.records, &self.encrypted_records]
    }
}
