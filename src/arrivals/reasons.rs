//! What a mart is waiting for, in words for people who know nothing of jobs.

use crate::model::definition::signal::Signal;
use crate::model::state::{RunKind, RunState};
use crate::project::contents::Project;
use crate::repository::runs::RunRow;

/// The more pressing come first, and the obstacles before all others.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    CheckFailed,
    Failed,
    SignalNeverCame(String),
    Cancelled,
    Withdrawn,
    LeftOut,
    StalledWait(String),
    Stalled,
    Paused,
    NoSlot,
    MissedStart,
    Signal(String),
    Retrying,
    Loading,
    EarlierLoad,
    Queued,
    NotStarted,
    Scheduled,
    OtherSystem,
}

impl Reason {
    /// For a run that has failed or was cancelled.
    pub fn of_ending(project: &Project, run: &RunRow) -> Self {
        let is_a_check = run.kind == RunKind::Load
            && run.error.as_ref().is_some_and(|error| error.contains("the check `") && error.contains("` fails"));
        match project.wait_of(&run.definition).filter(|_| run.lacks_signal_since().is_some()) {
            _ if run.state != RunState::Failed => Self::Cancelled,
            Some(signal) => Self::SignalNeverCame(awaited(signal)),
            None if is_a_check => Self::CheckFailed,
            None => Self::Failed,
        }
    }

    /// Whether the data will not come unless somebody acts.
    pub fn is_obstacle(&self) -> bool {
        *self <= Self::MissedStart
    }

    pub fn in_words(&self, (loaded, tables): (usize, usize), is_overdue: bool, is_delayed: bool) -> String {
        let words = match self {
            Self::CheckFailed => "The data failed a quality check, so it is held back until it is corrected.",
            Self::Failed => "The load has failed, and waits for the support team.",
            Self::SignalNeverCame(what) => &format!("The load has given up waiting for {what}."),
            Self::Cancelled => "The load was stopped before it had finished.",
            Self::Withdrawn => "The data has been withdrawn, and is to be loaded again.",
            Self::LeftOut => "Part of the load was left out.",
            Self::Signal(what) if is_overdue => &format!("Waiting for {what}, which is later than usual."),
            Self::Signal(what) => &format!("Waiting for {what}."),
            Self::StalledWait(what) => &format!("Waiting for {what}, but nothing is running the load."),
            Self::Stalled => "The load is interrupted, and has not been taken up again.",
            Self::NoSlot => "One of its tables is not scheduled to load for this date.",
            Self::Paused => "The load is paused.",
            Self::MissedStart => "The load did not start when it should have.",
            Self::Retrying => "A step of the load is being tried again.",
            Self::Loading if is_delayed => "Still loading, and behind its timetable.",
            Self::Loading if loaded > 0 => &format!("Loading, with {loaded} of {tables} tables done."),
            Self::Loading => "Loading.",
            Self::EarlierLoad => "Waiting for an earlier load to finish.",
            Self::Queued => "Waiting for its turn to load.",
            Self::NotStarted if is_overdue => "The load has not started, though it usually has by now.",
            Self::NotStarted => "The load has not started yet.",
            Self::Scheduled => "Waiting for its scheduled start.",
            Self::OtherSystem if is_overdue => {
                "Waiting for a table that another system loads, which is later than usual."
            }
            Self::OtherSystem => "Waiting for a table that another system loads.",
        };
        words.to_owned()
    }
}

/// Without its path or its query.
pub fn awaited(signal: &Signal) -> String {
    let general = if signal.file.is_some() { "a file from a source system" } else { "data from a source system" };
    signal.description.as_deref().unwrap_or(general).trim().trim_end_matches('.').to_owned()
}
