//! A PostgreSQL table's indexes and foreign keys, as statements that make them again.

use crate::model::definition::target::Rebuilt;
use crate::model::error::Result;
use crate::model::param::Param;
use crate::warehouse::connection::Connection;
use crate::warehouse::dialect::{literal, quote};

/// An index stays if something rests on it, or if it has a part to play that its definition does not show.
const FIXTURES: &str = "
    select coalesce(k.conname, i.relname)::text, n.nspname::text, coalesce(s.spcname::text, ''),
        coalesce(pg_get_constraintdef(k.oid), substr(d, strpos(d, quote_ident(t.relname) || ' USING ') + length(quote_ident(t.relname)))),
        coalesce(obj_description(k.oid, 'pg_constraint'), obj_description(i.oid, 'pg_class'), ''),
        concat_ws(' ', case when k.oid is not null then 'constraint' end, case when x.indisunique or x.indisexclusion then 'unique' end,
            case when x.indisreplident or x.indisclustered or i.relispartition or (x.indisprimary and t.relreplident = 'd' and exists (select from pg_publication))
                or exists (select from pg_depend where deptype = 'n' and refobjid in (i.oid, k.oid)) then 'needed' end)
    from pg_index x join pg_class i on i.oid = x.indexrelid join pg_class t on t.oid = x.indrelid join pg_namespace n on n.oid = t.relnamespace
        left join pg_constraint k on k.conindid = i.oid and k.conrelid = t.oid and k.contype in ('p', 'u', 'x')
        left join pg_tablespace s on s.oid = i.reltablespace, pg_get_indexdef(i.oid) as d
    where t.oid = to_regclass($1::text) and x.indisvalid
    union all
    select k.conname::text, '', '', pg_get_constraintdef(k.oid), coalesce(obj_description(k.oid, 'pg_constraint'), ''),
        case when k.conparentid = 0 then 'constraint foreign' else 'constraint foreign needed' end
    from pg_constraint k left join pg_constraint p on p.oid = k.conparentid
    where k.conrelid = to_regclass($1::text) and k.contype = 'f' and p.conrelid is distinct from k.conrelid";

pub struct Fixture {
    pub name: String,
    pub schema: String,
    tablespace: String,
    definition: String,
    comment: String,
    traits: String,
}

/// Foreign keys come last. `table` is as SQL writes it.
pub fn of(warehouse: &mut dyn Connection, table: &str) -> Result<Vec<Fixture>> {
    let fixture = |row: Vec<Option<String>>| {
        let [name, schema, tablespace, definition, comment, traits] =
            [0, 1, 2, 3, 4, 5].map(|index| row[index].clone().unwrap_or_default());
        Fixture { name, schema, tablespace, definition, comment, traits }
    };
    let mut all: Vec<Fixture> = warehouse.rows(FIXTURES, &[Param::text(table)])?.into_iter().map(fixture).collect();
    all.sort_by_key(Fixture::is_a_foreign_key);
    Ok(all)
}

/// Gives the statements that make them again. With `has_a_key`, the load needs the unique indexes.
pub fn drop_for_a_load(
    warehouse: &mut dyn Connection,
    table: &str,
    kinds: &[Rebuilt],
    has_a_key: bool,
) -> Result<Vec<String>> {
    let mut all = of(warehouse, table)?;
    all.retain(|fixture| {
        let kind = if fixture.is_a_foreign_key() { Rebuilt::ForeignKeys } else { Rebuilt::Indexes };
        kinds.contains(&kind) && !fixture.is("needed") && !(has_a_key && fixture.is("unique"))
    });
    for fixture in all.iter().rev() {
        warehouse.run(&match fixture.is("constraint") {
            true => format!("alter table {table} drop constraint {}", quote(&fixture.name)),
            false => format!("drop index {}.{}", quote(&fixture.schema), quote(&fixture.name)),
        })?;
    }
    Ok(all.iter().flat_map(|fixture| fixture.creation(table, &fixture.name)).collect())
}

impl Fixture {
    pub fn is_a_foreign_key(&self) -> bool {
        self.is("foreign")
    }

    pub fn creation(&self, table: &str, name: &str) -> Vec<String> {
        let (Self { definition, comment, .. }, name) = (self, quote(name));
        let (creation, object) = match self.is("constraint") {
            true => (
                format!("alter table {table} add constraint {name} {definition}"),
                format!("constraint {name} on {table}"),
            ),
            false => (
                format!(
                    "create {} index {name} on {table} {definition}",
                    if self.is("unique") { "unique" } else { "" }
                ),
                format!("index {}.{name}", quote(&self.schema)),
            ),
        };
        let mut statements = vec![creation];
        if !self.tablespace.is_empty() {
            statements.insert(0, format!("set local default_tablespace = {}", literal(&self.tablespace)));
            statements.push("set local default_tablespace to default".to_owned());
        }
        statements.extend((!comment.is_empty()).then(|| format!("comment on {object} is {}", literal(comment))));
        statements
    }

    fn is(&self, word: &str) -> bool {
        self.traits.contains(word)
    }
}
