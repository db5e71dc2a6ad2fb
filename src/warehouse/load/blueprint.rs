//! What a load asks of its table, and the statements that make such a table.

use super::join::{ColumnsOf, Join};
use super::own::Own;
use super::rollup::Rollup;
use super::stage::list;
use crate::model::column::ColumnType;
use crate::model::dates::DATE_COLUMN;
use crate::model::definition::target::{Lookup, Mode, TableTarget};
use crate::model::error::{Error, Result};
use crate::model::name::hint;
use crate::sql::query::{columns_in, parse_condition};
use crate::warehouse::connection::{Connection, TableColumn, find};
use crate::warehouse::dialect::{Dialect, quote, quote_table};

const MAX_NAME_BYTES: usize = 63;
pub const WEIGHT_PLACES: u8 = 9;
pub const PATH: [&str; 2] = ["ancestor", "descendant"];

pub struct Blueprint<'a> {
    target: &'a TableTarget,
    pub(super) incoming: Vec<TableColumn>,
    pub(super) joins: Vec<Join<'a>>,
    pub(super) rollup: Option<Rollup>,
    /// Those of the query's and the lookups' columns that a table keeps.
    pub(super) kept: Vec<TableColumn>,
    pub(super) key: Vec<String>,
    pub(super) period: ColumnType,
    /// The columns that a new table gets.
    pub wanted: Vec<TableColumn>,
}

impl<'a> Blueprint<'a> {
    pub fn of(
        dialect: Dialect,
        target: &'a TableTarget,
        offered: &[(String, ColumnType)],
        columns_of: &mut ColumnsOf<'_>,
    ) -> Result<Self> {
        let column = |name: &str, kind| TableColumn::new(dialect, name, kind);
        let rollup = (target.mode == Mode::Aggregate).then(|| Rollup::of(dialect, target, columns_of)).transpose()?;
        let offered = rollup.as_ref().map_or_else(|| offered.to_vec(), Rollup::columns);
        let incoming: Vec<TableColumn> = offered.iter().map(|(name, kind)| column(name, *kind)).collect();
        let joins =
            target.lookups.iter().map(|lookup| Join::read(dialect, columns_of, lookup)).collect::<Result<Vec<_>>>()?;
        let given: Vec<TableColumn> =
            incoming.iter().cloned().chain(joins.iter().map(|join| column(&join.into, ColumnType::Int))).collect();
        check_references(target, &incoming, &given)?;

        let kind_of = |name: &str| find(&given, name)?.kind;
        let period = target.effective.as_deref().and_then(kind_of).unwrap_or(ColumnType::Date);
        // The effective date becomes `valid_from`. As an attribute too, it would make a version with every extract.
        let is_kept = |name: &str| {
            (target.effective.as_deref() != Some(name) || is_listed(target, name))
                && target.ignore.iter().chain(&target.weight).all(|ignored| **ignored != *name)
        };
        let mut kept: Vec<TableColumn> = given.iter().filter(|column| is_kept(&column.name)).cloned().collect();
        let mut key: Vec<String> = target.key.iter().map(ToString::to_string).collect();
        match target.mode {
            Mode::Hierarchy => {
                let node = key.first().and_then(|name| kind_of(name)).unwrap_or_default();
                if let Some(parent) = target.parent.as_deref().and_then(kind_of).filter(|parent| *parent != node) {
                    return Err(Error::invalid(format!(
                        "`key` is {node}, but `parent` is {parent}; they need the same type"
                    )));
                }
                (kept, key) = (PATH.map(|name| column(name, node)).into(), PATH.map(str::to_owned).into());
                kept.push(column("depth", ColumnType::Int));
            }
            Mode::Bridge => kept.push(column(
                target.weight(),
                ColumnType::Decimal { precision: WEIGHT_PLACES + 1, scale: WEIGHT_PLACES },
            )),
            Mode::Dates => key = vec![target.surrogate().to_string()],
            _ => key = rollup.as_ref().map_or(key, Rollup::key),
        }

        let names = &target.own_columns;
        let flag = if names.yes.is_some() { ColumnType::Text } else { ColumnType::Bool };
        let mut wanted = kept.clone();
        if target.mode.keeps_history() {
            wanted.insert(0, column(&target.surrogate(), ColumnType::Int));
            wanted.extend([
                column(&names.valid_from, period),
                column(&names.valid_to, period),
                column(&names.is_current, flag),
            ]);
        }
        wanted.extend(names.is_inferred.iter().chain(&names.is_deleted).map(|name| column(name, flag)));
        wanted.extend(
            names
                .stamps()
                .iter()
                .take(1 + usize::from(target.changes_rows()))
                .map(|name| column(name, ColumnType::Int)),
        );
        check_names(&wanted)?;
        wanted[0].primary = matches!(target.mode, Mode::Dimension | Mode::Dates);
        Ok(Self { target, incoming, joins, rollup, kept, key, period, wanted })
    }

