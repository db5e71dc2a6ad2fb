//! The temporary table that holds a load's rows, and the pieces of SQL that the modes share.

use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::table::TableName;
use crate::model::wording::excerpt;
use crate::warehouse::connection::{Batches, Connection, Row, TableColumn};
use crate::warehouse::dialect::{Dialect, quote, quote_table};

pub const STAGE: &str = "backroom_stage";
const EXAMPLES: usize = 5;

/// Takes a row that will not be loaded: why, the columns' names, and their values.
pub type Reject<'a> = dyn FnMut(Error, &[String], Row) -> Result<()> + 'a;

/// Gives the number of rows.
pub fn fill(warehouse: &mut dyn Connection, columns: &[TableColumn], batches: &mut Batches<'_>) -> Result<i64> {
    let dialect = warehouse.dialect();
    let interim = |column: &TableColumn| {
        column.kind.filter(|kind| !dialect.takes_directly(&column.declared, *kind)).map(|kind| dialect.declare(kind))
    };
    let definition = |column: &TableColumn| {
        format!("{} {}", quote(&column.name), interim(column).unwrap_or(column.declared.clone()))
    };
    warehouse.run(&format!(
        "create temp table {STAGE} ({})",
        columns.iter().map(definition).collect::<Vec<_>>().join(", ")
    ))?;
    let rows = warehouse.write_in_bulk(&STAGE.into(), columns, batches)?;
    for (column, interim) in columns.iter().filter_map(|column| Some((column, interim(column)?))) {
        narrow(warehouse, column, &interim).map_err(|error| error.within(format!("the column `{}`", column.name)))?;
    }
    Ok(rows)
}

/// Gives a staged column the type that it has in the table, unless that would change a number or a time.
fn narrow(warehouse: &mut dyn Connection, column: &TableColumn, interim: &str) -> Result<()> {
    let (name, declared) = (quote(&column.name), &column.declared);
    let converted = format!("cast({name} as {declared})");
    if column.kind.is_some_and(|kind| kind.is_number() || kind.is_temporal()) {
        // By way of text, a `real` comes back as the number that it shows.
        let way = if declared == "money" { "numeric" } else { "text" };
        let changed = format!(
            "select cast({name} as text) from {STAGE} where cast(cast({converted} as {way}) as {interim}) <> {name} limit 1"
        );
        if let Some(value) = warehouse.value(&changed, &[])? {
            return Err(Error::invalid(format!("`{value}` does not fit {declared} exactly"))
                .or_discreetly(format!("a value does not fit {declared} exactly")));
        }
    }
    warehouse.run(&format!("alter table {STAGE} alter column {name} type {declared} using {converted}")).map(drop)
}

/// Makes a temporary table quick to join by these columns.
pub fn prepare_for_joins(warehouse: &mut dyn Connection, table: &str, columns: &[&str]) -> Result<()> {
    match warehouse.dialect() {
        Dialect::Postgres => warehouse.run(&format!("analyze {table}")),
        Dialect::Sqlite if columns.is_empty() => Ok(0),
        Dialect::Sqlite => {
            warehouse.run(&format!("create index if not exists {table}_by_key on {table} ({})", list("", columns)))
        }
    }
    .map(drop)
}

/// Puts the rows of a query over the stage in the stage's place. Gives their number.
pub fn replace(warehouse: &mut dyn Connection, query: &str) -> Result<i64> {
    warehouse.run(&format!("create temp table backroom_next as {query}"))?;
    warehouse.run(&format!("drop table {STAGE}"))?;
    warehouse.run(&format!("alter table backroom_next rename to {STAGE}"))?;
    warehouse.count(STAGE)
}

/// Rejects the rows that meet the condition, and takes them out. Gives their number.
pub fn reject_where(
    warehouse: &mut dyn Connection,
    condition: &str,
    reason: &dyn Fn(&[String], &Row) -> Error,
    reject: &mut Reject<'_>,
) -> Result<i64> {
    let names: Vec<String> = warehouse.columns(&STAGE.into())?.into_iter().map(|column| column.name).collect();
    let sql = format!("select {} from {STAGE} where {condition}", as_text("", &names));
    warehouse.each_row(&sql, &[], &mut |row| reject(reason(&names, &row), &names, row))?;
    warehouse.run(&format!("delete from {STAGE} where {condition}"))
}

