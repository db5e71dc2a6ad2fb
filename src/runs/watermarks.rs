//! Shows and sets watermarks. They are kept in the warehouses, beside the rows that they account for.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::surroundings::Surroundings;
use crate::context::{Action, Context};
use crate::model::batch_id::BatchId;
use crate::model::column::column_name;
use crate::model::definition::job::Job;
use crate::model::definition::source::Watermark;
use crate::model::error::{Error, Result};
use crate::model::listing::{Tabular, cell};
use crate::model::moment::in_utc;
use crate::model::name::quoted_list;
use crate::model::param::check_value;
use crate::model::role::Right;
use crate::warehouse::open::{Session, open};
use crate::warehouse::watermarks::{self, Mark};

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Watermark")]
pub struct Standing {
    pub job: String,
    pub source: String,
    pub column: String,
    /// The next load takes the rows above it. None takes all.
    pub value: Option<String>,
    /// The load that has moved it there. None for its start, and where a person has set it.
    pub batch_id: Option<BatchId>,
    /// The table, and the values of parameters for which it is kept. None stands for all uses of the job.
    pub place: Option<String>,
}

/// Of one job, or of all.
pub fn list(context: &Context, environment: &str, only: Option<&str>) -> Result<Vec<Standing>> {
    context.require(Right::ReadLogs, Some(environment))?;
    let (project, mut all) = (context.live_or_valid(environment)?, Vec::new());
    only.map(|name| project.job(name)).transpose()?;
    let mut surroundings = Surroundings::new(context, &project, environment)?;
    for (name, job) in project.jobs.items.iter().filter(|(name, _)| only.is_none_or(|only| only == *name)) {
        let Some(connection) = job.connection().filter(|_| sources_of(job).next().is_some()) else { continue };
        let marks = surroundings.in_warehouse(connection, |warehouse, _| watermarks::of_job(warehouse, name))?;
        for (source, watermark) in sources_of(job) {
            let start = watermark.start.as_ref().map(|start| surroundings.fill(start).unwrap_or(start.clone()));
            let mut own: Vec<Mark> = marks.iter().filter(|mark| mark.source == *source).cloned().collect();
            if own.len() == 2 && own[0].place.is_empty() {
                own.remove(0);
            }
            own.extend(own.is_empty().then(|| Mark { column: column_name(&watermark.column), ..Mark::default() }));
            all.extend(own.into_iter().map(|Mark { place, column, value, batch_id, .. }| Standing {
                job: name.clone(),
                source: source.clone(),
                value: Some(value).filter(|value| !value.is_empty()).or(start.clone()),
                place: Some(place).filter(|place| !place.is_empty()),
                column,
                batch_id,
            }));
        }
    }
    Ok(all)
}

/// With no value, it goes back to its start. The change is on record before it is made.
pub fn set(
    context: &Context,
    environment: &str,
    (name, source): (&str, Option<&str>),
    value: Option<&str>,
) -> Result<Vec<Standing>> {
    context.require(Right::Override, Some(environment))?;
    let project = context.live_or_valid(environment)?;
    let (job, _) = project.job(name)?;
    let chosen: Vec<_> = sources_of(job).filter(|(own, _)| source.is_none_or(|source| source == *own)).collect();
    let [(source, watermark)] = chosen[..] else {
        return Err(Error::invalid(match Vec::from_iter(sources_of(job).map(|(own, _)| own)) {
            none if none.is_empty() => format!("the job `{name}` has no watermark"),
            all => format!("the job `{name}` has watermarks for {}; name one with --source", quoted_list(all)),
        }));
    };
    let (column, before) = (column_name(&watermark.column), list(context, environment, Some(name))?);
    let was = before
        .into_iter()
        .rfind(|standing| standing.source == *source && standing.column == column)
        .and_then(|standing| standing.value);
    value.map(|value| ensure_alike(value.trim(), was.as_deref())).transpose()?;

    let mut surroundings = Surroundings::new(context, &project, environment)?;
    let address = surroundings.in_warehouse(job.connection().unwrap_or_default(), |_, address| Ok(address.clone()))?;
    let action = Action { right: Right::Override, name: "watermark.set", object: name, environment: Some(environment) };
    context.change(action, |change| {
        change.detail = json!({ "source": source, "from": was, "to": value });
        Ok(())
    })?;
    let mark =
        Mark { source: source.clone(), column, value: value.unwrap_or_default().trim().to_owned(), ..Mark::default() };
    let _guise = context.as_job_user(environment)?;
    let warehouse = open(&address, &Session { label: "backroom", timezone: context.zone().name(), create: true });
    warehouse
        .and_then(|mut warehouse| watermarks::set(&mut *warehouse, name, &mark))
        .map_err(|error| surroundings.masked(error))?;
    list(context, environment, Some(name))
}

fn sources_of(job: &Job) -> impl Iterator<Item = (&String, &Watermark)> {
    job.load.iter().flat_map(|load| &load.from).filter_map(|(name, source)| Some((name, source.watermark.as_ref()?)))
}

fn ensure_alike(value: &str, was: Option<&str>) -> Result<()> {
    check_value(value)?;
    let sort = |text: &str| {
        text.parse::<f64>()
            .ok()
            .map(|_| "a number")
            .or(in_utc(text).map(|_| "a date or a time such as 2024-05-29 14:30:00"))
    };
    match was.and_then(sort) {
        _ if value.is_empty() => Err(Error::invalid("give a value, or --start")),
        Some(wanted) if sort(value) != Some(wanted) => {
            Err(Error::invalid(format!("this watermark is {wanted}, and `{value}` is not")))
        }
        _ => Ok(()),
    }
}

impl Tabular for Standing {
    const HEADINGS: &[&str] = &["job", "source", "column", "value", "batch_id", "place"];

    fn cells(&self) -> Vec<String> {
        let Self { job, source, column, value, batch_id, place } = self;
        vec![job.clone(), source.clone(), column.clone(), cell(value.as_ref()), cell(*batch_id), cell(place.as_ref())]
    }
}
