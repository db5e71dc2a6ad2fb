//! What dimensions and bridges share: the unknown member, closing what an extract lacks, and the refusals that keep
//! their history right.

use chrono::{Days, Utc};

use super::loader::Loader;
use super::own::{BEGINNING_OF_TIME, UNKNOWN_MEMBER};
use super::shape::Shape;
use super::stage::{self, STAGE, list, same};
use super::undo::Action;
use crate::model::definition::target::Mode;
use crate::model::error::{Error, Result};
use crate::model::wording::count;
use crate::warehouse::connection::Connection;
use crate::warehouse::dialect::{id_list, quote};
use crate::warehouse::writes::{self, INFER, IS_LIVE, on};

const DEFAULT_MAX_CLOSED_SHARE: f64 = 0.2;
const MISSING: &str = "backroom_missing";

pub fn highest_key(warehouse: &mut dyn Connection, table: &str, surrogate: &str) -> Result<i64> {
    Ok(warehouse.number(&format!("select cast(max({surrogate}) as bigint) from {table}"), &[])?.unwrap_or(0).max(0))
}

pub fn add_unknown_member(loader: &mut Loader<'_>) -> Result<()> {
    let Shape { quoted, own, target, .. } = loader.shape;
    let (surrogate, since) =
        (quote(&target.surrogate()), target.mode.keeps_history().then(|| own.date(BEGINNING_OF_TIME)));
    let (mut columns, mut values) = own.opening(loader.order.batch_id, since.as_deref(), false);
    if target.mode == Mode::Bridge {
        // A fact without a group then keeps its whole amount, under the unknown members.
        let members = loader
            .shape
            .joins
            .iter()
            .filter(|join| own.has(&join.into))
            .map(|join| (join.into.as_str(), UNKNOWN_MEMBER));
        for (column, value) in members.chain([(target.weight(), 1)]) {
            (columns, values) = (format!("{columns}, {}", quote(column)), format!("{values}, {value}"));
        }
    }
    let sql = format!(
        "insert into {quoted} ({surrogate}, {columns}) {} select {UNKNOWN_MEMBER}, {values}
         where not exists (select 1 from {quoted} where {surrogate} = {UNKNOWN_MEMBER})",
        loader.warehouse.dialect().overriding()
    );
    let advice = format!("cannot add the unknown member; add a row whose {surrogate} is {UNKNOWN_MEMBER} yourself");
    loader.warehouse.run(&sql).map(drop).map_err(|error| error.within(advice))
}

/// The condition for a row `t` that a lookup has added, and that no load has filled in.
pub fn is_inferred(loader: &mut Loader<'_>) -> Result<String> {
    let Shape { table, own, target, .. } = loader.shape;
    if let Some(flag) = &own.names.is_inferred {
        return Ok(format!("({}) is true", own.is_set("t.", flag)));
    }
    let inferences = format!("from backroom_writes w where {} and mode = '{INFER}' and {IS_LIVE}", on(table));
    let ids = loader.warehouse.batch_ids(&format!("select batch_id {inferences}"), &[])?;
    if ids.is_empty() {
        return Ok("false".to_owned());
    }
    Ok(format!(
        "(case when t.{0} in ({1}) and t.{2} is null then exists (select 1 {inferences} and w.batch_id = t.{0} and w.first_key <= t.{3}) else false end)",
        own.batch,
        id_list(ids),
        own.updated,
        quote(&target.surrogate())
    ))
}

/// Finds the current members that the source no longer has. Gives their number, and a warning if they are left open.
pub fn find_missing(loader: &mut Loader<'_>, is_whole: bool, is_inferred: &str) -> Result<(i64, Option<String>)> {
    let Shape { quoted, own, target, table, .. } = loader.shape;
    if !target.close_missing || loader.details.resubmits.is_some() {
        return Ok((0, None));
    }
    let surrogate = quote(&target.surrogate());
    let members = format!(
        "{quoted} t where {} and t.{surrogate} <> {UNKNOWN_MEMBER} and not {is_inferred}",
        own.is_current("t.")
    );
    let lacked = format!(
        "select distinct t.{surrogate} as backroom_current, t.{} as backroom_from from {members} and not exists (select 1 from {STAGE} s where {})",
        own.from,
        same(&loader.shape.keys())
    );
    let missing = stage::scratch(loader.warehouse, MISSING, &lacked)?;
    // A rejected row may not even have a readable key, so any of the missing members could be its own.
    if missing == 0 || !is_whole {
        return Ok((
            0,
            (missing > 0).then(|| {
                format!("left {} open that the extract lacks, since rows were rejected", count(missing, "member"))
            }),
        ));
    }
    refuse_older_extract(loader)?;
    let date = loader.order.business_date;
    if loader.warehouse.any(&format!("{MISSING} where backroom_from > {}", own.date(date)))? {
        return Err(Error::invalid(format!(
            "{table} has versions that began after {date}, which this extract would close; run it for a later date"
        ))
        .quoting_nothing());
    }
    let each = if target.mode == Mode::Bridge { format!("distinct t.{surrogate}") } else { "*".to_owned() };
    let current = loader.warehouse.number(&format!("select count({each}) from {members}"), &[])?.unwrap_or(0);
    let limit = target.max_closed_share.unwrap_or(DEFAULT_MAX_CLOSED_SHARE);
    if missing as f64 / current as f64 > limit {
        return Err(Error::invalid(format!(
            "the extract lacks {missing} of the {current} current members of {table}, over the `max_closed_share` of {limit}; if it is really complete, raise that"
        ))
        .quoting_nothing());
    }
    Ok((missing, None))
}

