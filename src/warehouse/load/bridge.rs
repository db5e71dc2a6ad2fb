//! A bridge: groups of members, each with a group key and weights that add up to one.
//!
//! A group that changes in any way gets a new key, so that earlier facts keep the group that they had.

use super::blueprint::WEIGHT_PLACES;
use super::history;
use super::loader::Loader;
use super::shape::Shape;
use super::stage::{self, STAGE, differ, list, same};
use super::undo::Action;
use crate::model::error::{Error, Result};
use crate::warehouse::dialect::{Dialect, quote};

/// The groups that are new or differ. Where that is a second change on one date, the group keeps its key.
const GROUPS: &str = "backroom_groups";

pub fn apply(loader: &mut Loader<'_>, is_whole: bool) -> Result<Option<String>> {
    let (Shape { quoted, own, target, stored, .. }, keys, id) =
        (loader.shape, loader.shape.keys(), loader.order.batch_id);
    let with_member: Vec<&str> = keys.iter().copied().chain(target.member.iter().map(AsRef::as_ref)).collect();
    loader.duplicates()?.map_or(Ok(()), Err)?;
    weigh(loader)?;
    stage::prepare_for_joins(loader.warehouse, STAGE, &with_member)?;
    let (missing, mut warning) = history::find_missing(loader, is_whole, "false")?;
    history::add_unknown_member(loader)?;

    let (surrogate, today, is_current) =
        (quote(&target.surrogate()), own.date(loader.order.business_date), own.is_current("t."));
    let (key, same_group, same_member) = (list("s.", &keys), same(&keys), same(&with_member));
    // The member that a group lacks may be the one that was rejected.
    if !is_whole {
        let short = format!(
            "select {} from {quoted} t where {is_current} and not exists (select 1 from {STAGE} s where {same_member})",
            list("t.", &keys)
        );
        loader.warehouse.run(&format!("delete from {STAGE} where ({}) in ({short})", list("", &keys)))?;
        let doubt =
            "rows were rejected, so groups that lack a member were left as they are, and new ones may be incomplete";
        warning = Some(warning.map_or(doubt.to_owned(), |first| format!("{first}; {doubt}")));
    }
    let changed = format!(
        "select {key} from {STAGE} s where not exists (select 1 from {quoted} t where {same_member} and {is_current} and not {})
         union select {} from {quoted} t where {is_current} and exists (select 1 from {STAGE} s where {same_group})
            and not exists (select 1 from {STAGE} s where {same_member})",
        differ(&loader.shape.attributes()),
        list("t.", &keys),
    );
    let groups = format!(
        "select {key}, {today} as backroom_from, row_number() over (order by {key}) as backroom_number,
            max(case when t.{} = {today} then t.{surrogate} end) as backroom_kept
         from ({changed}) as s left join {quoted} t on {same_group} and {is_current} group by {key}",
        own.from
    );
    if stage::scratch(loader.warehouse, GROUPS, &groups)? > 0 {
        stage::prepare_for_joins(loader.warehouse, GROUPS, &keys)?;
        history::refuse_older_extract(loader)?;
        history::refuse_older_versions(loader, GROUPS)?;
        let highest = history::highest_key(loader.warehouse, quoted, &surrogate)?;
        loader.details.overwrote =
            loader.delete(&format!("t.{surrogate} in (select backroom_kept from {GROUPS})"))? > 0;
        let outdated = format!("{is_current} and exists (select 1 from {GROUPS} s where {same_group})");
        loader.save(Action::Updated, "t", (&outdated, &[]))?;
        loader.changes.closed = loader
            .warehouse
            .run(&format!("update {quoted} as t set {} where {outdated}", own.closing(&today, id, false)))?;
        let (columns, values) = own.opening(id, Some(&today), false);
        loader.changes.inserted = loader.warehouse.run(&format!(
            "insert into {quoted} ({surrogate}, {}, {columns}) select coalesce(t.backroom_kept, {highest} + t.backroom_number), {}, {values}
             from {STAGE} s join {GROUPS} t on {same_group}",
            list("", stored),
            list("s.", stored),
        ))?;
    }
    if missing > 0 {
        history::close_missing(loader)?;
    }
    loader.changes.unchanged += loader.staged() - loader.changes.inserted;
    Ok(warning)
}

/// Each share is the step between two rounded running totals, so that a group's add up exactly.
fn weigh(loader: &mut Loader<'_>) -> Result<()> {
    let (Shape { target, stored, .. }, keys) = (loader.shape, loader.shape.keys());
    let (key, given) =
        (list("s.", &keys), target.weight.as_ref().map_or("1".to_owned(), |name| format!("s.{}", quote(name))));
    let given = format!("cast({given} as double precision)");
    let unsound = format!("{STAGE} s group by {key} having min({given}) < 0 or sum({given}) = 0");
    if let Some(groups) = stage::examples(loader.warehouse, &keys, &unsound)? {
        let fault = "a weight is negative, or a group's are all zero";
        return Err(Error::invalid(format!("{fault}: {groups}")).or_discreetly(fault));
    }
    let (whole, member) = (10_u64.pow(WEIGHT_PLACES.into()), list("s.", &target.member));
    let share = format!(
        "sum({given}) over (partition by {key} order by {member}) / sum({given}) over (partition by {key}) * {whole} + 0.5"
    );
    let rounded = if loader.warehouse.dialect() == Dialect::Postgres { format!("floor({share})") } else { share };
    let others: Vec<&String> = stored.iter().filter(|name| *name != target.weight()).collect();
    let weighed = format!(
        "select {others}, round((backroom_so_far - lag(backroom_so_far, 1, cast(0 as bigint)) over (partition by {key} order by {member})) / {whole}.0, {WEIGHT_PLACES}) as {}
         from (select {others}, cast({rounded} as bigint) as backroom_so_far from {STAGE} s) as s",
        quote(target.weight()),
        others = list("s.", &others),
    );
    stage::replace(loader.warehouse, &weighed).map(drop)
}
