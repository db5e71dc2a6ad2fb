//! Checks schedules and calendars.

use chrono::Utc;

use super::findings::{Findings, at};
use crate::model::cron::Cron;
use crate::model::definition::schedule::{CatchUp, Days, Schedule};
use crate::model::name::hint;

pub fn check(findings: &mut Findings<'_>) {
    let project = findings.project;
    for (_, file, _) in project
        .calendars
        .iter()
        .filter(|(.., calendar)| calendar.working_days.is_empty() && calendar.extra_working_days.is_empty())
    {
        findings.error(at(file, "working_days"), "this calendar has no working day");
    }
    for (name, file, batch) in project.batches.iter() {
        if let Some(schedule) = &batch.schedule {
            check_schedule(findings, name, file, schedule);
        }
    }
}

fn check_schedule(findings: &mut Findings<'_>, name: &str, file: &str, schedule: &Schedule) {
    let project = findings.project;
    let place = |key: &str| at(file, format!("schedule.{key}"));
    let cron = findings.expect(place("cron"), Cron::parse(&schedule.cron));
    let calendars = &project.calendars.files;
    match &schedule.calendar {
        Some(calendar) if !calendars.contains_key(calendar) => {
            findings.error(
                place("calendar"),
                format!(
                    "unknown calendar `{calendar}`: there is no calendars/{calendar}.toml{}",
                    hint(calendar, calendars.keys())
                ),
            );
        }
        None if schedule.days.is_some() => findings.error(place("days"), "`days` needs a `calendar`"),
        _ => {}
    }
    if schedule.days == Some(Days::NextWorking) && cron.is_some_and(|cron| cron.times_a_day() > 1) {
        findings.error(place("days"), "`next_working` is for a schedule with one time of day");
    }
    if schedule.max_catch_up.is_some() && schedule.catch_up != CatchUp::All {
        findings.warn(place("max_catch_up"), "`max_catch_up` counts only with `catch_up = \"all\"`");
    }
    if project.timetable(name).is_some_and(|timetable| timetable.next_after(Utc::now().into()).is_none()) {
        findings.error(place("calendar"), format!("this calendar keeps none of the days of `{}`", schedule.cron));
    }
}
