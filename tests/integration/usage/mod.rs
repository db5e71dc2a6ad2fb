//! Usage statistics.

mod advice;
mod exports;
mod pages;
mod postgres;

use chrono::{TimeDelta, Utc};
use serde_json::Value;

use crate::support::project::{Project, items, text};

impl Project {
    /// Each query is how many days ago it ran, at which hour, its user and its SQL.
    #[track_caller]
    fn ran(&self, queries: &[(i64, u32, &str, &str)]) -> Value {
        let mut log = csv::Writer::from_writer(Vec::new());
        log.write_record(["time", "user", "sql"]).unwrap();
        for (days, hour, user, sql) in queries {
            log.write_record([
                &format!("{} {hour:02}:00:00", Utc::now().date_naive() - TimeDelta::days(*days)),
                *user,
                sql,
            ])
            .unwrap();
        }
        self.write("log.csv", log.into_inner().unwrap()).ok("usage import log.csv")
    }

    /// Some fields of each row of a report, as `a:b`, in the order of the alphabet.
    #[track_caller]
    fn usage(&self, report: &str, fields: &[&str]) -> String {
        let spelled = |value: &Value| if value.is_string() { text(value).to_owned() } else { value.to_string() };
        let line = |row: &Value| fields.iter().map(|field| spelled(&row[field])).collect::<Vec<_>>().join(":");
        let mut lines: Vec<String> = items(&self.ok(&format!("usage report {report}"))).iter().map(line).collect();
        lines.sort();
        lines.join(" ")
    }

    fn make(&self, statements: &str) -> &Self {
        statements.split(';').for_each(|sql| drop(self.warehouse().rows(sql)));
        self
    }
}
