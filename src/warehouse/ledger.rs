//! The ledger: one row in the warehouse for each committed change, written in that change's transaction.
//!
//! All attempts at a job run share a nonce, which is the ledger's key, so only one of them can commit. A fence and
//! the attempt that it bars take the same lock, so the attempt has either committed before it or never will.

use std::collections::BTreeMap;

use chrono::Utc;

use super::connection::{Connection, Lock};
use super::dialect::Dialect;
use super::{holds, watermarks, writes};
use crate::model::assay::CheckResult;
use crate::model::batch_id::BatchId;
use crate::model::column::ColumnType;
use crate::model::definition::target::TableTarget;
use crate::model::error::{Error, Result};
use crate::model::order::{ExpectedLedger, Order, Work};
use crate::model::param::{Param, ParamType};
use crate::model::report::{Changes, Outcome};
use crate::model::table::TableName;

const FORMAT: i64 = 1;
pub const LEDGER: &str = "backroom_ledger";
/// Noted so that usage statistics can leave them out.
const OWN_SCANS: &str = "(select json_object_agg(relid, seq_scan + coalesce(idx_scan, 0))::text
    from pg_stat_xact_user_tables where seq_scan + coalesce(idx_scan, 0) > 0)";

/// How a server lists the session of this attempt.
pub fn session_label(order: &Order) -> String {
    format!("backroom {}.{}", order.nonce, order.attempt)
}

/// Starts the order's transaction, with its locks and its ledger row. If an earlier attempt has committed, it
/// gives what that one recorded instead, and leaves no transaction open.
pub fn begin(warehouse: &mut dyn Connection, order: &Order) -> Result<Option<Outcome>> {
    let reads = order.reads.iter().map(|table| (table.identity(), Lock::Shared));
    let targets = if let Work::Load(load) = &order.work { load.tables() } else { &[] };
    let inferring: Vec<TableName> = targets.iter().flat_map(TableTarget::inferring).collect();
    let written = order.writes.iter().chain(&inferring).map(|table| (table.identity(), Lock::Exclusive));
    let marks =
        matches!(&order.work, Work::Load(load) if load.has_a_watermark()).then(|| watermarks::lock_name(&order.job));
    let tables: BTreeMap<&str, Lock> =
        reads.chain(written).chain(marks.as_deref().map(|name| (name, Lock::Exclusive))).collect();
    let locks: Vec<(&str, Lock)> = [(order.nonce.as_str(), Lock::Exclusive)].into_iter().chain(tables).collect();
    open(warehouse, order, &locks)?;
    if let Some(outcome) = recorded(warehouse, order)? {
        warehouse.run("rollback")?;
        return Ok(Some(outcome));
    }
    let fence =
        warehouse.number("select max(attempt) from backroom_fences where nonce = $1", &[Param::text(&order.nonce)])?;
    if fence.is_some_and(|barred| barred >= order.attempt.into()) {
        return Err(Error::conflict(format!("attempt {} has been fenced, so it may write nothing", order.attempt)));
    }
    let expected = order.warehouse()?.expected.as_ref();
    if let Some(expected) = expected {
        compare(warehouse, order, expected)?;
    }

    let (table, mode) = match &order.work {
        Work::Backout(_) => (String::new(), "backout".to_owned()),
        Work::Load(_) if let [target, ..] = targets => (target.table().identity().to_owned(), target.mode.to_string()),
        Work::Ddl(_) => (String::new(), "ddl".to_owned()),
        Work::Purge(_) => (String::new(), "purge".to_owned()),
        Work::Archive(_) => (String::new(), "archive".to_owned()),
        Work::Restore(restore) => (restore.table.identity().to_owned(), "restore".to_owned()),
        _ => (String::new(), "sql".to_owned()),
    };
    let numbers = [order.batch_id.0, FORMAT, order.attempt.into()].map(Param::int);
    let (repository, ordered_at) =
        expected.map(|known| (known.repository.clone(), known.ordered_at.to_string())).unwrap_or_default();
    let texts =
        [&order.nonce, &repository, &ordered_at, &order.environment, &order.job, &order.snapshot, &mode, &table]
            .map(Param::text);
    warehouse.execute(
        "insert into backroom_ledger
            (batch_id, format, attempt, nonce, repository, ordered_at, environment, job, snapshot, mode, target_table, business_date)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, nullif($11, ''), $12)",
        &[&numbers[..], &texts, &[Param::new(ParamType::Date, order.business_date)]].concat(),
    )?;
    Ok(None)
}

