//! The entries of PostgreSQL's own logs.

use crate::sql::shape::{shape, words};
use std::borrow::Cow;

use serde::Deserialize;

use super::clock::Clock;
use super::entry::{Entry, Found, Statement};
use crate::files::formats::splitting::Splitter;
use crate::files::record::Record;

/// As version 9 has it. Later ones add to the end.
const FIELDS: usize = 23;

pub enum Kind {
    Csvlog,
    Jsonlog,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Logged<'a> {
    timestamp: Cow<'a, str>,
    user: Cow<'a, str>,
    dbname: Cow<'a, str>,
    session_id: Cow<'a, str>,
    line_num: u64,
    message: Cow<'a, str>,
    detail: Cow<'a, str>,
    application_name: Cow<'a, str>,
}

pub fn kind_of(line: &str) -> Option<Kind> {
    let mut record = Record::default();
    // A line that ends within its message has said enough.
    let _ = Splitter::new(line.as_bytes(), b',', Some(b'"')).read(&mut record);
    if record.len() >= 13
        && [&b"LOG"[..], b"ERROR", b"FATAL", b"WARNING"].contains(&record.field(11).bytes)
        && record.field(12).bytes.len() == 5
    {
        return Some(Kind::Csvlog);
    }
    serde_json::from_str::<Logged<'_>>(line)
        .ok()
        .filter(|logged| !logged.timestamp.is_empty() && !logged.message.is_empty())
        .map(|_| Kind::Jsonlog)
}

pub fn of_record(record: &Record, clock: &mut Clock) -> Found {
    if record.len() < FIELDS {
        return Err(format!("it has {} of a csvlog's {FIELDS} or more fields", record.len()));
    }
    let [timestamp, user, dbname, session_id, line_num, message, detail, application_name] =
        [0, 1, 2, 5, 6, 13, 14, 22].map(|place| String::from_utf8_lossy(record.field(place).bytes));
    match line_num.parse() {
        _ if timestamp == "log_time" => Ok(None),
        Ok(line_num) => {
            Logged { timestamp, user, dbname, session_id, line_num, message, detail, application_name }.entry(clock)
        }
        Err(_) => Err("its session's line number is no number".to_owned()),
    }
}

pub fn of_json(line: &str, clock: &mut Clock) -> Found {
    match serde_json::from_str::<Logged<'_>>(line) {
        _ if line.trim().is_empty() => Ok(None),
        Ok(logged) => logged.entry(clock),
        Err(error) => Err(format!("it is not the JSON of a jsonlog, from column {}", error.column())),
    }
}

impl Logged<'_> {
    fn entry(&self, clock: &mut Clock) -> Found {
        let statement = self.sql().map(|sql| Statement {
            sql,
            user: self.user.to_string(),
            database: Some(self.dbname.to_string()).filter(|name| !name.is_empty()),
            application: Some(self.application_name.to_string()),
            serial: (!self.session_id.is_empty()).then(|| format!("{} {}", self.session_id, self.line_num)),
        });
        Ok(Some(Entry { at: clock.read(&self.timestamp)?, statement }))
    }

    /// A prepared statement is logged as it is parsed, bound and executed, and again as more rows are fetched. Only its
    /// execution counts.
    fn sql(&self) -> Option<String> {
        let message = self
            .message
            .strip_prefix("duration: ")
            .and_then(|rest| rest.split_once(" ms  "))
            .map_or(&*self.message, |(_, rest)| rest);
        match message.split_once(": ")? {
            ("statement", sql) => Some(self.prepared(sql).unwrap_or(sql.to_owned())),
            (kind, sql) if kind.starts_with("execute ") && !kind.starts_with("execute fetch from ") => {
                Some(sql.to_owned())
            }
            _ => None,
        }
    }

    /// For SQL's `execute`, the detail has all the text that held its `prepare`.
    fn prepared(&self, sql: &str) -> Option<String> {
        let (source, call) = (shape(self.detail.strip_prefix("prepare: ")?), shape(sql));
        let name = words(&call).skip_while(|word| *word != "execute").nth(1)?;
        let own = source.split(';').find(|statement| words(statement).take(2).eq(["prepare", name]))?;
        let body =
            words(own).find(|word| *word == "as").map(|word| &own[word.as_ptr().addr() - own.as_ptr().addr() + 2..])?;
        let is_its_call = |statement: &str| words(statement).take(2).eq(["execute", name]);
        let others =
            call.split(';').filter(|statement| !is_its_call(statement) && !words(statement).take(1).eq(["explain"]));
        Some(others.chain([body]).collect::<Vec<_>>().join(";"))
    }
}
