//! What surrounds every page, and the wording that its templates share.

use std::time::Duration;

use crate::access::sessions::csrf_token;
use crate::model::error::Result;
use crate::model::listing::cell;
use crate::model::moment::Moment;
use crate::model::notice::{DeliveryState, NoticeKind};
use crate::model::role::Right;
use crate::model::secret::url_encoded;
use crate::model::state::{AttemptState, RunKind, RunState};
use crate::model::wording;
use crate::repository::adoptions::Adoption;
use crate::schedule::overview::ScheduleState;
use crate::service::status::status;
use crate::web::links;
use crate::web::request::Request;

const SECTIONS: [(&str, &str); 8] = [
    ("Runs", "/runs"),
    ("Calendar", "/calendar"),
    ("Schedules", "/schedules"),
    ("Notices", "/notices"),
    ("Jobs", "/jobs"),
    ("Batches", "/batches"),
    ("Parameters", "/parameters"),
    ("Audit", "/audit"),
];
/// Pages that belong to a section with another path.
const ANNEXES: [(&str, &str); 4] =
    [("/secrets", "/parameters"), ("/overrides", "/parameters"), ("/trace", "/runs"), ("/backfill", "/runs")];

pub struct Frame<'a> {
    pub request: &'a Request,
    pub title: String,
    pub environment: String,
    /// Whether the page is about something that exists in this environment only.
    is_bound: bool,
}

pub struct Tab {
    pub label: String,
    pub href: String,
    pub is_current: bool,
}

impl<'a> Frame<'a> {
    pub fn new(request: &'a Request, title: impl Into<String>) -> Result<Self> {
        Ok(Self { is_bound: false, ..Self::bound(request, title, &request.environment()?) })
    }

    pub fn bound(request: &'a Request, title: impl Into<String>, environment: &str) -> Self {
        Self { request, title: title.into(), environment: environment.to_owned(), is_bound: true }
    }

    /// For pages that must show whatever the query says.
    pub fn plain(request: &'a Request, title: &str) -> Self {
        let first = request.context.settings.first_environment();
        Self::bound(request, title, &request.environment().unwrap_or(first.to_owned()))
    }

    pub fn sections(&self) -> Vec<Tab> {
        let open = SECTIONS.into_iter().filter(|(_, path)| *path != "/audit" || self.may(Right::ReadAudit));
        let own = self.request.path.as_str();
        let here = ANNEXES.into_iter().find(|(annex, _)| own.starts_with(annex)).map_or(own, |(_, section)| section);
        open.map(|(label, path)| Tab {
            label: label.to_owned(),
            href: self.link(path),
            is_current: here.starts_with(path),
        })
        .collect()
    }

    pub fn environments(&self) -> Vec<Tab> {
        let href = |name: &str| match self.is_bound || !self.request.method.is_safe() {
            true => format!("/runs?env={}", url_encoded(name)),
            false => self.request.address_with(&[("env", name), ("cursor", "")]),
        };
        let tab = |name: &String| Tab { label: name.clone(), href: href(name), is_current: *name == self.environment };
        self.request.context.settings.environments.iter().map(tab).collect()
    }

    /// Why this environment is not running the working folder, if it is not.
    pub fn stale(&self) -> Option<Adoption> {
        let status = status(&self.request.context, &self.environment).ok().filter(|_| self.request.is_signed_in)?;
        status.adoption.problem.is_some().then_some(status.adoption)
    }

    pub fn is_first_environment(&self) -> bool {
        self.environment == self.request.context.settings.first_environment()
    }

    pub fn is_protected(&self) -> bool {
        self.request.context.settings.is_protected(&self.environment)
    }

    pub fn may(&self, right: Right) -> bool {
        self.request.context.may(right, Some(&self.environment))
    }

    pub fn may_run(&self) -> bool {
        self.may(Right::Run)
    }

    pub fn may_acknowledge(&self) -> bool {
        self.may(Right::Acknowledge)
    }

    pub fn csrf(&self) -> String {
        cell(self.request.session.as_ref().map(csrf_token))
    }

    /// A path, in this environment.
    pub fn link(&self, path: &str) -> String {
        format!("{path}?env={}", url_encoded(&self.environment))
    }

    pub fn link_by_name(&self, path: &str, name: &str) -> String {
        format!("{}&name={}", self.link(path), url_encoded(name))
    }

    /// The page of a schedule, or with `action` the address that changes it.
    pub fn schedule(&self, name: &str, action: &str) -> String {
        self.link(&format!("/schedules/{}{action}", url_encoded(name)))
    }

    pub fn definition(&self, kind: &RunKind, name: &str) -> String {
        links::definition(*kind, name, &self.environment)
    }

    pub fn time(&self, moment: &Moment) -> String {
        moment.local(self.request.context.zone())
    }

    pub fn took(&self, duration: Option<Duration>) -> String {
        cell(duration.map(wording::duration))
    }

    pub fn number(&self, value: &i64) -> String {
        wording::number(*value)
    }

    pub fn bytes(&self, value: &i64) -> String {
        wording::bytes(*value)
    }
}

/// A state is a word and a shape, as well as a colour.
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
            Self::Failed | Self::Late | Self::InvalidProject => "bad",
            Self::Warned | Self::Missed | Self::AtRisk => "doubtful",
            Self::Cancelled => "stopped",
            Self::Test => "pending",
        }
    }
}
