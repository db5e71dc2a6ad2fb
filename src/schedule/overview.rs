//! Schedules and triggers as people and programs read them.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{NaiveDate, NaiveDateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::model::error::{Error, Result};
use crate::model::listing::{Page, Paging, Tabular, cell};
use crate::model::moment::Moment;
use crate::model::name::hint;
use crate::model::timetable::Timetable;
use crate::model::window::Window;
use crate::model::words::words;
use crate::project::contents::Project;
use crate::repository::schedules::{Pause, ScheduleRow};
pub use crate::repository::slots::PastSlot;
use crate::runs::catalog::{last_run, last_runs};
use crate::runs::history::{RunSummary, withhold};

const DEFAULT_PREVIEW: usize = 10;
const MAX_PREVIEW: usize = 100_000;

/// A batch that starts by itself.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Scheduled {
    pub name: String,
    pub state: ScheduleState,
    /// When it starts, in words.
    pub starts: String,
    pub cron: Option<String>,
    pub catch_up: Option<String>,
    pub pause: Option<Pause>,
    pub next: Option<Coming>,
    /// Why its trigger cannot look, or has passed something over.
    pub problem: Option<String>,
    pub last_run: Option<RunSummary>,
}

words! {
    pub enum ScheduleState {
        Active,
        Paused,
        /// The environment is not `scheduled`, or has no release.
        Off,
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Coming {
    pub at: Moment,
    /// The same instant, in the schedule's zone.
    pub local: String,
    pub business_date: NaiveDate,
    pub window_start: NaiveDateTime,
    pub window_end: NaiveDateTime,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct PreviewRequest {
    /// An instant. By default now.
    pub after: Option<String>,
    /// By default 10.
    pub count: Option<usize>,
}

pub fn list(context: &Context, environment: &str, paging: &Paging) -> Result<Page<Scheduled>> {
    let mut page = paging.slice(each(context, &*context.shown(environment)?, environment)?)?;
    let mut last = last_runs(context, environment, page.items.iter().map(|scheduled| scheduled.name.as_str()))?;
    page.items.iter_mut().for_each(|scheduled| scheduled.last_run = last.remove(&scheduled.name));
    Ok(page)
}

/// Without their last runs.
pub fn all(context: &Context, environment: &str) -> Result<Vec<Scheduled>> {
    Ok(each(context, &*context.shown(environment)?, environment)?.collect())
}

fn each(context: &Context, project: &Project, environment: &str) -> Result<impl Iterator<Item = Scheduled>> {
    let (rows, is_on) =
        (context.repository.read(|db| db.halted_schedules(environment))?, is_in_force(context, project, environment));
    let mut rows: HashMap<String, ScheduleRow> = rows.into_iter().map(|row| (row.name.clone(), row)).collect();
    let names = project.batches.items.keys().filter(|name| project.starts_by_itself(name));
    Ok(names.map(move |name| describe(context, project, (environment, is_on), name, rows.remove(name))))
}

pub fn show(context: &Context, environment: &str, name: &str) -> Result<Scheduled> {
    let (project, row) =
        (project_with(context, environment, name)?, context.repository.read(|db| db.schedule(environment, name))?);
    Ok(Scheduled {
        last_run: last_run(context, environment, name)?,
        ..describe(context, &project, (environment, is_in_force(context, &project, environment)), name, Some(row))
    })
}

/// What the rules call for, whether or not the schedule is in force.
pub fn preview(context: &Context, environment: &str, name: &str, request: &PreviewRequest) -> Result<Vec<Coming>> {
    let project = context.live_or_valid(environment)?;
    let timetable = project.timetable(name).ok_or_else(|| has_none(&project, name, "[schedule]"))?;
    let after = request.after.as_deref().map_or(Ok(Utc::now().into()), |text| Moment::parse(text, timetable.zone))?;
    match request.count.unwrap_or(DEFAULT_PREVIEW) {
        count @ ..=MAX_PREVIEW => Ok(coming(&timetable, after).take(count).collect()),
        _ => Err(Error::invalid(format!("`count` is at most {MAX_PREVIEW}"))),
    }
}

/// Newest first.
pub fn past_slots(context: &Context, environment: &str, name: &str, paging: &Paging) -> Result<Page<PastSlot>> {
    project_with(context, environment, name)?;
    context.repository.read(|db| db.slots(environment, name, paging))
}

pub fn is_in_force(context: &Context, project: &Project, environment: &str) -> bool {
    project.is_scheduled(environment) && context.has_anything_live(environment)
}

fn project_with(context: &Context, environment: &str, name: &str) -> Result<Arc<Project>> {
    let project = context.standing(environment)?;
    if project.starts_by_itself(name) {
        Ok(project)
    } else {
        Err(has_none(&project, name, "[schedule] and no [trigger]"))
    }
}

fn has_none(project: &Project, name: &str, what: &str) -> Error {
    match project.is_runnable(name) {
        true => Error::not_found(format!("`{name}` has no {what}")),
        false => Error::not_found(format!("unknown batch `{name}`{}", hint(name, project.batches.files.keys()))),
    }
}

fn coming<'a>(timetable: &'a Timetable<'a>, after: Moment) -> impl Iterator<Item = Coming> {
    timetable.starts_after(after).flatten().map(|slot| {
        let Window { start, end } = timetable.window(&slot);
        Coming {
            at: slot.at,
            local: slot.at.local(timetable.zone),
            business_date: slot.business_date,
            window_start: start,
            window_end: end,
        }
    })
}

fn describe(
    context: &Context,
    project: &Project,
    (environment, is_in_force): (&str, bool),
    name: &str,
    row: Option<ScheduleRow>,
) -> Scheduled {
    let (pause, mut problem) = row.map_or((None, None), |row| (row.pause.0, row.problem));
    withhold(context, environment, &mut problem);
    let state = match is_in_force {
        _ if pause.is_some() => ScheduleState::Paused,
        true => ScheduleState::Active,
        false => ScheduleState::Off,
    };
    let timetable = project.timetable(name);
    let by_signal = project.trigger_of(name).map(|signal| format!("On {}", signal.in_words()));
    let starts: Vec<String> = timetable.iter().map(Timetable::in_words).chain(by_signal).collect();
    Scheduled {
        name: name.to_owned(),
        state,
        starts: starts.join(". "),
        cron: timetable.as_ref().map(|timetable| timetable.schedule.cron.clone()),
        catch_up: timetable.as_ref().map(|timetable| timetable.schedule.catch_up.to_string()),
        next: timetable
            .as_ref()
            .filter(|_| state == ScheduleState::Active)
            .and_then(|timetable| coming(timetable, Utc::now().into()).next()),
        pause,
        problem,
        last_run: None,
    }
}

impl Tabular for Scheduled {
    const HEADINGS: &[&str] = &["name", "state", "starts", "next", "last_run", "remark"];

    fn cells(&self) -> Vec<String> {
        let pause = self.pause.as_ref().map(|pause| {
            format!("paused by {}{}", pause.by, cell(pause.reason.as_ref().map(|why| format!(": {why}"))))
        });
        vec![
            self.name.clone(),
            self.state.to_string(),
            self.starts.clone(),
            cell(self.next.as_ref().map(|next| &next.local)),
            cell(self.last_run.as_ref().map(|run| format!("{} {}", run.id, run.state))),
            cell(self.problem.clone().or(pause)),
        ]
    }
}

impl Tabular for Coming {
    const HEADINGS: &[&str] = &["starts", "in_utc", "business_date", "window_start", "window_end"];

    fn cells(&self) -> Vec<String> {
        let (start, end) = (self.window_start.to_string(), self.window_end.to_string());
        vec![self.local.clone(), self.at.naive().to_string(), self.business_date.to_string(), start, end]
    }
}
