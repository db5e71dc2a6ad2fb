//! A backtest of the forecast on seeded, simulated histories, against the median finishing time of the last 14 days.
//!
//! Each night is forecast when half of its time has passed, from the nights before and from what can be seen by then.

#[allow(dead_code, unused_imports, reason = "the backtest uses a part of it, and none of its tests")]
#[path = "../../src/model/forecast/mod.rs"]
mod forecast;
mod warehouse;

use forecast::durations::{Expectation, Sample};
use forecast::signals::Punctuality;
use forecast::statistics::median;
use forecast::trials::{self, Job, Prospect, Range, Stage};
use warehouse::{Night, Warehouse};

const WAREHOUSES: u64 = 60;
const NIGHTS: usize = 120;
const FIRST_JUDGED: usize = 14;
/// As in the product.
const NIGHTS_REMEMBERED: usize = 60;

#[derive(Default)]
struct Score {
    nights: f64,
    error: f64,
    baseline_error: f64,
    in_range: f64,
    too_early: f64,
    without_forecast: f64,
}

fn main() {
    let first_seed: u64 = std::env::var("BACKROOM_BENCH_SEED").ok().and_then(|text| text.parse().ok()).unwrap_or(0);
    let (mut score, mut ratios) = (Score::default(), Vec::new());
    for seed in first_seed..first_seed + WAREHOUSES {
        let (mut warehouse, before) = (Warehouse::new(seed), (score.error, score.baseline_error));
        let nights: Vec<Night> = (0..NIGHTS).map(|day| warehouse.live_through(day)).collect();
        for (day, night) in nights.iter().enumerate().skip(FIRST_JUDGED) {
            let past: Vec<&Night> = nights[..day].iter().rev().take(NIGHTS_REMEMBERED).collect();
            score.add(
                night.finish,
                median(past.iter().take(14).map(|night| night.finish)),
                forecast_at(night.finish / 2.0, &warehouse, night, &past),
            );
        }
        ratios.push((score.error - before.0) / (score.baseline_error - before.1));
    }
    let Score { nights, error, baseline_error, in_range, too_early, without_forecast } = score;
    println!("Simulated: {nights} nights of {WAREHOUSES} warehouses, each forecast from half way");
    println!(
        "Mean error {:.1} min; the 14-day median's {:.1} min; ratio {:.2}",
        error / nights / 60.0,
        baseline_error / nights / 60.0,
        error / baseline_error
    );
    println!(
        "The 80% range holds {:.1}% of arrivals, and {:.1}% came after it",
        100.0 * in_range / nights,
        100.0 * too_early / nights
    );
    println!("{:.1}% had no forecast, and count as the median and as out of range", 100.0 * without_forecast / nights);
    ratios.sort_by(f64::total_cmp);
    println!("The ratio for one warehouse is from {:.2} to {:.2}", ratios[0], ratios[ratios.len() - 1]);
}

/// Gives seconds from the night's start. None where the board would say that the time is not known.
fn forecast_at(now: f64, warehouse: &Warehouse, night: &Night, past: &[&Night]) -> Option<Range> {
    let (mut network, mut prospects) = (warehouse.network.clone(), Vec::new());
    for (index, (task, own)) in network.tasks.iter_mut().zip(&night.tasks).enumerate() {
        let mut prospect = Prospect::default();
        if let Some(work) = &own.work {
            let samples: Vec<Sample> =
                past.iter().filter_map(|night| night.tasks[index].work.as_ref()).map(|work| work.sample).collect();
            let (stage, not_before) = work.seen_at(now, own.start)?;
            // A load's files are there once the signals before it have come.
            let bytes = (own.signals_came <= now).then_some(work.sample.bytes);
            task.is_running = matches!(stage, Stage::Running { .. });
            if matches!(stage, Stage::Done { .. }) {
                task.lanes.clear();
            }
            prospect = Prospect {
                not_before,
                signal: None,
                job: Some(Job { expectation: Expectation::of(&samples, night.date, bytes)?, run: 0, stage }),
            };
        } else if own.start > now {
            let times = past.iter().map(|night| night.tasks[index].start - now).collect();
            prospect.signal = Some(Punctuality::of(times, true).filter(|signal| !signal.is_overdue())?);
        }
        prospects.push(prospect);
    }
    let range = trials::forecast(&network, &prospects, &[(0..prospects.len()).collect()]).pop()?;
    Some(Range { early: now + range.early, middle: now + range.middle, late: now + range.late })
}

impl Score {
    fn add(&mut self, finish: f64, baseline: f64, range: Option<Range>) {
        self.nights += 1.0;
        self.error += (finish - range.map_or(baseline, |range| range.middle)).abs();
        self.baseline_error += (finish - baseline).abs();
        self.in_range += f64::from(range.is_some_and(|range| (range.early..=range.late).contains(&finish)));
        self.too_early += f64::from(range.is_some_and(|range| finish > range.late));
        self.without_forecast += f64::from(range.is_none());
    }
}
