//! Adds dimensions' surrogate keys to the staged rows.

use super::join::Join;
use super::loader::Loader;
use super::own::{BEGINNING_OF_TIME, UNKNOWN_MEMBER};
use super::stage::{self, Reject, STAGE, list};
use crate::model::column::ColumnType;
use crate::model::definition::target::Missing;
use crate::model::error::{Error, Result};
use crate::model::report::Changes;
use crate::warehouse::connection::{Row, find};
use crate::warehouse::dialect::{quote, quote_table};
use crate::warehouse::writes::{self, Details, INFER};

pub fn resolve(loader: &mut Loader<'_>, reject: &mut Reject<'_>) -> Result<()> {
    let (joins, is_deletion) = (&loader.shape.joins, loader.is_deletion());
    if joins.is_empty() {
        return Ok(());
    }
    let sought: std::collections::BTreeSet<&str> =
        joins.iter().flat_map(|join| join.lookup.on.keys()).map(AsRef::as_ref).collect();
    if loader.warehouse.dialect() == crate::warehouse::dialect::Dialect::Postgres {
        stage::prepare_for_joins(loader.warehouse, STAGE, &Vec::from_iter(sought))?;
    }
    let inferring: Vec<&Join<'_>> = joins.iter().filter(|join| join.lookup.missing == Missing::Infer).collect();
    let loadable = joins.iter().filter(|join| join.lookup.missing == Missing::Reject).map(|join| {
        format!(" and exists (select 1 from {} d where {})", join.members(), condition(loader, join, "d."))
    });
    let loadable = format!("not {is_deletion}{}", loadable.collect::<String>());
    inferring.into_iter().try_for_each(|join| infer(loader, join, &loadable))?;

    let (mut keys, mut tables) = (String::new(), String::new());
    for (index, join) in joins.iter().enumerate() {
        let found = format!("d{index}.{}", quote(&join.surrogate));
        let key =
            if join.lookup.missing == Missing::Reject { found } else { format!("coalesce({found}, {UNKNOWN_MEMBER})") };
        keys += &format!(", {key} as {}", quote(&join.into));
        tables +=
            &format!(" left join {} d{index} on {}", join.members(), condition(loader, join, &format!("d{index}.")));
    }
    if stage::replace(loader.warehouse, &format!("select s.*{keys} from {STAGE} s{tables}"))? != loader.staged() {
        let tables: Vec<&str> = joins.iter().map(|join| join.table.as_str()).collect();
        return Err(Error::invalid(format!(
            "a row matches more than one member of {}; `on` must cover the dimension's whole key",
            tables.join(" or ")
        ))
        .quoting_nothing());
    }

    for join in joins.iter().filter(|join| join.lookup.missing == Missing::Reject) {
        let sought = |name: &str| join.lookup.on.keys().chain(&join.lookup.as_of).any(|used| **used == *name);
        let reason = |names: &[String], row: &Row| {
            let values = names.iter().map(String::as_str).zip(row).filter(|(name, _)| sought(name));
            Error::invalid(format!("{} has no member for {}", join.table, stage::describe(values)))
                .or_discreetly(format!("{} has no member for a row", join.table))
        };
        let is_a_key = loader.shape.keys().contains(&join.into.as_str());
        let lacks = format!("{} is null and not {}", quote(&join.into), if is_a_key { "false" } else { is_deletion });
        let rejected = stage::reject_where(loader.warehouse, &lacks, &reason, reject)?;
        loader.changes.rejected += loader.unstage(rejected);
    }
    Ok(())
}

fn same_key(join: &Join<'_>, prefix: &str) -> String {
    let terms: Vec<String> =
        join.lookup.on.iter().map(|(ours, theirs)| format!("{prefix}{} = s.{}", quote(theirs), quote(ours))).collect();
    terms.join(" and ")
}

fn condition(loader: &Loader<'_>, join: &Join<'_>, prefix: &str) -> String {
    let (dialect, own) = (loader.warehouse.dialect(), &join.own);
    let is_valid = join.lookup.as_of.as_ref().map_or(own.is_current(prefix), |as_of| {
        let (time, kind) = match find(&loader.shape.incoming, as_of).and_then(|column| column.kind) {
            Some(kind) => (format!("s.{}", quote(as_of)), kind),
            None => (dialect.date(loader.order.business_date), ColumnType::Date),
        };
        own.covers(prefix, &dialect.time_as(time, kind, own.period()))
    });
    format!("{} and {is_valid}", same_key(join, prefix))
}

/// Adds a member for each key that the dimension has never had. Its own load fills that in later.
fn infer(loader: &mut Loader<'_>, join: &Join<'_>, loadable: &str) -> Result<()> {
    let Join { table, own, lookup, .. } = join;
    if let Some(lacking) = [&*own.names.valid_from, &*own.names.is_current]
        .into_iter()
        .chain(own.names.stamps())
        .find(|name| !own.has(name))
    {
        return Err(Error::invalid(format!(
            "`missing = \"infer\"` needs a dimension with history, and {table} has no column `{lacking}`"
        ))
        .quoting_nothing());
    }
    let (quoted, surrogate, id) = (quote_table(table), quote(&join.surrogate), loader.order.batch_id);
    let (ours, theirs): (Vec<_>, Vec<_>) = lookup.on.iter().unzip();
    let highest = super::history::highest_key(loader.warehouse, &quoted, &surrogate)?;
    let (columns, values) = own.opening(id, Some(&own.date(BEGINNING_OF_TIME)), true);
    let is_known: String = ours.iter().map(|name| format!(" and s.{} is not null", quote(name))).collect();
    let sql = format!(
        "insert into {quoted} ({surrogate}, {}, {columns}) {} select {highest} + row_number() over (order by {keys}), {keys}, {values}
         from (select distinct {keys} from {STAGE} s where {loadable}{is_known} and not exists (select 1 from {quoted} d where {})) as s",
        list("", &theirs),
        loader.warehouse.dialect().overriding(),
        same_key(join, "d."),
        keys = list("s.", &ours),
    );
    let inserted =
        loader.warehouse.run(&sql).map_err(|error| error.within(format!("cannot infer a member of {table}")))?;
    if inserted > 0 {
        loader.changes.inferred += inserted;
        let details = Details {
            changes: Changes { inserted, ..Changes::default() },
            own: own.names.clone(),
            first_key: Some(highest + 1),
            ..Details::default()
        };
        writes::record(loader.warehouse, loader.order, (table, INFER), &details, 0)?;
    }
    Ok(())
}
