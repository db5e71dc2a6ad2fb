//! Parses a load's query and its conditions, and gives their parameters values.
//!
//! A value enters the parsed tree as one literal. It is never part of any text that is parsed.

use std::ops::ControlFlow;

use sqlparser::ast::{
    self, BinaryOperator, DataType, Expr, Query, TimezoneInfo, UnaryOperator, Value, VisitMut, visit_expressions,
    visit_expressions_mut,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use crate::model::error::{Error, Result};
use crate::model::param::{Param, ParamType, Params};

pub fn parse_query(text: &str) -> Result<Box<Query>> {
    let mut statements = Parser::parse_sql(&GenericDialect {}, text).map_err(explain)?;
    match (statements.pop(), statements.is_empty()) {
        (Some(ast::Statement::Query(query)), true) => Ok(query),
        _ => Err(Error::invalid("a load's query must be one `select`")),
    }
}

/// Exactly one expression, so that it cannot carry another clause or statement with it.
pub fn parse_condition(text: &str) -> Result<Expr> {
    let mut parser = Parser::new(&GenericDialect {}).try_with_sql(text).map_err(explain)?;
    let condition = parser.parse_expr().map_err(explain)?;
    match parser.peek_token().token {
        Token::EOF => Ok(condition),
        extra => Err(Error::invalid(format!("expected one SQL condition, but `{extra}` follows it"))),
    }
}

/// The bare names in a condition. With a subquery, it cannot be told whose they are, and there are none.
pub fn columns_in(condition: &Expr) -> Vec<String> {
    let mut names = Vec::new();
    let outcome = visit_expressions(condition, |expression| {
        match expression {
            Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. } => return ControlFlow::Break(()),
            Expr::Identifier(name) if name.quote_style.is_some() => names.push(name.value.clone()),
            Expr::Identifier(name) => names.push(name.value.to_lowercase()),
            _ => {}
        }
        ControlFlow::Continue(())
    });
    if outcome.is_break() { Vec::new() } else { names }
}

/// Also makes `timestamp` mean microseconds and `float` a double, as they do in a table.
pub fn bind(tree: &mut impl VisitMut, params: &Params) -> Result<()> {
    let outcome = visit_expressions_mut(tree, |expression| {
        if let Expr::Value(value) = expression
            && let Value::Placeholder(placeholder) = &value.value
        {
            match placeholder.strip_prefix(':').and_then(|name| params.get(name)) {
                Some(param) => *expression = literal(param),
                None => {
                    return ControlFlow::Break(Error::invalid(format!("the parameter `{placeholder}` has no value")));
                }
            }
        }
        match expression {
            Expr::Cast { data_type, .. } | Expr::TypedString(ast::TypedString { data_type, .. }) => match data_type {
                DataType::Timestamp(precision @ None, _) => *precision = Some(6),
                DataType::Float(_) | DataType::Real | DataType::Float4 => *data_type = DataType::DoublePrecision,
                _ => {}
            },
            Expr::BinaryOp { op: BinaryOperator::PGBitwiseShiftLeft, .. } => {
                return ControlFlow::Break(Error::invalid("`<<` drops bits in silence; multiply instead"));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    });
    outcome.break_value().map_or(Ok(()), Err)
}

fn literal(param: &Param) -> Expr {
    let text = Value::SingleQuotedString(param.value.clone());
    let number = |digits: &str| Expr::value(Value::Number(digits.trim_start_matches('+').to_owned(), false));
    let typed = |data_type| {
        Expr::TypedString(ast::TypedString { data_type, value: text.clone().into(), uses_odbc_syntax: false })
    };
    match param.kind {
        ParamType::Text => Expr::value(text),
        ParamType::Bool => Expr::value(Value::Boolean(param.value == "true")),
        ParamType::Date => typed(DataType::Date),
        ParamType::Timestamp => typed(DataType::Timestamp(Some(6), TimezoneInfo::None)),
        ParamType::Int | ParamType::Decimal => match param.value.strip_prefix('-') {
            Some(digits) => Expr::UnaryOp { op: UnaryOperator::Minus, expr: Box::new(number(digits)) },
            None => number(&param.value),
        },
    }
}

fn explain(error: ParserError) -> Error {
    let reason = error.to_string();
    // The parser spells this one as a structure of its own.
    match reason.split_once("Word(Word { value: \"").and_then(|(_, rest)| rest.split('"').next()) {
        Some(word) => Error::invalid(format!("the SQL cannot be read: `{word}` is no operator here")),
        None => Error::invalid(format!("the SQL cannot be read: {}", reason.trim_start_matches("sql parser error: "))),
    }
}
