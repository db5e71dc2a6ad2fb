//! An aggregate's `by` and `measures`. They are kept to what both warehouses compute alike, and can add up in parts.

use sqlparser::ast::{
    BinaryOperator, DuplicateTreatment, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, SelectItem, Value,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::model::column::{ColumnType, MAX_PRECISION, column_name};
use crate::model::error::{Error, Result};

const PLACES_OF_A_MEAN: u8 = 4;

pub struct Grouping {
    pub name: String,
    /// None for a column of the facts.
    pub dimension: Option<String>,
    pub column: String,
    pub span: Option<Span>,
}

/// Its dates are grouped under its first day.
#[derive(Clone, Copy, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Span {
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

pub struct Measure {
    pub name: String,
    pub function: Function,
    /// None for `*`.
    argument: Option<Expr>,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Function {
    Sum,
    Avg,
    Min,
    Max,
    Count,
    #[strum(serialize = "count distinct")]
    CountDistinct,
}

impl Grouping {
    pub fn parse(text: &str) -> Result<Self> {
        let wrong = || {
            Error::invalid(format!(
                "cannot group by `{text}`; write `column` or `dimension.column`, or day, week, month, quarter or year of one, as in `month(sold_on)`"
            ))
        };
        let (expr, alias) = item(text).ok_or_else(wrong)?;
        let (span, inner) = match call(&expr) {
            Some((function, false, Some(inner))) => (Some(function.parse::<Span>().map_err(|_| wrong())?), inner),
            _ if let [Expr::Value(span), inner] = arguments_of("date_trunc", &expr)[..] => {
                (Some(span.to_string().trim_matches('\'').to_lowercase().parse().map_err(|_| wrong())?), inner)
            }
            _ => (None, &expr),
        };
        let (dimension, column) = match inner {
            Expr::Identifier(column) => (None, column),
            Expr::CompoundIdentifier(parts) if let [dimension, column] = &parts[..] => {
                (Some(column_name(&dimension.value)), column)
            }
            _ => return Err(wrong()),
        };
        let column = column_name(&column.value);
        Ok(Self {
            name: alias.or(span.map(|span| span.to_string())).unwrap_or(column.clone()),
            dimension,
            column,
            span,
        })
    }
}

impl Measure {
    pub fn parse(text: &str) -> Result<Self> {
        let wrong = || {
            Error::invalid(format!(
                "`{text}` is no measure; write one sum, avg, min, max or count, as in `sum(amount) as amount`"
            ))
        };
        let (expr, alias) = item(text).ok_or_else(wrong)?;
        let (function, is_distinct, argument) = call(&expr).ok_or_else(wrong)?;
        let function = match (function.parse().map_err(|_| wrong())?, is_distinct, argument) {
            (Function::Count, true, Some(_)) => Function::CountDistinct,
            (Function::Count, false, _) => Function::Count,
            (function, false, Some(_)) => function,
            _ => return Err(wrong()),
        };
        let name = match (alias, argument) {
            (Some(alias), _) => alias,
            (None, None) => "count".to_owned(),
            (None, Some(Expr::Identifier(column))) => column_name(&format!("{function} {}", column.value)),
            _ => return Err(Error::invalid(format!("`{text}` needs a name; give it one with `as`"))),
        };
        Ok(Self { name, function, argument: argument.cloned() })
    }

    pub fn argument(&self) -> String {
        self.argument.as_ref().map_or("*".to_owned(), ToString::to_string)
    }

    pub fn columns(&self) -> Vec<String> {
        self.argument.iter().flat_map(super::query::columns_in).collect()
    }

    /// `kind_of` gives the type of one of the facts' columns.
    pub fn kind(&self, kind_of: &dyn Fn(&str) -> Result<ColumnType>) -> Result<ColumnType> {
        let Some(argument) = &self.argument else { return Ok(ColumnType::Int) };
        self.columns().iter().try_for_each(|column| kind_of(column).map(drop))?;
        if matches!(self.function, Function::Count | Function::CountDistinct) {
            return Ok(ColumnType::Int);
        }
        match (self.function, kind(argument, kind_of)?) {
            (Function::Min | Function::Max, kind) if kind != ColumnType::Bool => Ok(kind),
            (Function::Sum, kind @ ColumnType::Int) | (_, kind @ ColumnType::Float) => Ok(kind),
            (Function::Avg, kind) if kind.is_number() => Ok(wide(scale(kind) + PLACES_OF_A_MEAN)),
            (_, kind) if kind.is_number() => Ok(wide(scale(kind))),
            (function, kind) => Err(Error::invalid(format!("`{argument}` is {kind}, which has no {function}"))),
        }
    }
}

fn item(text: &str) -> Option<(Expr, Option<String>)> {
    let mut parser = Parser::new(&GenericDialect {}).try_with_sql(text).ok()?;
    match (parser.parse_select_item().ok()?, parser.peek_token().token) {
        (SelectItem::UnnamedExpr(expr), Token::EOF) => Some((expr, None)),
        (SelectItem::ExprWithAlias { expr, alias }, Token::EOF) => Some((expr, Some(column_name(&alias.value)))),
        _ => None,
    }
}

/// A plain call with one argument: its name, whether that is `distinct`, and the argument unless it is `*`.
fn call(expr: &Expr) -> Option<(String, bool, Option<&Expr>)> {
    let Expr::Function(function) = expr else { return None };
    let FunctionArguments::List(list) = &function.args else { return None };
    let argument = match &list.args[..] {
        _ if function.filter.is_some() || function.over.is_some() || !list.clauses.is_empty() => return None,
        [FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))] => Some(argument),
        [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] => None,
        _ => return None,
    };
    Some((
        function.name.to_string().to_lowercase(),
        list.duplicate_treatment == Some(DuplicateTreatment::Distinct),
        argument,
    ))
}

