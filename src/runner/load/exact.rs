//! Converts arrays between types without losing anything. Arrow's own casts round and truncate in silence.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int8Array, RecordBatch, Scalar};
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::kernels::numeric::add;
use arrow::compute::{can_cast_types, cast, nullif};
use arrow::datatypes::{DataType, Decimal128Type};

use crate::files::builder::Builder;
use crate::files::cells::{self, Cell};
use crate::model::column::{ColumnType, as_text};
use crate::model::error::{Error, Result};
use crate::model::layout::Layout;
use crate::model::wording::excerpt;

/// An error names the first value that does not fit.
pub fn convert(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let converted = convert_or_null(array, to)?;
    if converted.logical_null_count() == array.logical_null_count() {
        return Ok(converted);
    }
    let row = (0..array.len()).find(|row| converted.is_null(*row) && array.is_valid(*row)).unwrap_or(0);
    let value = arrow::util::display::array_value_to_string(array, row)?;
    let has_fraction = value.contains('.') && !value.trim_end_matches('0').ends_with('.');
    let advice = match to.is_numeric() && array.data_type().is_numeric() {
        true if has_fraction => "; if it may be rounded, say so with round(), or else use a wider decimal",
        true => "; use a wider decimal",
        false => "",
    };
    Err(Error::invalid(format!("`{}` does not fit {} exactly{advice}", excerpt(&value), name_of(to)))
        .or_discreetly(format!("a value does not fit {} exactly{advice}", name_of(to))))
}

pub fn convert_all(batch: &RecordBatch, kinds: &[ColumnType]) -> Result<RecordBatch> {
    let arrays = batch
        .columns()
        .iter()
        .zip(kinds)
        .map(|(array, kind)| convert(array, &kind.arrow()))
        .collect::<Result<Vec<_>>>()?;
    Ok(RecordBatch::try_from_iter(batch.schema_ref().fields().iter().map(|field| field.name()).zip(arrays))?)
}

/// A value that does not fit becomes NULL.
pub fn convert_or_null(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let from = array.data_type();
    let kinds = ColumnType::of_arrow(from).zip(ColumnType::of_arrow(to));
    let converted = match kinds {
        _ if from == to || from.is_null() => cast(array, to)?,
        Some((_, ColumnType::Text)) => as_text(array)?,
        Some((ColumnType::Text, kind)) => cast(&parse(as_text(array)?, kind)?, to)?,
        // Only the clock's own nanoseconds are lost here.
        Some((a, b)) if a == b && (a.is_temporal() || a == ColumnType::Float) => cast(array, to)?,
        Some((a, b))
            if a.is_temporal() == b.is_temporal()
                && (a == ColumnType::Timestamptz) == (b == ColumnType::Timestamptz)
                && can_cast_types(from, to) =>
        {
            let converted = cast(array, to)?;
            // A negative zero comes back as a plain one, and adding zero makes it one beforehand.
            let original = if from.is_floating() {
                add(array, &Scalar::new(cast(&Int8Array::from(vec![0]), from)?))?
            } else {
                array.clone()
            };
            nullif(&converted, &distinct(&cast(&converted, from)?, &original)?)?
        }
        _ => {
            return Err(Error::invalid(format!(
                "{} cannot become {}; convert it in the query",
                name_of(from),
                name_of(to)
            )));
        }
    };
    // Arithmetic can give a decimal more digits than its type says.
    Ok(match to {
        DataType::Decimal128(precision, _) => Arc::new(
            converted
                .as_primitive::<Decimal128Type>()
                .null_if_overflow_precision(*precision)
                .with_data_type(to.clone()),
        ),
        _ => converted,
    })
}

/// By the same rules as a file's fields.
fn parse(texts: ArrayRef, kind: ColumnType) -> Result<ArrayRef> {
    let layout = Layout { decimal_mark: Some('.'), ..Layout::default() };
    let mut builder = Builder::new(kind, texts.len());
    for text in texts.as_string::<i32>() {
        builder.append(text.and_then(|text| cells::parse(text, (kind, None), &layout).ok()).unwrap_or(Cell::Null));
    }
    builder.finish()
}

fn name_of(data_type: &DataType) -> String {
    match ColumnType::of_arrow(data_type) {
        Some(ColumnType::Int) if *data_type != DataType::Int64 => {
            format!("an int of {} bits", data_type.primitive_width().unwrap_or(0) * 8)
        }
        Some(kind) => kind.to_string(),
        None => data_type.to_string(),
    }
}
