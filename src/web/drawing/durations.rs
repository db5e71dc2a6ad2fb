//! How long each of a definition's latest runs took, oldest on the left.

use std::time::Duration;

use crate::runs::history::RunSummary;

const HEIGHT: f64 = 80.0;
const PITCH: usize = 16;

pub struct Durations<'a> {
    pub columns: Vec<Column<'a>>,
    pub longest: Duration,
    pub width: usize,
    pub height: f64,
}

pub struct Column<'a> {
    pub run: &'a RunSummary,
    pub x: usize,
    pub y: f64,
    pub height: f64,
}

impl<'a> Durations<'a> {
    /// `runs` are newest first. One run is no trend, and gives none.
    pub fn of(runs: &'a [RunSummary]) -> Option<Self> {
        let timed: Vec<_> = runs.iter().rev().filter_map(|run| Some((run, run.duration()?))).collect();
        let longest = timed.iter().map(|(_, took)| *took).max().filter(|took| timed.len() > 1 && !took.is_zero())?;
        let column = |(index, (run, took)): (usize, &(&'a RunSummary, Duration))| {
            let height = (took.div_duration_f64(longest) * HEIGHT).round().max(2.0);
            Column { run, x: index * PITCH, y: HEIGHT - height, height }
        };
        Some(Self {
            columns: timed.iter().enumerate().map(column).collect(),
            longest,
            width: timed.len() * PITCH,
            height: HEIGHT,
        })
    }
}
