//! A live mart's scorecard, which adds its record. It gates nothing.

use std::time::Duration;

use super::card::{Area, Check, Finding, Rule, Scorecard};
use super::subject::Subject;
use super::{availability, manageability, reliability};
use crate::context::Context;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::secret::url_encoded;
use crate::model::state::RunState;

const DAY: Duration = Duration::from_secs(24 * 3600);
const DAYS_SCORED: u32 = 30;
const WEEKS_OF_TREND: u32 = 8;
const LEAST_SHARE: f64 = 0.95;
/// A smaller difference from the 30 days before is steady.
const NOTICEABLE: f64 = 0.02;

const SUCCESS: Rule = Rule {
    area: Area::Reliability,
    name: "At least 95% of its runs succeed",
    remedy: "Mend what the failed runs have in common, or give a job that fails by chance `retries`.",
};
const ON_TIME: Rule = Rule {
    area: Area::Availability,
    name: "At least 95% of its promises are kept",
    remedy: "See its past arrivals and its critical path; start earlier, or promise later.",
};

/// Of one mart, or of all.
pub fn scorecard(context: &Context, environment: &str, only: Option<&str>) -> Result<Scorecard> {
    let project = context.live(environment)?;
    of_marts(
        context,
        environment,
        &only.map_or_else(|| project.marts.items.keys().map(String::as_str).collect(), |name| vec![name]),
    )
}

pub fn of_marts(context: &Context, environment: &str, names: &[&str]) -> Result<Scorecard> {
    context.lately(format!("the scorecard of {names:?} in {environment}"), || score(context, environment, names))
}

fn score(context: &Context, environment: &str, names: &[&str]) -> Result<Scorecard> {
    let (project, now, mut all) = (context.live(environment)?, context.repository.read(|db| db.now())?, Vec::new());
    for &name in names {
        let subject = Subject::mart(context, &project, environment, name)?;
        let (batch, since) = (project.supplies().carrier(name).unwrap_or_default(), now.before(DAY * DAYS_SCORED * 2));
        let (runs, promises) = context
            .repository
            .read(|db| Ok((db.outcomes(environment, batch, since)?, db.verdicts_on(environment, name, since)?)))?;
        let runs: Vec<_> = runs
            .into_iter()
            .filter(|(_, state)| state.is_done() || *state == RunState::Failed)
            .map(|(at, state)| (at, state.is_done()))
            .collect();
        let mut checks = vec![
            rate(&SUCCESS, &runs, now, "runs", format!("{}&name={}", subject.page("/runs"), url_encoded(batch))),
            rate(&ON_TIME, &promises, now, "promises", subject.page(&format!("/marts/{}", url_encoded(name)))),
        ];
        checks.extend(reliability::checks(&subject)?);
        checks.extend(availability::checks(&subject, &|job| {
            availability::usual(&subject, environment, job, |run| Some(run.sample?.seconds))
        })?);
        checks.extend(manageability::checks(&subject)?);
        all.extend(checks.into_iter().map(|check| Check {
            mart: Some(name.to_owned()),
            remedy: check.remedy.as_ref().map(|remedy| remedy.replace("TARGET", environment)),
            ..check
        }));
    }
    Ok(Scorecard::of(all))
}

fn rate(rule: &Rule, outcomes: &[(Moment, bool)], now: Moment, what: &str, link: String) -> Check {
    let tally = |days: std::ops::Range<u32>| {
        let own = || outcomes.iter().filter(|(at, _)| (DAY * days.start..DAY * days.end).contains(&now.since(*at)));
        Some((own().filter(|(_, is_good)| *is_good).count(), own().count())).filter(|(_, all)| *all > 0)
    };
    let share = |days| tally(days).map(|(good, all)| good as f64 / all as f64);
    let direction = match share(0..DAYS_SCORED)
        .zip(share(DAYS_SCORED..2 * DAYS_SCORED))
        .map(|(recent, earlier)| recent - earlier)
    {
        None => "there is no earlier month to compare",
        Some(change) if change > NOTICEABLE => "better than the month before",
        Some(change) if change < -NOTICEABLE => "worse than the month before",
        Some(_) => "steady",
    };
    let finding = tally(0..DAYS_SCORED).map(|(good, all)| Finding {
        passed: good as f64 >= LEAST_SHARE * all as f64,
        ..Finding::good(format!("{good} of {all} {what} in {DAYS_SCORED} days; {direction}"), link.clone())
    });
    let trend = (0..WEEKS_OF_TREND).rev().map(|week| share(week * 7..week * 7 + 7)).collect();
    Check {
        trend,
        ..rule.judge(finding, Finding::bad(format!("no {what} have been decided in {DAYS_SCORED} days"), link))
    }
}
