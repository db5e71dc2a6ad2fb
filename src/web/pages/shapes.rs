//! A state is a word and a shape, as well as a colour.

use crate::model::arrival::ArrivalStatus;
use crate::model::file_transfer::TransferState;
use crate::model::notice::{DeliveryState, NoticeKind};
use crate::model::state::{AttemptState, RunState};
use crate::retention::archives::ArchiveState;
use crate::schedule::overview::ScheduleState;
use crate::usage::picture::Status;

pub trait Shaped {
    /// Names a symbol in the frame's template, and a colour in the style sheet.
    fn shape(&self) -> &'static str;
}

impl Shaped for RunState {
    fn shape(&self) -> &'static str {
        match self {
            Self::Queued | Self::Waiting => "pending",
            Self::Running => "going",
            Self::Succeeded => "good",
            Self::Warned => "doubtful",
            Self::Failed => "bad",
            Self::Skipped => "passed-over",
            Self::Cancelled => "stopped",
        }
    }
}

impl Shaped for AttemptState {
    fn shape(&self) -> &'static str {
        let like = match self {
            Self::Running => RunState::Running,
            Self::Succeeded => RunState::Succeeded,
            Self::Warned => RunState::Warned,
            Self::Failed | Self::TimedOut | Self::Lost => RunState::Failed,
            Self::Cancelled => RunState::Cancelled,
        };
        like.shape()
    }
}

impl Shaped for ScheduleState {
    fn shape(&self) -> &'static str {
        match self {
            Self::Active => "good",
            Self::Paused => "doubtful",
            Self::Off => "passed-over",
        }
    }
}

impl Shaped for DeliveryState {
    fn shape(&self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Sent => "good",
            Self::Dropped => "passed-over",
        }
    }
}

impl Shaped for NoticeKind {
    fn shape(&self) -> &'static str {
        match self {
            Self::Succeeded | Self::Arrived => "good",
            Self::Failed | Self::Late | Self::InvalidProject | Self::LowDisk | Self::ArchiveDamaged => "bad",
            Self::Warned | Self::Missed | Self::AtRisk | Self::Unusual => "doubtful",
            Self::Cancelled => "stopped",
            Self::Test | Self::Announcement => "pending",
        }
    }
}

impl Shaped for ArrivalStatus {
    fn shape(&self) -> &'static str {
        match self {
            Self::Scheduled => "pending",
            Self::OnTime => "going",
            Self::AtRisk => "doubtful",
            Self::Late => "bad",
            Self::Arrived => "good",
        }
    }
}

impl Shaped for TransferState {
    fn shape(&self) -> &'static str {
        match self {
            Self::Running => "going",
            Self::Succeeded => "good",
            Self::Failed => "bad",
        }
    }
}

impl Shaped for ArchiveState {
    fn shape(&self) -> &'static str {
        match self {
            Self::Intact => "good",
            Self::Damaged => "bad",
            Self::Expired => "doubtful",
            Self::Superseded => "passed-over",
            Self::Destroyed => "stopped",
        }
    }
}

impl Shaped for Status {
    fn shape(&self) -> &'static str {
        match self {
            Self::Used => "good",
            Self::Feeds => "going",
            Self::Dormant => "doubtful",
            Self::Unknown => "pending",
        }
    }
}
