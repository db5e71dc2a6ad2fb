//! Plays a network many times, and gives the range in which each goal is reached.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

use super::durations::{Expectation, Pace};
use super::network::{Network, Timing};
use super::signals::Punctuality;
use super::statistics::{normal, quantile};

const MOST_TRIALS: usize = 400;
const FEWEST_TRIALS: usize = 40;
/// A large network gets fewer trials.
const TASKS_PLAYED: usize = 400_000;
/// In spreads. One freak job says little about the others.
const LARGEST_SURPRISE: f64 = 3.0;
/// The variance of a pace that is left however many jobs are done, since later ones need not keep it.
const DRIFT: f64 = 0.15;

/// What is known about one task of the network.
#[derive(Clone, Debug, Default)]
pub struct Prospect {
    /// From now.
    pub not_before: f64,
    pub signal: Option<Punctuality>,
    pub job: Option<Job>,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub expectation: Expectation,
    /// Jobs with the same number belong to one run.
    pub run: usize,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug)]
pub enum Stage {
    ToDo,
    Running { elapsed: f64, share_done: Option<f64> },
    Done { seconds: f64 },
}

/// Four trials in five end between `early` and `late`. Counted from now.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub early: f64,
    pub middle: f64,
    pub late: f64,
}

/// What the jobs that are done say about a run's pace.
struct Tempo {
    mean: f64,
    deviation: f64,
    weight: f64,
}

/// A goal is reached when all its tasks have ended. The same question always gets the same answer.
pub fn forecast(network: &Network, prospects: &[Prospect], goals: &[Vec<usize>]) -> Vec<Range> {
    let mut runs: BTreeMap<usize, Vec<&Job>> = BTreeMap::new();
    prospects.iter().flat_map(|prospect| &prospect.job).for_each(|job| runs.entry(job.run).or_default().push(job));
    let tempos: Vec<(usize, Tempo)> = runs.iter().map(|(run, jobs)| (*run, Tempo::of(jobs))).collect();
    let mut paces = vec![Pace::default(); tempos.last().map_or(0, |(run, _)| run + 1)];
    let (mut random, mut ends) = (ChaCha8Rng::seed_from_u64(0), vec![Vec::new(); goals.len()]);
    for _ in 0..(TASKS_PLAYED / prospects.len().max(1)).clamp(FEWEST_TRIALS, MOST_TRIALS) {
        for (run, Tempo { mean, deviation, weight }) in &tempos {
            paces[*run] = Pace { shared: mean + deviation * normal(&mut random), weight: *weight };
        }
        let timings: Vec<Timing> = prospects.iter().map(|prospect| prospect.draw(&paces, &mut random)).collect();
        let play = network.play(&timings);
        for (goal, ends) in goals.iter().zip(&mut ends) {
            ends.push(goal.iter().map(|task| play.tasks[*task].end).fold(0.0, f64::max));
        }
    }
    let range = |ends: Vec<f64>| {
        let [early, middle, late] = [0.1, 0.5, 0.9].map(|share| quantile(ends.iter().copied(), share));
        Range { early, middle, late }
    };
    ends.into_iter().map(range).collect()
}

impl Prospect {
    fn draw(&self, paces: &[Pace], random: &mut ChaCha8Rng) -> Timing {
        let seconds = self.job.as_ref().map_or(0.0, |Job { expectation, run, stage }| match *stage {
            Stage::ToDo => expectation.draw(paces[*run], random),
            Stage::Running { elapsed, share_done } => expectation.draw_rest(paces[*run], elapsed, share_done, random),
            Stage::Done { .. } => 0.0,
        });
        Timing {
            not_before: self.signal.as_ref().map_or(0.0, |signal| signal.draw(random)).max(self.not_before),
            seconds,
        }
    }
}

impl Tempo {
    fn of(jobs: &[&Job]) -> Self {
        let weight = correlation(jobs);
        let seen = jobs.iter().filter_map(|job| match job.stage {
            Stage::Done { seconds } => Some(bounded(job.expectation.surprise_of(seconds))),
            _ => None,
        });
        let (count, sum) = seen.fold((0.0, 0.0), |(count, sum), surprise| (count + 1.0, sum + surprise));
        let precision = 1.0 + count * weight / (1.0 - weight);
        Self {
            mean: sum * weight.sqrt() / (1.0 - weight) / precision,
            deviation: (precision.recip() + DRIFT).sqrt(),
            weight,
        }
    }
}

