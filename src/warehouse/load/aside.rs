//! Builds a PostgreSQL table or partition anew under another name, and puts it in the old one's place in a moment.

use std::time::{Duration, Instant};

use super::fixtures::{self, Fixture};
use super::partitions::Leaf;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Fault, Result};
use crate::model::param::Param;
use crate::model::table::TableName;
use crate::warehouse::connection::{ASIDE, Connection};
use crate::warehouse::dialect::{quote, quote_table};

/// New readers queue behind a lock that is being waited for, so each try is short. It is also shorter than the time
/// after which the server would break a deadlock by ending a reader.
const TRY: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(30 * 60);

const FACTS: &str = "select n.nspname::text, c.relname::text,
        concat('with (' || array_to_string(c.reloptions, ', ') || ')', ' tablespace ' || quote_ident(s.spcname)),
        (select string_agg(quote_ident(attname), ', ') from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped and attgenerated = ''),
        case when c.relkind <> 'r' or exists (select from pg_inherits where inhparent = c.oid) then 'tables under it'
            when c.relispartition and not $2::bool then 'a parent, which is the table to load'
            when exists (select from pg_constraint where confrelid = c.oid) then 'a foreign key that refers to it'
            when exists (select from pg_trigger where tgrelid = c.oid and not tgisinternal) then 'a trigger'
            when c.relrowsecurity or c.relhasrules then 'row security or a rule'
            when c.relreplident <> 'd' or exists (select from pg_publication_rel where prrelid = c.oid) then 'settings for replication'
            when exists (select from pg_attribute where attrelid = c.oid and attacl is not null) then 'privileges on single columns'
            when exists (select from pg_attribute where attrelid = c.oid and attidentity <> '') then 'an identity column'
            when exists (select from pg_depend d join pg_rewrite r on r.oid = d.objid join pg_class v on v.oid = r.ev_class
                where d.refobjid = c.oid and v.relkind = 'm') then 'a materialized view over it' end
    from pg_class c join pg_namespace n on n.oid = c.relnamespace left join pg_tablespace s on s.oid = c.reltablespace
    where c.oid = to_regclass($1::text)";

/// Gives the new table `$2` the owner, the privileges and the comment of the old one.
const LIKENESS: &str = "
    with old as (select * from pg_class where oid = to_regclass($1::text)), new as (select * from pg_class where oid = to_regclass($2::text))
    select statement from (
        select 1, format('revoke all on %s from %s', $2, coalesce(nullif(grantee, 0)::regrole::text, 'public')) from new, aclexplode(relacl) where grantee <> relowner
        union select 2, format('alter table %s owner to %s', $2, old.relowner::regrole) from old, new where old.relowner <> new.relowner
        union select 3, format('grant %s on %s to %s %s', privilege_type, $2, coalesce(nullif(grantee, 0)::regrole::text, 'public'),
            case when is_grantable then 'with grant option' end) from old, aclexplode(relacl) where grantee <> relowner
        union select 4, format('comment on table %s is %L', $2, obj_description(oid, 'pg_class')) from old
    ) as steps (step, statement) order by step";

/// Once the new table has the old one's name, these point its views and its sequences at it.
const DEPENDENTS: &str = "
    select format('create or replace view %s %s as %s', v.oid::regclass, 'with (' || array_to_string(v.reloptions, ', ') || ')', pg_get_viewdef(v.oid))
    from pg_depend d join pg_rewrite r on r.oid = d.objid join pg_class v on v.oid = r.ev_class where d.refobjid = to_regclass($1::text) and v.relkind = 'v'
    union select format('alter sequence %s owned by %s.%I', s.oid::regclass, $1, a.attname)
    from pg_depend d join pg_class s on s.oid = d.objid and s.relkind = 'S' join pg_attribute a on (a.attrelid, a.attnum) = (d.refobjid, d.refobjsubid)
    where d.refobjid = to_regclass($1::text)";

pub struct Aside {
    pub table: TableName,
    pub leaf: Option<Leaf>,
    /// The table that it is to replace, as SQL writes it.
    pub old: String,
    /// Those that can be given values.
    pub columns: String,
    old_name: String,
    fixtures: Vec<Fixture>,
}

