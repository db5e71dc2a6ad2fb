//! The temporary table that holds a load's rows, and the pieces of SQL that the modes share.

use crate::model::error::{Error, Result};

use crate::model::wording::excerpt;
use crate::warehouse::connection::{Connection, Row, TableColumn};
use crate::warehouse::dialect::{Dialect, quote};

pub const STAGE: &str = "backroom_stage";
/// Where a row is in its source, if that is known.
pub const LINE: &str = "backroom_line";
/// What `deleted_when` says of a row.
pub const DELETED: &str = "backroom_deleted";
/// Set where an earlier row may have had the same key.
pub const SUSPECT: &str = "backroom_suspect";
const EXAMPLES: usize = 5;

/// Takes a row that will not be loaded: why, where it is in its source, the columns' names, and their values.
pub type Reject<'a> = dyn FnMut(Error, Option<i64>, &[String], Row) -> Result<()> + 'a;

/// The type in which a column is sent, if the table's own cannot be.
fn interim(dialect: Dialect, column: &TableColumn) -> Option<String> {
    column.kind.filter(|kind| !dialect.takes_directly(&column.declared, *kind)).map(|kind| dialect.declare(kind))
}

/// With `in_bulk`, it needs [`settle`] once it has its rows.
pub fn create(warehouse: &mut dyn Connection, columns: &[TableColumn], in_bulk: bool) -> Result<()> {
    let dialect = warehouse.dialect();
    let definition = |column: &TableColumn| {
        format!(
            "{} {}",
            quote(&column.name),
            interim(dialect, column).filter(|_| in_bulk).unwrap_or(column.declared.clone())
        )
    };
    discard(warehouse, STAGE)?;
    warehouse
        .run(&format!("create temp table {STAGE} ({})", columns.iter().map(definition).collect::<Vec<_>>().join(", ")))
        .map(drop)
}

pub fn settle(warehouse: &mut dyn Connection, columns: &[TableColumn]) -> Result<()> {
    let dialect = warehouse.dialect();
    for (column, interim) in columns.iter().filter_map(|column| Some((column, interim(dialect, column)?))) {
        narrow(warehouse, column, &interim).map_err(|error| error.within(format!("the column `{}`", column.name)))?;
    }
    Ok(())
}

/// Makes a temporary table of a query's rows, in place of an earlier one. Gives their number.
pub fn scratch(warehouse: &mut dyn Connection, name: &str, query: &str) -> Result<i64> {
    discard(warehouse, name)?;
    let rows = warehouse.run(&format!("create temp table {name} as {query}"))?;
    if warehouse.dialect() == Dialect::Postgres { Ok(rows) } else { warehouse.count(name) }
}

/// The same for a table that is there. PostgreSQL would keep a lock for each one that it has dropped.
pub fn refill(warehouse: &mut dyn Connection, name: &str, query: &str) -> Result<i64> {
    let verb = if warehouse.dialect() == Dialect::Postgres { "truncate" } else { "delete from" };
    warehouse.run(&format!("{verb} {name}"))?;
    warehouse.run(&format!("insert into {name} {query}"))
}

fn discard(warehouse: &mut dyn Connection, name: &str) -> Result<()> {
    let schema = if warehouse.dialect() == Dialect::Postgres { "pg_temp" } else { "temp" };
    warehouse.run(&format!("drop table if exists {schema}.{name}")).map(drop)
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
        Dialect::Postgres if columns.is_empty() => warehouse.run(&format!("analyze {table}")),
        Dialect::Postgres => warehouse.run(&format!("analyze {table} ({})", list("", columns))),
        Dialect::Sqlite if columns.is_empty() => Ok(0),
        Dialect::Sqlite => {
            warehouse.run(&format!("create index if not exists {table}_by_key on {table} ({})", list("", columns)))
        }
    }
    .map(drop)
}

/// Puts the rows of a query over the stage in the stage's place. Gives their number.
pub fn replace(warehouse: &mut dyn Connection, query: &str) -> Result<i64> {
    let rows = scratch(warehouse, "backroom_next", query)?;
    discard(warehouse, STAGE)?;
    warehouse.run(&format!("alter table backroom_next rename to {STAGE}")).map(|_| rows)
}

