//! A simulated warehouse: a random graph of jobs in two pools, and what happens to it night after night.

use chrono::{Datelike, Days, NaiveDate, Weekday};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::forecast::durations::Sample;
use crate::forecast::network::{Network, Task, Timing};
use crate::forecast::statistics::normal;
use crate::forecast::trials::Stage;

const MINUTE: f64 = 60.0;
/// Of a job's runs.
const RETRIED: f64 = 0.01;
const MENDED_BY_HAND: f64 = 0.001;
const BACK_OFF: f64 = 2.0 * MINUTE;
/// Of a signal's nights.
const LATE_SIGNALS: f64 = 0.1;

pub struct Warehouse {
    /// The signals come first, and then the jobs.
    pub network: Network,
    usual_signals: Vec<f64>,
    jobs: Vec<Character>,
    /// The day with the most data, and how much more it has.
    peak: (Weekday, f64),
    growth_a_day: f64,
    random: ChaCha8Rng,
}

struct Character {
    seconds: f64,
    noise: f64,
    /// The share of its time that grows with the data.
    elasticity: f64,
    /// Only a load's input size and progress can be seen.
    is_load: bool,
}

pub struct Night {
    pub date: NaiveDate,
    pub finish: f64,
    pub tasks: Vec<Happening>,
}

pub struct Happening {
    pub start: f64,
    /// When the last signal before it came.
    pub signals_came: f64,
    /// None for a signal.
    pub work: Option<Work>,
}

pub struct Work {
    pub sample: Sample,
    /// After a failed attempt, which took `sample.lost`.
    pause: f64,
    /// A load's progress is a rough guide to its time. None for other jobs.
    progress_error: Option<f64>,
}

impl Warehouse {
    pub fn new(seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let (signals, count) = (random.random_range(1..=3), random.random_range(12..=40));
        let mut network = Network {
            tasks: vec![Task::default(); signals + count],
            lanes: vec![random.random_range(3..=8), random.random_range(1..=3)],
        };
        for job in signals..signals + count {
            network.tasks[job].lanes = vec![usize::from(random.random_bool(0.25))];
            let is_an_extract = job < signals + count / 4;
            for _ in 0..if is_an_extract { 1 } else { random.random_range(1..=3) } {
                network.tasks[random.random_range(if is_an_extract { 0..signals } else { signals..job })]
                    .next
                    .push(job);
            }
        }
        let mut character = || Character {
            seconds: (6.0 * MINUTE) * (0.9 * normal(&mut random)).exp(),
            noise: random.random_range(0.04..0.2),
            elasticity: random.random_range(0.3..1.0),
            is_load: random.random_bool(0.5),
        };
        let jobs = (0..count).map(|_| character()).collect();
        let usual_signals = (0..signals).map(|_| random.random_range(0.0..30.0) * MINUTE).collect();
        let peak =
            ([Weekday::Mon, Weekday::Fri, Weekday::Sat][random.random_range(0..3)], random.random_range(1.2..2.0));
        Self { network, usual_signals, jobs, peak, growth_a_day: random.random_range(0.0..0.005), random }
    }

    pub fn live_through(&mut self, day: usize) -> Night {
        let (random, date) = (&mut self.random, NaiveDate::default() + Days::new(day as u64));
        let weekday = match date.weekday() {
            peak if peak == self.peak.0 => self.peak.1,
            Weekday::Sun => 0.6,
            _ => 1.0,
        };
        let volume = weekday * (1.0 + self.growth_a_day).powi(day as i32) * (0.1 * normal(random)).exp();
        let server = (0.05 * normal(random)).exp();

        let (mut timings, mut works) = (Vec::new(), Vec::new());
        for usual in &self.usual_signals {
            let delay = if random.random_bool(LATE_SIGNALS) {
                -40.0 * MINUTE * (1.0 - random.random::<f64>()).ln()
            } else {
                0.0
            };
            timings.push(Timing { not_before: (usual + 4.0 * MINUTE * normal(random) + delay).max(0.0), seconds: 0.0 });
            works.push(None);
        }
        for job in &self.jobs {
            let data = volume * (0.1 * normal(random)).exp();
            let seconds = job.seconds
                * server
                * (1.0 - job.elasticity + job.elasticity * data)
                * (job.noise * normal(random)).exp();
            let pause = match random.random::<f64>() {
                chance if chance < MENDED_BY_HAND => random.random_range(20.0..90.0) * MINUTE,
                chance if chance < MENDED_BY_HAND + RETRIED => BACK_OFF,
                _ => 0.0,
            };
            let lost = if pause > 0.0 { seconds * random.random::<f64>() } else { 0.0 };
            let sample = Sample { date, seconds, bytes: if job.is_load { data * 1e9 } else { 0.0 }, lost };
            timings.push(Timing { not_before: 0.0, seconds: lost + pause + seconds });
            works.push(Some(Work { sample, pause, progress_error: job.is_load.then(|| 0.15 * normal(random)) }));
        }

        let play = self.network.play(&timings);
        let mut came: Vec<f64> = timings.iter().map(|timing| timing.not_before).collect();
        for (index, task) in self.network.tasks.iter().enumerate() {
            task.next.iter().for_each(|next| came[*next] = came[*next].max(came[index]));
        }
        let tasks = play.tasks.iter().zip(came).zip(works).map(|((played, signals_came), work)| Happening {
            start: played.start,
            signals_came,
            work,
        });
        Night { date, finish: play.end(), tasks: tasks.collect() }
    }
}

impl Work {
    /// Its stage, and the rest of its back-off. None while it waits for a person.
    pub fn seen_at(&self, now: f64, start: f64) -> Option<(Stage, f64)> {
        let Sample { seconds, lost, .. } = self.sample;
        let running = |elapsed: f64| Stage::Running {
            elapsed,
            share_done: self.progress_error.map(|error| (elapsed / seconds).powf(error.exp())),
        };
        let last_start = start + lost + self.pause;
        Some(match now {
            _ if now < start => (Stage::ToDo, 0.0),
            _ if now < start + lost => (running(now - start), 0.0),
            _ if now < last_start && self.pause > BACK_OFF => return None,
            _ if now < last_start => (Stage::ToDo, last_start - now),
            _ if now < last_start + seconds => (running(now - last_start), 0.0),
            _ => (Stage::Done { seconds }, 0.0),
        })
    }
}
