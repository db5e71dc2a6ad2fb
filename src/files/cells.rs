//! Turns a field's text into a value of its column's type, and collects the values as Arrow arrays.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanBuilder, Date32Builder, Decimal128Builder, Float64Builder, Int64Builder, StringBuilder,
    TimestampMicrosecondBuilder,
};
use arrow::datatypes::Date32Type;

use super::{numbers, times};
use crate::model::column::ColumnType;
use crate::model::definition::load::Column;
use crate::model::layout::Layout;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Text(&'a str),
    /// Also days, or microseconds, since 1970.
    Int(i64),
    Decimal(i128),
    Float(f64),
    Bool(bool),
}

/// On failure, gives the end of a sentence that starts with the value.
pub fn parse<'a>(text: &'a str, column: &Column, layout: &Layout) -> Result<Cell<'a>, String> {
    let format = column.format.as_deref();
    Ok(match (column.kind, text.trim()) {
        (ColumnType::Text, _) => Cell::Text(text),
        (_, "") => Cell::Null,
        (ColumnType::Int, text) => Cell::Int(numbers::int(text, layout)?),
        (ColumnType::Decimal { precision, scale }, text) => {
            Cell::Decimal(numbers::decimal(text, precision, scale, layout)?)
        }
        (ColumnType::Float, text) => Cell::Float(numbers::float(text, layout)?),
        (ColumnType::Bool, text) => Cell::Bool(boolean(text)?),
        (ColumnType::Date, text) => Cell::Int(Date32Type::from_naive_date(times::date(text, format)?).into()),
        (kind @ (ColumnType::Timestamp | ColumnType::Timestamptz), text) => {
            Cell::Int(times::timestamp(text, format, kind)?)
        }
    })
}

fn boolean(text: &str) -> Result<bool, String> {
    let is_any = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match (is_any(["1", "true", "t", "yes", "y"]), is_any(["0", "false", "f", "no", "n"])) {
        (false, false) => Err("is not a valid bool, which is true or false, yes or no, or 1 or 0".into()),
        (value, _) => Ok(value),
    }
}

pub enum Builder {
    Text(StringBuilder),
    Int(Int64Builder),
    Decimal(Decimal128Builder),
    Float(Float64Builder),
    Bool(BooleanBuilder),
    Date(Date32Builder),
    Timestamp(TimestampMicrosecondBuilder),
}

impl Builder {
    pub fn new(kind: ColumnType) -> Self {
        match kind {
            ColumnType::Text => Self::Text(StringBuilder::new()),
            ColumnType::Int => Self::Int(Int64Builder::new()),
            ColumnType::Decimal { .. } => Self::Decimal(Decimal128Builder::new().with_data_type(kind.arrow())),
            ColumnType::Float => Self::Float(Float64Builder::new()),
            ColumnType::Bool => Self::Bool(BooleanBuilder::new()),
            ColumnType::Date => Self::Date(Date32Builder::new()),
            ColumnType::Timestamp | ColumnType::Timestamptz => {
                Self::Timestamp(TimestampMicrosecondBuilder::new().with_data_type(kind.arrow()))
            }
        }
    }

    /// The cell must come from [`parse`] with this builder's type.
    pub fn append(&mut self, cell: Cell<'_>) {
        match (self, cell) {
            (Self::Text(builder), Cell::Text(value)) => builder.append_value(value),
            (Self::Int(builder), Cell::Int(value)) => builder.append_value(value),
            (Self::Decimal(builder), Cell::Decimal(value)) => builder.append_value(value),
            (Self::Float(builder), Cell::Float(value)) => builder.append_value(value),
            (Self::Bool(builder), Cell::Bool(value)) => builder.append_value(value),
            (Self::Date(builder), Cell::Int(days)) => builder.append_value(days as i32),
            (Self::Timestamp(builder), Cell::Int(value)) => builder.append_value(value),
            (Self::Text(builder), _) => builder.append_null(),
            (Self::Int(builder), _) => builder.append_null(),
            (Self::Decimal(builder), _) => builder.append_null(),
            (Self::Float(builder), _) => builder.append_null(),
            (Self::Bool(builder), _) => builder.append_null(),
            (Self::Date(builder), _) => builder.append_null(),
            (Self::Timestamp(builder), _) => builder.append_null(),
        }
    }

    pub fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Text(builder) => Arc::new(builder.finish()),
            Self::Int(builder) => Arc::new(builder.finish()),
            Self::Decimal(builder) => Arc::new(builder.finish()),
            Self::Float(builder) => Arc::new(builder.finish()),
            Self::Bool(builder) => Arc::new(builder.finish()),
            Self::Date(builder) => Arc::new(builder.finish()),
            Self::Timestamp(builder) => Arc::new(builder.finish()),
        }
    }
}
