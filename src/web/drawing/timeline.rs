//! Each attempt of a run as a bar on one axis of time.
//!
//! A long pause in which nothing ran, such as the night before a restart, is drawn short and marked.

use std::time::Duration;

use crate::model::moment::Moment;
use crate::model::state::{AttemptState, RunKind};
use crate::runs::history::Run;

/// The width of the view box.
const WIDTH: f64 = 1000.0;
const NARROWEST_BAR: f64 = 5.0;
/// The most that one pause takes up, as a share of the time in which something ran.
const LONGEST_PAUSE: f64 = 0.25;
const SHORTEST_CUT: Duration = Duration::from_secs(1);

pub struct Timeline {
    now: Moment,
    /// The stretches in which something ran: start, end, and the seconds drawn before it.
    busy: Vec<(Moment, Moment, f64)>,
    seconds_drawn: f64,
    /// Where pauses were shortened.
    pub cuts: Vec<f64>,
}

pub struct Bar {
    pub x: f64,
    pub width: f64,
    /// None for a batch, whose bar spans its steps.
    pub state: Option<AttemptState>,
}

impl Timeline {
    pub fn of(run: &Run, now: Moment) -> Self {
        Self::over(spans(run, now), now)
    }

    pub fn bars(&self, run: &Run) -> Vec<Bar> {
        if run.kind == RunKind::Batch {
            let whole = spans(run, self.now).into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
            return whole.map(|(start, end)| self.bar(start, end, None)).into_iter().collect();
        }
        let attempts = run.attempts.iter();
        attempts
            .map(|tried| self.bar(tried.started_at, tried.finished_at.unwrap_or(self.now), Some(tried.state)))
            .collect()
    }

    fn over(mut spans: Vec<(Moment, Moment)>, now: Moment) -> Self {
        spans.sort();
        let mut busy: Vec<(Moment, Moment, f64)> = Vec::new();
        for (start, end) in spans {
            match busy.last_mut() {
                Some((_, last_end, _)) if start <= *last_end => *last_end = end.max(*last_end),
                _ => busy.push((start, end, 0.0)),
            }
        }
        let worked: Duration = busy.iter().map(|(start, end, _)| end.since(*start)).sum();
        let (mut drawn, mut cuts, mut earlier_end) = (0.0, Vec::new(), None);
        for (start, end, before) in &mut busy {
            let mut pause = earlier_end.map_or(Duration::ZERO, |earlier| start.since(earlier));
            if pause > worked.mul_f64(LONGEST_PAUSE).max(SHORTEST_CUT) {
                pause = worked.mul_f64(LONGEST_PAUSE);
                cuts.push(drawn + pause.as_secs_f64() / 2.0);
            }
            *before = drawn + pause.as_secs_f64();
            (drawn, earlier_end) = (*before + end.since(*start).as_secs_f64(), Some(*end));
        }
        let seconds_drawn = drawn.max(f64::EPSILON);
        Self { now, busy, seconds_drawn, cuts: cuts.iter().map(|cut| (cut / seconds_drawn * WIDTH).round()).collect() }
    }

    fn bar(&self, start: Moment, end: Moment, state: Option<AttemptState>) -> Bar {
        let width = (self.x(end) - self.x(start)).max(NARROWEST_BAR);
        Bar { x: self.x(start).min(WIDTH - width), width, state }
    }

    fn x(&self, moment: Moment) -> f64 {
        let stretch = self.busy[..self.busy.partition_point(|(start, ..)| *start <= moment)].last();
        let seconds = stretch.map_or(0.0, |(start, _, before)| before + moment.since(*start).as_secs_f64());
        (seconds / self.seconds_drawn * WIDTH).round()
    }
}

fn spans(run: &Run, now: Moment) -> Vec<(Moment, Moment)> {
    let attempts = run.walk().into_iter().flat_map(|(_, step)| &step.attempts);
    attempts.map(|attempt| (attempt.started_at, attempt.finished_at.unwrap_or(now))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Moment {
        chrono::DateTime::from_timestamp(second, 0).unwrap().into()
    }

    #[test]
    fn a_night_between_two_attempts_is_drawn_short() {
        let timeline = Timeline::over(vec![(at(0), at(20)), (at(10), at(40)), (at(40_000), at(40_040))], at(50_000));
        assert_eq!(
            [0, 20, 40, 40_000, 40_040].map(|second| timeline.x(at(second))),
            [0.0, 200.0, 400.0, 600.0, 1000.0]
        );
        assert_eq!(timeline.cuts, [500.0]);
    }
}
