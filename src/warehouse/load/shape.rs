//! Fits a load's columns to its table, which it creates when it is missing and never alters.

use crate::model::column::ColumnType;
use crate::model::ddl::Columns;
use crate::model::definition::load::{Lookup, Mode, OnDuplicate, TableTarget};
use crate::model::error::{Error, Result};
use crate::model::name::{hint, quoted_list};
use crate::model::retention::Horizon;
use crate::model::table::TableName;
use crate::warehouse::connection::{Connection, TableColumn};
use crate::warehouse::dialect::{Dialect, quote, quote_table};
use crate::warehouse::expiry;

pub const UNKNOWN_MEMBER: i64 = -1;
const MAX_NAME_BYTES: usize = 63;

pub struct Shape<'a> {
    pub(super) target: &'a TableTarget,
    pub(super) table: TableName,
    /// The query's columns, in its order, each with the type that its values must be given.
    pub incoming: Vec<TableColumn>,
    /// Those of the query's and the lookups' columns that the table keeps.
    pub(super) stored: Vec<String>,
    pub(super) joins: Vec<Join<'a>>,
    pub(super) existing: Vec<TableColumn>,
    /// For a table that has been purged, and whose rows the load dates.
    pub(super) horizon: Option<Horizon>,
}

/// A lookup, with what its dimension's table says about it.
pub(super) struct Join<'a> {
    pub lookup: &'a Lookup,
    pub table: TableName,
    pub columns: Vec<TableColumn>,
    pub surrogate: String,
    pub into: String,
}

pub(in crate::warehouse) fn find<'a>(columns: &'a [TableColumn], name: &str) -> Option<&'a TableColumn> {
    columns.iter().find(|column| column.name == name)
}

/// The first dimension of a lookup that has not been loaded yet.
pub fn missing_dimension(warehouse: &mut dyn Connection, target: &TableTarget) -> Result<Option<TableName>> {
    for table in target.lookups.iter().map(|lookup| TableName::from(lookup.dimension.as_str())) {
        if warehouse.columns(&table)?.is_empty() {
            return Ok(Some(table));
        }
    }
    Ok(None)
}

/// What a load asks of its table.
pub(in crate::warehouse) struct Blueprint<'a> {
    incoming: Vec<TableColumn>,
    joins: Vec<Join<'a>>,
    kept: Vec<TableColumn>,
    /// The columns that a new table gets.
    pub wanted: Vec<TableColumn>,
    period: ColumnType,
}

/// Empty for a table that does not exist.
pub(in crate::warehouse) type ColumnsOf<'a> = dyn FnMut(&TableName) -> Result<Vec<TableColumn>> + 'a;

impl<'a> Blueprint<'a> {
    pub fn of(
        dialect: Dialect,
        target: &'a TableTarget,
        offered: &[(String, ColumnType)],
        columns_of: &mut ColumnsOf<'_>,
    ) -> Result<Self> {
        let column = |name: &str, kind| TableColumn {
            name: name.to_owned(),
            declared: dialect.declare(kind),
            kind: Some(kind),
            primary: false,
        };
        let incoming: Vec<TableColumn> = offered.iter().map(|(name, kind)| column(name, *kind)).collect();
        let joins = target.lookups.iter().map(|lookup| Join::read(columns_of, lookup)).collect::<Result<Vec<_>>>()?;
        let given: Vec<TableColumn> =
            incoming.iter().cloned().chain(joins.iter().map(|join| column(&join.into, ColumnType::Int))).collect();
        check_references(target, &incoming, &given)?;

        let period = target.effective.as_ref().and_then(|name| find(&incoming, name)?.kind).unwrap_or(ColumnType::Date);
        let (first, last) = own_columns(target, period);
        let own = |columns: Vec<(String, ColumnType)>| columns.into_iter().map(|(name, kind)| column(&name, kind));
        // The effective date becomes `valid_from`. As an attribute too, it would make a version with every extract.
        let kept = given
            .into_iter()
            .filter(|column| target.effective.as_deref() != Some(&column.name) || is_listed(target, &column.name));
        let kept: Vec<TableColumn> = kept.collect();
        let wanted: Vec<TableColumn> = own(first).chain(kept.iter().cloned()).chain(own(last)).collect();
        check_names(&wanted)?;

        Ok(Self { incoming, joins, kept, wanted, period })
    }
}

fn is_listed(target: &TableTarget, name: &str) -> bool {
    target.type1.iter().chain(&target.type2).chain(&target.key).any(|listed| **listed == *name)
}

/// A column that only serves a lookup need not be stored.
pub(in crate::warehouse) fn lacking<'a>(
    target: &TableTarget,
    wanted: &'a [TableColumn],
    existing: &[TableColumn],
) -> Vec<&'a TableColumn> {
    let only_looked_up = |name: &str| {
        let used = |lookup: &Lookup| lookup.on.keys().chain(&lookup.as_of).any(|used| **used == *name);
        target.lookups.iter().any(used) && !is_listed(target, name)
    };
    wanted.iter().filter(|column| find(existing, &column.name).is_none() && !only_looked_up(&column.name)).collect()
}

