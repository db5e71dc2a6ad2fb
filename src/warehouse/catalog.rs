//! What a warehouse says of the tables that SQL names.

use super::connection::{Connection, TableColumn};
use super::dialect::{Dialect, quote_table};
use crate::model::error::Result;
use crate::model::lineage::name::short_table_name;
use crate::model::param::Param;
use crate::model::table::TableName;
use crate::sql::lineage::tracer::Described;

/// The schema in which it is, or would be made, and its query if it is a view.
const POSTGRES_PLACE: &str = "select case when c.relpersistence = 't' then 'public' else coalesce(n.nspname::text, $2, current_schema()::text) end,
        case when c.relkind = 'v' then pg_get_viewdef(c.oid) end
    from to_regclass($1::text) as t left join pg_class c on c.oid = t left join pg_namespace n on n.oid = c.relnamespace";
const SQLITE_PLACE: &str =
    "select $2, (select sql from (select * from sqlite_temp_schema union all select * from sqlite_schema)
    where type = 'view' and lower(name) = $1)";

pub fn describe(warehouse: &mut dyn Connection, written: &TableName) -> Result<(Described, Vec<TableColumn>)> {
    let table = if written.bare().contains('.') { short_table_name(written.as_str()) } else { written.clone() };
    // A view may be granted over a schema that is not.
    let is_closed = "select count(*) from pg_namespace where nspname = $1 and not has_schema_privilege(oid, 'usage')";
    if let Some(schema) = table.schema()
        && warehouse.dialect() == Dialect::Postgres
        && warehouse.number(is_closed, &[Param::text(schema)])? != Some(0)
    {
        return Ok((Described { name: table.identity().into(), columns: Vec::new(), view: None }, Vec::new()));
    }
    let (sql, name) = match warehouse.dialect() {
        Dialect::Postgres => (POSTGRES_PLACE, quote_table(&table)),
        Dialect::Sqlite => (SQLITE_PLACE, table.bare().to_owned()),
    };
    let own_schema = Param::text(table.schema().filter(|schema| *schema != "temp").unwrap_or_default());
    let found = warehouse.rows(&sql.replace("$2", "nullif($2, '')"), &[Param::text(name), own_schema])?.concat();
    let whole = TableName::from(
        found[0].as_ref().map_or(table.bare().to_owned(), |schema| format!("{schema}.{}", table.bare())),
    );
    let columns = warehouse.columns(&table)?;
    let names = columns.iter().map(|column| column.name.clone()).collect();
    Ok((Described { name: whole.identity().into(), columns: names, view: found[1].clone() }, columns))
}