/// Fills in the ledger row. The transaction is then ready for [`commit`].
pub fn record(warehouse: &mut dyn Connection, order: &Order, outcome: &Outcome) -> Result<()> {
    reset_session(warehouse)?;
    order
        .writes
        .iter()
        .filter(|_| matches!(order.work, Work::Sql { .. }))
        .try_for_each(|table| writes::note(warehouse, order, table, "sql"))?;
    writes::expire(warehouse)?;
    let details = record_quality(warehouse, order, outcome)?;
    let counts = [outcome.counts.rows_read, outcome.counts.rows_written, outcome.counts.rows_rejected].map(Param::int);
    let texts =
        [Utc::now().format("%F %T%.6f+00:00").to_string(), serde_json::to_string(outcome)?, order.nonce.clone()]
            .map(Param::text);
    let scans = if warehouse.dialect() == Dialect::Postgres { OWN_SCANS } else { "null" };
    let sql = format!(
        "update backroom_ledger set rows_read = $1, rows_written = $2, rows_rejected = $3, committed_at = $4, result = $5, scans = {scans}, {details} where nonce = $6"
    );
    match warehouse.execute(&sql, &[counts, texts].concat())? {
        1 => Ok(()),
        _ => Err(Error::invalid("the job removed its own row from backroom_ledger")),
    }
}

/// Gives the rest of the ledger row, as a `set` clause.
fn record_quality(warehouse: &mut dyn Connection, order: &Order, outcome: &Outcome) -> Result<String> {
    let checks = outcome.assay.as_ref().map_or(&[][..], |assay| &assay.checks);
    for CheckResult { name, kind, failures, detail, .. } in checks {
        warehouse.execute(
            &format!("insert into backroom_quality (batch_id, failures, kind, check_name, detail) values ({}, {failures}, '{kind}', $1, nullif($2, ''))", order.batch_id),
            &[name, detail.as_deref().unwrap_or_default()].map(Param::text),
        )?;
    }
    let sum = |of: fn(Changes) -> i64| outcome.targets.iter().filter_map(|target| target.changes).map(of).sum::<i64>();
    Ok(format!(
        "rows_inserted = {}, rows_updated = {}, rows_closed = {}, rows_deleted = {}, checks_run = {}, checks_failed = {}",
        sum(|rows| rows.inserted),
        sum(|rows| rows.updated),
        sum(|rows| rows.closed),
        sum(|rows| rows.deleted),
        checks.len(),
        checks.iter().filter(|check| check.failures > 0).count()
    ))
}

/// A script may have changed the role or the search path, and the ledger must be found where it was.
pub fn reset_session(warehouse: &mut dyn Connection) -> Result<()> {
    if warehouse.dialect() == Dialect::Postgres {
        warehouse.run("reset role")?;
        warehouse.run("reset search_path")?;
    }
    Ok(())
}

pub fn commit(warehouse: &mut dyn Connection) -> Result<()> {
    warehouse.run("commit").map(drop)
}

pub fn roll_back(warehouse: &mut dyn Connection) -> Result<()> {
    warehouse.run("rollback").map(drop)
}

