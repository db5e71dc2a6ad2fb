//! Lists a warehouse's tables, views and indexes, and measures them.

use std::collections::BTreeMap;

use super::connection::{Connection, Row};
use super::dialect::Dialect;
use super::inquiry::only_reading;
use crate::model::error::Result;
use crate::model::table::TableName;
use crate::model::usage::inventory::{Index, Inventory, Listed, is_internal};

/// Each relation with its name, and the name of what it is a partition of, or else its own again.
pub(super) const POSTGRES_RELATIONS: &str = "with relations as (
    select c.oid, c.relkind, c.reltuples, n.nspname || '.' || c.relname as name, rn.nspname || '.' || r.relname as root
    from pg_class c join pg_namespace n on n.oid = c.relnamespace
    join pg_class r on r.oid = case when c.relispartition then pg_partition_root(c.oid)::oid else c.oid end
    join pg_namespace rn on rn.oid = r.relnamespace
    where c.relpersistence <> 't' and n.nspname !~ '^(pg_|information_schema$)')";
const POSTGRES_TABLES: &str = "select root, name, (relkind = 'v')::int, case when relkind in ('v', 'm') then pg_get_viewdef(oid) end,
    (select json_agg(lower(attname) order by attnum)::text from pg_attribute where attrelid = oid and attnum > 0 and not attisdropped),
    (select json_agg(lower(attname))::text from pg_index join pg_attribute on attrelid = indrelid and attnum = any (indkey) where indrelid = oid and indisprimary)
    from relations where relkind in ('r', 'p', 'v', 'm', 'f')";
const POSTGRES_INDEXES: &str = "select i.name, t.root, (indisunique or indisexclusion)::int
    from pg_index join relations i on i.oid = indexrelid join relations t on t.oid = indrelid where i.name = i.root";
const POSTGRES_SIZES: &str = "select root, sum(pg_table_size(oid))::bigint, sum(case when relkind <> 'i' then coalesce(nullif(pg_stat_get_live_tuples(oid), 0), greatest(reltuples, 0)) end)::bigint
    from relations where relkind in ('r', 'm', 'i') group by root";
const SQLITE_TABLES: &str = "select name, name, type = 'view', iif(type = 'view', sql, null),
    iif(type = 'view', null, (select json_group_array(lower(name)) from pragma_table_info(s.name))),
    iif(type = 'view', null, (select json_group_array(lower(name)) from pragma_table_info(s.name) where pk))
    from sqlite_schema s where type in ('table', 'view') and (type = 'view' or rootpage > 0)";
const SQLITE_INDEXES: &str = "select i.name, s.name, i.\"unique\" from sqlite_schema s, pragma_index_list(s.name) i where s.type = 'table' and s.rootpage > 0";
const SQLITE_SIZES: &str = "select name, sum(pgsize), iif(type = 'table', sum(iif(pagetype = 'leaf', ncell, 0)), null)
    from dbstat join sqlite_schema using (name) group by name";

pub fn list(warehouse: &mut dyn Connection) -> Result<Inventory> {
    let mut inventory = Inventory { is_postgres: warehouse.dialect() == Dialect::Postgres, ..Inventory::default() };
    for row in ask(warehouse, POSTGRES_TABLES, SQLITE_TABLES)? {
        let (table, own) = (name(&row[0]), name(&row[1]));
        let names = |list: &Option<String>| serde_json::from_str(list.as_deref().unwrap_or("[]"));
        let listed = inventory.tables.entry(table.clone()).or_default();
        if own == table {
            let partitions = std::mem::take(&mut listed.partitions);
            *listed = Listed {
                is_view: number(&row[2]) == Some(1),
                definition: row[3].clone(),
                columns: names(&row[4])?,
                primary_key: names(&row[5])?,
                partitions,
            };
        } else {
            listed.partitions.push(own);
        }
    }
    inventory.tables.retain(|table, _| !is_internal(table));
    for row in ask(warehouse, POSTGRES_INDEXES, SQLITE_INDEXES)?
        .iter()
        .filter(|row| inventory.tables.contains_key(&name(&row[1])))
    {
        inventory
            .indexes
            .insert(name(&row[0]), Index { table: name(&row[1]), is_constraint: number(&row[2]) == Some(1) });
    }
    Ok(inventory)
}

/// Bytes and rows. A table's are without its indexes, and with its partitions.
pub fn sizes(warehouse: &mut dyn Connection) -> Result<BTreeMap<TableName, (i64, Option<i64>)>> {
    Ok(ask(warehouse, POSTGRES_SIZES, SQLITE_SIZES)?
        .iter()
        .map(|row| (name(&row[0]), (number(&row[1]).unwrap_or(0), number(&row[2]))))
        .collect())
}

fn ask(warehouse: &mut dyn Connection, postgres: &str, sqlite: &str) -> Result<Vec<Row>> {
    let sql = if warehouse.dialect() == Dialect::Postgres {
        format!("{POSTGRES_RELATIONS} {postgres}")
    } else {
        sqlite.to_owned()
    };
    only_reading(warehouse, |warehouse| warehouse.rows(&sql, &[]))
}

pub(super) fn name(value: &Option<String>) -> TableName {
    TableName::from(value.as_deref().unwrap_or_default()).identity().into()
}

pub(super) fn number(value: &Option<String>) -> Option<i64> {
    value.as_ref()?.parse().ok()
}
