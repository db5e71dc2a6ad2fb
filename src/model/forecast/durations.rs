//! How long a job will take, from its own history. It works in logarithms, since a busy day multiplies a duration.

use chrono::{Datelike, NaiveDate};
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::regression::{Fit, Observation};
use super::statistics::{LEAST_HISTORY, blur, median, normal, pick, spread};

/// A run counts half as much as the one that came this many runs later.
const HALF_LIFE: f64 = 25.0;
/// For the level, the trend, the input's size and each weekday.
const PENALTIES: [f64; 10] = [1e-9, 0.5, 0.05, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3];
const LEAST_SPREAD: f64 = 0.02;
/// About what a load takes with no rows at all.
const FIXED_SECONDS: f64 = 0.1;

/// A run that succeeded.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub date: NaiveDate,
    /// Of its last attempt.
    pub seconds: f64,
    /// The size of its input, or zero.
    pub bytes: f64,
    /// What earlier attempts had cost.
    pub lost: f64,
}

#[derive(Clone, Debug)]
pub struct Expectation {
    centre: f64,
    spread: f64,
    /// How far each past run was from what the others suggested, in spreads.
    pub surprises: Vec<(NaiveDate, f64)>,
    lost: Vec<f64>,
}

/// What is common to the jobs of one run in one trial, such as a heavy day or a slow server.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    /// In spreads.
    pub shared: f64,
    /// The share of a job's variance that it explains.
    pub weight: f64,
}

fn logarithm(seconds: f64) -> f64 {
    seconds.max(0.001).ln()
}

impl Expectation {
    /// `samples` are newest first. None if they are too few.
    pub fn of(samples: &[Sample], date: NaiveDate, bytes: Option<f64>) -> Option<Self> {
        if samples.len() < LEAST_HISTORY {
            return None;
        }
        let bytes = bytes.filter(|bytes| *bytes > 0.0 && samples.iter().all(|sample| sample.bytes > 0.0));
        // Until history shows otherwise, all but the fixed part of the time grows with the input.
        let growth =
            (1.0 - FIXED_SECONDS / median(samples.iter().map(|sample| sample.seconds)).max(FIXED_SECONDS)) * 0.9;
        let observe = |(age, sample): (usize, &Sample)| {
            let (age, size) = (age as f64 + 1.0, bytes.map_or(0.0, |bytes| (sample.bytes / bytes).ln()));
            Observation {
                features: features(age, size, sample.date),
                value: logarithm(sample.seconds) - growth * size,
                weight: 0.5_f64.powf(age / HALF_LIFE),
            }
        };
        let mut observations: Vec<_> = samples.iter().enumerate().map(observe).collect();
        let surprises_of = |observations: &[Observation<10>]| {
            let fit = Fit::of(observations, PENALTIES);
            let surprises: Vec<f64> = observations.iter().map(|observation| fit.surprise(observation)).collect();
            (spread(surprises.iter().copied()).max(LEAST_SPREAD), surprises, fit)
        };
        // One freak night must not pull the fit, so it is made again with such nights counting less.
        let (rough_spread, rough, _) = surprises_of(&observations);
        for (observation, surprise) in observations.iter_mut().zip(rough) {
            observation.weight *= (2.0 * rough_spread / surprise.abs()).min(1.0);
        }
        let (spread, surprises, fit) = surprises_of(&observations);
        Some(Self {
            centre: fit.predict(&features(0.0, 0.0, date)) + shift(&surprises, spread),
            spread,
            surprises: samples
                .iter()
                .zip(surprises)
                .map(|(sample, surprise)| (sample.date, surprise / spread))
                .collect(),
            lost: samples.iter().map(|sample| sample.lost).collect(),
        })
    }

    /// How far a duration is from the expected one, in spreads.
    pub fn surprise_of(&self, seconds: f64) -> f64 {
        (logarithm(seconds) - self.centre) / self.spread
    }

    /// The whole of a job that has not started, with what failed attempts may cost.
    pub fn draw(&self, pace: Pace, random: &mut ChaCha8Rng) -> f64 {
        (self.centre + self.deviation(pace, random)).exp() + pick(&self.lost, random)
    }

    /// What is left of an attempt. `share_done` is known while a load reads its files.
    pub fn draw_rest(&self, pace: Pace, elapsed: f64, share_done: Option<f64>, random: &mut ChaCha8Rng) -> f64 {
        // The further it has got, the more its own speed counts, and the less its history.
        let trust = share_done.map_or(0.0, |share| share.clamp(0.0, 1.0));
        let own = share_done.filter(|_| trust > 0.0).map_or(0.0, |share| logarithm(elapsed / share));
        let centre = (1.0 - trust) * self.centre + trust * own;
        let mut wholes =
            std::iter::repeat_with(|| (centre + (1.0 - trust * 0.9) * self.deviation(pace, random)).exp()).take(30);
        let rest = wholes.find(|whole| *whole > elapsed).map(|whole| whole - elapsed);
        // Past all precedent, the only guide is how long it has taken so far.
        let rest = rest.unwrap_or_else(|| elapsed * random.random::<f64>().powi(2));
        // It may still fail, the more likely the more is left.
        rest + if random.random::<f64>() * (rest + elapsed) < rest { *pick(&self.lost, random) } else { 0.0 }
    }

    fn deviation(&self, pace: Pace, random: &mut ChaCha8Rng) -> f64 {
        let own = pick(&self.surprises, random).1 + blur(self.surprises.len()) * normal(random);
        self.spread * (pace.weight.sqrt() * pace.shared + (1.0 - pace.weight).sqrt() * own)
    }
}

/// The age is counted in runs, not days, so that a trend is not drawn out over a long gap.
fn features(age: f64, size: f64, date: NaiveDate) -> [f64; 10] {
    let mut features = [1.0, age / HALF_LIFE, size, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    features[3 + date.weekday().num_days_from_monday() as usize] = 1.0;
    features
}

/// When the latest runs are all far off to one side, the job has changed, and they are the guide.
fn shift(surprises: &[f64], spread: f64) -> f64 {
    let latest = &surprises[..LEAST_HISTORY];
    let has_changed = [1.0, -1.0].into_iter().any(|side| latest.iter().all(|surprise| surprise * side > 2.0 * spread));
    if has_changed { median(latest.iter().copied()) } else { 0.0 }
}
