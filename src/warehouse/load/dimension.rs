//! A dimension that keeps history.
//!
//! A key has at most one current version, and its versions never overlap. A change to a type 2 column closes the
//! current version and opens another, unless both have the same date, when it corrects it. A change to a type 1
//! column is written to every version of the key.

use std::collections::BTreeMap;

use super::history;
use super::loader::Loader;
use super::own::{BEGINNING_OF_TIME, UNKNOWN_MEMBER};
use super::rounds::{self, ROUNDS};
use super::shape::Shape;
use super::stage::{self, STAGE, assign, differ, list, same};
use super::undo::Action;
use crate::model::error::Result;
use crate::warehouse::connection::find;
use crate::warehouse::dialect::quote;
use crate::warehouse::writes::{self, on};

/// The source's rows that differ from the table, each with what to do about it.
const CHANGES: &str = "backroom_changes";

struct Dimension<'a> {
    shape: &'a Shape<'a>,
    surrogate: String,
    keys: Vec<&'a str>,
    type1: Vec<&'a str>,
    type2: Vec<&'a str>,
    /// When the row `s` takes effect.
    effective: String,
    is_inferred: String,
    /// For each column that has been added, the condition for a row `t` that was last written before that.
    unfilled: BTreeMap<String, String>,
}

/// Gives a warning, if members that the extract lacks were left open.
pub fn apply(loader: &mut Loader<'_>, is_whole: bool) -> Result<Option<String>> {
    let dimension = Dimension::of(loader)?;
    let Dimension { keys, type1, type2, effective, .. } = &dimension;
    stage::prepare_for_joins(loader.warehouse, STAGE, keys)?;
    let rounds = match loader.duplicates()? {
        Some(duplicates) if loader.shape.target.effective.is_none() => return Err(duplicates),
        Some(_) => Some(rounds::sort(loader, effective, type1, type2)?),
        None => None,
    };
    let (missing, warning) = history::find_missing(loader, is_whole, &dimension.is_inferred)?;
    history::add_unknown_member(loader)?;
    for round in 1..=rounds.unwrap_or(1) {
        let rows =
            rounds.map_or(STAGE.to_owned(), |_| format!("(select * from {ROUNDS} where backroom_round = {round})"));
        let (fill, query) = (
            if round == 1 { stage::scratch } else { stage::refill },
            dimension.comparison(&rows, loader.is_deletion()),
        );
        if fill(loader.warehouse, CHANGES, &query)? > 0 {
            stage::prepare_for_joins(
                loader.warehouse,
                CHANGES,
                &[keys, &["backroom_current", "backroom_action"][..]].concat(),
            )?;
            history::refuse_older_extract(loader)?;
            // A current version is the latest, so only other rows need a look at their history.
            let doubtful = format!("{CHANGES} where backroom_current is null or backroom_since > backroom_from");
            if loader.warehouse.any(&doubtful)? {
                history::refuse_older_versions(loader, &format!("(select * from {doubtful})"))?;
            }
            dimension.change_rows(loader)?;
            dimension.add_versions(loader)?;
        }
    }
    if missing > 0 {
        history::close_missing(loader)?;
    }
    loader.changes.unchanged += loader.staged() - loader.changes.written() - loader.changes.removed;
    Ok(warning)
}

impl<'a> Dimension<'a> {
    fn of(loader: &mut Loader<'a>) -> Result<Self> {
        let (shape, target) = (loader.shape, loader.shape.target);
        let is_type1 = |name: &&str| match target.type2.is_empty() {
            true => target.type1.iter().any(|listed| **listed == **name),
            false => !target.type2.iter().any(|listed| **listed == **name),
        };
        let (type1, type2): (_, Vec<&str>) = shape.attributes().into_iter().partition(is_type1);
        let effective =
            match target.effective.as_ref().and_then(|name| Some((name, find(&shape.incoming, name)?.kind?))) {
                Some((name, kind)) => {
                    loader.warehouse.dialect().time_as(format!("s.{}", quote(name)), kind, shape.own.period())
                }
                None => shape.own.date(loader.order.business_date),
            };
        let (unfilled, is_inferred) = (unfilled(loader, &type2)?, history::is_inferred(loader)?);
        Ok(Self {
            shape,
            surrogate: quote(&target.surrogate()),
            keys: shape.keys(),
            type1,
            type2,
            effective,
            is_inferred,
            unfilled,
        })
    }