/// Rejects the rows that meet the condition, and takes them out. Gives their number.
pub fn reject_where(
    warehouse: &mut dyn Connection,
    condition: &str,
    reason: &dyn Fn(&[String], &Row) -> Error,
    reject: &mut Reject<'_>,
) -> Result<i64> {
    let (hidden, names): (Vec<String>, Vec<String>) = warehouse
        .columns(&STAGE.into())?
        .into_iter()
        .map(|column| column.name)
        .partition(|name| name.starts_with("backroom_"));
    let line = if hidden.iter().any(|name| name == LINE) { LINE } else { "cast(null as bigint)" };
    let sql =
        format!("select {}, {line} from {STAGE} where {condition} order by {}", as_text("", &names), names.len() + 1);
    let mut rejected = 0;
    warehouse.each_row(&sql, &[], &mut |mut row| {
        rejected += 1;
        let line = row.pop().flatten().and_then(|line| line.parse().ok());
        reject(reason(&names, &row), line, &names, row)
    })?;
    if rejected == 0 { Ok(0) } else { warehouse.run(&format!("delete from {STAGE} where {condition}")) }
}

/// An error that names the keys that the staged rows `s` that meet the condition have more than once, if any.
pub fn duplicates(warehouse: &mut dyn Connection, keys: &[&str], condition: &str) -> Result<Option<Error>> {
    let repeated = format!("{STAGE} s where {condition} group by {} having count(*) > 1", list("s.", keys));
    Ok(examples(warehouse, keys, &repeated)?.map(duplicate_keys))
}

pub fn duplicate_keys(keys: String) -> Error {
    Error::invalid(format!("the source has duplicate keys: {keys}")).or_discreetly("the source has duplicate keys")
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

/// `s."a", s."b"`
pub fn list(prefix: &str, columns: &[impl AsRef<str>]) -> String {
    joined(columns, ", ", |column| format!("{prefix}{column}"))
}

/// Holds when the rows `s` and `t` agree in these columns.
pub fn same(columns: &[&str]) -> String {
    joined(columns, " and ", |column| format!("s.{column} = t.{column}"))
}

/// The same where the rows `s` of this table may have NULLs there, which then agree.
pub fn same_or_null(warehouse: &mut dyn Connection, table: &str, columns: &[&str]) -> Result<String> {
    if columns.is_empty() {
        return Ok("true".to_owned());
    }
    let has_nulls =
        warehouse.any(&format!("{table} where {}", joined(columns, " or ", |column| format!("{column} is null"))))?;
    Ok(match warehouse.dialect() {
        _ if !has_nulls => same(columns),
        Dialect::Sqlite => joined(columns, " and ", |column| format!("s.{column} is t.{column}")),
        // `is not distinct from` would compare every row with every other.
        Dialect::Postgres => {
            format!("cast(row({}) as text) = cast(row({}) as text)", list("s.", columns), list("t.", columns))
        }
    })
}

/// Holds when the rows `s` and `t` differ in any of these columns. NULL differs from every value.
pub fn differ(columns: &[&str]) -> String {
    match columns {
        [] => "false".into(),
        _ => format!("(({}) is distinct from ({}))", list("s.", columns), list("t.", columns)),
    }
}

/// The start of a `set` clause that gives these columns the values of `s`. It ends in a comma.
pub fn assign(columns: &[&str]) -> String {
    joined(columns, "", |column| format!("{column} = s.{column}, "))
}

fn as_text(prefix: &str, columns: &[impl AsRef<str>]) -> String {
    // The alias keeps PostgreSQL from ordering by the text when it is asked to order by the column.
    joined(columns, ", ", |column| format!("cast({prefix}{column} as text) as backroom_text"))
}

fn joined(columns: &[impl AsRef<str>], separator: &str, part: impl Fn(String) -> String) -> String {
    columns.iter().map(|column| part(quote(column.as_ref()))).collect::<Vec<_>>().join(separator)
}
