//! A notice: what a person is told, by whatever channel.

use chrono::NaiveDate;
use chrono_tz::Tz;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::batch_id::BatchId;
use super::listing::cell;
use super::moment::Moment;
use super::wording::number;
use super::words::words;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NoticeKind {
    Succeeded,
    Warned,
    Failed,
    Cancelled,
    /// A slot was skipped, and not because of a pause; or a trigger needs attention.
    Missed,
    /// The working folder has a problem, so the server goes on with its last good snapshot.
    InvalidProject,
    AtRisk,
    Late,
    Arrived,
    /// An operator has posted on the arrival board.
    Announcement,
    /// A job was far slower, faster, larger or smaller than its history.
    Unusual,
    LowDisk,
    ArchiveDamaged,
    /// Sent by hand, to try a route.
    Test,
}

words! {
    pub enum DeliveryState {
        Pending,
        Sent,
        /// No longer wanted.
        Dropped,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    pub kind: NoticeKind,
    /// One line that says what happened.
    pub subject: String,
    pub environment: String,
    pub at: Moment,
    #[serde(flatten)]
    pub details: Details,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Details {
    /// The job or batch that it is about.
    pub job: Option<String>,
    pub batch_id: Option<BatchId>,
    /// The outermost run, and its name.
    pub root: Option<BatchId>,
    pub batch: Option<String>,
    pub business_date: Option<NaiveDate>,
    pub marts: Vec<String>,
    /// The same for all notices about one promise.
    pub promise: Option<String>,
    pub promised_at: Option<Moment>,
    /// Or when it arrived.
    pub expected_at: Option<Moment>,
    /// In words for business users.
    pub message: Option<String>,
    pub rows_written: Option<i64>,
    pub rows_rejected: Option<i64>,
    pub error: Option<String>,
    pub note: Option<String>,
    pub recovery: Option<String>,
}

/// A notice as one route gets it.
#[derive(Debug, Serialize)]
pub struct Letter<'a> {
    pub id: i64,
    /// The same for each try, so that a receiver can tell a repeat.
    pub delivery: String,
    pub project: &'a str,
    #[serde(flatten)]
    pub notice: &'a Notice,
    /// The support level that it is for.
    pub level: Option<&'a str>,
    /// The page that shows more.
    pub link: String,
    /// Where to stop it from going further, if it escalates.
    pub acknowledge: Option<String>,
    /// A subscriber gets nothing about jobs and runs.
    #[serde(skip)]
    pub is_for_subscriber: bool,
}

impl NoticeKind {
    pub fn needs_action(self) -> bool {
        matches!(
            self,
            Self::Failed
                | Self::Missed
                | Self::AtRisk
                | Self::Late
                | Self::InvalidProject
                | Self::LowDisk
                | Self::ArchiveDamaged
        )
    }

    /// Whether it is listed on the page even if no route takes it.
    pub fn is_always_kept(self) -> bool {
        self.needs_action() || matches!(self, Self::Unusual | Self::Arrived)
    }
}

impl Notice {
    /// What is known, each with its label.
    pub fn facts(&self, zone: Tz) -> Vec<(&'static str, String)> {
        let of = &self.details;
        let named = |name: &Option<String>, id: Option<BatchId>| {
            cell(name.as_ref()) + &cell(id.map(|id| format!(" (batch ID {id})")))
        };
        let facts = [
            ("Job", named(&of.job, of.batch_id)),
            ("Part of", if of.root == of.batch_id { String::new() } else { named(&of.batch, of.root) }),
            ("Business date", cell(of.business_date)),
            ("Time", self.at.local(zone)),
            ("Marts", of.marts.join(", ")),
            ("Promised", cell(of.promised_at.map(|at| at.local(zone)))),
            (
                if self.kind == NoticeKind::Arrived { "Arrived" } else { "Expected" },
                cell(of.expected_at.map(|at| at.local(zone))),
            ),
            ("Message", cell(of.message.as_ref())),
            ("Rows loaded", cell(of.rows_written.map(number))),
            ("Rows rejected", cell(of.rows_rejected.map(number))),
            ("Last error", cell(of.error.as_ref())),
            ("Note", cell(of.note.as_ref())),
            ("Recovery", cell(of.recovery.as_ref())),
        ];
        facts.into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }
}

impl Letter<'_> {
    /// One line, whatever the names in it hold.
    pub fn subject(&self) -> String {
        let Notice { environment, subject, .. } = self.notice;
        let level = cell(self.level.map(|level| format!(" (for {level})")));
        format!("[{} {environment}] {subject}{level}", self.project).replace(char::is_control, " ")
    }

    pub fn body(&self, zone: Tz) -> String {
        if self.is_for_subscriber {
            let times = self
                .notice
                .facts(zone)
                .into_iter()
                .filter(|(label, _)| ["Promised", "Expected", "Arrived"].contains(label));
            let times: String = times.map(|(label, value)| format!("{label}: {value}\n")).collect();
            let (subject, message) = (&self.notice.subject, cell(self.notice.details.message.as_ref()));
            return format!("{subject}.\n{message}\n\n{times}\nSee how it stands now, or unsubscribe: {}\n", self.link);
        }
        let facts: String =
            self.notice.facts(zone).iter().map(|(label, value)| format!("{label}: {value}\n")).collect();
        let acknowledge = self.acknowledge.as_ref().map(|link| format!("Acknowledge it, or it goes further: {link}\n"));
        format!("{facts}\nDetails: {}\n{}", self.link, cell(acknowledge))
    }
}