pub fn close_missing(loader: &mut Loader<'_>) -> Result<()> {
    let Shape { quoted, own, target, .. } = loader.shape;
    stage::prepare_for_joins(loader.warehouse, MISSING, &[])?;
    let lacked = format!("t.{} in (select backroom_current from {MISSING})", quote(&target.surrogate()));
    loader.save(Action::Updated, "t", (&lacked, &[]))?;
    let closing = own.closing(&own.date(loader.order.business_date), loader.order.batch_id, true);
    loader.changes.closed += loader.warehouse.run(&format!("update {quoted} as t set {closing} where {lacked}"))?;
    Ok(())
}

pub fn refuse_older_extract(loader: &mut Loader<'_>) -> Result<()> {
    let (Shape { table, target, .. }, date, dialect) =
        (loader.shape, loader.order.business_date, loader.warehouse.dialect());
    // A run for a mistyped date in the future that changed nothing must not lock the table until then.
    let later = format!(
        "{} and {IS_LIVE} and mode = '{}' and business_date > {} and (rows_inserted + rows_updated + rows_closed > 0 or business_date <= {})",
        on(table),
        target.mode,
        dialect.date(date),
        dialect.date(Utc::now().date_naive() + Days::new(1))
    );
    let later = writes::matching(loader.warehouse, &later)?;
    let Some(latest) = later.iter().map(|write| write.business_date).max() else { return Ok(()) };
    let first = later.iter().find(|write| write.changed_rows()).unwrap_or(&later[0]).batch_id;
    Err(Error::invalid(format!(
        "{table} was already loaded for {latest}, and this older extract, for {date}, differs from it; run it for {latest} or later, \
         or take the later loads back with `backroom backout {first} --cascade` and run the dates in order"
    ))
    .quoting_nothing())
}

/// `changes` has the key, and in `backroom_from` the time of each change.
pub fn refuse_older_versions(loader: &mut Loader<'_>, changes: &str) -> Result<()> {
    let (Shape { quoted, own, table, .. }, keys) = (loader.shape, loader.shape.keys());
    let later = format!(
        "{changes} s where exists (select 1 from {quoted} t where {} and {} > s.backroom_from)",
        same(&keys),
        own.last_change("t.")
    );
    stage::examples(loader.warehouse, &keys, &later)?.map_or(Ok(()), |keys| {
        Err(Error::invalid(format!(
            "{table} already has later versions than this extract, for {keys}; give these changes a later date, or take the later loads back with `backroom backout`"
        ))
        .or_discreetly(format!("{table} already has later versions than this extract")))
    })
}

/// For a table that others have filled: a load can keep history right only if it is right to begin with.
pub fn refuse_wrong_history(loader: &mut Loader<'_>) -> Result<()> {
    let (Shape { quoted, own, table, target, .. }, keys) = (loader.shape, loader.shape.keys());
    let (super::own::Own { from, to, .. }, key, is_current) = (own, list("", &keys), own.is_current(""));
    let faulty = format!(
        "(select {key}, {to} < {from} or {from} is null or ({to} is null and not {is_current})
            or lead({from}) over w < {to} or ({is_current} and lead({from}) over w is not null) as backroom_wrong
          from {quoted} where {} <> {UNKNOWN_MEMBER} window w as (partition by {key} order by {from}, {is_current}, {to})) as s where backroom_wrong",
        quote(&target.surrogate())
    );
    stage::examples(loader.warehouse, &keys, &faulty)?.map_or(Ok(()), |keys| {
        let fault = format!("{table} cannot be adopted, since versions overlap, end before they begin, or are not the last and yet current");
        Err(Error::invalid(format!("{fault}; mend those of {keys}")).or_discreetly(fault))
    })
}
