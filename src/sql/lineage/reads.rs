//! The tables that a logged statement reads, and all of their columns that it uses, in conditions too.

use std::collections::{BTreeMap, BTreeSet};

use sqlparser::dialect::{BigQueryDialect, Dialect, MsSqlDialect, SnowflakeDialect};
use sqlparser::parser::Parser;

use super::relation::Scope;
use super::tracer::{Catalog, Findings, Tracer, parse};
use crate::model::lineage::wiring::Origin;
use crate::model::table::TableName;
use crate::model::usage::tally::ALL;
use crate::sql::shape::words;

/// A longer one can make a tree that is too deep for the stack.
const LONGEST: usize = 32 << 10;
const READING_NOTHING: &str = "abort alter analyse analyze begin checkpoint close cluster comment commit deallocate desc describe \
    discard drop end fetch grant listen lock move notify pragma prepare refresh reindex release reset revoke rollback savepoint \
    set show start truncate unlisten use vacuum";

pub type Reads = BTreeMap<TableName, BTreeSet<String>>;

/// Of one or more statements without their literals. False if one of them could not be followed.
pub fn add_reads(reads: &mut Reads, shape: &str, catalog: &mut Catalog<'_>) -> bool {
    let queries = shape.split(';').filter_map(|statement| reading_part(statement.trim()));
    queries.filter(|query| add_query(reads, query, catalog).is_none()).count() == 0
}

fn reading_part(statement: &str) -> Option<String> {
    let has = |wanted: &[&str]| words(statement).skip(1).any(|word| wanted.contains(&word));
    let query = || {
        ["select", "with"]
            .iter()
            .filter_map(|verb| words(statement).find(|word| word == verb))
            .map(|word| word.as_ptr().addr() - statement.as_ptr().addr())
            .min()
    };
    let verb = words(statement).next()?;
    Some(match verb {
        // SQL Server needs no semicolon after these.
        "set" | "use" | "begin" if has(&["select"]) => statement[query()?..].to_owned(),
        _ if READING_NOTHING.split(' ').any(|own| own == verb) => return None,
        "insert" | "replace" if !has(&["select"]) => return None,
        "delete" if !has(&["select", "using"]) => return None,
        "update" if !has(&["from"]) => return None,
        "create"
            if !has(&["select"]) || !words(statement).take(5).any(|word| ["table", "materialized"].contains(&word)) =>
        {
            return None;
        }
        "explain" if !has(&["analyze", "analyse"]) => return None,
        "explain" | "declare" => {
            let is_hold = |start: &usize| statement[*start..].starts_with("with hold");
            statement[query().filter(|start| !is_hold(start)).or_else(|| Some(statement.find(" for ")? + 5))?..]
                .to_owned()
        }
        "table" => statement.replacen("table", "select * from", 1),
        "copy" => match statement.strip_prefix(verb)?.rsplit_once(" to ")?.0.trim() {
            query if query.starts_with('(') => query.to_owned(),
            table => table.split_once('(').map_or(format!("select * from {table}"), |(table, columns)| {
                format!("select {} from {table}", columns.trim_end_matches(')'))
            }),
        },
        _ => statement.to_owned(),
    })
}

fn add_query(reads: &mut Reads, query: &str, catalog: &mut Catalog<'_>) -> Option<()> {
    use sqlparser::ast::Statement as Sql;
    let query = Some(query).filter(|query| query.len() <= LONGEST)?;
    let others: [&dyn Dialect; 3] = [&MsSqlDialect {}, &SnowflakeDialect {}, &BigQueryDialect {}];
    let statement = parse(query)
        .or_else(|| others.into_iter().find_map(|dialect| Parser::parse_sql(dialect, query).ok())?.pop())?;
    if !matches!(
        statement,
        Sql::Query(_)
            | Sql::Insert(_)
            | Sql::Update(_)
            | Sql::Delete(_)
            | Sql::Merge(_)
            | Sql::CreateTable(_)
            | Sql::CreateView(_)
    ) {
        return None;
    }
    let mut findings = Findings::default();
    let given = Tracer { findings: &mut findings, catalog, depth: 0 }.statement(&statement, &Scope::default());
    let Findings { wiring, mentioned, .. } = findings;
    let used: BTreeSet<_> =
        given.everything().into_iter().chain(mentioned).chain(wiring.links.into_iter().map(|link| link.2)).collect();
    for table in wiring.inputs {
        let own: Vec<String> = used
            .iter()
            .filter_map(|origin| match origin {
                Origin::Column(of, column) if *of == table => Some(column.to_lowercase()),
                Origin::Unknown => Some(ALL.to_owned()),
                _ => None,
            })
            .collect();
        reads.entry(table).or_default().extend(own);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::lineage::tracer::Described;
    use crate::sql::shape::shape;

    fn read(sql: &str) -> Option<String> {
        let mut catalog = |table: &TableName| {
            let columns = match table.as_str() {
                "a" => vec!["id", "x", "y"],
                "b" => vec!["id", "z"],
                _ => vec!["x"],
            };
            Described {
                name: table.clone(),
                columns: columns.into_iter().map(str::to_owned).collect(),
                view: (table.as_str() == "v").then(|| "select x from a".into()),
            }
        };
        let mut reads = Reads::new();
        let spell =
            |(table, columns): (TableName, BTreeSet<String>)| format!("{table}({})", Vec::from_iter(columns).join(","));
        add_reads(&mut reads, &shape(sql), &mut catalog)
            .then(|| reads.into_iter().map(spell).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn each_kind_of_statement_gives_what_it_uses() {
        let cases = [
            ("select count(*) from a where x > 5 order by y", Some("a(x,y)")),
            ("select x as n from a join b on y = z order by n", Some("a(x,y) b(z)")),
            ("select 1 from a join b using (id)", Some("a(id) b(id)")),
            ("(select x from a) union select z from b order by x", Some("a(x) b(z)")),
            ("with b as (select * from a) select y from b", Some("a(y)")),
            ("begin; select * from v; commit", Some("a(x) v()")),
            ("select top 3 [x] from a", Some("a(x)")),
            ("set nocount on\nselect x # copied from b\nfrom a", Some("a(x)")),
            ("select mystery from a", Some("a(*)")),
            ("insert into b select id, x from a", Some("a(id,x)")),
            ("update b set z = x from a", Some("a(x)")),
            ("COPY a (x, y) TO STDOUT; copy (select z from b) to stdout csv", Some("a(x,y) b(z)")),
            ("declare c cursor with hold for select x from a", Some("a(x)")),
            ("explain (analyze) select x from a; table b", Some("a(x) b(id,z)")),
            (
                "explain select x from a; insert into a values (1); copy a from stdin; create view w as select x from a; delete from a",
                Some(""),
            ),
            ("selec * from a", None),
            ("call refresh_all()", None),
        ];
        for (sql, expected) in cases {
            assert_eq!(read(sql).as_deref(), expected, "{sql}");
        }
    }
}