/// Bars this attempt and those before it, or gives what was recorded if one of them has committed.
pub fn fence(warehouse: &mut dyn Connection, order: &Order) -> Result<Option<Outcome>> {
    warehouse.end_sessions(&session_label(order))?;
    open(warehouse, order, &[(&order.nonce, Lock::Exclusive)])?;
    let outcome = recorded(warehouse, order)?;
    if outcome.is_none() {
        let values = [Param::int(order.batch_id.0), Param::text(&order.nonce), Param::int(order.attempt.into())];
        warehouse.execute(
            "insert into backroom_fences (batch_id, nonce, attempt) values ($1, $2, $3) on conflict do nothing",
            &values,
        )?;
    }
    commit(warehouse)?;
    Ok(outcome)
}

/// Whether some attempt has a session there. On SQLite, this waits for the one that writes.
pub fn is_in_use(warehouse: &mut dyn Connection) -> Result<bool> {
    match warehouse.dialect() {
        Dialect::Postgres => warehouse.any(
            "pg_stat_activity where datname = current_database() and application_name ~ '^backroom [0-9a-f]+[.][0-9]+$'",
        ),
        Dialect::Sqlite => warehouse.begin(&[]).and_then(|()| roll_back(warehouse)).map(|()| false),
    }
}

/// The highest batch ID in the ledger.
pub fn head(warehouse: &mut dyn Connection) -> Result<Option<BatchId>> {
    if !exists(warehouse)? {
        return Ok(None);
    }
    Ok(warehouse.number("select max(batch_id) from backroom_ledger", &[])?.map(BatchId))
}

/// What an attempt at this order has committed, if one has.
pub fn committed(warehouse: &mut dyn Connection, order: &Order) -> Result<Option<Outcome>> {
    if exists(warehouse)? { recorded(warehouse, order) } else { Ok(None) }
}

pub fn exists(warehouse: &mut dyn Connection) -> Result<bool> {
    warehouse.has(&LEDGER.into())
}

fn open(warehouse: &mut dyn Connection, order: &Order, locks: &[(&str, Lock)]) -> Result<()> {
    // On PostgreSQL, first loads that run side by side would otherwise wait for each other's whole transaction.
    if warehouse.dialect() == Dialect::Postgres && !order.dry_run && !exists(warehouse)? {
        warehouse.begin(&[(LEDGER, Lock::Exclusive)])?;
        create_if_missing(warehouse, "")?;
        commit(warehouse)?;
    }
    warehouse.begin(locks)?;
    create_if_missing(warehouse, if order.dry_run { "temp" } else { "" })?;
    let format = warehouse.number("select format from backroom_ledger order by batch_id desc limit 1", &[])?;
    match format.filter(|format| *format > FORMAT) {
        Some(format) => Err(Error::conflict(format!(
            "the ledger is in format {format}, from a later version of Backroom; upgrade this one"
        ))),
        None => Ok(()),
    }
}

