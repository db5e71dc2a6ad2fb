//! Past and coming runs by business date.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use chrono::{Datelike, NaiveDate, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::overview::is_in_force;
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;
use crate::model::param::parse_date;
use crate::model::state::RunState;
use crate::model::timetable::catch_up::SkipReason;
use crate::model::wording::excerpt;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct CalendarRequest {
    /// As `2024-05`. By default this month.
    pub month: Option<String>,
    /// One business date, in place of a month.
    pub date: Option<String>,
}

/// The runs of one job or batch that share a business date and a state, or its slots that were skipped or will come.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "CalendarEntry")]
pub struct Entry {
    pub business_date: NaiveDate,
    pub name: String,
    /// None for what is still to come.
    pub state: Option<RunState>,
    /// How many. For what is to come, how many the schedule has in a day.
    pub count: i64,
    /// The latest of the runs.
    pub run: Option<BatchId>,
    /// The first of the coming starts.
    pub at: Option<Moment>,
    pub skipped: Option<SkipReason>,
}

impl CalendarRequest {
    pub fn dates(&self, today: NaiveDate) -> Result<Vec<NaiveDate>> {
        if let Some(date) = &self.date {
            return Ok(vec![parse_date(date)?]);
        }
        let in_month = |text: &String| {
            parse_date(&format!("{text}-01"))
                .map_err(|_| Error::invalid(format!("`{}` is not a month such as 2024-05", excerpt(text))))
        };
        let day = self.month.as_ref().map_or(Ok(today), in_month)?;
        Ok((1..=31).filter_map(|number| day.with_day(number)).collect())
    }
}

/// By date, and on each date what needs attention comes first.
pub fn entries(context: &Context, environment: &str, request: &CalendarRequest) -> Result<Arc<[Entry]>> {
    context.lately(format!("the calendar of {environment}, {request:?}"), || {
        gather(context, environment, request).map(Arc::from)
    })
}

fn gather(context: &Context, environment: &str, request: &CalendarRequest) -> Result<Vec<Entry>> {
    let (dates, project, now) = (request.dates(context.today())?, context.shown(environment)?, Utc::now().into());
    let range = dates[0]..=dates[dates.len() - 1];
    let (runs, skipped, schedules) = context.repository.read(|db| {
        Ok((
            db.runs_by_date(environment, range.clone())?,
            db.skipped_slots(environment, range)?,
            db.schedules(environment)?,
        ))
    })?;
    let entry = |business_date, name: &str, state, count| Entry {
        business_date,
        name: name.to_owned(),
        state,
        count,
        run: None,
        at: None,
        skipped: None,
    };
    let mut entries: Vec<Entry> = runs
        .into_iter()
        .map(|runs| Entry {
            run: runs.latest,
            ..entry(runs.business_date, &runs.definition, Some(runs.state), runs.count)
        })
        .collect();

    let mut passed_over = BTreeMap::new();
    for slots in skipped {
        let blank =
            Entry { skipped: slots.skipped, ..entry(slots.business_date, &slots.name, Some(RunState::Skipped), 0) };
        passed_over.entry((slots.business_date, slots.name)).or_insert(blank).count += slots.count;
    }
    entries.extend(passed_over.into_values());

    let paused: HashSet<String> =
        schedules.into_iter().filter(|row| row.pause.0.is_some()).map(|row| row.name).collect();
    for name in project
        .batches
        .items
        .keys()
        .filter(|name| is_in_force(context, &project, environment) && !paused.contains(*name))
    {
        let Some(timetable) = project.timetable(name) else { continue };
        let slots = dates.iter().filter_map(|date| timetable.first_for(*date, now));
        entries.extend(slots.map(|slot| Entry {
            at: Some(slot.at),
            ..entry(slot.business_date, name, None, timetable.cron.times_a_day() as i64)
        }));
    }
    entries.sort_by_key(|entry| (entry.business_date, entry.state.is_none_or(RunState::is_done), entry.at, entry.run));
    Ok(entries)
}

impl Tabular for Entry {
    const HEADINGS: &[&str] = &["business_date", "name", "state", "count", "run", "at", "skipped"];

    fn cells(&self) -> Vec<String> {
        let state = self.state.map_or("scheduled".to_owned(), |state| state.to_string());
        vec![
            self.business_date.to_string(),
            self.name.clone(),
            state,
            self.count.to_string(),
            cell(self.run),
            cell(self.at),
            cell(self.skipped),
        ]
    }
}
