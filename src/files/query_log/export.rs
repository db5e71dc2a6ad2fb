//! A query history that somebody has exported: a time, a user and SQL, among any other columns.

use super::clock::Clock;
use super::entry::{Entry, Found, Statement};
use crate::files::formats::heading::{DELIMITERS, LINES_SEARCHED};
use crate::files::formats::splitting::Splitter;
use crate::files::record::{Form, Record};
use crate::model::column::heading_key;
use crate::model::error::{Error, Result};
use crate::model::name::quoted_list;
use crate::model::wording::{count, excerpt};

/// Without case, spaces and punctuation, the likeliest first. Redshift's `query` is a number beside its `querytxt`.
const TIME: &str = "starttime querystarttime querystart starttimestamp startedat executedat logtime eventtime eventtimestamp \
    creationtime createdat timestamp datetime time querytime ts start started executed when at date querydate endtime";
const USER: &str = "username user usename useremail dbuser databaseuser dbusername loginname login executedby account who email userid";
const SQL: &str =
    "querytext querytxt sqlfulltext sqltext statementtext sqlstatement sqlquery sql statement textdata query text";
const DATABASE: &str = "databasename database dbname datname";
const APPLICATION: &str = "applicationname application programname program";

pub struct Export {
    pub delimiter: u8,
    /// Empty where there is none.
    header: Vec<String>,
    first_line: u64,
    /// A date and a time of day may have a column each.
    time: Vec<usize>,
    user: usize,
    sql: usize,
    database: Option<usize>,
    application: Option<usize>,
}

impl Export {
    /// `start` is that of the file.
    pub fn of(start: &str, clock: &mut Clock) -> Result<Self> {
        let lines = start.split_inclusive(if start.contains('\n') { '\n' } else { '\r' }).take(LINES_SEARCHED);
        let rows: Vec<_> = (1..)
            .zip(lines)
            .flat_map(|(number, line)| DELIMITERS.map(|delimiter| (number, delimiter, fields(line, delimiter))))
            .collect();
        let headed = rows.iter().find_map(|(number, delimiter, fields)| Self::under(fields, *delimiter, number + 1));
        let bare = rows
            .iter()
            .take(DELIMITERS.len())
            .find(|(_, _, fields)| fields.len() == 3 && clock.read(&fields[0]).is_ok());
        let bare = bare.map(|(_, delimiter, _)| Self {
            delimiter: *delimiter,
            header: Vec::new(),
            first_line: 1,
            time: vec![0],
            user: 1,
            sql: 2,
            database: None,
            application: None,
        });
        headed.or(bare).ok_or_else(|| {
            let widest = rows
                .iter()
                .rev()
                .map(|(_, _, fields)| fields)
                .max_by_key(|fields| fields.len())
                .filter(|fields| fields.len() > 1);
            Error::invalid(match widest {
                _ if start.trim().is_empty() => "it is empty".to_owned(),
                _ if start.contains("LOG:  ") => {
                    "it is PostgreSQL's plain log; set `log_destination` to `csvlog` or `jsonlog`".to_owned()
                }
                _ if start.contains('\0') => {
                    "it is not plain text; save a spreadsheet as CSV, and end a compressed file's name in .gz or .zst"
                        .to_owned()
                }
                Some(fields) => format!(
                    "it needs columns headed `time`, `user` and `sql`, and has {}",
                    quoted_list(fields.iter().take(12).map(|field| excerpt(field)))
                ),
                None => "it is not a csvlog, a jsonlog, or CSV with columns headed `time`, `user` and `sql`".to_owned(),
            })
        })
    }

    fn under(header: &[String], delimiter: u8, first_line: u64) -> Option<Self> {
        let keys: Vec<String> = header.iter().map(|heading| heading_key(heading)).collect();
        let place = |names: &str| {
            names
                .split(' ')
                .find_map(|name| keys.iter().position(|key| key == name || key.strip_suffix("utc") == Some(name)))
        };
        let time = place(TIME)?;
        let time = place("date querydate startdate").filter(|date| *date != time).into_iter().chain([time]).collect();
        Some(Self {
            delimiter,
            header: header.to_vec(),
            first_line,
            time,
            user: place(USER)?,
            sql: place(SQL)?,
            database: place(DATABASE),
            application: place(APPLICATION),
        })
    }

    pub fn entry(&self, record: &Record, clock: &mut Clock) -> Found {
        let (mut fields, width) = (record.texts(), self.header.len().max(3));
        let is_header =
            |fields: &[String]| fields.iter().map(|field| field.trim_start_matches('\u{feff}')).eq(&self.header);
        if record.line < self.first_line || is_header(&fields) {
            return Ok(None);
        }
        while fields.len() > width && fields.last().is_some_and(|last| last.trim().is_empty()) {
            fields.pop();
        }
        // Whoever typed the file may not have quoted the SQL.
        if fields.len() > width && self.sql + 1 == width && record.field(self.sql).form != Form::Quoted {
            let sql = fields.split_off(self.sql).join(&char::from(self.delimiter).to_string());
            fields.push(sql);
        }
        if fields.len() > width || self.time.iter().chain([&self.user, &self.sql]).any(|place| *place >= fields.len()) {
            return Err(format!("it has {} and not {width}", count(fields.len() as i64, "field")));
        }
        let (time, user) = (fields[self.time[self.time.len() - 1]].trim(), fields[self.user].trim());
        if user.contains(char::REPLACEMENT_CHARACTER) {
            return Err("its user is not in UTF-8; save the file as CSV UTF-8".to_owned());
        }
        let is_time_of_day = self.time.len() > 1 && time.find(':').is_some_and(|colon| colon <= 2);
        let time = if is_time_of_day { format!("{} {time}", fields[self.time[0]].trim()) } else { time.to_owned() };
        let is_in_utc = self
            .header
            .get(self.time[self.time.len() - 1])
            .is_some_and(|heading| heading_key(heading).ends_with("utc"));
        let at = if is_in_utc {
            clock.read(&format!("{time} UTC")).or_else(|_| clock.read(&time))
        } else {
            clock.read(&time)
        }?;
        let optional = |place: Option<usize>| Some(fields.get(place?)?.trim().to_owned());
        let (database, application) =
            (optional(self.database).filter(|name| !name.is_empty()), optional(self.application));
        Ok(Some(Entry {
            at,
            statement: Some(Statement {
                sql: fields[self.sql].clone(),
                user: user.to_owned(),
                database,
                application,
                serial: None,
            }),
        }))
    }
}

fn fields(line: &str, delimiter: u8) -> Vec<String> {
    let (mut record, closed) = (Record::default(), format!("{}\"", line.trim_end()));
    for text in [line, &closed] {
        if Splitter::new(text.as_bytes(), delimiter, Some(b'"')).read(&mut record).is_ok() {
            break;
        }
    }
    record.texts()
}
