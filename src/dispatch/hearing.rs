//! Makes sense of the lines that come from a runner, whichever way they come.

use crate::model::ddl::{Description, Inspection};
use crate::model::file_transfer::FileTransfer;
use crate::model::report::{Body, Outcome, Phases, Preview, Report, Status, Verdict};
use crate::model::secret::Mask;
use crate::model::state::Stream;
use crate::repository::attempts::Measures;

pub const MAX_REPORT_BYTES: u64 = 8 << 20;

/// All that a runner said, apart from its log.
#[derive(Default)]
pub struct Heard {
    pub verdict: Option<Verdict>,
    pub outcome: Outcome,
    pub measures: Measures,
    pub preview: Option<Preview>,
    pub phases: Option<Phases>,
    pub inspection: Option<Box<Inspection>>,
    pub descriptions: Vec<Description>,
    /// How it went, for when there is no verdict.
    pub exit: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    GoOn,
    Stop,
    /// Another dispatcher is to take over. A runner that it could not reach is stopped.
    Leave,
}

pub trait Listener {
    fn log(&mut self, stream: Stream, text: String);

    fn left_out(&mut self, _lines: u64) {}

    fn transfer(&mut self, _position: i32, _transfer: FileTransfer) {}

    /// Whether it removes what the runner has left, once the result is on record.
    fn records_the_result(&self) -> bool {
        false
    }

    /// Called often.
    fn tick(&mut self, measures: &Measures) -> Wish;
}

pub struct Deaf;

impl Listener for Deaf {
    fn log(&mut self, _: Stream, _: String) {}

    fn tick(&mut self, _: &Measures) -> Wish {
        Wish::GoOn
    }
}

pub struct Hearing<'a> {
    pub heard: Heard,
    pub listener: &'a mut dyn Listener,
    mask: Mask,
    last_complaint: Option<String>,
    last_number: u64,
}

impl<'a> Hearing<'a> {
    /// `known` is what an earlier dispatcher has recorded of the same runner.
    pub fn new(listener: &'a mut dyn Listener, mask: Mask, known: Measures) -> Self {
        let heard = Heard { measures: known, ..Heard::default() };
        Self { heard, listener, mask, last_complaint: None, last_number: 0 }
    }

    /// A line of standard output.
    pub fn output(&mut self, line: &str) {
        match serde_json::from_str(line) {
            Ok(report) => self.report(report),
            // Such as the banner of a login shell.
            Err(_) => self.say(format!("not a report: {}", self.mask.apply_up_to(line, 500))),
        }
    }

    pub fn report(&mut self, Report { number, body }: Report) {
        let is_recorded = number as i64 <= self.heard.measures.last_report;
        if number > self.last_number && !(is_recorded && matches!(body, Body::Log { .. } | Body::Progress { .. })) {
            self.last_number = number;
            self.heard.measures.last_report = self.heard.measures.last_report.max(number as i64);
            self.heard.take(body, self.listener);
        }
    }

    /// A line of standard error.
    pub fn complaint(&mut self, line: &str) {
        let line = self.last_complaint.insert(self.mask.apply_up_to(line, 2000));
        self.listener.log(Stream::Stderr, line.clone());
    }

    pub fn say(&mut self, text: String) {
        self.listener.log(Stream::Backroom, text);
    }

    pub fn tick(&mut self) -> Wish {
        self.listener.tick(&self.heard.measures)
    }

    pub fn end(self, how: String) -> Heard {
        let exit = self.last_complaint.map_or(how.clone(), |complaint| format!("{how}: {complaint}"));
        Heard { exit, ..self.heard }
    }
}

impl Heard {
    pub fn status(&self) -> Option<Status> {
        self.verdict.as_ref().map(|verdict| verdict.status)
    }

    pub fn is_done(&self) -> bool {
        matches!(self.status(), Some(Status::Succeeded | Status::Warned))
    }

    /// Why it did not succeed. No repository can store a NUL.
    pub fn error(&self) -> String {
        let given =
            self.verdict.as_ref().map(|verdict| verdict.error.clone().unwrap_or("the runner gave no reason".into()));
        given.unwrap_or(self.exit.clone()).replace('\0', "\u{fffd}")
    }

    fn take(&mut self, body: Body, listener: &mut dyn Listener) {
        match body {
            Body::Started { host, pid } => (self.measures.host, self.measures.pid) = (Some(host), Some(pid.into())),
            Body::Log { stream, text } => listener.log(stream, text),
            Body::LeftOut { lines } => listener.left_out(lines),
            Body::Progress { counts, usage } => (self.measures.counts, self.measures.usage) = (counts, usage),
            Body::Source(source) => self.outcome.sources.push(source),
            Body::Transfer { position, transfer } => listener.transfer(position, *transfer),
            Body::Lineage { reads, targets } => (self.outcome.reads, self.outcome.targets) = (reads, targets),
            Body::Derived { derived } => self.outcome.derived = Some(derived),
            Body::Outputs { values } => self.outcome.outputs = values,
            Body::Receipt { receipt } => self.outcome.receipt = Some(receipt),
            Body::Assay(assay) => self.outcome.assay = Some(assay),
            Body::Reversal(reversal) => self.outcome.reversal = Some(reversal),
            Body::Preview(preview) => self.preview = Some(preview),
            Body::Inspection(inspection) => self.inspection = Some(inspection),
            Body::Description { load } => self.descriptions.push(load),
            Body::Phases(phases) => self.phases = Some(phases),
            Body::Result(verdict) => {
                (self.measures.counts, self.measures.usage) = (verdict.counts, verdict.usage);
                (self.outcome.counts, self.outcome.note) = (verdict.counts, verdict.note.clone());
                self.outcome.warned = verdict.status == Status::Warned;
                self.verdict = Some(verdict);
            }
        }
    }
}
