//! Turns a source's query into the statements that unload it: above its watermark, and in ranges from one snapshot.
//!
//! In the SQL, `backroom_source` is the user's query, with its columns called `c1`, `c2` and so on.

use super::connection::{Connection, TableColumn};
use super::dialect::{Dialect, literal};
use super::watermarks::Mark;
use crate::model::column::{ColumnType, column_name};
use crate::model::definition::source::{Column, LoadSource, Overlap, Parallel, WATERMARK_PARAM, Watermark};
use crate::model::error::{Error, Result};
use crate::model::moment::in_utc;
use crate::model::name::hint;
use crate::model::param::{Param, ParamType, Params};
use crate::sql::script::split;

/// For a `numeric` that has no size, as a sum has not.
const UNSIZED_DECIMAL: ColumnType = ColumnType::Decimal { precision: 38, scale: 10 };

pub type Bound = (String, Vec<Param>);

pub struct Extraction {
    pub columns: Vec<Column>,
    /// Together they give every row once.
    pub ranges: Vec<Bound>,
    /// For the connections that run all but the first.
    pub snapshot: Option<String>,
    /// The highest value above the watermark.
    pub highest: Option<String>,
    /// For the log.
    pub remarks: Vec<String>,
}

/// The user's query, and a condition on its rows.
#[derive(Clone)]
struct Selection {
    dialect: Dialect,
    text: String,
    columns: Vec<TableColumn>,
    condition: String,
    params: Vec<Param>,
}

/// A column by which rows are put in order.
struct Scale {
    column: String,
    kind: Option<ColumnType>,
}

pub fn begin(connection: &mut dyn Connection, snapshot: Option<&str>) -> Result<()> {
    connection.begin_reading()?;
    snapshot.map(|id| connection.run(&format!("set transaction snapshot {}", literal(id)))).transpose()?;
    match connection.dialect() {
        Dialect::Sqlite => connection.run("pragma query_only = on"),
        Dialect::Postgres => connection.run("set local extra_float_digits = 3"),
    }
    .map(drop)
}

/// `mark` is where the source's watermark stands, if anywhere.
pub fn plan(
    connection: &mut dyn Connection,
    source: &LoadSource,
    params: &Params,
    mark: Option<&Mark>,
) -> Result<Extraction> {
    let start = source.watermark.as_ref().and_then(|watermark| watermark.start.as_deref());
    let stands_at = mark.map(|mark| mark.value.as_str()).or(start);
    let mut selection = Selection::of(connection, source, params, stands_at)?;
    let (mut highest, mut remarks) = (None, Vec::new());
    if let Some(watermark) = &source.watermark {
        let within = |error: Error| error.within("its watermark");
        let scale = selection.scale(&watermark.column, source).map_err(within)?;
        let low = mark.map(|mark| scale.lowered(connection, watermark, &mark.value)).transpose().map_err(within)?;
        let low = low.as_deref().or(start);
        selection = Selection::of(connection, source, params, low)?;
        let above = |value: Option<&str>| value.map_or(selection.clone(), |value| selection.and(&scale, ">", value));
        highest = above(stands_at).highest(connection, &scale).map_err(within)?;
        remarks.extend(low.map(|low| format!("reading the rows whose `{}` is above {low}", watermark.column)));
        // A query that looks at the clock may find more by the time that its rows are read.
        let above = above(low);
        selection = highest.as_deref().or(stands_at).map_or(above.clone(), |high| above.and(&scale, "<=", high));
    }
    let mut ranges = vec![selection.clone()];
    if let Some(parallel) = source.parallel.as_ref().filter(|_| connection.dialect() == Dialect::Postgres) {
        ranges = selection.cut(connection, parallel, source).map_err(|error| error.within("`parallel`"))?;
        remarks.push(format!("reading {} ranges of `{}` from one snapshot", ranges.len(), parallel.column));
    }
    let snapshot =
        (ranges.len() > 1).then(|| connection.value("select pg_export_snapshot()", &[])).transpose()?.flatten();
    let values: Vec<String> =
        (1..).zip(&selection.columns).map(|(number, column)| selection.as_text(number, column)).collect();
    let column = |own: &TableColumn| Column::new(&own.name, kind_of(own).unwrap_or_default());
    Ok(Extraction {
        columns: selection.columns.iter().map(column).collect(),
        ranges: ranges.iter().map(|range| range.select(&values.join(", "), "")).collect(),
        snapshot,
        highest,
        remarks,
    })
}

