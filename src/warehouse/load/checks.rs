//! The checks of a table once it is loaded, before the commit.

use super::loader::Loader;
use super::shape::Shape;
use super::stage::{self, STAGE, list, same};
use crate::model::assay::{CheckKind, CheckResult};
use crate::model::column::MAX_PRECISION;
use crate::model::decimal;
use crate::model::definition::target::TableCheck;
use crate::model::error::{Error, Result};
use crate::model::name::hint;
use crate::model::table::TableName;
use crate::model::wording::count;
use crate::warehouse::connection::{TableColumn, find};
use crate::warehouse::dialect::{quote, quote_table};

const OFFERED: &str = "backroom_offered";
pub const TOTALS_PLACES: u8 = 12;

/// A total covers the rows that the table had already, too.
pub(super) fn note_keys(loader: &mut Loader<'_>) -> Result<()> {
    if is_totalled_by_key(loader.shape) {
        let (keys, is_deletion) = (loader.shape.keys(), loader.is_deletion());
        stage::scratch(
            loader.warehouse,
            OFFERED,
            &format!("select distinct {} from {STAGE} where not {}", list("", &keys), is_deletion),
        )?;
        stage::prepare_for_joins(loader.warehouse, OFFERED, &keys)?;
    }
    Ok(())
}

fn is_totalled_by_key(shape: &Shape<'_>) -> bool {
    shape.comes_with_its_key() && shape.target.checks.iter().any(|check| check.total.is_some())
}

/// `expected` is the source's total. Also gives what is wrong, which may quote values.
pub fn run(
    loader: &mut Loader<'_>,
    check: &TableCheck,
    expected: Option<&str>,
) -> Result<(CheckResult, Option<Error>)> {
    let Shape { table, own, .. } = loader.shape;
    let named = check.unique.iter().chain(check.on.keys()).chain(&check.total);
    let found = ensure_columns(table, &own.columns, named.map(AsRef::as_ref)).and_then(|()| {
        match (&check.references, &check.total) {
            (Some(parent), _) => orphans(loader, check, &parent.as_str().into()),
            (_, Some(column)) => total(loader, column, expected.unwrap_or("0")),
            _ => repeats(loader, check),
        }
    });
    let (kind, failures, fault) = found.map_err(|error| error.within(format!("the check `{}`", check.name)))?;

    Ok((CheckResult { failures, ..CheckResult::new(&check.name, kind) }, fault))
}

type Finding = (CheckKind, i64, Option<Error>);

fn ensure_columns<'a>(
    table: &TableName,
    columns: &[TableColumn],
    mut names: impl Iterator<Item = &'a str>,
) -> Result<()> {
    names.find(|name| find(columns, name).is_none()).map_or(Ok(()), |name| {
        Err(Error::invalid(format!(
            "{table} has no column `{name}`{}",
            hint(name, columns.iter().map(|column| &column.name))
        ))
        .quoting_nothing())
    })
}

fn all_given(columns: &[&str]) -> String {
    columns.iter().map(|name| format!(" and s.{} is not null", quote(name))).collect()
}

/// Among all of the table's current rows.
fn repeats(loader: &mut Loader<'_>, check: &TableCheck) -> Result<Finding> {
    let (Shape { quoted, own, table, .. }, columns) =
        (loader.shape, check.unique.iter().map(AsRef::as_ref).collect::<Vec<&str>>());
    let repeated = format!(
        "{quoted} s where {}{} group by {} having count(*) > 1",
        own.is_current("s."),
        all_given(&columns),
        list("s.", &columns)
    );
    let rows = loader
        .warehouse
        .number(&format!("select cast(sum(n) as bigint) from (select count(*) as n from {repeated}) as repeated"), &[])?
        .unwrap_or(0);
    let words = format!("{} of {table} share their values", count(rows, "row"));
    Ok((CheckKind::Unique, rows, with_examples(loader, rows, words, (&columns, &repeated))?))
}

/// Among the rows that this load has written.
fn orphans(loader: &mut Loader<'_>, check: &TableCheck, parent: &TableName) -> Result<Finding> {
    let (Shape { quoted, own, .. }, columns) =
        (loader.shape, check.on.keys().map(AsRef::as_ref).collect::<Vec<&str>>());
    ensure_columns(parent, &loader.warehouse.columns_of_existing(parent)?, check.on.values().map(AsRef::as_ref))?;
    let matches: Vec<String> =
        check.on.iter().map(|(ours, theirs)| format!("t.{} = s.{}", quote(theirs), quote(ours))).collect();
    let lost = format!(
        "{quoted} s where {} = {}{} and not exists (select 1 from {} t where {})",
        own.writer("s."),
        loader.order.batch_id,
        all_given(&columns),
        quote_table(parent),
        matches.join(" and ")
    );
    let rows = loader.warehouse.count(&lost)?;
    let words = format!("{parent} has no row for {}", count(rows, "row"));
    Ok((
        CheckKind::References,
        rows,
        with_examples(loader, rows, words, (&columns, &format!("{lost} group by {}", list("s.", &columns))))?,
    ))
}

fn with_examples(
    loader: &mut Loader<'_>,
    rows: i64,
    words: String,
    (columns, from): (&[&str], &str),
) -> Result<Option<Error>> {
    let examples = if rows > 0 { stage::examples(loader.warehouse, columns, from)? } else { None };
    Ok(examples.map(|examples| Error::invalid(format!("{words}: {examples}")).or_discreetly(words)))
}

fn total(loader: &mut Loader<'_>, column: &str, expected: &str) -> Result<Finding> {
    let Shape { quoted, own, table, .. } = loader.shape;
    let rows = match is_totalled_by_key(loader.shape) {
        true => format!(
            "{} and exists (select 1 from {OFFERED} s where {})",
            own.is_current("t."),
            same(&loader.shape.keys())
        ),
        false => format!("{} = {}", own.writer("t."), loader.order.batch_id),
    };
    let sum = loader.warehouse.dialect().sum(&format!("t.{}", quote(column)), own.kind(column));
    let found = loader
        .warehouse
        .value(&format!("select cast({sum} as text) from {quoted} t where {rows}"), &[])?
        .unwrap_or("0".to_owned());
    let exactly = |text: &str| {
        decimal::parse(text.trim(), MAX_PRECISION, TOTALS_PLACES).map_err(|_| {
            Error::invalid(format!("the total `{text}` is no exact number")).or_discreetly("a total is no exact number")
        })
    };
    let fault = (exactly(&found)? != exactly(expected)?).then(|| {
        Error::invalid(format!("`{column}` adds up to {found} in {table}, and to {expected} in the source"))
            .or_discreetly(format!("the total of `{column}` in {table} is not the source's"))
    });
    Ok((CheckKind::Total, fault.is_some().into(), fault))
}