    fn comparison(&self, rows: &str, is_deletion: &str) -> String {
        let Self { shape: Shape { quoted, own, .. }, surrogate, effective, is_inferred, unfilled, .. } = self;
        let known: Vec<&str> = self.type2.iter().copied().filter(|name| !unfilled.contains_key(*name)).collect();
        let once_filled = unfilled
            .iter()
            .map(|(name, is_unfilled)| format!(" or (not {is_unfilled} and {})", differ(&[name.as_str()])));
        let is_unfilled: String = unfilled.values().map(|is_unfilled| format!(" or {is_unfilled}")).collect();
        let is_deletion = if is_deletion == "false" { is_deletion.to_owned() } else { format!("s.{is_deletion}") };
        // What is filled in has been so all along, whatever the extract's date.
        format!(
            "select {stored}, t.{surrogate} as backroom_current, t.{from} as backroom_since, {effective} as backroom_from,
                case when {is_deletion} then 'close' when t.{surrogate} is null then 'add' when {is_inferred} then 'correct'
                     when {changed}{once_filled} then case when t.{from} = {effective} then 'correct' else 'succeed' end
                     when false{is_unfilled} then 'correct' else 'overwrite' end as backroom_action
             from {rows} s left join {quoted} t on {same} and {is_current}
             where case when {is_deletion} then t.{surrogate} is not null else t.{surrogate} is null or {differs} or {is_inferred}{is_unfilled} end",
            stored = list("s.", &self.shape.stored),
            changed = differ(&known),
            once_filled = once_filled.collect::<String>(),
            from = own.from,
            same = same(&self.keys),
            is_current = own.is_current("t."),
            differs = differ(&self.shape.attributes()),
        )
    }

    fn change_rows(&self, loader: &mut Loader<'_>) -> Result<()> {
        let (Self { shape: Shape { quoted, own, .. }, surrogate, .. }, id) = (self, loader.order.batch_id);
        let overwritten = format!("{} and s.backroom_action <> 'close' and {}", same(&self.keys), differ(&self.type1));
        let touched = format!(
            "r.{surrogate} in (select backroom_current from {CHANGES} union all select t.{surrogate} from {CHANGES} s join {quoted} t on {overwritten})"
        );
        loader.save(Action::Updated, "r", (&touched, &[]))?;

        let mut update = |set: String, condition: &str| {
            loader.warehouse.run(&format!("update {quoted} as t set {set} from {CHANGES} s where {condition}"))
        };
        let current = |action: &str| format!("t.{surrogate} = s.backroom_current and s.backroom_action = '{action}'");
        let mut in_place = update(
            assign(&self.type2) + &own.stamp(id, &[(own.names.is_inferred.as_deref(), false)]),
            &current("correct"),
        )?;
        if !self.type1.is_empty() {
            in_place += update(assign(&self.type1) + &own.stamp(id, &[]), &overwritten)?;
        }
        let removed = update(own.closing("s.backroom_from", id, true), &current("close"))?;
        loader.changes.closed += removed + update(own.closing("s.backroom_from", id, false), &current("succeed"))?;
        loader.changes.removed += removed;
        loader.changes.updated +=
            loader.warehouse.count(&format!("{CHANGES} where backroom_action in ('overwrite', 'correct')"))?;
        loader.details.overwrote |= in_place > 0;
        Ok(())
    }

    fn add_versions(&self, loader: &mut Loader<'_>) -> Result<()> {
        let Self { shape: Shape { quoted, own, stored, target, .. }, surrogate, keys, .. } = self;
        let highest = history::highest_key(loader.warehouse, quoted, surrogate)?;
        let since = match target.backdate_first {
            true => format!(
                "case when exists (select 1 from {quoted} t where {}) then s.backroom_from else {} end",
                same(keys),
                own.date(BEGINNING_OF_TIME)
            ),
            false => "s.backroom_from".to_owned(),
        };
        let (columns, values) = own.opening(loader.order.batch_id, Some(&since), false);
        loader.changes.inserted += loader.warehouse.run(&format!(
            "insert into {quoted} ({surrogate}, {}, {columns}) {} select {highest} + row_number() over (order by {}), {}, {values}
             from {CHANGES} s where s.backroom_action in ('add', 'succeed')",
            list("", stored),
            loader.warehouse.dialect().overriding(),
            list("s.", keys),
            list("s.", stored),
        ))?;
        Ok(())
    }
}

/// A member's first value in a column that has been added is no change. In a table that is being adopted, that goes
/// for the columns that are empty.
fn unfilled(loader: &mut Loader<'_>, type2: &[&str]) -> Result<BTreeMap<String, String>> {
    let Shape { quoted, table, own, target, .. } = loader.shape;
    let (last, now) =
        (writes::latest(loader.warehouse, table, "mode = 'dimension'")?, writes::next_sequence(loader.warehouse)?);
    if last.is_none() {
        history::refuse_wrong_history(loader)?;
    }
    let mut unfilled = BTreeMap::new();
    for name in type2.iter().map(|name| (*name).to_owned()) {
        let since = match &last {
            Some(last) if last.details.columns.contains(&name) => last.details.new_columns.get(&name).copied(),
            _ => (!loader.warehouse.any(&format!("{quoted} where {} is not null", quote(&name)))? || last.is_some())
                .then_some(now),
        };
        let Some(since) = since else { continue };
        let is_unfilled = format!(
            "(coalesce({0}, 0) <> {1} and coalesce({0}, 0) not in (select batch_id from backroom_writes where {2} and sequence >= {since}))",
            own.writer("t."),
            loader.order.batch_id,
            on(table)
        );
        let members = format!(
            "{quoted} t where {} and t.{} <> {UNKNOWN_MEMBER}",
            own.is_current("t."),
            quote(&target.surrogate())
        );
        if loader.warehouse.any(&format!("{members} and {is_unfilled}"))? {
            loader.details.new_columns.insert(name.clone(), since);
            unfilled.insert(name, is_unfilled);
        }
    }
    Ok(unfilled)
}