fn bounded(surprise: f64) -> f64 {
    surprise.clamp(-LARGEST_SURPRISE, LARGEST_SURPRISE)
}

/// How much these jobs have tended to be slow on the same days.
fn correlation(jobs: &[&Job]) -> f64 {
    let mut days: HashMap<NaiveDate, [f64; 3]> = HashMap::new();
    for job in jobs {
        let own: HashMap<NaiveDate, f64> = job.expectation.surprises.iter().copied().collect();
        for (date, surprise) in own {
            let [count, sum, squares] = days.entry(date).or_default();
            (*count, *sum, *squares) = (*count + 1.0, *sum + bounded(surprise), *squares + bounded(surprise).powi(2));
        }
    }
    let together: f64 = days.values().map(|[_, sum, squares]| sum * sum - squares).sum();
    let at_most: f64 = days.values().map(|[count, _, squares]| (count - 1.0) * squares).sum();
    if at_most > 0.0 { (together / at_most).clamp(0.0, 0.9) } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use chrono::Datelike;

    use super::super::durations::Sample;
    use super::super::network::Task;
    use super::*;

    const MONDAY: NaiveDate = NaiveDate::from_ymd_opt(2024, 6, 3).expect("a date");

    fn job(seconds: impl Fn(NaiveDate) -> f64, date: NaiveDate, bytes: Option<f64>, stage: Stage) -> Prospect {
        let past = std::iter::successors(MONDAY.pred_opt(), NaiveDate::pred_opt).take(56);
        let samples: Vec<Sample> =
            past.map(|date| Sample { date, seconds: seconds(date), bytes: 1000.0, lost: 0.0 }).collect();
        Prospect {
            job: Expectation::of(&samples, date, bytes).map(|expectation| Job { expectation, run: 0, stage }),
            ..Prospect::default()
        }
    }

    fn side_by_side(slots: u32, prospects: &[Prospect]) -> f64 {
        let network =
            Network { tasks: vec![Task { lanes: vec![0], ..Task::default() }; prospects.len()], lanes: vec![slots] };
        forecast(&network, prospects, &[(0..prospects.len()).collect()])[0].middle
    }

    #[track_caller]
    fn assert_near(found: f64, expected: f64) {
        assert!((found / expected - 1.0).abs() < 0.15, "{found} is not near {expected}");
    }

    #[test]
    fn pools_weekdays_sizes_and_progress_count() {
        let steady = |bytes, stage| job(|_| 100.0, MONDAY, bytes, stage);
        assert_near(side_by_side(4, &vec![steady(None, Stage::ToDo); 4]), 100.0);
        assert_near(side_by_side(2, &vec![steady(None, Stage::ToDo); 4]), 200.0);
        assert_near(side_by_side(1, &[steady(Some(2000.0), Stage::ToDo)]), 200.0);
        assert_near(side_by_side(1, &[steady(None, Stage::Running { elapsed: 60.0, share_done: None })]), 40.0);
        let rest = |share_done| side_by_side(1, &[steady(None, Stage::Running { elapsed: 90.0, share_done })]);
        assert!(rest(Some(0.3)) > 3.0 * rest(None), "{} against {}", rest(Some(0.3)), rest(None));

        let heavy_on_monday = |date: NaiveDate| if date.weekday() == MONDAY.weekday() { 300.0 } else { 100.0 };
        assert_near(side_by_side(1, &[job(heavy_on_monday, MONDAY, None, Stage::ToDo)]), 300.0);
        assert_near(side_by_side(1, &[job(heavy_on_monday, MONDAY + chrono::Days::new(1), None, Stage::ToDo)]), 100.0);
    }

    #[test]
    fn a_job_that_has_changed_is_forecast_by_its_latest_runs() {
        let slower_lately = |date: NaiveDate| if (MONDAY - date).num_days() <= 3 { 400.0 } else { 100.0 };
        assert_near(side_by_side(1, &[job(slower_lately, MONDAY, None, Stage::ToDo)]), 400.0);
    }

    #[test]
    fn a_signal_is_expected_only_at_times_that_are_still_ahead() {
        let signal = Punctuality::of(vec![-50.0, -52.0, -48.0, -51.0, 600.0], true);
        assert_near(side_by_side(1, &[Prospect { signal, ..Prospect::default() }]), 600.0);
        assert!(Punctuality::of(vec![-50.0, -52.0, -48.0], true).is_some_and(|signal| signal.is_overdue()));
        assert!(Punctuality::of(vec![1.0, 2.0], true).is_none());
    }
}
