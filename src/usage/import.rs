//! Counts the statements of query logs, some thousands at a time. What is counted is stored with the marks that keep
//! it from being counted again, so an import that breaks off can simply be repeated.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use chrono::{Timelike, Utc};
use chrono_tz::Tz;
use serde::Serialize;
use serde_json::json;

use super::collect::note_inventory;
use super::interpreter::{Interpreter, Meaning};
use crate::context::{Action, Context};
use crate::files::query_log::clock::Clock;
use crate::files::query_log::{Entry, QueryLog, Statement};
use crate::model::connection::{Address, DEFAULT_CONNECTION};
use crate::model::error::{Error, Result};
use crate::model::lineage::name::key_of;
use crate::model::moment::Moment;
use crate::model::name::quoted_list;
use crate::model::role::Right;
use crate::model::usage::inventory::Inventory;
use crate::model::usage::record::Source;
use crate::model::usage::tally::{ALL, Count, Measure, Tally};
use crate::model::wording::excerpt;
use crate::repository::usage::reading::WarehouseId;
use crate::repository::usage::recording::Fingerprint;
use crate::runs::surroundings::Surroundings;
use crate::warehouse::inventory;

const STATEMENTS_AT_A_TIME: usize = 60_000;
const MOST_LINES_NAMED: usize = 1000;
/// They read every table, and are no users of any.
const BACKUPS: [&str; 2] = ["pg_dump", "pg_dumpall"];

#[derive(Default)]
pub struct ImportRequest {
    pub connection: Option<String>,
    pub database: Option<String>,
    pub zone: Option<Tz>,
    pub time_format: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    /// Those that are in none of the next four read no table.
    pub statements: i64,
    pub counted: i64,
    /// Those that had been counted before.
    pub repeated: i64,
    /// Backroom's own, backups', and those of `ignore_users`.
    pub left_out: i64,
    pub of_other_databases: i64,
    /// Among the counted.
    pub unparsed: i64,
    pub damaged: i64,
    /// The first thousand.
    pub damaged_lines: Vec<DamagedLine>,
}

#[derive(Debug, Serialize)]
pub struct DamagedLine {
    pub file: String,
    pub line: u64,
    pub reason: String,
}

struct Import<'a> {
    context: &'a Context,
    environment: &'a str,
    connection: &'a str,
    /// The connection's own, on PostgreSQL.
    user: Option<String>,
    database: Option<String>,
    ignored_users: &'a [String],
    interpreter: Interpreter<'a>,
    imported: Imported,
}

/// What is not stored yet of one file.
struct Pending {
    import: i64,
    statements: Vec<(Fingerprint, String, Rc<Meaning>)>,
    period: Option<(Moment, Moment)>,
}

pub fn import(context: &Context, environment: &str, files: &[PathBuf], request: ImportRequest) -> Result<Imported> {
    context.require(Right::Report, Some(environment))?;
    let (project, connection) =
        (context.shown(environment)?, request.connection.as_deref().unwrap_or(DEFAULT_CONNECTION));
    let (settings, at) = (project.environment(environment)?, Utc::now().into());
    let (inventory, user, database) = match request.connection.is_some()
        || settings.connections.databases.contains_key(connection)
    {
        true => Surroundings::new(context, &project, environment)?.in_warehouse(connection, |warehouse, address| {
            let mut own =
                |what| matches!(address, Address::Postgres(_)).then(|| warehouse.value(what, &[])).unwrap_or(Ok(None));
            let (user, database) = (own("select session_user::text")?, own("select current_database()::text")?);
            Ok((inventory::list(warehouse)?, user, database))
        })?,
        false => (Inventory::default(), None, None),
    };
    context.change(
        Action { right: Right::Report, name: "usage.import", object: connection, environment: Some(environment) },
        |change| {
            change.detail =
                json!({ "files": files.iter().take(100).map(|path| path.to_string_lossy()).collect::<Vec<_>>() });
            change.db.change_usage_record(environment, connection, |db, record| {
                note_inventory(db, environment, record, inventory.clone(), at)
            })
        },
    )?;
    let (database, ignored_users, interpreter) =
        (request.database.or(database), &settings.usage.ignore_users, Interpreter::new(&inventory));
    let (mut import, mut unusable) = (
        Import {
            context,
            environment,
            connection,
            user,
            database,
            ignored_users,
            interpreter,
            imported: Imported::default(),
        },
        None,
    );
    for path in files {
        let clock = Clock::new(request.zone.unwrap_or(context.zone()), request.time_format.clone());
        let reason = import.file(path, clock).map_err(|error| error.within(path.display()))?;
        unusable = unusable.or(reason.map(|reason| Error::invalid(reason).within(path.display())));
    }
    // Among several files, a quiet night's is no mistake.
    match unusable.filter(|_| import.imported.statements == import.imported.of_other_databases) {
        Some(error) => Err(error),
        None => Ok(import.imported),
    }
}

