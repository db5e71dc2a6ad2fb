//! The ledger's rows, read back for a repository that has lost them.

use chrono::NaiveDate;

use super::connection::{Connection, Row};
use super::ledger;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::moment::{Moment, in_utc};
use crate::model::param::Param;
use crate::model::report::Outcome;
use crate::model::state::RunKind;

#[derive(Clone, Debug)]
pub struct Commit {
    pub batch_id: BatchId,
    pub nonce: String,
    pub environment: String,
    pub job: String,
    pub snapshot: String,
    pub business_date: NaiveDate,
    pub kind: RunKind,
    pub ordered_at: Moment,
    pub committed_at: Moment,
    pub outcome: Outcome,
}

/// One repository's commits that were ordered since then, or have one of the batch IDs. Oldest first.
pub fn since(
    warehouse: &mut dyn Connection,
    repository: &str,
    moment: Moment,
    also: &[BatchId],
) -> Result<Vec<Commit>> {
    if !ledger::exists(warehouse)? {
        return Ok(Vec::new());
    }
    let listed: String = also.iter().map(|id| format!(", {id}")).collect();
    let query = format!(
        "select cast(batch_id as text), nonce, environment, job, snapshot, cast(business_date as text), mode, ordered_at,
            cast(committed_at as text), coalesce(result, '{{}}')
         from backroom_ledger where repository = $1 and (ordered_at >= $2 or batch_id in (0{listed}))
         order by backroom_ledger.committed_at, backroom_ledger.batch_id"
    );
    let rows = warehouse.rows(&query, &[Param::text(repository), Param::text(moment)])?;
    rows.iter()
        .map(|row| commit(row).ok_or_else(|| Error::conflict(format!("the ledger's row {:?} is damaged", row[0]))))
        .collect()
}

pub fn has(warehouse: &mut dyn Connection, id: BatchId) -> Result<bool> {
    Ok(ledger::exists(warehouse)? && warehouse.any(&format!("backroom_ledger where batch_id = {id}"))?)
}

fn commit(row: &Row) -> Option<Commit> {
    let text = |at: usize| row.get(at)?.clone();
    let moment = |at| Some(Moment::from(in_utc(&text(at)?.replace('Z', ""))?.and_utc()));
    Some(Commit {
        batch_id: text(0)?.parse().ok()?,
        nonce: text(1)?,
        environment: text(2)?,
        job: text(3)?,
        snapshot: text(4)?,
        business_date: text(5)?.parse().ok()?,
        // Every other mode is a load's.
        kind: text(6)?.parse().unwrap_or(RunKind::Load),
        ordered_at: moment(7)?,
        committed_at: moment(8)?,
        outcome: serde_json::from_str(&text(9)?).ok()?,
    })
}
