//! Figures about a few numbers.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;

/// With fewer runs than this behind it, a job or a signal is not forecast.
pub const LEAST_HISTORY: usize = 3;

/// The value that this share of them lies below. Zero if there are none.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut sorted: Vec<f64> = values.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    let Some(last) = sorted.len().checked_sub(1) else { return 0.0 };
    let place = share * last as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    below + (above - below) * place.fract()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

/// What the standard deviation would be without the outliers.
pub fn spread(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let middle = median(values.clone());
    1.4826 * median(values.map(|value| (value - middle).abs()))
}

/// A draw from the standard normal distribution.
pub fn normal(random: &mut ChaCha8Rng) -> f64 {
    let (radius, turn): (f64, f64) = (random.random(), random.random());
    (-2.0 * (1.0 - radius).ln()).sqrt() * (std::f64::consts::TAU * turn).cos()
}

pub fn pick<'a, T>(items: &'a [T], random: &mut ChaCha8Rng) -> &'a T {
    &items[random.random_range(0..items.len())]
}

/// How far a draw may stray from the past value that it is made from, in spreads. A short history shows too few of
/// the things that can happen.
pub fn blur(history: usize) -> f64 {
    (3.0 / history as f64).sqrt()
}
