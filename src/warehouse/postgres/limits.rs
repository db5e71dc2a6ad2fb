//! Finds the value that is too large for its column. The server's own refusal does not say which it was.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int64Type;

use crate::model::error::{Error, Result};
use crate::model::wording::excerpt;
use crate::warehouse::connection::TableColumn;

pub fn check(TableColumn { name, declared, .. }: &TableColumn, values: &ArrayRef) -> Result<()> {
    let too_large = |fits: fn(i64) -> bool| {
        values
            .as_primitive_opt::<Int64Type>()?
            .iter()
            .flatten()
            .find(|number| !fits(*number))
            .map(|number| number.to_string())
    };
    let too_long = || {
        let length: usize = declared.strip_prefix("character")?.split_once('(')?.1.strip_suffix(')')?.parse().ok()?;
        let mut texts = values.as_string_opt::<i32>()?.iter().flatten();
        texts.find(|text| text.len() > length && text.trim_end_matches(' ').chars().count() > length).map(excerpt)
    };
    let misfit = match declared.as_str() {
        "smallint" => too_large(|number| i16::try_from(number).is_ok()),
        "integer" => too_large(|number| i32::try_from(number).is_ok()),
        _ => too_long(),
    };
    misfit.map_or(Ok(()), |value| {
        Err(Error::invalid(format!("`{value}` does not fit {declared}"))
            .or_discreetly(format!("a value does not fit {declared}"))
            .within(format!("the column `{name}`")))
    })
}
