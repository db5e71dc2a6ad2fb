//! Watches every promise by the clock: says once that it is at risk, late or met, and keeps its record.

use std::collections::BTreeMap;
use std::time::Duration;

use super::agenda::Agenda;
use super::board::Arrival;
use super::evidence::Evidence;
use super::forecasts::{Age, Outlook, outlooks};
use super::simulation::Doubt;
use super::supply::Position;
use crate::context::Context;
use crate::model::arrival::{ArrivalStatus, Forecast, MartNews};
use crate::model::error::Result;
use crate::model::event::Event;
use crate::model::moment::Moment;
use crate::model::promise::Due;
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::promises::PromiseRow;

/// An older promise is no longer followed.
const DAYS_FOLLOWED: i64 = 7;
/// A signal that is merely overdue wakes nobody until it has been for this share of the time left, or this long.
const GRACE_SHARE: u32 = 20;
const LONGEST_GRACE: Duration = Duration::from_secs(5 * 60);
const FORECASTS_APART: Duration = Duration::from_secs(1);

/// What one look has found about one promise.
struct Sighting {
    due: Due,
    news: MartNews,
    arrived_at: Option<Moment>,
    forecast: Option<Forecast>,
    /// One that has left the board is only recorded, so that an outage does not end in a flood of notices.
    is_on_board: bool,
    is_in_grace: bool,
}

/// Gives the next promised time, if there is one on the board.
pub fn look(context: &Context, project: &Project, environment: &str) -> Result<Option<Moment>> {
    if project.marts.items.is_empty() {
        return Ok(None);
    }
    let (mut evidence, agendas) = (Evidence::read(context, project, environment)?, Agenda::all(project, environment));
    let (now, today, oldest) = (evidence.now, evidence.midnight(0), evidence.midnight(-DAYS_FOLLOWED));
    let mut open: BTreeMap<String, Vec<PromiseRow>> = BTreeMap::new();
    for row in evidence.ask(|db, environment| db.open_promises(environment, oldest))? {
        open.entry(row.mart.clone()).or_default().push(row);
    }

    let (mut positions, mut sightings) = (Vec::new(), Vec::new());
    for agenda in &agendas {
        let last = evidence.ask(|db, environment| db.promises_of(environment, agenda.name, now, 1))?.pop();
        let mut followed = last.map_or(Ok(Vec::new()), |last| agenda.since(&evidence, last.listed_at.max(oldest)))?;
        followed.extend(
            open.get(agenda.name)
                .into_iter()
                .flatten()
                .filter_map(|row| agenda.rhythm.find(row.business_date, row.part)),
        );
        // A day from before the mart was first watched breaks no promise.
        let mut current = agenda.current(&mut evidence, false)?;
        current.retain(|due| due.listed_at >= today || due.is_of_a_start() || followed.contains(due));
        for due in followed.into_iter().filter(|due| !current.contains(due)) {
            let arrived_at = evidence.arrived_at(agenda.name, &agenda.mart.tables, &due)?;
            let arrival =
                Arrival::of(&evidence, &Position { agenda, due, lacks: Vec::new(), last_load: arrived_at }, None);
            sightings.push(Sighting { is_on_board: false, ..Sighting::of(&evidence, due, arrival) });
        }
        for due in current {
            positions.push(Position::of(&mut evidence, agenda, due)?);
        }
    }
    for (position, outlook) in positions.iter().zip(outlooks(&mut evidence, &positions, Age::New)?) {
        let forecast =
            outlook.filter(|outlook| outlook.doubt.is_none() && position.is_underway()).map(|outlook| outlook.forecast);
        let is_in_grace = match outlook.zip(position.due.promised_at) {
            Some((Outlook { doubt: Some(Doubt::Overdue(by)), forecast }, promised_at)) => {
                by < (promised_at.since(forecast.expected_at) / GRACE_SHARE).min(LONGEST_GRACE)
            }
            _ => false,
        };
        sightings.push(Sighting {
            forecast,
            is_in_grace,
            ..Sighting::of(&evidence, position.due, Arrival::of(&evidence, position, outlook))
        });
    }

    let changed: Vec<&Sighting> = context.repository.read(|db| {
        sightings.iter().filter_map(|sighting| Some(sighting.change(db, now).transpose()?.map(|_| sighting))).collect()
    })?;
    if !changed.is_empty() {
        context.repository.write(|db| changed.iter().try_for_each(|sighting| sighting.record(db, now)))?;
    }
    Ok(positions.iter().filter_map(|position| position.due.promised_at).filter(|at| *at >= now).min())
}

