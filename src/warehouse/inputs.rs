//! The files that have gone into each table that only adds rows, so that none goes in twice.

use super::connection::Connection;
use super::dialect::id_list;
use super::writes::{IS_LIVE, on};
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::param::Param;
use crate::model::table::TableName;

#[derive(Clone, Debug)]
pub struct LoadedFile {
    pub batch_id: BatchId,
    pub name: String,
    /// A hash of its start, which tells most files apart without reading them.
    pub opening: String,
    pub sha256: String,
}

/// Those of the loads that have not been backed out, by this job or by one that is defined alike. Oldest first.
pub fn loaded(
    warehouse: &mut dyn Connection,
    table: &TableName,
    [job, definition, parameters]: [&str; 3],
) -> Result<Vec<LoadedFile>> {
    let sql = format!(
        "select batch_id, name, opening, sha256 from backroom_inputs where {0} and (job = $1 or definition = $2) and parameters = $3
         and batch_id in (select batch_id from backroom_writes where {0} and {IS_LIVE}) order by batch_id",
        on(table)
    );
    let rows = warehouse.rows(&sql, &[job, definition, parameters].map(Param::text))?;
    let read = |row: Vec<Option<String>>| {
        let [id, name, opening, sha256] =
            <[String; 4]>::try_from(row.into_iter().flatten().collect::<Vec<_>>()).ok()?;
        Some(LoadedFile { batch_id: id.parse().ok()?, name, opening, sha256 })
    };
    Ok(rows.into_iter().filter_map(read).collect())
}

pub fn record(
    warehouse: &mut dyn Connection,
    table: &TableName,
    [job, definition, parameters]: [&str; 3],
    file: &LoadedFile,
) -> Result<()> {
    let sql = format!(
        "insert into backroom_inputs (batch_id, target_table, job, definition, parameters, name, opening, sha256) values ({}, $1, $2, $3, $4, $5, $6, $7)",
        file.batch_id
    );
    warehouse
        .execute(
            &sql,
            &[table.identity(), job, definition, parameters, &file.name, &file.opening, &file.sha256].map(Param::text),
        )
        .map(drop)
}

/// Whether that load has taken an input of one of these, with the same parameters.
pub fn are_shared(warehouse: &mut dyn Connection, table: &TableName, these: &[BatchId], that: BatchId) -> Result<bool> {
    let of = |ids: String| {
        format!("select sha256, parameters from backroom_inputs where {} and batch_id in ({ids})", on(table))
    };
    warehouse.any(&format!("({} intersect {}) as shared", of(id_list(these.iter().copied())), of(that.to_string())))
}