fn kind_of(column: &TableColumn) -> Option<ColumnType> {
    column.kind.or(column.is_decimal().then_some(UNSIZED_DECIMAL))
}

/// SQLite compares a number with text as the lesser, whatever they are.
fn param_of(dialect: Dialect, value: &str, kind: Option<ColumnType>) -> Param {
    let number = [ParamType::Int, ParamType::Decimal].into_iter().find_map(|kind| Param::parse(kind, value).ok());
    number
        .filter(|_| dialect == Dialect::Sqlite && kind != Some(ColumnType::Text))
        .unwrap_or_else(|| Param::text(value))
}

impl Selection {
    fn of(connection: &mut dyn Connection, source: &LoadSource, params: &Params, low: Option<&str>) -> Result<Self> {
        let (dialect, mut params) = (connection.dialect(), params.clone());
        params.extend(low.map(|low| (WATERMARK_PARAM.to_owned(), param_of(dialect, low, None))));
        let statements =
            split(source.query.as_deref().unwrap_or_default()).map_err(|(_, reason)| Error::invalid(reason))?;
        let [statement] = &statements[..] else { return Err(Error::invalid("its `query` is one `select`")) };
        let (text, params) = statement.bind(&params, dialect.keeps_times_as_text())?;
        let mut columns = connection.result_columns(&text, &params)?;
        for (number, column) in (1..).zip(&mut columns) {
            if source.columns.is_empty() && column.name.contains(['(', '?']) {
                return Err(Error::invalid(format!(
                    "column {number} of its query needs a name; give it one with `as`"
                )));
            }
            column.name = column_name(&column.name);
        }
        Ok(Self { dialect, text, columns, condition: "true".to_owned(), params })
    }

    fn select(&self, values: &str, rest: &str) -> Bound {
        let names: Vec<String> = (1..=self.columns.len()).map(|number| format!("c{number}")).collect();
        let Self { text, condition, .. } = self;
        let sql = format!(
            "with backroom_source ({}) as (\n{text}\n) select {values} from backroom_source where {condition} {rest}",
            names.join(", ")
        );
        (sql, self.params.clone())
    }

    fn as_text(&self, number: usize, column: &TableColumn) -> String {
        match (self.dialect, column.kind) {
            (Dialect::Sqlite, _) if column.is_decimal() => {
                format!("iif(typeof(c{number}) = 'real', printf('%.15g', c{number}), c{number})")
            }
            // SQLite's own times have no offset, and are in UTC.
            (Dialect::Sqlite, Some(ColumnType::Timestamptz)) => {
                format!("iif(length(c{number}) = 19, c{number} || 'Z', c{number})")
            }
            (Dialect::Sqlite, _) => format!("c{number}"),
            (Dialect::Postgres, Some(ColumnType::Timestamptz)) => {
                format!("cast(c{number} at time zone 'UTC' as text) || 'Z'")
            }
            (Dialect::Postgres, _) => format!("cast(c{number} as text)"),
        }
    }

    fn scale(&self, name: &str, source: &LoadSource) -> Result<Scale> {
        let name = column_name(name);
        let index = self.columns.iter().position(|column| column.name == name).ok_or_else(|| {
            Error::invalid(format!(
                "the query has no column `{name}`{}",
                hint(&name, self.columns.iter().map(|column| &column.name))
            ))
        })?;
        let declared =
            source.columns.iter().find(|column| column_name(&column.name) == name && column.format.is_none());
        let declared =
            declared.map(|column| column.kind).filter(|kind| kind.is_temporal() && self.dialect == Dialect::Sqlite);
        Ok(Scale { column: format!("c{}", index + 1), kind: declared.or(kind_of(&self.columns[index])) })
    }

    fn and(&self, scale: &Scale, operator: &str, value: &str) -> Self {
        let mut narrower = self.clone();
        let is_untyped = self.dialect == Dialect::Sqlite && scale.kind.is_none();
        narrower.params.push(if is_untyped { Param::text(value) } else { param_of(self.dialect, value, scale.kind) });
        let [left, mut right] = [scale.column.clone(), format!("${}", narrower.params.len())]
            .map(|side| scale.comparable(self.dialect, side));
        if is_untyped {
            right = format!("iif(typeof({left}) = 'text', {right}, cast({right} as numeric))");
        }
        // Rows that have no value go with the first range, and with the first load.
        let or_null = if operator.starts_with('<') { format!(" or {left} is null") } else { String::new() };
        narrower.condition += &format!(" and ({left} {operator} {right}{or_null})");
        narrower
    }