/// None unless it is a call of that function.
fn arguments_of<'a>(name: &str, expr: &'a Expr) -> Vec<&'a Expr> {
    let Expr::Function(function) = expr else { return Vec::new() };
    let FunctionArguments::List(list) = &function.args else { return Vec::new() };
    let plain = |argument: &'a FunctionArg| {
        if let FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) = argument { Some(value) } else { None }
    };
    list.args.iter().filter(|_| function.name.to_string().eq_ignore_ascii_case(name)).filter_map(plain).collect()
}

fn kind(expr: &Expr, kind_of: &dyn Fn(&str) -> Result<ColumnType>) -> Result<ColumnType> {
    let of_numbers = |a: ColumnType, b: ColumnType, places: u8| match (a, b) {
        _ if !a.is_number() || !b.is_number() => Err(Error::invalid(format!("`{expr}` needs numbers"))),
        (ColumnType::Int, ColumnType::Int) => Ok(a),
        (ColumnType::Float, _) | (_, ColumnType::Float) => Ok(ColumnType::Float),
        _ => Ok(wide(places)),
    };
    let either = |a, b| of_numbers(a, b, scale(a).max(scale(b)));
    match expr {
        Expr::Identifier(column) => kind_of(&column.value.to_lowercase()),
        Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } => kind(inner, kind_of),
        Expr::Value(value) if value.value == Value::Null => Ok(ColumnType::Int),
        Expr::Value(value) if let Value::Number(digits, _) = &value.value => Ok(digits
            .split_once('.')
            .map_or(ColumnType::Int, |(_, places)| wide(places.len().min(MAX_PRECISION.into()) as u8))),
        Expr::BinaryOp {
            left,
            op: op @ (BinaryOperator::Plus | BinaryOperator::Minus | BinaryOperator::Multiply),
            right,
        } => {
            let (a, b) = (kind(left, kind_of)?, kind(right, kind_of)?);
            if *op == BinaryOperator::Multiply { of_numbers(a, b, scale(a) + scale(b)) } else { either(a, b) }
        }
        _ if let values @ [_, ..] = &arguments_of("coalesce", expr)[..] => {
            values.iter().try_fold(ColumnType::Int, |all, value| either(all, kind(value, kind_of)?))
        }
        Expr::Case { conditions, else_result, .. } => {
            let mut results = conditions.iter().map(|when| &when.result).chain(else_result.as_deref());
            results.try_fold(ColumnType::Int, |all, result| either(all, kind(result, kind_of)?))
        }
        _ => Err(Error::invalid(format!(
            "a measure may use columns, numbers, +, -, *, `case` and `coalesce`, but not `{expr}`; compute that in the facts' load"
        ))),
    }
}

fn scale(kind: ColumnType) -> u8 {
    if let ColumnType::Decimal { scale, .. } = kind { scale } else { 0 }
}

fn wide(scale: u8) -> ColumnType {
    ColumnType::Decimal { precision: MAX_PRECISION, scale: scale.min(MAX_PRECISION) }
}
