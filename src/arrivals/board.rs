//! The arrival board: how each promise stands.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::agenda::Agenda;
use super::evidence::Evidence;
use super::forecasts::{Age, Outlook, outlooks};
use super::simulation::Doubt;
use super::supply::Position;
use crate::context::Context;
use crate::model::arrival::{ArrivalStatus, Forecast};
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;
use crate::model::param::parse_date;
use crate::model::role::Right;
use crate::model::wording::{count, duration};
use crate::project::contents::Project;

pub const RECORD_DAYS: u64 = 30;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct BoardRequest {
    /// A business date. By default, what is due today and what is still missing from before.
    pub date: Option<String>,
    /// Only this mart. Without a date, its next promise is shown too.
    pub mart: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Arrival {
    pub mart: String,
    pub title: String,
    pub business_date: NaiveDate,
    pub status: ArrivalStatus,
    pub promised_at: Option<Moment>,
    /// Or when it arrived. Null where there is no forecast.
    pub expected_at: Option<Moment>,
    /// Four arrivals in five should fall between these two.
    pub earliest: Option<Moment>,
    pub latest: Option<Moment>,
    /// Whether there is no forecast because a job or a signal has too few runs behind it.
    pub too_little_history: bool,
    pub arrived_at: Option<Moment>,
    /// Its slot, if it has one.
    pub starts_at: Option<Moment>,
    /// In plain words. Empty once it has arrived.
    pub waiting_for: String,
    /// The latest business date that all the mart's tables have reached, and when they did.
    pub data_as_of: Option<NaiveDate>,
    pub data_loaded_at: Option<Moment>,
    pub record: Record,
    /// The outermost run that it waits for.
    pub run: Option<BatchId>,
    /// What it waits for, for those who may read logs.
    pub detail: Option<String>,
    #[serde(skip)]
    pub listed_at: Moment,
}

/// The promises that were watched and decided in the last 30 days.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Record {
    pub kept: i64,
    pub broken: i64,
}

/// What is in force, or where nothing is live, why there is no board.
pub(super) fn project_of(context: &Context, environment: &str) -> Result<Arc<Project>> {
    context
        .in_force(environment)?
        .ok_or_else(|| Error::conflict(format!("no release is live in `{environment}`, so nothing is promised there")))
}

/// Whether people who are not signed in may see it. That is a setting of the service, so it needs no release.
pub fn is_public(context: &Context, environment: &str) -> bool {
    let working = context.in_force(context.settings.first_environment()).ok().flatten();
    working.is_some_and(|project| project.settings.public_board) && environment == context.furthest_environment()
}

/// What is delayed comes first, and the rest by its time. Empty where nothing is live.
pub fn board(context: &Context, environment: &str, request: &BoardRequest) -> Result<Vec<Arrival>> {
    let mut arrivals = context
        .lately(format!("the board of {environment}, {request:?}"), || in_full(context, environment, request))?;
    let may_read_logs = context.may(Right::ReadLogs, Some(environment));
    for arrival in &mut arrivals {
        arrival.run.take_if(|_| context.is_anonymous());
        arrival.detail.take_if(|_| !may_read_logs);
    }
    Ok(arrivals)
}

fn in_full(context: &Context, environment: &str, request: &BoardRequest) -> Result<Vec<Arrival>> {
    let date = request.date.as_deref().map(parse_date).transpose()?;
    date.map(crate::runs::start::check_date).transpose()?;
    let Some(project) = context.in_force(environment)? else { return Ok(Vec::new()) };
    let (mut evidence, agendas) =
        (Evidence::read(context, &project, environment)?, agendas(&project, environment, request.mart.as_deref())?);
    let mut positions = Vec::new();
    for agenda in &agendas {
        let dues = match date {
            Some(date) => agenda.on(&evidence, date)?,
            None => agenda.current(&mut evidence, request.mart.is_some())?,
        };
        for due in dues {
            positions.push(Position::of(&mut evidence, agenda, due)?);
        }
    }
    let (outlooks, records) = (
        outlooks(&mut evidence, &positions, if context.is_server { Age::Recent } else { Age::New })?,
        records(&evidence, None)?,
    );
    let shown = positions.iter().zip(outlooks).map(|(position, outlook)| {
        let arrival = Arrival::of(&evidence, position, outlook);
        Arrival { record: records.get(position.agenda.name).copied().unwrap_or_default(), ..arrival }
    });
    let mut arrivals: Vec<Arrival> = shown.collect();
    arrivals.sort_by_key(|arrival| (!arrival.status.is_delayed(), arrival.listed_at));
    Ok(arrivals)
}

pub(super) fn agendas<'a>(project: &'a Project, environment: &str, only: Option<&'a str>) -> Result<Vec<Agenda<'a>>> {
    only.map_or_else(
        || Ok(Agenda::all(project, environment)),
        |name| Ok(vec![Agenda::of(project, environment, name, project.mart(name)?)]),
    )
}

