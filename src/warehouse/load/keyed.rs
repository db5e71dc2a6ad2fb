//! The tables that have one row for each key: facts with a key, `merge`, and those that are computed whole.

use super::loader::Loader;
use super::shape::Shape;
use super::stage::{self, STAGE, assign, differ, list, same};
use super::undo::Action;
use crate::model::definition::target::OnDuplicate;
use crate::model::error::{Error, Result};

pub fn is_loaded(shape: &Shape<'_>) -> String {
    in_table(shape, &same(&shape.keys()))
}

fn in_table(shape: &Shape<'_>, condition: &str) -> String {
    format!("exists (select 1 from {} t where {condition})", shape.quoted)
}

fn in_stage(condition: &str) -> String {
    format!("exists (select 1 from {STAGE} s where {condition})")
}

/// Notes which loads have written the rows that have a staged key. False if there are none.
fn meet_earlier_rows(loader: &mut Loader<'_>) -> Result<bool> {
    let Shape { quoted, own, .. } = loader.shape;
    let keys = loader.shape.keys();
    if !loader.warehouse.any(quoted)? {
        return Ok(false);
    }
    stage::prepare_for_joins(loader.warehouse, STAGE, &keys)?;
    let sql = format!(
        "select distinct cast(coalesce({}, 0) as text) from {STAGE} s join {quoted} t on {}",
        own.writer("t."),
        same(&keys)
    );
    let writers = loader.warehouse.batch_ids(&sql, &[])?;
    loader.details.rests_on.extend(&writers);
    Ok(!writers.is_empty())
}

pub fn drop_those_of_earlier_loads(loader: &mut Loader<'_>) -> Result<()> {
    let shape = loader.shape;
    if meet_earlier_rows(loader)? {
        let earlier =
            format!("{} and t.{} is distinct from {}", same(&shape.keys()), shape.own.batch, loader.order.batch_id);
        let dropped = loader.warehouse.run(&format!("delete from {STAGE} as s where {}", in_table(shape, &earlier)))?;
        loader.changes.unchanged += loader.unstage(dropped);
    }
    Ok(())
}

/// A row that is already there is not added again.
pub fn add_facts(loader: &mut Loader<'_>) -> Result<()> {
    let (shape, offered) = (loader.shape, loader.staged());
    let (keys, rule) = (shape.keys(), shape.target.on_duplicate.unwrap_or_default());
    let differing = |duplicates: Error| {
        Error::invalid(format!("{duplicates}; their rows differ"))
            .or_discreetly("the source has duplicate keys, whose rows differ")
    };
    if let Some(duplicates) = loader.duplicates()? {
        if rule == OnDuplicate::Fail {
            return Err(duplicates);
        }
        // A row that is merely repeated loses nothing. Of two that differ, either choice would.
        stage::replace(loader.warehouse, &format!("select distinct {} from {STAGE}", list("", &shape.stored)))?;
        stage::duplicates(loader.warehouse, &keys, "true")?.map(differing).map_or(Ok(()), Err)?;
    }
    let mut is_new = "true".to_owned();
    if meet_earlier_rows(loader)? {
        let mut found = |condition: &str| {
            stage::examples(loader.warehouse, &keys, &format!("{STAGE} s where {}", in_table(shape, condition)))
        };
        // The first of two may have gone past the stage.
        let twins = format!("{} and t.{} = {}", same(&keys), shape.own.batch, loader.order.batch_id);
        if rule == OnDuplicate::Fail {
            found(&twins)?.map(stage::duplicate_keys).map_or(Ok(()), Err)?;
            return Err(Error::invalid(format!(
                "{} already has rows with these keys: {}",
                shape.table,
                found(&same(&keys))?.unwrap_or_default()
            ))
            .or_discreetly(format!("{} already has rows with some of the keys", shape.table)));
        }
        if loader.changes.inserted > 0 {
            found(&format!("{twins} and {}", differ(&shape.attributes())))?
                .map(stage::duplicate_keys)
                .map(differing)
                .map_or(Ok(()), Err)?;
        }
        if rule == OnDuplicate::Update {
            update(loader, &same(&keys), "false")?;
        }
        is_new = format!("not {}", is_loaded(shape));
    }
    let inserted = loader.insert(&is_new)?;
    loader.changes.unchanged += offered - inserted - loader.changes.updated;
    Ok(())
}

pub fn merge(loader: &mut Loader<'_>) -> Result<()> {
    let (shape, is_deletion) = (loader.shape, loader.is_deletion());
    loader.duplicates()?.map_or(Ok(()), Err)?;
    let (same, mut is_new) = (same(&shape.keys()), format!("not {is_deletion}"));
    if meet_earlier_rows(loader)? {
        let flag = shape.own.names.is_deleted.as_deref();
        let is_flagged = flag.map_or("false".to_owned(), |flag| format!("({}) is true", shape.own.is_set("t.", flag)));
        update(loader, &format!("{same} and not {is_deletion}"), &is_flagged)?;
        let to_go = format!("{} and not {is_flagged}", in_stage(&format!("{same} and {is_deletion}")));
        loader.changes.removed = match flag {
            _ if shape.target.deleted_when.is_none() => 0,
            None => loader.delete(&to_go)?,
            Some(_) => {
                loader.save(Action::Updated, "t", (&to_go, &[]))?;
                loader.warehouse.run(&format!(
                    "update {} as t set {} where {to_go}",
                    shape.quoted,
                    shape.own.stamp(loader.order.batch_id, &[(flag, true)])
                ))?
            }
        };
        is_new = format!("{is_new} and not {}", is_loaded(shape));
    }
    loader.insert(&is_new)?;
    loader.changes.unchanged += loader.staged() - loader.changes.written() - loader.changes.removed;
    Ok(())
}

/// Gives the table the staged rows, and touches only those that differ. With `is_whole`, it keeps no others.
pub fn mirror(loader: &mut Loader<'_>, is_whole: bool) -> Result<()> {
    let (shape, keys) = (loader.shape, loader.shape.keys());
    let mut is_new = "true".to_owned();
    if loader.warehouse.any(&shape.quoted)? {
        stage::prepare_for_joins(loader.warehouse, STAGE, &keys)?;
        let same = stage::same_or_null(loader.warehouse, STAGE, &keys)?;
        update(loader, &same, "false")?;
        if is_whole {
            // What a purge has had to leave is not computed again.
            let is_kept = loader.is_purged()?.unwrap_or("false".to_owned());
            loader.delete(&format!("not {} and {is_kept} is not true", in_stage(&same)))?;
        }
        is_new = format!("not {}", in_table(shape, &same));
    }
    loader.insert(&is_new)?;
    loader.changes.unchanged += loader.staged() - loader.changes.written();
    Ok(())
}

/// Overwrites the matching rows that differ, or that are flagged as deleted.
fn update(loader: &mut Loader<'_>, matching: &str, is_flagged: &str) -> Result<()> {
    let (Shape { quoted, own, .. }, attributes) = (loader.shape, loader.shape.attributes());
    let changed = format!("{matching} and ({} or {is_flagged})", differ(&attributes));
    loader.save(Action::Updated, "t", (&in_stage(&changed), &[]))?;
    let stamp = own.stamp(loader.order.batch_id, &[(own.names.is_deleted.as_deref(), false)]);
    loader.changes.updated = loader
        .warehouse
        .run(&format!("update {quoted} as t set {}{stamp} from {STAGE} s where {changed}", assign(&attributes)))?;
    Ok(())
}