fn create_if_missing(warehouse: &mut dyn Connection, lifetime: &str) -> Result<()> {
    if exists(warehouse)? {
        return Ok(());
    }
    let instant = warehouse.dialect().declare(ColumnType::Timestamptz);
    let statements = [
        format!(
            "create {lifetime} table backroom_ledger (
                batch_id bigint not null, nonce text not null primary key, format integer not null, attempt integer not null,
                repository text not null, ordered_at text not null, environment text not null, job text not null,
                snapshot text not null, business_date date not null, mode text not null, target_table text,
                committed_at {instant}, rows_read bigint, rows_written bigint, rows_rejected bigint,
                rows_inserted bigint, rows_updated bigint, rows_closed bigint, rows_deleted bigint, checks_run integer,
                checks_failed integer, backed_out_by bigint, result text, scans text)"
        ),
        "create index backroom_ledger_by_batch on backroom_ledger (batch_id)".into(),
        "create index backroom_ledger_by_table on backroom_ledger (target_table, batch_id)".into(),
        format!("create {lifetime} table if not exists backroom_fences (batch_id bigint not null, nonce text not null, attempt integer not null, primary key (nonce, attempt))"),
        format!("create {lifetime} table if not exists backroom_undo (target_table text not null, batch_id bigint not null, action text not null, old_row text not null)"),
        "create index if not exists backroom_undo_by_batch on backroom_undo (target_table, batch_id)".into(),
        format!("create {lifetime} table if not exists backroom_quality (batch_id bigint not null, check_name text not null, kind text not null, failures bigint not null, detail text)"),
        format!(
            "create {lifetime} table if not exists backroom_writes (
                sequence bigint not null, batch_id bigint not null, target_table text not null, mode text not null, job text not null,
                business_date date not null, rows_inserted bigint not null, rows_updated bigint not null, rows_closed bigint not null,
                rows_deleted bigint not null, first_key bigint, details text not null, undo_until {instant}, lost text, backed_out_by bigint)"
        ),
        "create index if not exists backroom_writes_in_order on backroom_writes (sequence)".into(),
        "create index if not exists backroom_writes_by_table on backroom_writes (target_table, sequence)".into(),
        "create index if not exists backroom_writes_to_expire on backroom_writes (undo_until) where undo_until is not null".into(),
        format!(
            "create {lifetime} table if not exists backroom_inputs (
                target_table text not null, batch_id bigint not null, job text not null, definition text not null, parameters text not null,
                name text not null, opening text not null, sha256 text not null)"
        ),
        "create index if not exists backroom_inputs_by_table on backroom_inputs (target_table, parameters)".into(),
        watermarks::creation(warehouse.dialect(), lifetime),
    ];
    statements
        .iter()
        .try_for_each(|statement| warehouse.run(statement).map(drop))
        .map_err(|error| error.within("cannot create the ledger"))
}

fn recorded(warehouse: &mut dyn Connection, order: &Order) -> Result<Option<Outcome>> {
    let result = warehouse
        .value("select coalesce(result, '{}') from backroom_ledger where nonce = $1", &[Param::text(&order.nonce)])?;
    Ok(result.map(|json| serde_json::from_str(&json)).transpose()?)
}

/// A row from a run that began after this order was made is no sign of anything, hence `ordered_at`.
fn compare(warehouse: &mut dyn Connection, order: &Order, expected: &ExpectedLedger) -> Result<()> {
    let connection = &order.warehouse()?.connection;
    let way_out =
        format!("If that is as it should be, run `backroom ledger accept {connection} --env {}`", order.environment);
    let numbers = [expected.accepted_through, order.batch_id, expected.highest].map(|id| Param::int(id.0));
    let unknown = warehouse.number(
        "select max(batch_id) from (
            select batch_id from backroom_ledger where batch_id = $2 or (batch_id > $3 and batch_id > $1 and ordered_at < $4)
            union all
            select batch_id from backroom_ledger
            where batch_id = (select max(batch_id) from backroom_ledger) and batch_id > $1 and repository <> $5
         ) as strangers",
        &[&numbers[..], &[Param::text(expected.ordered_at), Param::text(&expected.repository)]].concat(),
    )?;
    if let Some(unknown) = unknown {
        return Err(Error::conflict(format!(
            "the ledger of `{connection}` is ahead of the repository: it holds a batch ID {unknown} that this repository did not write. \
             Was the repository restored or replaced? {way_out}, and start a new run"
        )));
    }
    for (name, rows) in &expected.holds {
        if holds::is_lost(warehouse, name, rows)? {
            return Err(Error::conflict(format!(
                "the warehouse `{connection}` lacks the hold `{name}`, which was in force when this job began. \
                 Was it restored or replaced? {way_out}, which places the hold again"
            )));
        }
    }
    match expected.last_commit {
        Some(last) if warehouse.count(&format!("backroom_ledger where batch_id = {last}"))? == 0 => {
            Err(Error::conflict(format!(
                "the ledger of `{connection}` is behind the repository: it lacks batch ID {last}, which was committed there. \
             Was the warehouse restored or replaced? {way_out}"
            )))
        }
        _ => Ok(()),
    }
}
