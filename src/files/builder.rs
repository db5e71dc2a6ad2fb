//! Collects a column's values as an Arrow array. Unlike Arrow's own builders, it can take back those of a rejected row.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, BooleanBufferBuilder, Date32Array, Decimal128Array, Float64Array, Int64Array, StringArray,
    TimestampMicrosecondArray,
};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};

use super::cells::Cell;
use crate::model::column::ColumnType;
use crate::model::error::Result;

/// It uses the vectors that its type needs.
#[derive(Default)]
pub struct Builder {
    pub kind: ColumnType,
    /// Days, or where each text ends, after a zero.
    narrow: Vec<i32>,
    /// Also microseconds, truth values, and the bits of doubles.
    ints: Vec<i64>,
    decimals: Vec<i128>,
    text: Vec<u8>,
    null_rows: Vec<usize>,
}

impl Builder {
    /// With room for so many rows.
    pub fn new(kind: ColumnType, rows: usize) -> Self {
        let (mut builder, rows) = (Self { kind, ..Self::default() }, rows + rows / 16 + 1);
        match kind {
            ColumnType::Text | ColumnType::Date => builder.narrow.reserve(rows),
            ColumnType::Decimal { .. } => builder.decimals.reserve(rows),
            _ => builder.ints.reserve(rows),
        }
        builder.narrow.extend((kind == ColumnType::Text).then_some(0));
        builder
    }

    #[inline(always)]
    pub fn push_text(&mut self, bytes: &[u8]) {
        self.text.extend_from_slice(bytes);
        self.narrow.push(self.text.len() as i32);
    }

    #[inline(always)]
    pub fn push_int(&mut self, value: i64) {
        self.ints.push(value);
    }

    #[inline(always)]
    pub fn push_decimal(&mut self, value: i128) {
        self.decimals.push(value);
    }

    #[inline(always)]
    pub fn push_date(&mut self, days: i32) {
        self.narrow.push(days);
    }

    /// The cell must be of this builder's type.
    pub fn append(&mut self, cell: Cell<'_>) {
        if cell == Cell::Null {
            self.null_rows.push(self.len());
        }
        match (self.kind, cell) {
            (_, Cell::Text(text)) => self.push_text(text.as_bytes()),
            (ColumnType::Date, Cell::Int(days)) => self.push_date(days as i32),
            (_, Cell::Int(value)) => self.push_int(value),
            (_, Cell::Decimal(value)) => self.push_decimal(value),
            (_, Cell::Float(value)) => self.push_int(value.to_bits().cast_signed()),
            (_, Cell::Bool(value)) => self.push_int(value.into()),
            (ColumnType::Text, Cell::Null) => self.push_text(b""),
            (ColumnType::Date, Cell::Null) => self.push_date(0),
            (ColumnType::Decimal { .. }, Cell::Null) => self.push_decimal(0),
            (_, Cell::Null) => self.push_int(0),
        }
    }

    pub fn truncate(&mut self, rows: usize) {
        self.null_rows.pop_if(|row| *row >= rows);
        self.narrow.truncate(rows + usize::from(self.kind == ColumnType::Text));
        self.text.truncate(self.narrow.last().map_or(0, |end| *end as usize));
        self.ints.truncate(rows);
        self.decimals.truncate(rows);
    }

    pub fn finish(self) -> Result<ArrayRef> {
        let nulls = (!self.null_rows.is_empty()).then(|| {
            let mut valid = BooleanBufferBuilder::new(self.len());
            valid.append_n(self.len(), true);
            self.null_rows.iter().for_each(|row| valid.set_bit(*row, false));
            NullBuffer::new(valid.finish())
        });
        let Self { kind, narrow, ints, decimals, text, .. } = self;
        Ok(match kind {
            ColumnType::Text => {
                Arc::new(StringArray::try_new(OffsetBuffer::new(narrow.into()), Buffer::from_vec(text), nulls)?)
            }
            ColumnType::Int => Arc::new(Int64Array::new(ints.into(), nulls)),
            ColumnType::Decimal { .. } => {
                Arc::new(Decimal128Array::new(decimals.into(), nulls).with_data_type(kind.arrow()))
            }
            ColumnType::Float => Arc::new(Float64Array::new(Buffer::from_vec(ints).into(), nulls)),
            ColumnType::Bool => Arc::new(BooleanArray::new(ints.iter().map(|value| *value != 0).collect(), nulls)),
            ColumnType::Date => Arc::new(Date32Array::new(narrow.into(), nulls)),
            ColumnType::Timestamp | ColumnType::Timestamptz => {
                Arc::new(TimestampMicrosecondArray::new(ints.into(), nulls).with_data_type(kind.arrow()))
            }
        })
    }

    fn len(&self) -> usize {
        self.narrow.len() + self.ints.len() + self.decimals.len() - usize::from(self.kind == ColumnType::Text)
    }
}
