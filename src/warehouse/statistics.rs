//! PostgreSQL's counts of scans, and Backroom's own share of them.

use std::collections::BTreeMap;

use chrono::Utc;

use super::connection::Connection;
use super::dialect::Dialect;
use super::inventory::{POSTGRES_RELATIONS, name, number};
use super::ledger::LEDGER;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::param::Param;
use crate::model::usage::counters::Counters;

const DATABASE: &str = "select to_json(stats_reset) #>> '{}', tup_inserted, tup_returned, xact_commit
    from pg_stat_database where datname = current_database() and current_setting('track_counts')::bool";
const SCANS: &str = "select oid::bigint, root, scans from relations join (
    select relid, seq_scan + coalesce(idx_scan, 0) as scans from pg_stat_user_tables
    union all select indexrelid, idx_scan from pg_stat_user_indexes) counted on relid = oid";

/// None where the warehouse counts nothing.
pub fn counters(warehouse: &mut dyn Connection) -> Result<Option<Counters>> {
    if warehouse.dialect() != Dialect::Postgres {
        return Ok(None);
    }
    warehouse.begin_reading()?;
    let (database, scans) =
        (warehouse.rows(DATABASE, &[])?.pop(), warehouse.rows(&format!("{POSTGRES_RELATIONS} {SCANS}"), &[])?);
    warehouse.run("rollback")?;
    Ok(database.map(|database| Counters {
        at: Utc::now().into(),
        reset_at: database[0].as_ref().and_then(|at| Moment::parse(at, chrono_tz::UTC).ok()),
        totals: database[1..].iter().filter_map(number).collect(),
        scans: scans.iter().filter_map(|row| Some((number(&row[0])?, (name(&row[1]), number(&row[2])?)))).collect(),
        unseen: BTreeMap::new(),
    }))
}

/// By the tables' OIDs, as the jobs that were committed in this time have noted them.
pub fn own_scans(warehouse: &mut dyn Connection, after: Moment, until: Moment) -> Result<BTreeMap<i64, i64>> {
    if !warehouse.has(&LEDGER.into())? {
        return Ok(BTreeMap::new());
    }
    let sql = "select key, sum(value::bigint)::bigint from backroom_ledger, json_each_text(scans::json)
        where committed_at > $1 and committed_at <= $2 group by key";
    Ok(warehouse
        .rows(sql, &[after, until].map(Param::text))?
        .iter()
        .filter_map(|row| number(&row[0]).zip(number(&row[1])))
        .collect())
}
