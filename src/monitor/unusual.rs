//! Speaks up, once, about a run that is far from its job's history.

use super::precedents::{self, Precedent};
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::event::Event;
use crate::model::forecast::statistics::{median, quantile};
use crate::model::listing::Paging;
use crate::model::wording;
use crate::repository::db::Db;
use crate::repository::runs::RunRow;

const CONSUMER: &str = "monitor";
const LEAST_RUNS: usize = 5;
const TIMES_THE_MEDIAN: f64 = 3.0;
/// So a job that is large on every Monday is not reported on every Monday.
const TIMES_THE_USUAL_RANGE: f64 = 1.5;

struct Yardstick {
    /// Smaller differences are noise, whatever the ratio.
    least_difference: f64,
    above: &'static str,
    below: &'static str,
    spell: fn(f64) -> String,
}

const DURATION: Yardstick =
    Yardstick { least_difference: 1.0, above: "far slower", below: "far faster", spell: wording::seconds };
const SIZE: Yardstick = Yardstick {
    least_difference: 20.0,
    above: "far larger",
    below: "far smaller",
    spell: |rows| wording::count(rows as i64, "row"),
};

struct Finding {
    run: RunRow,
    how: &'static str,
    figures: String,
}

/// Looks at every job that has been done since the last time, and at those that are running.
pub fn look(context: &Context) -> Result<()> {
    let running = context.repository.read(overrunning)?;
    if !running.is_empty() {
        context.repository.write(|db| raise(db, &running))?;
    }
    loop {
        let (findings, through, has_more) = context.repository.read(|db| {
            let paging = Paging { cursor: Some(db.cursor(CONSUMER)?), ..Paging::first(500) };
            let (events, mut findings) = (db.events(&paging)?, Vec::new());
            for published in &events.items {
                match &published.event {
                    Event::RunFinished(finish) if finish.state.is_done() => {
                        findings.extend(judge(db, finish.batch_id)?)
                    }
                    _ => {}
                }
            }
            Ok((findings, events.items.last().map(|last| last.id), events.next.is_some()))
        })?;
        if let Some(through) = through {
            context.repository.write(|db| raise(db, &findings).and_then(|()| db.move_cursor(CONSUMER, through)))?;
        }
        if !has_more {
            return Ok(());
        }
    }
}

fn judge(db: &mut Db<'_>, id: BatchId) -> Result<Vec<Finding>> {
    let run = db.run(id)?;
    let all = if run.attempts > 0 && run.kind.has_a_routine() { history(db, &run)? } else { Vec::new() };
    let Some((own, earlier)) = all.iter().position(|past| past.id == id).and_then(|at| all[at..].split_first()) else {
        return Ok(Vec::new());
    };
    let found = [
        own.sample.and_then(|sample| DURATION.judge(sample.seconds, durations(earlier))),
        SIZE.judge(own.rows as f64, earlier.iter().map(|past| past.rows as f64).collect()),
    ];
    Ok(found.into_iter().flatten().map(|(how, figures)| Finding { run: run.clone(), how, figures }).collect())
}

/// A job that hangs is reported while it hangs.
fn overrunning(db: &mut Db<'_>) -> Result<Vec<Finding>> {
    let (now, mut findings) = (db.now()?, Vec::new());
    for attempt in db.open_attempts()?.into_iter().filter(|attempt| attempt.seconds(now) > DURATION.least_difference) {
        let run = db.run(attempt.run)?;
        if run.kind.has_a_routine()
            && db.alarm(&subject(run.id, DURATION.above))?.is_none()
            && db.lease(run.root)?.held_until > Some(now)
        {
            let earlier = durations(&history(db, &run)?);
            let found = DURATION.judge(attempt.seconds(now), earlier).filter(|(how, _)| *how == DURATION.above);
            findings.extend(found.map(|(how, figures)| Finding {
                run,
                how,
                figures: format!("still running after {figures}"),
            }));
        }
    }
    Ok(findings)
}

fn history(db: &mut Db<'_>, run: &RunRow) -> Result<Vec<Precedent>> {
    precedents::read(db, &run.environment, &run.definition, Some(&run.name), precedents::RUNS_REMEMBERED)
}

fn durations(runs: &[Precedent]) -> Vec<f64> {
    runs.iter().filter_map(|past| Some(past.sample?.seconds)).collect()
}

fn subject(run: BatchId, how: &str) -> String {
    format!("run {run} {how}")
}

fn raise(db: &mut Db<'_>, findings: &[Finding]) -> Result<()> {
    for Finding { run, how, figures } in findings {
        if db.raise_alarm(&subject(run.id, how), figures)? {
            db.publish(&Event::RunUnusual {
                batch_id: run.id,
                environment: run.environment.clone(),
                how: (*how).to_owned(),
                figures: figures.clone(),
            })?;
        }
    }
    Ok(())
}

impl Yardstick {
    fn judge(&self, value: f64, history: Vec<f64>) -> Option<(&'static str, String)> {
        let past = || history.iter().copied();
        let (usual, low, high) = (median(past()), quantile(past(), 0.05), quantile(past(), 0.95));
        let how = match value {
            _ if history.len() < LEAST_RUNS || (value - usual).abs() < self.least_difference => return None,
            _ if value > (usual * TIMES_THE_MEDIAN).max(high * TIMES_THE_USUAL_RANGE) => self.above,
            _ if value < (usual / TIMES_THE_MEDIAN).min(low / TIMES_THE_USUAL_RANGE) => self.below,
            _ => return None,
        };
        let spell = self.spell;
        Some((how, format!("{}, where {} is usual ({} to {})", spell(value), spell(usual), spell(low), spell(high))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weekly_peak_is_usual_and_an_empty_extract_is_not() {
        let weeks: Vec<f64> = (0..28).map(|day| if day % 7 == 0 { 5000.0 } else { 1000.0 }).collect();
        let how = |rows| SIZE.judge(rows, weeks.clone()).map(|(how, _)| how);
        assert_eq!([0.0, 900.0, 5500.0, 9000.0].map(how), [Some("far smaller"), None, None, Some("far larger")]);
    }

    #[test]
    fn small_differences_and_short_histories_say_nothing() {
        assert!(DURATION.judge(0.5, vec![0.01; 10]).is_none());
        assert!(DURATION.judge(500.0, vec![1.0; LEAST_RUNS - 1]).is_none());
    }
}
