//! Starts one Job, hands its runner the order, and reads the reports from its log.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::{AsyncBufReadExt, AsyncReadExt};
use kube::api::AttachedProcess;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::cluster::Cluster;
use super::standing::Standing;
use crate::dispatch::hearing::{Hearing, MAX_REPORT_BYTES, Wish};
use crate::model::definition::values::Span;
use crate::model::error::{Error, Fault, Result};
use crate::model::report::{Body, Report, Status};
use crate::model::wording::count;

/// A runner reports twice a second, so after this the Job is asked after.
const SILENCE: Duration = Duration::from_secs(5);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub struct Following<'a, 'b> {
    pub cluster: &'a Cluster,
    pub name: &'a str,
    pub hearing: &'a RefCell<Hearing<'b>>,
    /// Until this is set, the runner has certainly done nothing.
    pub may_have_the_order: &'a Cell<bool>,
    /// For the first report, and for a cluster that has gone silent.
    pub patience: Span,
}

#[derive(Default)]
struct Progress {
    /// Kept until the runner shows that it has the order.
    delivery: Option<AttachedProcess>,
    hindrance: Option<String>,
    /// A log is read from its start each time.
    complaints: HashSet<String>,
    lacks_findings: bool,
}

impl Following<'_, '_> {
    /// An error if there is no verdict. Without a `job` to create, it follows the one that is there.
    pub async fn to_the_end(&self, mut job: Option<Value>, order: &[u8]) -> Result<()> {
        let (mut progress, mut quiet_since) = (Progress::default(), Instant::now());
        loop {
            let before = self.last_report();
            let looked = self.look(&mut job, order, &mut progress).await;
            if let Some(verdict) = &mut self.hearing.borrow_mut().heard.verdict {
                if progress.lacks_findings {
                    (verdict.status, verdict.error) =
                        (Status::Interrupted, Some("some of its last reports were lost".into()));
                }
                return Ok(());
            }
            match looked {
                Ok(Some(end)) => return Err(Error::unavailable(end)),
                Ok(None) => {}
                Err(error) if error.fault == Fault::Unavailable => self.tell(&mut progress, error.message),
                Err(error) => return Err(error),
            }
            if self.last_report() > before {
                quiet_since = Instant::now();
            } else if quiet_since.elapsed() > self.patience.0 {
                let what = if before == 0 { "it did not start within" } else { "it has been silent for" };
                let why = progress.hindrance.unwrap_or("`kubectl get events` may show why".into());
                return Err(Error::unavailable(format!("{what} {}: {why}", self.patience)));
            }
            sleep((quiet_since.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    }

    /// Gives why the Job is over, if it is.
    async fn look(&self, job: &mut Option<Value>, order: &[u8], progress: &mut Progress) -> Result<Option<String>> {
        if let Some(wanted) = job {
            self.cluster.create(wanted).await?;
            *job = None;
        }
        let Standing { pod, hindrance, end } = self.cluster.standing(self.name).await?;
        hindrance.into_iter().for_each(|why| self.tell(progress, why));
        let Some(pod) = pod else { return Ok(end) };
        let is_wanted = self.hearing.borrow_mut().tick() == Wish::GoOn;
        let mut delivered = Ok(());
        if is_wanted && end.is_none() && self.last_report() == 0 && progress.delivery.is_none() {
            self.may_have_the_order.set(true);
            delivered = self.cluster.send(&pod, order).await.map(|delivery| progress.delivery = Some(delivery));
        }
        let read = self.read_log(&pod, progress).await;
        // The log of a pod that is lost cannot be read.
        if end.is_some() { Ok(end) } else { delivered.and(read).map(|()| None) }
    }

    async fn read_log(&self, pod: &str, progress: &mut Progress) -> Result<()> {
        let (mut log, mut line) = (pin!(self.cluster.log(pod).await?), Vec::new());
        while let Ok(Ok(1..)) = timeout(SILENCE, log.as_mut().take(MAX_REPORT_BYTES).read_until(b'\n', &mut line)).await
        {
            // Half a line is read whole the next time.
            if line.ends_with(b"\n") {
                self.hear(String::from_utf8_lossy(&line).trim_end(), progress);
            }
            if self.hearing.borrow().heard.verdict.is_some() {
                break;
            }
            line.clear();
        }
        Ok(())
    }

    fn hear(&self, line: &str, progress: &mut Progress) {
        let (last, hearing) = (self.last_report(), &mut *self.hearing.borrow_mut());
        match serde_json::from_str::<Report>(line) {
            Ok(report) => {
                if let missed @ 1.. = report.number as i64 - last - 1 {
                    hearing.say(format!("the node has rotated the log, and {} went unread", count(missed, "report")));
                    // A runner's findings come in one run at the end.
                    progress.lacks_findings |= !matches!(
                        report.body,
                        Body::Log { .. } | Body::LeftOut { .. } | Body::Progress { .. } | Body::Transfer { .. }
                    );
                }
                (progress.delivery, progress.hindrance) = (None, None);
                hearing.report(report);
            }
            // The log has standard error in it too.
            Err(_)
                if !line.is_empty()
                    && progress.complaints.len() < 1000
                    && progress.complaints.insert(line.to_owned()) =>
            {
                hearing.complaint(line);
            }
            Err(_) => {}
        }
        hearing.tick();
    }

    fn tell(&self, progress: &mut Progress, why: String) {
        if progress.hindrance.as_ref() != Some(&why) {
            self.hearing.borrow_mut().say(format!("waiting for the Job {}: {why}", self.name));
            progress.hindrance = Some(why);
        }
    }

    fn last_report(&self) -> i64 {
        self.hearing.borrow().heard.measures.last_report
    }
}
