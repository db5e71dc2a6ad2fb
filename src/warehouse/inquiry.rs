//! Asks a warehouse a user's question, and cannot change it.

use super::connection::{Connection, Row};
use super::dialect::Dialect;
use super::dialect::{quote, quote_table};
use crate::model::error::Result;
use crate::model::param::Params;
use crate::model::table::TableName;
use crate::sql::script::Statement;

/// Gives the columns' names, and up to `limit` rows as text.
pub fn ask(
    warehouse: &mut dyn Connection,
    query: &Statement,
    params: &Params,
    limit: usize,
) -> Result<(Vec<String>, Vec<Row>)> {
    let (sql, params) = query.bind(params, warehouse.dialect().keeps_times_as_text())?;
    only_reading(warehouse, |warehouse| {
        let labels = warehouse.labels(&sql, &params)?;
        let each = |spell: fn(usize) -> String| (0..labels.len()).map(spell).collect::<Vec<_>>().join(", ");
        let (names, texts) = (each(|index| format!("c{index}")), each(|index| format!("cast(c{index} as text)")));
        let as_text =
            format!("with backroom_answer ({names}) as ({sql}\n) select {texts} from backroom_answer limit {limit}");
        Ok((labels, warehouse.rows(&as_text, &params)?))
    })
}

/// Up to so many of the rows that fit a checked condition, each value cut to so many characters.
pub fn sample(
    warehouse: &mut dyn Connection,
    table: &TableName,
    columns: &[String],
    condition: &str,
    (rows, characters): (usize, usize),
) -> Result<Vec<Row>> {
    let values: Vec<String> =
        columns.iter().map(|column| format!("substr(cast({} as text), 1, {characters})", quote(column))).collect();
    only_reading(warehouse, |warehouse| {
        if warehouse.dialect() == Dialect::Postgres {
            // Or else a backslash could end a text where the check saw none.
            warehouse.run("set local standard_conforming_strings = on")?;
        }
        warehouse.rows(
            &format!("select {} from {} where ({condition}) limit {rows}", values.join(", "), quote_table(table)),
            &[],
        )
    })
}

pub(super) fn only_reading<T>(
    warehouse: &mut dyn Connection,
    work: impl FnOnce(&mut dyn Connection) -> Result<T>,
) -> Result<T> {
    let guards: &[&str] = match warehouse.dialect() {
        Dialect::Sqlite => &["pragma query_only = true", "begin"],
        Dialect::Postgres => &["begin read only", "set local statement_timeout = '30s'"],
    };
    guards.iter().try_for_each(|guard| warehouse.run(guard).map(drop))?;
    let (answer, ended) = (work(warehouse), warehouse.run("rollback"));
    answer.and_then(|answer| ended.map(|_| answer))
}
