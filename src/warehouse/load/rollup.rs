//! The SQL of an aggregate. Facts are first summed into parts, which can be added to those of purged facts.

use super::join::ColumnsOf;
use crate::crypto::digest::sha256;
use crate::model::column::{ColumnType, MAX_PRECISION};
use crate::model::ddl::Columns;
use crate::model::definition::target::{FactJoin, TableTarget};
use crate::model::error::{Error, Result};
use crate::model::name::hint;
use crate::model::table::TableName;
use crate::sql::rollup::{Function, Grouping, Measure, Span};
use crate::warehouse::connection::{TableColumn, find};
use crate::warehouse::dialect::{Dialect, quote, quote_table};

pub struct Rollup {
    pub facts: TableName,
    /// Those that it groups by.
    pub dimensions: Vec<TableName>,
    /// Each of its columns, with a column that it is computed from.
    pub origins: Vec<(String, TableName, String)>,
    joins: String,
    groups: Vec<Output>,
    measures: Vec<Output>,
    pub parts: Vec<Part>,
}

struct Output {
    name: String,
    kind: ColumnType,
    /// Over the parts.
    sql: String,
}

pub struct Part {
    /// Follows from its meaning alone, so that it outlasts a change to the rest of the definition.
    pub name: String,
    pub meaning: String,
    /// Over the facts.
    pub sql: String,
    is_grouped: bool,
}

impl Rollup {
    pub fn of(dialect: Dialect, target: &TableTarget, columns_of: &mut ColumnsOf<'_>) -> Result<Self> {
        let facts = TableName::from(target.of.as_deref().unwrap_or_default());
        let columns = columns_of(&facts)?;
        if columns.is_empty() {
            return Err(Error::invalid(format!("the table {facts} does not exist; load it before its aggregates")));
        }
        let (dimensions, origins, joins, groups, measures, parts) = Default::default();
        let mut rollup = Self { facts: facts.clone(), dimensions, origins, joins, groups, measures, parts };
        let joined = target
            .joins
            .iter()
            .map(|join| Ok((join, columns_of(&join.dimension.as_str().into())?)))
            .collect::<Result<Vec<_>>>()?;
        for text in &target.by {
            rollup
                .group_by(dialect, Grouping::parse(text)?, &columns, &joined)
                .map_err(|error| error.within("`by`"))?;
        }
        for text in &target.measures {
            let measure = Measure::parse(text)?;
            let kind =
                measure.kind(&|name| kind_in(&facts, &columns, name)).map_err(|error| error.within("`measures`"))?;
            rollup.measure(dialect, measure, kind);
        }
        Ok(rollup)
    }

    pub fn columns(&self) -> Columns {
        self.groups.iter().chain(&self.measures).map(|output| (output.name.clone(), output.kind)).collect()
    }

    pub fn key(&self) -> Vec<String> {
        self.groups.iter().map(|group| group.name.clone()).collect()
    }