/// Of one mart, or else of each.
pub(super) fn records(evidence: &Evidence<'_>, mart: Option<&str>) -> Result<HashMap<String, Record>> {
    let since = evidence.now.before(Duration::from_secs(RECORD_DAYS * 24 * 3600));
    let mut records = HashMap::<String, Record>::new();
    for (mart, kept, count) in evidence.ask(|db, environment| db.promises_kept(environment, mart, since))? {
        match kept {
            Some(true) => records.entry(mart).or_default().kept = count,
            Some(false) => records.entry(mart).or_default().broken = count,
            None => {}
        }
    }
    Ok(records)
}

impl Arrival {
    pub(super) fn of(evidence: &Evidence<'_>, position: &Position<'_>, outlook: Option<Outlook>) -> Self {
        let (Position { agenda, due, lacks, last_load }, now) = (position, evidence.now);
        let (arrived_at, doubt) = (last_load.filter(|_| lacks.is_empty()), outlook.and_then(|outlook| outlook.doubt));
        let is_overdue = matches!(doubt, Some(Doubt::Overdue(_)));
        // Even in doubt, the forecast is a lower bound.
        let will_miss =
            |promised_at| is_overdue || outlook.is_some_and(|outlook| outlook.forecast.expected_at > promised_at);
        let status = match due.promised_at {
            _ if arrived_at.is_some() => ArrivalStatus::Arrived,
            Some(promised_at) if now > promised_at => ArrivalStatus::Late,
            promised_at if position.has_obstacle() || promised_at.is_some_and(will_miss) => ArrivalStatus::AtRisk,
            _ if position.is_underway() || last_load.is_some() => ArrivalStatus::OnTime,
            _ => ArrivalStatus::Scheduled,
        };
        let forecast = |time: fn(Forecast) -> Moment| {
            outlook.filter(|_| doubt.is_none()).map(|outlook| time(outlook.forecast).max(now))
        };
        let (tables, freshness) = (agenda.mart.tables.len(), evidence.freshness(&agenda.mart.tables));
        Self {
            mart: agenda.name.to_owned(),
            title: agenda.title(),
            business_date: due.business_date,
            status,
            promised_at: due.promised_at,
            expected_at: arrived_at.or(forecast(|forecast| forecast.expected_at)),
            earliest: forecast(|forecast| forecast.earliest),
            latest: forecast(|forecast| forecast.latest),
            too_little_history: doubt == Some(Doubt::TooLittleHistory),
            arrived_at,
            starts_at: due.starts_at,
            waiting_for: cell(
                lacks
                    .first()
                    .map(|lack| lack.reason.in_words((tables - lacks.len(), tables), is_overdue, status.is_delayed())),
            ),
            data_as_of: freshness.map(|freshness| freshness.business_date),
            data_loaded_at: freshness.map(|freshness| freshness.at),
            record: Record::default(),
            run: lacks.iter().find_map(|lack| lack.run),
            detail: lacks.first().and_then(|lack| lack.detail.clone()),
            listed_at: due.listed_at,
        }
    }

    /// What it waits for, or how long after its promise it came.
    pub fn remark(&self) -> String {
        let Some(delay) =
            self.arrived_at.zip(self.promised_at).map(|(came, due)| came.since(due)).filter(|delay| !delay.is_zero())
        else {
            return self.waiting_for.clone();
        };
        let delay = match delay.as_secs() / 60 {
            0 => "less than a minute".to_owned(),
            minutes @ ..60 => count(minutes as i64, "minute"),
            _ => duration(delay),
        };
        format!("It came {delay} after its promised time.")
    }

    /// What stands in place of an expected time.
    pub fn no_forecast(&self) -> &'static str {
        if self.too_little_history { "Too little history" } else { "Not known" }
    }
}

impl Record {
    pub fn in_words(&self) -> String {
        match self.kept + self.broken {
            0 => "No record yet".to_owned(),
            all => format!("{} of {all}", self.kept),
        }
    }
}

impl Tabular for Arrival {
    const HEADINGS: &[&str] = &[
        "mart",
        "title",
        "business_date",
        "status",
        "promised_at",
        "expected_at",
        "earliest",
        "latest",
        "waiting_for",
        "data_as_of",
        "on_time",
    ];

    fn cells(&self) -> Vec<String> {
        let what = [self.mart.clone(), self.title.clone(), self.business_date.to_string(), self.status.to_string()];
        let times = [self.promised_at, self.expected_at, self.earliest, self.latest].map(cell);
        [&what[..], &times, &[self.waiting_for.clone(), cell(self.data_as_of), self.record.in_words()]].concat()
    }
}
