//! How far each query source has been loaded. A load moves its mark in its own transaction, so a back-out moves it back.

use chrono::Utc;

use super::connection::{Connection, Lock};
use super::dialect::{Dialect, literal};
use crate::model::batch_id::BatchId;
use crate::model::column::ColumnType;
use crate::model::error::Result;
use crate::model::param::Param;

const TABLE: &str = "backroom_watermarks";
/// The parts of a place.
pub const BETWEEN: &str = "; ";

#[derive(Clone, Debug, Default)]
pub struct Mark {
    pub source: String,
    /// What tells apart the uses of one job: its table, and values of parameters. Empty stands for all.
    pub place: String,
    pub column: String,
    /// Empty sends it back to its start.
    pub value: String,
    /// None where a person has set it.
    pub batch_id: Option<BatchId>,
}

impl Mark {
    /// It may have been kept by more parameters than count now.
    pub fn serves(&self, place: &str) -> bool {
        self.place.is_empty() || place.split(BETWEEN).all(|part| self.place.split(BETWEEN).any(|own| own == part))
    }
}

/// Held by whoever moves a mark of this job.
pub fn lock_name(job: &str) -> String {
    format!("{TABLE} {job}")
}

/// The last mark of each source and place, oldest first.
pub fn of_job(warehouse: &mut dyn Connection, job: &str) -> Result<Vec<Mark>> {
    if !warehouse.has(&TABLE.into())? {
        return Ok(Vec::new());
    }
    let has_ledger = warehouse.has(&"backroom_ledger".into())?;
    let is_live =
        "not exists (select 1 from backroom_ledger l where l.batch_id = w.batch_id and l.backed_out_by is not null)";
    let sql = format!(
        "select source, place, column_name, value, batch_id from {TABLE} where job = $1 and sequence in (
            select max(sequence) from {TABLE} w where job = $1 and {} group by source, place) order by sequence",
        if has_ledger { is_live } else { "true" }
    );
    let mark = |row: Vec<Option<String>>| {
        let [source, place, column, value, batch_id] =
            [0, 1, 2, 3, 4].map(|index| row[index].clone().unwrap_or_default());
        Mark { source, place, column, value, batch_id: batch_id.parse().ok() }
    };
    let mut all: Vec<Mark> = Vec::new();
    for mark in warehouse.rows(&sql, &[Param::text(job)])?.into_iter().map(mark) {
        all.retain(|earlier| !(mark.place.is_empty() && earlier.source == mark.source));
        all.push(mark);
    }
    Ok(all)
}

pub fn record(warehouse: &mut dyn Connection, job: &str, mark: &Mark) -> Result<()> {
    let sql = format!(
        "insert into {TABLE} (sequence, batch_id, moved_at, job, source, place, column_name, value)
         select coalesce(max(sequence), 0) + 1, cast({} as bigint), {}, $1, $2, $3, $4, $5 from {TABLE} where job = $1",
        mark.batch_id.map_or("null".to_owned(), |id| id.to_string()),
        literal(&Utc::now().format("%F %T%.6f+00:00").to_string())
    );
    warehouse.execute(&sql, &[job, &mark.source, &mark.place, &mark.column, &mark.value].map(Param::text)).map(drop)
}

/// Waits for a load of the job that is under way.
pub fn set(warehouse: &mut dyn Connection, job: &str, mark: &Mark) -> Result<()> {
    warehouse.begin(&[(&lock_name(job), Lock::Exclusive)])?;
    warehouse.run(&creation(warehouse.dialect(), ""))?;
    record(warehouse, job, mark)?;
    warehouse.run("commit").map(drop)
}

pub fn creation(dialect: Dialect, lifetime: &str) -> String {
    format!(
        "create {lifetime} table if not exists {TABLE} (
            job text not null, sequence bigint not null, source text not null, place text not null, column_name text not null,
            value text not null, batch_id bigint, moved_at {} not null, primary key (job, sequence))",
        dialect.declare(ColumnType::Timestamptz)
    )
}