pub fn reject_null_keys(warehouse: &mut dyn Connection, keys: &[&str], reject: &mut Reject<'_>) -> Result<i64> {
    let mut rejected = 0;
    for key in keys {
        rejected += reject_where(
            warehouse,
            &format!("{} is null", quote(key)),
            &|_, _| Error::invalid(format!("`{key}` is NULL, but must identify or date the row")).quoting_nothing(),
            reject,
        )?;
    }
    Ok(rejected)
}

/// An error that names the keys that the stage holds more than once, if it does.
pub fn duplicates(warehouse: &mut dyn Connection, keys: &[&str]) -> Result<Option<Error>> {
    let named = examples(warehouse, keys, &format!("{STAGE} s group by {} having count(*) > 1", list("s.", keys)))?;
    Ok(named.map(|keys| {
        Error::invalid(format!("the source has duplicate keys: {keys}")).or_discreetly("the source has duplicate keys")
    }))
}

/// Some of the keys of the rows `s` that `from` gives, in words. None if there are no rows.
pub fn examples(warehouse: &mut dyn Connection, keys: &[&str], from: &str) -> Result<Option<String>> {
    let sql =
        format!("select {} from {from} order by {} limit {}", as_text("s.", keys), list("s.", keys), EXAMPLES + 1);
    let rows = warehouse.rows(&sql, &[])?;
    let mut named: Vec<String> =
        rows.iter().take(EXAMPLES).map(|row| describe(keys.iter().copied().zip(row))).collect();
    named.extend((rows.len() > EXAMPLES).then(|| "and more".to_owned()));
    Ok((!rows.is_empty()).then(|| named.join("; ")))
}

pub fn describe<'a>(values: impl Iterator<Item = (&'a str, &'a Option<String>)>) -> String {
    let pairs: Vec<String> =
        values.map(|(name, value)| format!("{name} = {}", value.as_deref().map_or("NULL".into(), excerpt))).collect();
    pairs.join(", ")
}

/// Adds every staged row to the table.
pub fn insert_into(
    warehouse: &mut dyn Connection,
    table: &TableName,
    columns: &[String],
    batch_id: BatchId,
) -> Result<i64> {
    let columns = list("", columns);
    warehouse.run(&format!(
        "insert into {} ({columns}, batch_id) select {columns}, {batch_id} from {STAGE}",
        quote_table(table)
    ))
}

/// `s."a", s."b"`
pub fn list(prefix: &str, columns: &[impl AsRef<str>]) -> String {
    joined(columns, ", ", |column| format!("{prefix}{column}"))
}

/// Holds when the rows `s` and `t` agree in these columns.
pub fn same(columns: &[&str]) -> String {
    joined(columns, " and ", |column| format!("s.{column} = t.{column}"))
}

/// Holds when the rows `s` and `t` differ in any of these columns. NULL differs from every value.
pub fn differ(columns: &[&str]) -> String {
    match columns {
        [] => "false".into(),
        _ => format!("(({}) is distinct from ({}))", list("s.", columns), list("t.", columns)),
    }
}

/// The `set` clause that gives these columns the values of `s`.
pub fn assign(columns: &[&str], batch_id: BatchId) -> String {
    format!("{}, updated_batch_id = {batch_id}", joined(columns, ", ", |column| format!("{column} = s.{column}")))
}

fn as_text(prefix: &str, columns: &[impl AsRef<str>]) -> String {
    // The alias keeps PostgreSQL from ordering by the text when it is asked to order by the column.
    joined(columns, ", ", |column| format!("cast({prefix}{column} as text) as backroom_text"))
}

fn joined(columns: &[impl AsRef<str>], separator: &str, part: impl Fn(String) -> String) -> String {
    columns.iter().map(|column| part(quote(column.as_ref()))).collect::<Vec<_>>().join(separator)
}