impl<'a> Shape<'a> {
    pub fn fit(
        warehouse: &mut dyn Connection,
        target: &'a TableTarget,
        offered: &[(String, ColumnType)],
    ) -> Result<Self> {
        let dialect = warehouse.dialect();
        let Blueprint { incoming, joins, kept, wanted, period } =
            Blueprint::of(dialect, target, offered, &mut |table| warehouse.columns(table))?;
        joins.iter().try_for_each(|join| check_current_flag(warehouse, &join.table, &join.columns))?;
        let table = target.table();
        let mut existing = warehouse.columns(&table)?;
        if existing.is_empty() {
            create(warehouse, target, &wanted)?;
            existing = warehouse.columns(&table)?;
        } else if dialect == Dialect::Postgres {
            // Keeps out writers other than Backroom too, and lets readers go on.
            warehouse.run(&format!("lock table {} in share row exclusive mode", quote_table(&table)))?;
        }
        if target.mode == Mode::Dimension {
            check_current_flag(warehouse, &table, &existing)?;
            if let Some(kept) = find(&existing, "valid_from")
                .and_then(|column| column.kind)
                .filter(|kept| mixes_clocks((period, *kept)))
            {
                return Err(Error::invalid(format!(
                    "`effective` is {period}, but {table}.valid_from is {kept}; cast it in the query"
                )));
            }
        }
        let lacking = lacking(target, &wanted, &existing);
        if let [first, ..] = lacking[..] {
            return Err(Error::invalid(format!(
                "the table {table} has no column {}; a load never alters a table, so change the query, or have `backroom ddl create` write `alter table {table} add column {} {}`",
                quoted_list(lacking.iter().map(|column| &column.name)),
                first.name,
                first.declared
            )));
        }

        let stored: Vec<String> =
            kept.into_iter().map(|column| column.name).filter(|name| find(&existing, name).is_some()).collect();
        let fitted = |offered: TableColumn| match find(&existing, &offered.name) {
            Some(column) => TableColumn { kind: column.kind.or(offered.kind), ..column.clone() },
            None => offered,
        };
        // A dimension keeps its current members, however old.
        let horizon = expiry::horizon(warehouse, &table)?
            .filter(|horizon| target.mode != Mode::Dimension && find(&incoming, &horizon.date_column).is_some());
        let shape = Self {
            target,
            table,
            incoming: incoming.into_iter().map(fitted).collect(),
            stored,
            joins,
            existing,
            horizon,
        };
        shape.joins.iter().try_for_each(|join| join.check_types(&shape.incoming))?;
        Ok(shape)
    }

    /// For each lookup, its dimension's key and the column that gets it.
    pub fn surrogates(&self) -> Vec<(String, String)> {
        self.joins.iter().map(|join| (join.surrogate.clone(), join.into.clone())).collect()
    }

    pub(super) fn keys(&self) -> Vec<&str> {
        self.target.key.iter().map(AsRef::as_ref).collect()
    }

    /// The stored columns that are no part of the key.
    pub(super) fn attributes(&self) -> Vec<&str> {
        self.stored.iter().map(String::as_str).filter(|name| !self.keys().contains(name)).collect()
    }
}

impl<'a> Join<'a> {
    fn read(columns_of: &mut ColumnsOf<'_>, lookup: &'a Lookup) -> Result<Self> {
        let table = TableName::from(lookup.dimension.as_str());
        let columns = columns_of(&table)?;
        if columns.is_empty() {
            return Err(Error::invalid(format!(
                "the dimension {table} does not exist; load it before the tables that look it up"
            )));
        }
        let surrogate =
            match (&lookup.surrogate, &columns.iter().filter(|column| column.primary).collect::<Vec<_>>()[..]) {
                (Some(named), _) => named.to_string(),
                (None, [primary]) => primary.name.clone(),
                (None, _) => {
                    return Err(Error::invalid(format!(
                        "{table} has no primary key of one column; name the lookup's `surrogate`"
                    )));
                }
            };
        let history = lookup.as_of.iter().flat_map(|_| ["valid_from", "valid_to"]);
        for needed in lookup.on.values().map(AsRef::as_ref).chain([surrogate.as_str()]).chain(history) {
            if find(&columns, needed).is_none() {
                let hint = hint(needed, columns.iter().map(|column| &column.name));
                return Err(Error::invalid(format!("the lookup needs a column `{needed}` in {table}{hint}")));
            }
        }
        let into = lookup.into.as_ref().map_or_else(|| surrogate.clone(), ToString::to_string);
        Ok(Self { lookup, table, columns, surrogate, into })
    }