    /// The parts that are the aggregate's groups.
    pub fn grouping(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| self.groups.iter().any(|group| group.sql == part.name))
    }

    /// What follows `from`: the facts that meet the condition, with their dimensions.
    pub fn source(&self, condition: &str) -> String {
        format!("(select * from {} where {condition}) as f{}", quote_table(&self.facts), self.joins)
    }

    /// `source` may end in a `where`.
    pub fn parts_of(&self, source: &str) -> String {
        let columns: Vec<String> = self.parts.iter().map(|part| format!("{} as {}", part.sql, part.name)).collect();
        let grouped =
            (1..).zip(&self.parts).filter(|(_, part)| part.is_grouped).map(|(place, _): (usize, _)| place.to_string());
        format!("select {} from {source}{}", columns.join(", "), group_by(grouped))
    }

    pub fn part_names(&self) -> String {
        self.parts.iter().map(|part| part.name.as_str()).collect::<Vec<_>>().join(", ")
    }

    /// The aggregate's rows, from a query that gives parts.
    pub fn total_of(&self, parts: &str) -> String {
        let columns: Vec<&str> = self.groups.iter().chain(&self.measures).map(|output| output.sql.as_str()).collect();
        format!(
            "select {} from ({parts}) as parts{}",
            columns.join(", "),
            group_by(self.groups.iter().map(|group| group.sql.clone()))
        )
    }

    fn part(&mut self, meaning: String, sql: String, is_grouped: bool) -> String {
        let name = format!("part_{:.12}", sha256(&meaning));
        if self.parts.iter().all(|part| part.name != name) {
            self.parts.push(Part { name: name.clone(), meaning, sql, is_grouped });
        }
        name
    }

    fn group_by(
        &mut self,
        dialect: Dialect,
        grouping: Grouping,
        own: &[TableColumn],
        joined: &[(&FactJoin, Vec<TableColumn>)],
    ) -> Result<()> {
        let Grouping { name, dimension, column, span } = grouping;
        let dimension = dimension.filter(|name| name != self.facts.bare());
        let is_meant = |(join, columns): &&(&FactJoin, Vec<TableColumn>)| match &dimension {
            Some(name) => join.is_called(name),
            None => find(own, &column).is_none() && find(columns, &column).is_some(),
        };
        let (mut meaning, mut sql, mut kind) = match (
            &joined.iter().filter(is_meant).collect::<Vec<_>>()[..],
            &dimension,
        ) {
            ([], None) => {
                self.origins.push((name.clone(), self.facts.clone(), column.clone()));
                (column.clone(), format!("f.{}", quote(&column)), kind_in(&self.facts, own, &column)?)
            }
            ([(join, columns)], _) => {
                let (table, alias) =
                    (TableName::from(join.dimension.as_str()), format!("backroom_{}", self.groups.len()));
                let kind = kind_in(&table, columns, &column)?;
                self.joins += &format!(
                    " left join (select {} as backroom_key, {} as backroom_value from {}) as {alias} on {alias}.backroom_key = f.{}",
                    quote(&join.surrogate),
                    quote(&column),
                    quote_table(&table),
                    quote(&join.column)
                );
                self.origins.push((name.clone(), table.clone(), column.clone()));
                self.dimensions.push(table);
                (format!("{}.{column}", join.column), format!("{alias}.backroom_value"), kind)
            }
            ([], Some(name)) => {
                let hint = hint(name, joined.iter().map(|(join, _)| &join.dimension));
                return Err(Error::invalid(format!(
                    "no load of {} looks up `{name}`{hint}; `joins` can say how they are joined",
                    self.facts
                )));
            }
            (several, _) => {
                let ways: Vec<String> = several.iter().map(|(join, _)| format!("`{}.{column}`", join.name)).collect();
                return Err(Error::invalid(format!(
                    "`{column}` can be reached in several ways; write {}",
                    ways.join(" or ")
                )));
            }
        };
        if let Some(span) = span {
            if !kind.is_temporal() {
                return Err(Error::invalid(format!("`{span}` needs a date or a timestamp, but `{column}` is {kind}")));
            }
            (meaning, sql, kind) = (
                format!("{span}({meaning})"),
                first_day(dialect, span, &dialect.time_as(sql, kind, Some(ColumnType::Date))),
                ColumnType::Date,
            );
        }
        let sql = self.part(meaning, sql, true);
        self.groups.push(Output { name, kind, sql });
        Ok(())
    }

    fn measure(&mut self, dialect: Dialect, measure: Measure, kind: ColumnType) {
        let argument = measure.argument();
        self.origins
            .extend(measure.columns().into_iter().map(|column| (measure.name.clone(), self.facts.clone(), column)));
        let mut part = |function: &str| {
            let sql =
                if function == "sum" { dialect.sum(&argument, Some(kind)) } else { format!("{function}({argument})") };
            self.part(format!("{function}({argument})"), sql, false)
        };
        let sql = match measure.function {
            Function::Sum => dialect.sum(&part("sum"), Some(kind)),
            Function::Count => format!("coalesce(sum({}), 0)", part("count")),
            Function::Min => format!("min({})", part("min")),
            Function::Max => format!("max({})", part("max")),
            Function::Avg => match (dialect, kind, dialect.sum(&part("sum"), Some(kind)), part("count")) {
                (Dialect::Sqlite, ColumnType::Decimal { scale, .. }, sum, count) => {
                    format!("backroom_mean({sum}, sum({count}), {scale})")
                }
                (_, ColumnType::Decimal { scale, .. }, sum, count) => format!(
                    "round(cast({sum} as numeric({}, {MAX_PRECISION})) / nullif(sum({count}), 0), {scale})",
                    2 * MAX_PRECISION
                ),
                (.., sum, count) => format!("{sum} / nullif(sum({count}), 0)"),
            },
            Function::CountDistinct => format!("count(distinct {})", self.part(argument.clone(), argument, true)),
        };
        self.measures.push(Output { name: measure.name, kind, sql });
    }
}

fn group_by(columns: impl Iterator<Item = String>) -> String {
    columns.reduce(|all, next| format!("{all}, {next}")).map_or(String::new(), |all| format!(" group by {all}"))
}

fn kind_in(table: &TableName, columns: &[TableColumn], name: &str) -> Result<ColumnType> {
    let hint = || hint(name, columns.iter().map(|column| &column.name));
    let column =
        find(columns, name).ok_or_else(|| Error::invalid(format!("{table} has no column `{name}`{}", hint())))?;
    // A decimal of no declared size.
    let otherwise =
        if column.is_decimal() { ColumnType::Decimal { precision: MAX_PRECISION, scale: 9 } } else { ColumnType::Text };
    Ok(column.kind.unwrap_or(otherwise))
}

fn first_day(dialect: Dialect, span: Span, date: &str) -> String {
    match (dialect, span) {
        (Dialect::Postgres, _) => format!("cast(date_trunc('{span}', cast({date} as timestamp)) as date)"),
        (_, Span::Day) => format!("date({date})"),
        (_, Span::Week) => format!("date({date}, 'weekday 0', '-6 days')"),
        (_, Span::Quarter) => {
            format!("date({date}, 'start of month', -((strftime('%m', {date}) - 1) % 3) || ' months')")
        }
        (_, Span::Month | Span::Year) => format!("date({date}, 'start of {span}')"),
    }
}
