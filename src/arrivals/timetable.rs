//! What is promised over some days, without forecasts.

use chrono::{Days, NaiveDate, Utc};
use chrono_tz::Tz;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::agenda::Agenda;
use super::board::agendas;
use super::evidence::Evidence;
use crate::context::Context;
use crate::model::arrival::ArrivalStatus;
use crate::model::error::Result;
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;
use crate::model::param::parse_date;
use crate::model::promise::Due;
use crate::runs::start::check_date;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct WeekRequest {
    /// The first of the seven days. By default today.
    pub from: Option<String>,
    /// Only this mart.
    pub mart: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "TimetableEntry")]
pub struct Fixture {
    pub mart: String,
    pub title: String,
    pub business_date: NaiveDate,
    /// Tells apart the promises of one date.
    pub part: i64,
    pub promised_at: Option<Moment>,
    pub arrived_at: Option<Moment>,
    /// `arrived`, `late` or `scheduled`. Null for a past day on which the mart was not watched.
    pub status: Option<ArrivalStatus>,
    #[serde(skip)]
    pub listed_at: Moment,
}

/// Seven days by the clock of this zone, and their promises.
pub fn week(
    context: &Context,
    environment: &str,
    request: &WeekRequest,
    zone: Tz,
) -> Result<(Vec<NaiveDate>, Vec<Fixture>)> {
    let first = request.from.as_deref().map_or(Ok(Moment::from(Utc::now()).date_in(zone)), parse_date)?;
    check_date(first)?;
    let span = (Moment::midnight(first, zone), Moment::midnight(first + Days::new(7), zone));
    let question = format!("the timetable of {environment}, {span:?}, {:?}", request.mart);
    let promises = context.lately(question, || fixtures(context, environment, request.mart.as_deref(), span))?;
    Ok((first.iter_days().take(7).collect(), promises))
}

/// By mart, and then by time. A mart that is promised after each of many starts has none.
pub fn fixtures(
    context: &Context,
    environment: &str,
    only: Option<&str>,
    (from, until): (Moment, Moment),
) -> Result<Vec<Fixture>> {
    let Some(project) = context.in_force(environment)? else { return Ok(Vec::new()) };
    let (mut evidence, mut fixtures) = (Evidence::read(context, &project, environment)?, Vec::new());
    for agenda in agendas(&project, environment, only)?.iter().filter(|agenda| !agenda.rhythm.is_by_start()) {
        for due in agenda.rhythm.from(from).take_while(|due| due.listed_at < until) {
            fixtures.push(fixture(&mut evidence, agenda, &due)?);
        }
    }
    Ok(fixtures)
}

fn fixture(evidence: &mut Evidence<'_>, agenda: &Agenda<'_>, due: &Due) -> Result<Fixture> {
    let Due { business_date, part, promised_at, listed_at, .. } = *due;
    let arrived_at = evidence.arrived_at(agenda.name, &agenda.mart.tables, due)?;
    let status = match promised_at {
        _ if arrived_at.is_some() => Some(ArrivalStatus::Arrived),
        _ if listed_at < evidence.midnight(0) && (promised_at.is_none() || !agenda.is_watched(evidence, due)?) => None,
        Some(promised_at) if promised_at < evidence.now => Some(ArrivalStatus::Late),
        _ => Some(ArrivalStatus::Scheduled),
    };
    Ok(Fixture {
        mart: agenda.name.to_owned(),
        title: agenda.title(),
        business_date,
        part,
        promised_at,
        arrived_at,
        status,
        listed_at,
    })
}

impl Tabular for Fixture {
    const HEADINGS: &[&str] = &["mart", "title", "business_date", "promised_at", "arrived_at", "status"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.mart.clone(),
            self.title.clone(),
            self.business_date.to_string(),
            cell(self.promised_at),
            cell(self.arrived_at),
            cell(self.status),
        ]
    }
}
