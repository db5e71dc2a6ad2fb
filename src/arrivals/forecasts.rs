//! The forecast for each promise. A server's watcher makes them, and its pages use those that are recent.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::NaiveDate;

use super::evidence::Evidence;
use super::simulation::{Doubt, simulate};
use super::supply::{Origin, Position};
use crate::model::arrival::Forecast;
use crate::model::error::Result;

const GOOD_FOR: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug)]
pub struct Outlook {
    pub forecast: Forecast,
    pub doubt: Option<Doubt>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Age {
    Recent,
    New,
}

/// The snapshot, the environment and the mart; the promise; and where its tables are to come from.
type Question = ([String; 3], (NaiveDate, i64), Vec<Origin>);

static RECENT: LazyLock<Mutex<HashMap<Question, Outlook>>> = LazyLock::new(Mutex::default);

/// None for a promise that has been met, or that nothing is going to meet.
pub fn outlooks(evidence: &mut Evidence<'_>, positions: &[Position<'_>], age: Age) -> Result<Vec<Option<Outlook>>> {
    let now = evidence.now;
    let question = |Position { agenda, due, lacks, .. }: &Position<'_>| {
        let mut origins = lacks
            .iter()
            .map(|lack| lack.origin.clone())
            .collect::<Option<Vec<_>>>()
            .filter(|origins| !origins.is_empty())?;
        origins.sort();
        origins.dedup();
        Some((
            [&evidence.project.snapshot.id, evidence.environment, agenda.name].map(str::to_owned),
            (due.business_date, due.part),
            origins,
        ))
    };
    let questions: Vec<Option<Question>> = positions.iter().map(question).collect();
    let mut outlooks: Vec<Option<Outlook>> = {
        let mut recent = recent();
        recent.retain(|_, outlook| now.since(outlook.forecast.made_at) < GOOD_FOR);
        questions
            .iter()
            .map(|question| recent.get(question.as_ref()?).copied().filter(|_| age == Age::Recent))
            .collect()
    };
    let open: Vec<usize> =
        (0..positions.len()).filter(|index| questions[*index].is_some() && outlooks[*index].is_none()).collect();
    if !open.is_empty() {
        let ranges = simulate(evidence, &open.iter().map(|index| &positions[*index]).collect::<Vec<_>>())?;
        for (index, (range, doubt)) in open.into_iter().zip(ranges) {
            let [earliest, expected_at, latest] =
                [range.early, range.middle, range.late].map(|seconds| now.shifted(seconds));
            outlooks[index] =
                Some(Outlook { forecast: Forecast { made_at: now, earliest, expected_at, latest }, doubt });
            recent().extend(questions[index].clone().zip(outlooks[index]));
        }
    }
    Ok(outlooks)
}

fn recent() -> MutexGuard<'static, HashMap<Question, Outlook>> {
    RECENT.lock().unwrap_or_else(PoisonError::into_inner)
}
