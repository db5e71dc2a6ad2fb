//! What SQLite lacks for exact aggregates, for comparing times, and for reading back the rows that loads have overwritten.

use arrow::datatypes::{Decimal128Type, DecimalType};
use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Error, Result};

use super::sqlite_csv::exact_number;
use crate::model::column::MAX_PRECISION;
use crate::model::decimal;
use crate::model::moment::in_utc;

/// `backroom_sum(value, scale)`
struct Sum;

pub fn register(connection: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    connection.create_aggregate_function("backroom_sum", 2, flags, Sum)?;
    connection.create_scalar_function("backroom_mean", 3, flags, mean)?;
    connection.create_scalar_function("backroom_instant", 1, flags, instant)?;
    connection.create_scalar_function("backroom_unquote", 1, flags, unquote)
}

impl Aggregate<Option<(i128, u8)>, Value> for Sum {
    fn init(&self, _: &mut Context<'_>) -> Result<Option<(i128, u8)>> {
        Ok(None)
    }

    fn step(&self, call: &mut Context<'_>, total: &mut Option<(i128, u8)>) -> Result<()> {
        let scale = call.get(1)?;
        if let Some(units) = units_of(call.get_raw(0), scale)? {
            *total = Some((units.checked_add(total.map_or(0, |(sum, _)| sum)).ok_or_else(misfit)?, scale));
        }
        Ok(())
    }

    fn finalize(&self, _: &mut Context<'_>, total: Option<Option<(i128, u8)>>) -> Result<Value> {
        Ok(total.flatten().map_or(Value::Null, |(units, scale)| stored(units, scale)))
    }
}

/// `backroom_instant(time)`, in microseconds since 1970. A number is in seconds.
fn instant(call: &mut Context<'_>) -> Result<Option<i64>> {
    let unreadable = || Error::UserFunctionError("a value is not a time such as 2024-05-29 14:30:00".into());
    match call.get_raw(0) {
        ValueRef::Null => Ok(None),
        ValueRef::Integer(seconds) => Ok(Some(seconds.saturating_mul(1_000_000))),
        ValueRef::Real(seconds) => Ok(Some((seconds * 1e6) as i64)),
        text => text
            .as_str()
            .ok()
            .and_then(in_utc)
            .map(|time| Some(time.and_utc().timestamp_micros()))
            .ok_or_else(unreadable),
    }
}

/// `backroom_mean(sum, count, scale)`, rounded half away from zero.
fn mean(call: &mut Context<'_>) -> Result<Value> {
    let (count, scale) = (i128::from(call.get::<Option<i64>>(1)?.unwrap_or(0)), call.get(2)?);
    let sum = units_of(call.get_raw(0), scale)?.filter(|_| count > 0);
    Ok(sum.map_or(Value::Null, |sum| stored(sum / count + sum % count * 2 / count, scale)))
}

/// The opposite of `quote`.
fn unquote(call: &mut Context<'_>) -> Result<Value> {
    let Some(text) = call.get::<Option<String>>(0)?.filter(|text| text != "NULL") else { return Ok(Value::Null) };
    let inside = |opening: &str| text.strip_prefix(opening)?.strip_suffix('\'');
    Ok(match (inside("'"), inside("X'")) {
        (Some(words), _) => Value::Text(words.replace("''", "'")),
        (_, Some(digits)) => Value::Blob(hex::decode(digits).map_err(|_| misfit())?),
        _ => text.parse().map(Value::Integer).or_else(|_| text.parse().map(Value::Real)).map_err(|_| misfit())?,
    })
}

fn units_of(value: ValueRef<'_>, scale: u8) -> Result<Option<i128>> {
    let exactly = |text: &str| decimal::parse(text, MAX_PRECISION, scale).ok();
    let units = match value {
        ValueRef::Null => return Ok(None),
        ValueRef::Integer(whole) => i128::from(whole).checked_mul(10_i128.pow(scale.into())),
        ValueRef::Real(number) => match number * 10_f64.powi(scale.into()) {
            small if small.abs() < 1e15 => Some(small.round() as i128),
            _ => exactly(&format!("{number:e}")).or_else(|| exactly(&format!("{number:.*}", scale.into()))),
        },
        other => other.as_str().ok().and_then(exactly),
    };
    units.map(Some).ok_or_else(misfit)
}

fn stored(units: i128, scale: u8) -> Value {
    let text = Decimal128Type::format_decimal(units, MAX_PRECISION, scale as i8);
    match exact_number(&text) {
        Some(ValueRef::Integer(whole)) => Value::Integer(whole),
        Some(ValueRef::Real(number)) => Value::Real(number),
        _ => Value::Text(text),
    }
}

fn misfit() -> Error {
    Error::UserFunctionError(format!("a value is no number of at most {MAX_PRECISION} digits").into())
}
