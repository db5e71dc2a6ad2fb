//! How long jobs take, and how often they run.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::{NaiveDate, Utc};

use super::picture::Picture;
use crate::model::error::Result;
use crate::model::forecast::statistics::median;
use crate::model::lineage::name::{Name, NodeKind};
use crate::model::moment::Moment;
use crate::model::usage::record::DAY_SECONDS;
use crate::monitor::precedents;

pub const MONTH_DAYS: f64 = 30.0;
const RUNS_REMEMBERED: usize = 30;
/// Over which a schedule's starts are counted, so that a monthly one has its share.
const MONTHS_AHEAD: u32 = 3;
const MOST_STARTS: usize = 3000;

/// Of some jobs together. None where it is not known.
#[derive(Clone, Copy, Default)]
pub struct Workload {
    pub seconds_a_run: Option<f64>,
    pub seconds_a_month: Option<f64>,
    /// Of the one that runs most often.
    pub runs_a_month: Option<f64>,
}

impl Picture<'_> {
    pub(super) fn workload(&self, jobs: &[&String]) -> Result<Workload> {
        let (mut all, sum) =
            (Workload::default(), |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(|a, b| a + b));
        for job in jobs {
            let past = self.past_runs(job)?;
            let seconds = (!past.is_empty()).then(|| median(past.iter().map(|(_, seconds)| *seconds)));
            let days: BTreeSet<_> = past.iter().map(|(day, _)| *day).collect();
            let by_history = days.first().zip(days.last()).filter(|_| days.len() > 1);
            let by_history = by_history
                .map(|(first, last)| (days.len() - 1) as f64 / (*last - *first).num_days() as f64 * MONTH_DAYS);
            let runs = self.scheduled_runs(job)?.or(by_history);
            all = Workload {
                seconds_a_run: sum(all.seconds_a_run, seconds),
                seconds_a_month: sum(all.seconds_a_month, seconds.zip(runs).map(|(seconds, runs)| seconds * runs)),
                runs_a_month: all.runs_a_month.into_iter().chain(runs).reduce(f64::max),
            };
        }
        Ok(all)
    }

    fn past_runs(&self, job: &str) -> Result<Vec<(NaiveDate, f64)>> {
        self.ask(|db| match job.rsplit_once(" in ").filter(|_| !self.project.jobs.items.contains_key(job)) {
            Some((name, namespace)) => {
                let runs = db.observed_runs_of(
                    Name::new(namespace, name).key(self.environment, NodeKind::Job),
                    RUNS_REMEMBERED as i64,
                )?;
                let done = runs.into_iter().map(|run| run.content.0).filter(|run| run.state().is_done());
                Ok(done
                    .map(|run| (run.heard_at.date_in(self.context.zone()), run.heard_at.seconds_after(run.started_at)))
                    .collect())
            }
            None => {
                let samples = precedents::read(db, self.environment, job, None, RUNS_REMEMBERED)?
                    .into_iter()
                    .filter_map(|run| run.sample);
                Ok(samples.map(|sample| (sample.date, sample.seconds)).collect())
            }
        })
    }

    /// In a month, by all the schedules that it is under.
    fn scheduled_runs(&self, job: &str) -> Result<Option<f64>> {
        let (now, mut runs) = (Moment::from(Utc::now()), None);
        let end = now.after(Duration::from_secs_f64(MONTH_DAYS * DAY_SECONDS) * MONTHS_AHEAD);
        for plan in self.project.outermost()?.iter().filter(|plan| plan.nodes.iter().any(|node| node.step.run == job)) {
            let Some(timetable) = self.project.timetable(&plan.nodes[0].step.run) else { continue };
            let starts: Vec<Moment> = timetable
                .starts_after(now)
                .flatten()
                .map(|slot| slot.at)
                .take_while(|at| *at <= end)
                .take(MOST_STARTS)
                .collect();
            let last = starts.get(MOST_STARTS - 1).copied().unwrap_or(end);
            *runs.get_or_insert(0.0) += starts.len() as f64 * MONTH_DAYS * DAY_SECONDS / last.seconds_after(now);
        }
        Ok(runs)
    }
}
