//! Takes an array that a file has given in a type of its own: as it is, or as the text of each value.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Date32Type, Field, Float64Type, Int64Type, TimeUnit, TimestampMicrosecondType};
use arrow::error::ArrowError;
use arrow::json::writer::{EncoderOptions, make_encoder};
use arrow::util::display::array_value_to_string;

use crate::model::column::{ColumnType, as_text};

/// The years 1 to 9999, in days since 1970. Writers put infinity beyond them.
const DAYS: RangeInclusive<i64> = -719_162..=2_932_896;
const MICROSECONDS_IN_A_DAY: i64 = 86_400_000_000;

/// None if a value would change, or is one that a load turns away.
pub fn unchanged(array: &ArrayRef, kind: ColumnType) -> Option<ArrayRef> {
    let is_too_fine = || {
        let counts = cast(array, &DataType::Int64).ok()?;
        Some(counts.as_primitive::<Int64Type>().iter().flatten().any(|nanoseconds| nanoseconds % 1000 != 0))
    };
    match array.data_type() {
        own if ColumnType::of_arrow(own) != Some(kind) => return None,
        // As a double it would gain digits that nobody wrote.
        DataType::Float16 | DataType::Float32 => return None,
        DataType::Timestamp(TimeUnit::Nanosecond, _) if is_too_fine()? => return None,
        _ => {}
    }
    let array = cast_with_options(array, &kind.arrow(), &CastOptions { safe: false, ..CastOptions::default() }).ok()?;
    let is_taken = match kind {
        ColumnType::Text => memchr::memchr(0, array.as_string::<i32>().values()).is_none(),
        ColumnType::Float => array.as_primitive::<Float64Type>().iter().flatten().all(f64::is_finite),
        ColumnType::Date => array.as_primitive::<Date32Type>().iter().flatten().all(|days| DAYS.contains(&days.into())),
        ColumnType::Timestamp | ColumnType::Timestamptz => {
            let mut times = array.as_primitive::<TimestampMicrosecondType>().iter().flatten();
            times.all(|time| DAYS.contains(&time.div_euclid(MICROSECONDS_IN_A_DAY)))
        }
        _ => true,
    };
    is_taken.then_some(array)
}

/// Whether each is valid text is judged later, row by row.
pub fn texts_of(array: &ArrayRef) -> Result<BinaryArray, ArrowError> {
    let each = |text: &mut dyn FnMut(usize) -> Vec<u8>| {
        (0..array.len()).map(|row| array.is_valid(row).then(|| text(row))).collect()
    };
    let whole = match array.data_type() {
        // Older writers do not mark their text as such.
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => Ok(Arc::clone(array)),
        DataType::FixedSizeBinary(_) => {
            return Ok(each(&mut |row| in_hex(array.as_fixed_size_binary().value(row)).into()));
        }
        nested if nested.is_nested() => {
            let (field, options) =
                (Arc::new(Field::new("", nested.clone(), true)), EncoderOptions::default().with_explicit_nulls(true));
            let mut encoder = make_encoder(&field, array, &options)?;
            return Ok(each(&mut |row| {
                let mut json = Vec::new();
                encoder.encode(row, &mut json);
                json
            }));
        }
        _ => as_text(array),
    };
    let one = &mut |row| array_value_to_string(array, row).unwrap_or("infinity".into()).into_bytes();
    whole.map_or_else(|_| Ok(each(one)), |texts| Ok(cast(&texts, &DataType::Binary)?.as_binary().clone()))
}

/// Sixteen bytes are a UUID.
fn in_hex(bytes: &[u8]) -> String {
    let mut text = hex::encode(bytes);
    [20, 16, 12, 8].into_iter().filter(|_| bytes.len() == 16).for_each(|place| text.insert(place, '-'));
    text
}
