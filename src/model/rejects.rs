//! The files in which a load leaves what it has turned away.

use std::path::PathBuf;

pub struct RejectFiles {
    pub clear: PathBuf,
    /// In place of that, for a load of encrypted data.
    pub encrypted: PathBuf,
    /// Why such a load failed, with the values that its report leaves out.
    pub failure: PathBuf,
}

impl RejectFiles {
    pub fn at(clear: PathBuf) -> Self {
        Self { encrypted: clear.with_added_extension("age"), failure: clear.with_extension("failure.age"), clear }
    }

    pub fn all(&self) -> [&PathBuf; 3] {
        [&self.clear, &self.encrypted, &self.failure]
    }
}
