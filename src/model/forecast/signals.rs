//! When a signal that has not come yet will.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::statistics::{LEAST_HISTORY, blur, median, normal, pick, quantile, spread};

const LEAST_MARGIN: f64 = 1.0;

#[derive(Clone, Debug)]
pub struct Punctuality {
    /// When it came on other days, moved to this day and counted from now.
    times: Vec<f64>,
    /// Those that are still ahead, once it is known not to have come.
    ahead: Option<Vec<f64>>,
    spread: f64,
}

impl Punctuality {
    /// None if there are too few. A signal that nothing has looked for yet is not known to be missing.
    pub fn of(times: Vec<f64>, is_missing: bool) -> Option<Self> {
        let ahead = is_missing.then(|| times.iter().copied().filter(|time| *time > 0.0).collect());
        (times.len() >= LEAST_HISTORY).then(|| Self { spread: spread(times.iter().copied()), ahead, times })
    }

    pub fn usual(&self) -> f64 {
        median(self.times.iter().copied())
    }

    /// Clearly later than it has ever been, so that history says nothing of when it will come.
    pub fn is_overdue(&self) -> bool {
        self.ahead.is_some() && self.lateness() > self.spread.max(LEAST_MARGIN)
    }

    /// Seconds since the latest that it has ever come.
    pub fn lateness(&self) -> f64 {
        -quantile(self.times.iter().copied(), 1.0)
    }

    /// Now, if it is overdue.
    pub fn draw(&self, random: &mut ChaCha8Rng) -> f64 {
        let mut near = |times: &[f64]| pick(times, random) + self.spread * blur(times.len()).min(1.0) * normal(random);
        match self.ahead.as_deref() {
            None => near(&self.times).max(0.0),
            Some([]) if self.is_overdue() => 0.0,
            Some([]) => -self.usual() * random.random::<f64>(),
            Some(ahead) => near(ahead).abs(),
        }
    }
}