impl Import<'_> {
    /// Says why, if the file has no statement of this warehouse. Its time then does not count as observed.
    fn file(&mut self, path: &Path, clock: Clock) -> Result<Option<String>> {
        let (mut log, mut pending) =
            (QueryLog::open(path, clock)?, Pending { import: rand::random(), statements: Vec::new(), period: None });
        let (mut has_any, mut other_databases, mut first_damage) = (false, BTreeSet::new(), None);
        let ending = loop {
            let (at, statement) = match log.next() {
                Ok(Some((_, Ok(Some(Entry { at, statement }))))) => (at, statement),
                Ok(Some((_, Ok(None)))) => continue,
                Ok(Some((line, Err(reason)))) => {
                    first_damage.get_or_insert_with(|| format!("line {line}: {reason}"));
                    self.imported.damaged += 1;
                    let has_room = self.imported.damaged_lines.len() < MOST_LINES_NAMED;
                    self.imported.damaged_lines.extend(has_room.then(|| DamagedLine {
                        file: path.display().to_string(),
                        line,
                        reason,
                    }));
                    continue;
                }
                end => break end.map(drop),
            };
            pending.period = Some(pending.period.map_or((at, at), |(from, to)| (from.min(at), to.max(at))));
            let Some(statement) = statement else { continue };
            self.imported.statements += 1;
            match statement.database.as_ref().zip(self.database.as_ref()) {
                Some((other, own)) if !other.eq_ignore_ascii_case(own) => {
                    self.imported.of_other_databases += 1;
                    other_databases.extend((other_databases.len() < 10).then(|| excerpt(other)));
                }
                _ => {
                    has_any = true;
                    pending.statements.extend(self.take(at, statement));
                }
            }
            if pending.statements.len() >= STATEMENTS_AT_A_TIME {
                self.store(&mut pending)?;
            }
        };
        if has_any {
            self.store(&mut pending)?;
        }
        ending?;
        Ok(match (first_damage, &self.database) {
            _ if has_any => None,
            (_, Some(own)) if !other_databases.is_empty() => {
                Some(format!("its statements are of {}, and none is of `{own}`; name the right one with --database", quoted_list(other_databases)))
            }
            (Some(damage), _) => Some(damage),
            _ => Some("it holds no statement; PostgreSQL logs them with `log_statement = 'all'`, and with `lc_messages` in English".to_owned()),
        })
    }

    fn take(
        &mut self,
        at: Moment,
        Statement { sql, user, application, serial, .. }: Statement,
    ) -> Option<(Fingerprint, String, Rc<Meaning>)> {
        let is_left_out = match application.as_deref() {
            Some(name) => name.split(' ').next() == Some("backroom") || BACKUPS.contains(&name),
            None => self.user.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(&user)),
        };
        if is_left_out || self.ignored_users.iter().any(|ignored| ignored.eq_ignore_ascii_case(&user)) {
            self.imported.left_out += 1;
            return None;
        }
        let meaning = Some(self.interpreter.meaning(&sql)).filter(|meaning| {
            !meaning.reads.is_empty() || meaning.unparsed.is_some() || !meaning.doubtful.is_empty()
        })?;
        let (is_unique, time) = (serial.is_some(), at.naive().and_utc().timestamp_micros().to_string());
        let identity = serial.unwrap_or_else(|| sql.split_whitespace().collect());
        let hash = key_of(&[self.environment, self.connection, &time, &user, &identity]);
        Some((
            Fingerprint { at, hash, is_unique },
            format!("{:.200}", if user.is_empty() { "(unknown)" } else { &user }).replace('\0', ""),
            meaning,
        ))
    }

    fn store(&mut self, pending: &mut Pending) -> Result<()> {
        let Self { context, environment, connection, .. } = *self;
        let statements = std::mem::take(&mut pending.statements);
        let (counted, unparsed) = context.repository.write(|db| {
            let are_new =
                db.note_statements(pending.import, &statements.iter().map(|(print, ..)| *print).collect::<Vec<_>>())?;
            let (mut tally, mut counted, mut unparsed) = (Tally::default(), 0, 0);
            for ((print, user, meaning), _) in statements.iter().zip(are_new).filter(|(_, is_new)| *is_new) {
                add(&mut tally, print.at, context.zone(), user, meaning);
                (counted, unparsed) = (counted + 1, unparsed + i64::from(meaning.unparsed.is_some()));
            }
            db.add_usage(WarehouseId::of(environment, connection), tally)?;
            db.change_usage_record(environment, connection, |_, record| {
                pending.period.into_iter().for_each(|(from, to)| record.add_period(Source::QueryLog, from, to));
                Ok((counted, unparsed))
            })
        })?;
        self.imported.counted += counted;
        self.imported.repeated += statements.len() as i64 - counted;
        self.imported.unparsed += unparsed;
        Ok(())
    }
}

fn add(tally: &mut Tally, at: Moment, zone: Tz, user: &str, meaning: &Meaning) {
    let (local, once, whole) = (at.in_zone(zone), Count::new(1, at), (&ALL.into(), &BTreeSet::new()));
    for (table, columns) in meaning.reads.iter().chain((!meaning.reads.is_empty()).then_some(whole)) {
        tally.add((table.clone(), Measure::Queries, local.date_naive()), Some(local.hour()), once);
        tally.add_reader((table.clone(), user.to_owned()), once, columns.iter().map(|column| (column, at)));
    }
    meaning.unparsed.iter().for_each(|text| tally.add_unparsed(text, once));
    meaning
        .doubtful
        .iter()
        .for_each(|table| tally.add((table.clone(), Measure::Mentions, local.date_naive()), None, once));
}