    /// The warehouses would not agree on what matches, or one would refuse and the other find nothing.
    fn check_types(&self, incoming: &[TableColumn]) -> Result<()> {
        let kinds = |ours: &str, theirs: &str| find(incoming, ours)?.kind.zip(find(&self.columns, theirs)?.kind);
        let mismatch = |ours: &str, theirs: &str, (a, b): (ColumnType, ColumnType)| {
            Err(Error::invalid(format!(
                "`{ours}` is {a}, but {}.{theirs} is {b}; a lookup needs the same type on both sides",
                self.table
            )))
        };
        for (ours, theirs) in &self.lookup.on {
            if let Some(pair) = kinds(ours, theirs).filter(|(a, b)| a != b && !(a.is_number() && b.is_number())) {
                return mismatch(ours, theirs, pair);
            }
        }
        match self.lookup.as_of.as_ref().and_then(|ours| Some((ours, kinds(ours, "valid_from")?))) {
            Some((ours, pair)) if mixes_clocks(pair) => mismatch(ours, "valid_from", pair),
            _ => Ok(()),
        }
    }
}

fn mixes_clocks(kinds: (ColumnType, ColumnType)) -> bool {
    use ColumnType::{Timestamp, Timestamptz};
    matches!(kinds, (Timestamp, Timestamptz) | (Timestamptz, Timestamp))
}

/// SQLite takes a flag such as 'Y' for false, and would find no current member.
fn check_current_flag(warehouse: &mut dyn Connection, table: &TableName, columns: &[TableColumn]) -> Result<()> {
    let Some(flag) = find(columns, "is_current") else { return Ok(()) };
    let is_boolean = match warehouse.dialect() {
        Dialect::Postgres => flag.kind == Some(ColumnType::Bool),
        Dialect::Sqlite => {
            flag.kind != Some(ColumnType::Text)
                && warehouse.count(&format!("{} where is_current not in (0, 1)", quote_table(table)))? == 0
        }
    };
    is_boolean
        .then_some(())
        .ok_or_else(|| Error::invalid(format!("{table}.is_current must be a boolean: true or false")))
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

/// The columns that the mode adds, before the query's and after them.
fn own_columns(target: &TableTarget, period: ColumnType) -> (Columns, Columns) {
    let (batch, updated) = (("batch_id", ColumnType::Int), ("updated_batch_id", ColumnType::Int));
    let last = match (target.mode, target.on_duplicate) {
        (Mode::Dimension, _) => {
            vec![("valid_from", period), ("valid_to", period), ("is_current", ColumnType::Bool), batch, updated]
        }
        (_, Some(OnDuplicate::Update)) => vec![batch, updated],
        _ => vec![batch],
    };
    let first = (target.mode == Mode::Dimension).then(|| (target.surrogate().to_string(), ColumnType::Int));
    (first.into_iter().collect(), last.into_iter().map(|(name, kind)| (name.to_owned(), kind)).collect())
}

pub(in crate::warehouse) fn create(
    warehouse: &mut dyn Connection,
    target: &TableTarget,
    columns: &[TableColumn],
) -> Result<()> {
    let statements = creation(warehouse.dialect(), target, columns, false);
    let created = statements.iter().try_for_each(|statement| warehouse.run(statement).map(drop));
    created.map_err(|error| error.within(format!("cannot create {}", target.table())))
}

/// With `if_missing`, the statements can be run where the table is there already.
pub(in crate::warehouse) fn creation(
    dialect: Dialect,
    target: &TableTarget,
    columns: &[TableColumn],
    if_missing: bool,
) -> Vec<String> {
    let (table, is_dimension, guard) =
        (target.table(), target.mode == Mode::Dimension, if if_missing { "if not exists " } else { "" });
    let definition = |(index, column): (usize, &TableColumn)| {
        let constraint = match column.name.as_str() {
            _ if is_dimension && index == 0 => " primary key",
            "valid_from" | "is_current" if is_dimension => " not null",
            _ => "",
        };
        format!("\n  {} {}{constraint}", quote(&column.name), column.declared)
    };
    let definitions: Vec<String> = columns.iter().enumerate().map(definition).collect();
    let mut statements = vec![format!("create table {guard}{} ({}\n)", quote_table(&table), definitions.join(","))];
    let key = target.key.iter().map(|name| quote(name)).collect::<Vec<_>>().join(", ");
    let mut index = |kind: &str, suffix: &str, rest: String| {
        statements.push(format!("create {kind} {guard}{} {rest}", dialect.index_on(&table, suffix)))
    };
    if is_dimension {
        index("unique index", "current", format!("({key}) where is_current"));
        index("index", "history", format!("({key}, valid_from)"));
    } else if !key.is_empty() {
        index("unique index", "by_key", format!("({key})"));
    }
    statements
}