    fn highest(&self, connection: &mut dyn Connection, scale: &Scale) -> Result<Option<String>> {
        let Scale { column, .. } = scale;
        let value = if self.dialect == Dialect::Postgres {
            format!("cast({column} as text) as highest")
        } else {
            column.clone()
        };
        let rest = format!(
            "and {column} is not null order by {} desc limit 1",
            scale.comparable(self.dialect, column.clone())
        );
        let (sql, params) = self.select(&value, &rest);
        connection.value(&sql, &params)
    }

    /// Into ranges of one width.
    fn cut(&self, connection: &mut dyn Connection, parallel: &Parallel, source: &LoadSource) -> Result<Vec<Self>> {
        let (scale, ranges) = (self.scale(&parallel.column, source)?, parallel.ranges);
        let cut = match scale.kind {
            Some(kind) if kind.is_number() => {
                format!("ceil(low + (cast(high as numeric) - cast(low as numeric)) * step / {ranges})")
            }
            Some(kind) if kind.is_temporal() => format!("low + (high - low) * step / {ranges}"),
            _ => {
                return Err(Error::invalid(format!(
                    "`{}` is neither a number, a date nor a timestamp",
                    parallel.column
                )));
            }
        };
        let (ends, params) = self.select(&format!("min({0}) as low, max({0}) as high", scale.column), "");
        let sql = format!(
            "select cast(cut as text) as shown from (select distinct {cut} as cut from ({ends}) as ends, generate_series(1, {}) as step) as cuts
             where cut is not null order by cut",
            ranges - 1
        );
        let (mut all, mut rest) = (Vec::new(), self.clone());
        for cut in connection.rows(&sql, &params)?.into_iter().flatten().flatten() {
            all.push(rest.and(&scale, "<", &cut));
            rest = self.and(&scale, ">=", &cut);
        }
        Ok([all, vec![rest]].concat())
    }
}

impl Scale {
    /// SQLite keeps times as text, in more than one spelling.
    fn comparable(&self, dialect: Dialect, value: String) -> String {
        match (dialect, self.kind) {
            (Dialect::Sqlite, Some(kind)) if kind.is_temporal() => format!("backroom_instant({value})"),
            _ => value,
        }
    }

    /// The watermark less its overlap.
    fn lowered(&self, connection: &mut dyn Connection, watermark: &Watermark, value: &str) -> Result<String> {
        let dialect = connection.dialect();
        let wrong = |what: &str| Error::invalid(format!("`overlap` is {what}, and `{}` is not", watermark.column));
        let (kind, amount) = match (watermark.overlap()?, self.kind) {
            (None, _) => return Ok(value.to_owned()),
            (Some(Overlap::Time(time)), _) if dialect == Dialect::Sqlite => {
                if let Ok(seconds) = value.parse::<i64>() {
                    return Ok(seconds.saturating_sub_unsigned(time.as_secs()).to_string());
                }
                let low =
                    in_utc(value).and_then(|mark| mark.checked_sub_signed(chrono::TimeDelta::from_std(time).ok()?));
                let is_text = !self.kind.is_some_and(ColumnType::is_temporal);
                let format = if is_text && value.contains('T') { "%FT%T%.f" } else { "%F %T%.f" };
                return low.map(|low| low.format(format).to_string()).ok_or_else(|| wrong("a length of time"));
            }
            (Some(Overlap::Time(time)), Some(kind)) if kind.is_temporal() => {
                (dialect.declare(kind), format!("interval '{} seconds'", time.as_secs_f64()))
            }
            (Some(Overlap::Time(_)), _) => return Err(wrong("a length of time")),
            (Some(Overlap::Number(amount)), _) if value.parse::<f64>().is_ok() => ("numeric".to_owned(), amount),
            (Some(Overlap::Number(_)), _) => return Err(wrong("a number")),
        };
        let low =
            connection.value(&format!("select cast(cast($1 as {kind}) - {amount} as text)"), &[Param::text(value)])?;
        Ok(low.unwrap_or_default())
    }
}