    /// A column that only steers the load need not be stored, and a table of dates may have fewer than are on offer.
    pub fn lacking(&self, existing: &[TableColumn]) -> Vec<&TableColumn> {
        let target = self.target;
        let deciding =
            target.deleted_when.iter().flat_map(|text| parse_condition(text)).flat_map(|rule| columns_in(&rule));
        let deciding: Vec<String> = deciding.collect();
        let is_optional = |name: &str| {
            let used = |lookup: &Lookup| lookup.on.keys().chain(&lookup.as_of).any(|used| **used == *name);
            let of_a_date = target.mode == Mode::Dates && name != DATE_COLUMN && find(&self.incoming, name).is_some();
            (of_a_date || target.lookups.iter().any(used) || deciding.iter().any(|used| used == name))
                && !is_listed(target, name)
                && self.key.iter().all(|key| key != name)
        };
        self.wanted
            .iter()
            .filter(|column| find(existing, &column.name).is_none() && !is_optional(&column.name))
            .collect()
    }

    /// The table, and then its indexes. With `if_missing`, the statements can be run where it is there already.
    pub fn creation(&self, dialect: Dialect, if_missing: bool) -> Vec<String> {
        let (target, table, guard) = (self.target, self.target.table(), if if_missing { "if not exists " } else { "" });
        let own = Own::new(dialect, &target.own_columns, self.wanted.clone());
        let is_required = |name: &str| {
            target.mode.keeps_history() && [&*own.names.valid_from, &*own.names.is_current].contains(&name)
        };
        let definition = |TableColumn { name, declared, primary, .. }: &TableColumn| {
            let constraint = if *primary {
                " primary key"
            } else if is_required(name) {
                " not null"
            } else {
                ""
            };
            format!("\n  {} {declared}{constraint}", quote(name))
        };
        let definitions: Vec<String> = self.wanted.iter().map(definition).collect();
        let partition = target.partition.as_ref().filter(|_| dialect == Dialect::Postgres);
        let split = partition.map_or(String::new(), |partition| format!(" partition by {}", partition.clause()));
        let mut statements =
            vec![format!("create table {guard}{} ({}\n){split}", quote_table(&table), definitions.join(","))];
        let mut index = |kind: &str, suffix: &str, rest: String| {
            statements.push(format!("create {kind} {guard}{} {rest}", dialect.index_on(&table, suffix)))
        };
        let key = list("", &self.key);
        match target.mode {
            Mode::Dimension => index("unique index", "current", format!("({key}) where {}", own.is_current(""))),
            Mode::Bridge => index(
                "unique index",
                "by_key",
                format!("({}, {})", quote(&target.surrogate()), list("", &target.member)),
            ),
            Mode::Dates => index("unique index", "by_key", format!("({})", quote(DATE_COLUMN))),
            _ if key.is_empty() => {}
            _ => index("unique index", "by_key", format!("({key})")),
        }
        if target.mode.keeps_history() {
            index("index", "history", format!("({key}, {})", own.from));
        }
        statements
    }
}

pub fn create(warehouse: &mut dyn Connection, target: &TableTarget, statements: &[String]) -> Result<()> {
    let created = statements.iter().try_for_each(|statement| warehouse.run(statement).map(drop));
    created.map_err(|error| error.within(format!("cannot create {}", target.table())))
}

fn is_listed(target: &TableTarget, name: &str) -> bool {
    target.type1.iter().chain(&target.type2).chain(&target.key).chain(&target.member).any(|listed| **listed == *name)
}

fn check_references(target: &TableTarget, incoming: &[TableColumn], given: &[TableColumn]) -> Result<()> {
    for (key, name) in target.column_references() {
        let setting = key.rsplit('.').next().unwrap_or_default();
        let is_time = matches!(setting, "as_of" | "effective");
        let known = if is_time || setting == "on" { incoming } else { given };
        match find(known, name).and_then(|column| column.kind) {
            None if setting == "as_of" && **name == *"business_date" => {}
            None => {
                let hint = hint(name, known.iter().map(|column| &column.name));
                return Err(Error::invalid(format!(
                    "`{setting}` names the column `{name}`, which the load does not have{hint}"
                )));
            }
            Some(kind) if is_time && !kind.is_temporal() => {
                return Err(Error::invalid(format!("`{setting}` needs a date or a timestamp, but `{name}` is {kind}")));
            }
            Some(kind) if setting == "weight" && !kind.is_number() => {
                return Err(Error::invalid(format!("`weight` needs a number, but `{name}` is {kind}")));
            }
            Some(_) => {}
        }
    }
    Ok(())
}

fn check_names(columns: &[TableColumn]) -> Result<()> {
    for (index, TableColumn { name, .. }) in columns.iter().enumerate() {
        if find(&columns[..index], name).is_some() || name.starts_with("backroom_") {
            return Err(Error::invalid(format!(
                "the load adds a column `{name}` of its own; give the query's another name with `as`"
            )));
        }
        if name.len() > MAX_NAME_BYTES {
            return Err(Error::invalid(format!(
                "the column name `{name}` is over {MAX_NAME_BYTES} bytes; shorten it with `as` in a query"
            )));
        }
    }
    Ok(())
}
