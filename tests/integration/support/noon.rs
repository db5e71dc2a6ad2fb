//! A project in the time zone where it is about noon, so that no test meets a midnight.

use chrono::{DateTime, NaiveDate, TimeDelta, Timelike, Utc};
use chrono_tz::Tz;
use serde_json::Value;

use super::project::{Project, SETTINGS, each, text};

pub struct Noon<'a> {
    pub project: &'a Project,
    pub zone: Tz,
}

impl<'a> Noon<'a> {
    /// Notices about marts, unusual runs and disks go to the file `told`.
    pub fn in_project(project: &'a Project, environment: &str) -> Self {
        let noon = Self { project, zone: format!("Etc/GMT{:+}", Utc::now().hour() as i32 - 12).parse().unwrap() };
        let route =
            "notify = [{ on = ['at_risk', 'late', 'arrived', 'unusual', 'low_disk'], command = 'cat >> told' }]";
        project.environments(&format!("{route}\n{environment}"));
        noon.settings("");
        noon
    }

    pub fn settings(&self, more: &str) {
        self.project.write("backroom.toml", format!("{SETTINGS}timezone = '{}'\n{more}", self.zone));
    }

    pub fn day(&self, from_today: i64) -> NaiveDate {
        self.now().date_naive() + TimeDelta::days(from_today)
    }

    /// The time of day, this many seconds from now.
    pub fn time(&self, seconds: i64) -> String {
        (self.now() + TimeDelta::seconds(seconds)).format("%T").to_string()
    }

    /// An instant of a result, as `days from today` and the time of day.
    pub fn local(&self, instant: &Value) -> String {
        let local = moment(instant).with_timezone(&self.zone);
        format!("{} {}", (local.date_naive() - self.day(0)).num_days(), local.format("%R"))
    }

    pub fn mart(&self, keys: &str) -> &Self {
        self.project.write("marts/sales.toml", format!("title = 'Sales'\n{keys}"));
        self
    }

    /// Runs it for each of the last days.
    pub fn history(&self, name: &str, days: i64) {
        (-days..0).for_each(|day| drop(self.project.ok(&format!("run {name} --date {}", self.day(day)))));
    }

    /// The first row of the board.
    pub fn arrival(&self) -> Value {
        self.project.ok("arrivals")[0].take()
    }

    pub fn notices(&self, at_least: usize) -> Value {
        self.project
            .wait_for_lines("told", at_least)
            .iter()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .collect()
    }

    pub fn told(&self, at_least: usize) -> String {
        each(&self.notices(at_least), "kind")
    }

    fn now(&self) -> DateTime<Tz> {
        Utc::now().with_timezone(&self.zone)
    }
}

pub fn moment(instant: &Value) -> DateTime<Utc> {
    text(instant).parse().unwrap()
}
