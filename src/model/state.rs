//! The states of runs and attempts, and the kinds of thing that run.

use super::words::words;

words! {
    pub enum RunState {
        Queued,
        /// Held back for a signal, or before a retry.
        Waiting,
        Running,
        Succeeded,
        /// Done, with something that a person should look at.
        Warned,
        Failed,
        /// Not run.
        Skipped,
        Cancelled,
    }

    pub enum AttemptState {
        Running,
        Succeeded,
        Warned,
        Failed,
        TimedOut,
        Cancelled,
        /// Its runner or its dispatcher died.
        Lost,
    }

    pub enum RunKind {
        Batch,
        Shell,
        Sql,
        Load,
        Transfer,
        Purge,
        Ddl,
        Archive,
        Restore,
        Backout,
    }

    /// Where a line of a log came from.
    pub enum Stream {
        Stdout,
        Stderr,
        Backroom,
    }
}

impl RunKind {
    /// What a run is called that no job defines. No job can have such a name.
    pub fn chore(self, subject: &str) -> String {
        format!("{self}:{subject}")
    }

    pub fn of_chore(name: &str) -> Option<Self> {
        name.split_once(':')?.0.parse().ok()
    }

    /// Whether its earlier runs say what to expect of it.
    pub fn has_a_routine(self) -> bool {
        !matches!(self, Self::Ddl | Self::Purge | Self::Archive | Self::Restore | Self::Backout)
    }
}

impl RunState {
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Queued | Self::Waiting | Self::Running)
    }

    pub fn is_done(self) -> bool {
        matches!(self, Self::Succeeded | Self::Warned)
    }
}
