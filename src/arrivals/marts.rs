//! Each mart: what it is, how it has kept its promises, and how good its forecasts have been.

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::Serialize;

use super::agenda::Agenda;
use super::board::{Record, project_of, records};
use super::evidence::Evidence;
use crate::context::Context;
use crate::model::arrival::Forecast;
use crate::model::error::Result;
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;
use crate::model::table::TableName;
use crate::model::wording::{count, seconds};

const ARRIVALS_JUDGED: i64 = 60;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MartSummary {
    pub name: String,
    pub title: String,
    pub description: Option<String>,
    /// In words.
    pub promise: Option<String>,
    pub data_as_of: Option<NaiveDate>,
    pub data_loaded_at: Option<Moment>,
    pub record: Record,
    pub accuracy: Accuracy,
    /// Whether each start has a promise of its own, so that a timetable cannot list them.
    #[serde(skip)]
    pub is_by_start: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct MartInFull {
    #[serde(flatten)]
    pub summary: MartSummary,
    /// Newest first.
    pub history: Vec<PastPromise>,
    /// Null for those who are not signed in.
    pub internals: Option<Internals>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Internals {
    pub owner: Option<String>,
    /// The job or batch whose starts it goes by.
    pub batch: Option<String>,
    pub support: Vec<String>,
    pub tables: Vec<MartTable>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct MartTable {
    pub name: TableName,
    pub data_as_of: Option<NaiveDate>,
    pub data_loaded_at: Option<Moment>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PastPromise {
    pub business_date: NaiveDate,
    pub promised_at: Option<Moment>,
    pub arrived_at: Option<Moment>,
    pub kept: Option<bool>,
    /// What was forecast half way through its load.
    pub forecast: Option<Forecast>,
}

/// Of the forecasts that were made half way through the latest loads.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Accuracy {
    pub forecasts: i64,
    /// The arrivals that fell in their range.
    pub in_range: i64,
    pub mean_error_seconds: Option<f64>,
}

/// Empty where nothing is live.
pub fn list(context: &Context, environment: &str) -> Result<Vec<MartSummary>> {
    context.lately(format!("the marts of {environment}"), || summaries(context, environment))
}

fn summaries(context: &Context, environment: &str) -> Result<Vec<MartSummary>> {
    let Some(project) = context.in_force(environment)? else { return Ok(Vec::new()) };
    let evidence = Evidence::read(context, &project, environment)?;
    let records = records(&evidence, None)?;
    Agenda::all(&project, environment)
        .iter()
        .map(|agenda| Ok(describe(&evidence, agenda, records.get(agenda.name))?.0))
        .collect()
}

pub fn show(context: &Context, environment: &str, name: &str) -> Result<MartInFull> {
    let project = project_of(context, environment)?;
    let (agenda, evidence) =
        (Agenda::of(&project, environment, name, project.mart(name)?), Evidence::read(context, &project, environment)?);
    let (summary, history) = describe(&evidence, &agenda, records(&evidence, Some(name))?.get(name))?;
    let table = |name: &TableName| {
        let latest = evidence.freshness(std::slice::from_ref(name));
        MartTable {
            name: name.clone(),
            data_as_of: latest.map(|latest| latest.business_date),
            data_loaded_at: latest.map(|latest| latest.at),
        }
    };
    let internals = (!context.is_anonymous()).then(|| Internals {
        owner: agenda.mart.owner.clone(),
        batch: agenda.carrier.map(str::to_owned),
        support: agenda.mart.support.clone(),
        tables: agenda.mart.tables.iter().map(table).collect(),
    });
    Ok(MartInFull { summary, history, internals })
}

fn describe(
    evidence: &Evidence<'_>,
    agenda: &Agenda<'_>,
    record: Option<&Record>,
) -> Result<(MartSummary, Vec<PastPromise>)> {
    let rows = evidence
        .ask(|db, environment| db.promises_of(environment, agenda.name, evidence.midnight(32), ARRIVALS_JUDGED))?;
    let decided =
        rows.into_iter().filter(|row| row.arrived_at.is_some() || row.kept.is_some()).map(|row| PastPromise {
            business_date: row.business_date,
            promised_at: row.promised_at,
            arrived_at: row.arrived_at,
            kept: row.kept,
            forecast: row.arrived_at.and(row.forecasts.0.first().copied()),
        });
    let (history, freshness): (Vec<PastPromise>, _) = (decided.collect(), evidence.freshness(&agenda.mart.tables));
    let summary = MartSummary {
        name: agenda.name.to_owned(),
        title: agenda.title(),
        description: agenda.mart.description.clone(),
        promise: agenda.rhythm.promise.map(|promise| promise.in_words(agenda.rhythm.zone)),
        data_as_of: freshness.map(|freshness| freshness.business_date),
        data_loaded_at: freshness.map(|freshness| freshness.at),
        record: record.copied().unwrap_or_default(),
        accuracy: Accuracy::of(&history),
        is_by_start: agenda.rhythm.is_by_start(),
    };
    Ok((summary, history))
}

impl Accuracy {
    fn of(history: &[PastPromise]) -> Self {
        let judged: Vec<(Forecast, Moment)> =
            history.iter().filter_map(|past| past.forecast.zip(past.arrived_at)).collect();
        let errors: f64 = judged.iter().map(|(forecast, at)| at.seconds_after(forecast.expected_at).abs()).sum();
        Self {
            forecasts: judged.len() as i64,
            in_range: judged.iter().filter(|(forecast, at)| (forecast.earliest..=forecast.latest).contains(at)).count()
                as i64,
            mean_error_seconds: (!judged.is_empty()).then(|| errors / judged.len() as f64),
        }
    }

    pub fn in_words(&self) -> String {
        self.mean_error_seconds.map_or("None judged yet".to_owned(), |error| {
            format!(
                "{} off on average; {} of {} in range",
                seconds(error),
                self.in_range,
                count(self.forecasts, "arrival")
            )
        })
    }
}

impl Tabular for MartSummary {
    const HEADINGS: &[&str] = &["name", "title", "promise", "data_as_of", "on_time", "forecasts"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.title.clone(),
            cell(self.promise.as_ref()),
            cell(self.data_as_of),
            self.record.in_words(),
            self.accuracy.in_words(),
        ]
    }
}
