//! Sorts an extract that has several dated changes for a key into rounds, each with at most one for any key.

use super::loader::Loader;
use super::shape::Shape;
use super::stage::{self, LINE, STAGE, assign, differ, list, same};
use crate::model::error::Result;
use crate::warehouse::dialect::quote;

pub const ROUNDS: &str = "backroom_rounds";

/// `effective` is the time of the staged row `s` in the table's terms. Gives the number of rounds.
pub fn sort(loader: &mut Loader<'_>, effective: &str, type1: &[&str], type2: &[&str]) -> Result<i64> {
    let (Shape { quoted, own, target, .. }, keys, is_deletion) =
        (loader.shape, loader.shape.keys(), loader.is_deletion());
    let (column, key, same) = (target.effective.as_deref().unwrap_or_default(), list("s.", &keys), same(&keys));
    if !loader.is_in_order {
        let dated: Vec<&str> = keys.iter().copied().filter(|key| *key != column).chain([column]).collect();
        stage::duplicates(loader.warehouse, &dated, "true")?.map_or(Ok(()), Err)?;
    }
    // Of a key's changes for one date, the last corrects the others.
    let latest_first = format!("order by s.{} desc, s.{LINE} desc", quote(column));
    let dated = format!(
        "select s.*, row_number() over (partition by {key} order by backroom_time desc) as backroom_from_last,
            row_number() over (partition by {key}, {is_deletion} is true order by backroom_time desc) as backroom_of_its_kind
         from (select s.*, {effective} as backroom_time, row_number() over (partition by {key}, {effective} {latest_first}) as backroom_of_its_date
               from {STAGE} s) as s
         where backroom_of_its_date = 1"
    );
    stage::scratch(loader.warehouse, "backroom_dated", &dated)?;
    stage::prepare_for_joins(loader.warehouse, "backroom_dated", &keys)?;
    if !type1.is_empty() {
        loader.warehouse.run(&format!(
            "update backroom_dated as t set {} from (select * from backroom_dated where backroom_of_its_kind = 1 and not {is_deletion}) as s where {same} and {}",
            assign(type1).trim_end_matches(", "),
            differ(type1)
        ))?;
    }
    // An extract may repeat the changes that the table has already.
    let version = |condition: String| format!("exists (select 1 from {quoted} t where {same} and {condition})");
    let covers = own.covers("t.", "s.backroom_time");
    let is_known = format!(
        "s.backroom_from_last > 1 and {} and case when {is_deletion} then not {} else {} end",
        version(format!("{} > s.backroom_time", own.last_change("t."))),
        version(covers.clone()),
        version(format!("{covers} and not {}", differ(type2)))
    );
    let rounds = format!(
        "select s.*, row_number() over (partition by {key} order by s.backroom_time) as backroom_round
         from backroom_dated s where not ({is_known})"
    );
    stage::scratch(loader.warehouse, ROUNDS, &rounds)?;
    loader.warehouse.run(&format!("create index {ROUNDS}_in_order on {ROUNDS} (backroom_round)"))?;
    stage::prepare_for_joins(loader.warehouse, ROUNDS, &[])?;
    Ok(loader.warehouse.number(&format!("select max(backroom_round) from {ROUNDS}"), &[])?.unwrap_or(0))
}