impl Sighting {
    fn of(evidence: &Evidence<'_>, due: Due, arrival: Arrival) -> Self {
        let Arrival {
            mart,
            title,
            business_date,
            status,
            promised_at,
            expected_at,
            waiting_for: reason,
            detail,
            run,
            arrived_at,
            ..
        } = arrival;
        let (environment, part) = (evidence.environment.to_owned(), due.part);
        let news = MartNews {
            environment,
            mart,
            title,
            business_date,
            part,
            status,
            was_delayed: false,
            promised_at,
            expected_at,
            reason,
            detail,
            run,
        };
        Self { due, news, arrived_at, forecast: None, is_on_board: true, is_in_grace: false }
    }

    /// Decides again in the writers' turn, since another server may have been quicker.
    fn record(&self, db: &mut Db<'_>, now: Moment) -> Result<()> {
        let Some((row, news)) = self.change(db, now)? else { return Ok(()) };
        db.save_promise(&row)?;
        news.map_or(Ok(()), |news| db.publish(&Event::MartChanged(news)))
    }

    fn change(&self, db: &mut Db<'_>, now: Moment) -> Result<Option<(PromiseRow, Option<MartNews>)>> {
        let (MartNews { environment, mart, status, .. }, Due { business_date, part, listed_at, promised_at, .. }) =
            (&self.news, self.due);
        let stored = db.promise(environment, mart, business_date, part)?;
        if stored.as_ref().is_some_and(|row| row.arrived_at.is_some()) {
            return Ok(None);
        }
        let (mut told, mut forecasts) = stored.clone().map(|row| (row.told, row.forecasts)).unwrap_or_default();
        let was_delayed = !told.0.is_empty();
        let is_news = match status {
            ArrivalStatus::Scheduled | ArrivalStatus::OnTime => false,
            ArrivalStatus::AtRisk => !was_delayed && !self.is_in_grace,
            ArrivalStatus::Late => self.is_on_board && !told.0.contains(status),
            ArrivalStatus::Arrived => {
                was_delayed || (self.is_on_board || stored.is_some()) && self.is_first_of_its_kind(db)?
            }
        };
        told.0.extend(is_news.then_some(*status));
        forecasts.0 = forecasts_kept(forecasts.0, self.forecast, self.arrived_at);
        let kept = promised_at.and_then(|promised| {
            self.arrived_at.map(|arrived| arrived <= promised).or((now > promised).then_some(false))
        });
        // Moving a promise that has been missed does not unmiss it.
        let kept = stored.as_ref().and_then(|row| row.kept).or(kept);
        let (environment, mart, arrived_at) = (environment.clone(), mart.clone(), self.arrived_at);
        let row = PromiseRow {
            environment,
            mart,
            business_date,
            part,
            listed_at,
            promised_at,
            arrived_at,
            kept,
            told,
            forecasts,
        };
        Ok((stored.as_ref() != Some(&row))
            .then(|| (row, is_news.then(|| MartNews { was_delayed, ..self.news.clone() }))))
    }

    /// Of a date's many starts, only the first arrival is news.
    fn is_first_of_its_kind(&self, db: &mut Db<'_>) -> Result<bool> {
        Ok(!self.due.is_of_a_start()
            || !db.has_arrived(&self.news.environment, &self.news.mart, self.due.business_date)?)
    }
}

/// They are kept ever further apart. In the end only the last one from the first half is needed, to be judged by.
fn forecasts_kept(mut kept: Vec<Forecast>, new: Option<Forecast>, arrived_at: Option<Moment>) -> Vec<Forecast> {
    let (Some(first), Some(last)) = (kept.first().map(|first| first.made_at), kept.last().map(|last| last.made_at))
    else {
        return Vec::from_iter(new);
    };
    if let Some(arrived_at) = arrived_at {
        let half_way = first.after(arrived_at.since(first) / 2);
        return Vec::from_iter(kept.into_iter().rfind(|forecast| forecast.made_at <= half_way));
    }
    kept.extend(new.filter(|new| new.made_at.since(last) >= (last.since(first) / 5).max(FORECASTS_APART)));
    kept
}