impl Aside {
    /// An empty one, like the table or like one of its partitions.
    pub fn create(
        warehouse: &mut dyn Connection,
        table: &str,
        leaf: Option<Leaf>,
        (batch_id, number): (BatchId, usize),
    ) -> Result<Self> {
        let shown = leaf.as_ref().map_or(table, |leaf| &leaf.name);
        let facts = warehouse.rows(FACTS, &[Param::text(shown), Param::text(leaf.is_some())])?.concat();
        let [schema, old_name, storage, columns, obstacle] =
            [0, 1, 2, 3, 4].map(|index| facts.get(index).cloned().flatten().unwrap_or_default());
        if !obstacle.is_empty() {
            return Err(Error::invalid(format!("{shown} has {obstacle}, so it cannot be swapped; take out `swap`"))
                .quoting_nothing());
        }
        let (old, table) = (
            format!("{}.{}", quote(&schema), quote(&old_name)),
            TableName::from(format!("{schema}.{ASIDE}{batch_id}_{number}")),
        );
        warehouse.run(&format!(
            "create table {} (like {old} including all excluding indexes) {storage}",
            quote_table(&table)
        ))?;
        Ok(Self { fixtures: fixtures::of(warehouse, &old)?, table, leaf, old, columns, old_name })
    }

    /// Once it has its rows: all that takes time, while readers still have the old table.
    pub fn finish(&self, warehouse: &mut dyn Connection) -> Result<()> {
        let new = quote_table(&self.table);
        let mut statements: Vec<String> =
            self.named().flat_map(|(fixture, name)| fixture.creation(&new, &name)).collect();
        // With this, attaching it needs no look at its rows.
        statements.extend(
            self.leaf
                .iter()
                .map(|leaf| format!("alter table {new} add constraint {ASIDE}bounds check ({})", leaf.condition)),
        );
        statements.push(format!("analyze {new}"));
        statements
            .extend(warehouse.rows(LIKENESS, &[&self.old, &new].map(Param::text))?.into_iter().flatten().flatten());
        statements.iter().try_for_each(|statement| warehouse.run(statement).map(drop))
    }

    /// An index's name is the schema's, so until the swap it has another.
    fn named(&self) -> impl Iterator<Item = (&Fixture, String)> {
        let name = |number, fixture: &Fixture| {
            if fixture.is_a_foreign_key() { fixture.name.clone() } else { format!("{}_{number}", self.table.bare()) }
        };
        self.fixtures.iter().enumerate().map(move |(number, fixture)| (fixture, name(number, fixture)))
    }

    fn exchange(&self, warehouse: &mut dyn Connection, parent: &str) -> Result<Vec<String>> {
        let (Self { old, .. }, retired) = (self, format!("{}_old", self.table.bare()));
        let in_its_schema = |name: &str| format!("{}.{}", quote(self.table.schema().unwrap_or_default()), quote(name));
        let mut statements = vec![
            format!("alter table {old} rename to {}", quote(&retired)),
            format!("alter table {} rename to {}", quote_table(&self.table), quote(&self.old_name)),
        ];
        statements.extend(warehouse.rows(DEPENDENTS, &[Param::text(old)])?.into_iter().flatten().flatten());
        statements.push(format!("drop table {}", in_its_schema(&retired)));
        let indexes = self.named().filter(|(fixture, _)| !fixture.is_a_foreign_key());
        statements.extend(
            indexes.map(|(fixture, name)| {
                format!("alter index {} rename to {}", in_its_schema(&name), quote(&fixture.name))
            }),
        );
        if let Some(Leaf { bounds, .. }) = &self.leaf {
            statements.push(format!("alter table {parent} attach partition {old} {bounds}"));
            statements.push(format!("alter table {old} drop constraint {ASIDE}bounds"));
        }
        Ok(statements)
    }
}

/// Waits for a moment in which nobody reads the table, without keeping anybody waiting for long.
pub fn swap(warehouse: &mut dyn Connection, table: &str, asides: &[Aside]) -> Result<()> {
    let mut statements = vec![
        format!("set local lock_timeout = {}", TRY.as_millis()),
        format!("lock table {table} in access exclusive mode"),
    ];
    for aside in asides {
        statements.extend(aside.exchange(warehouse, table)?);
    }
    statements.push("set local lock_timeout to default".to_owned());
    let began = Instant::now();
    warehouse.run("savepoint backroom_swap")?;
    loop {
        match statements.iter().try_for_each(|statement| warehouse.run(statement).map(drop)) {
            Err(error) if error.fault == Fault::Unavailable && began.elapsed() < PATIENCE => {
                warehouse.run("rollback to backroom_swap")?;
                std::thread::sleep(2 * TRY);
            }
            outcome => return outcome.map_err(|error| error.within("cannot swap the new rows in")),
        }
    }
}
