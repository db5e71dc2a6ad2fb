//! One chart of columns for each figure of a job's latest runs, oldest on the left.

use crate::model::state::RunKind;
use crate::model::wording::{bytes, number, seconds};
use crate::monitor::measures::Measure;

pub const RUNS_DRAWN: i64 = 40;
const HEIGHT: f64 = 60.0;
const PITCH: usize = 10;
const FEWEST_PLACES: usize = 12;

type Spell = fn(f64) -> String;

const AMOUNT: Spell = |value| number(value.round() as i64);
const SIZE: Spell = |value| bytes(value as i64);
/// In the order of a measure's figures.
const FIGURES: [(&str, Spell); 11] = [
    ("Duration", seconds),
    ("Rows read a second", AMOUNT),
    ("Rows written a second", AMOUNT),
    ("Bytes read a second", SIZE),
    ("CPU time", seconds),
    ("Peak memory", SIZE),
    ("I/O read", SIZE),
    ("I/O written", SIZE),
    ("Wait for a slot", seconds),
    ("Wait for a signal", seconds),
    ("Wait for locks", seconds),
];

pub struct Chart<'a> {
    pub title: &'static str,
    pub latest: String,
    /// None if it has always been zero.
    pub most: Option<String>,
    pub width: usize,
    pub columns: Vec<Column<'a>>,
}

pub struct Column<'a> {
    pub run: &'a Measure,
    pub value: String,
    pub x: usize,
    pub y: f64,
    pub height: f64,
}

/// `runs` are newest first. A batch has only the figures that it has ever had.
pub fn charts(runs: &[Measure], kind: RunKind) -> Vec<Chart<'_>> {
    let chart = |(index, (title, spell)): (usize, (&'static str, Spell))| {
        let most = runs.iter().map(|run| run.figures()[index]).fold(0.0, f64::max);
        let column = |(place, run)| {
            let value = Measure::figures(run)[index];
            let height = (value / most * HEIGHT).round().max(1.0);
            Column { run, value: spell(value), x: place * PITCH, y: HEIGHT - height, height }
        };
        let (latest, columns) =
            (spell(runs.first()?.figures()[index]), runs.iter().rev().enumerate().map(column).collect());
        (most > 0.0 || kind != RunKind::Batch).then(|| Chart {
            title,
            latest,
            most: (most > 0.0).then(|| spell(most)),
            width: runs.len().max(FEWEST_PLACES) * PITCH,
            columns,
        })
    };
    FIGURES.into_iter().enumerate().filter_map(chart).collect()
}
