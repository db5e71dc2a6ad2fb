//! Asks a warehouse a user's question, and cannot change it.

use super::connection::{Connection, Row};
use super::dialect::Dialect;
use crate::model::error::Result;
use crate::model::param::Params;
use crate::sql::script::Statement;

/// Gives the columns' names, and up to `limit` rows as text.
pub fn ask(
    warehouse: &mut dyn Connection,
    query: &Statement,
    params: &Params,
    limit: usize,
) -> Result<(Vec<String>, Vec<Row>)> {
    let guards: &[&str] = match warehouse.dialect() {
        Dialect::Sqlite => &["pragma query_only = true", "begin"],
        Dialect::Postgres => &["begin read only", "set local statement_timeout = '30s'"],
    };
    guards.iter().try_for_each(|guard| warehouse.run(guard).map(drop))?;
    let (sql, params) = query.bind(params, warehouse.dialect().keeps_times_as_text())?;
    let answer = warehouse.labels(&sql, &params).and_then(|labels| {
        let each = |spell: fn(usize) -> String| (0..labels.len()).map(spell).collect::<Vec<_>>().join(", ");
        let (names, texts) = (each(|index| format!("c{index}")), each(|index| format!("cast(c{index} as text)")));
        let as_text =
            format!("with backroom_answer ({names}) as ({sql}\n) select {texts} from backroom_answer limit {limit}");
        Ok((labels, warehouse.rows(&as_text, &params)?))
    });
    let ended = warehouse.run("rollback");
    answer.and_then(|answer| ended.map(|_| answer))
}
