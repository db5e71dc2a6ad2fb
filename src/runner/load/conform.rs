//! Maps a column's codes inside the query, so that checks and targets see the conformed values.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{AsArray, StringArray};
use arrow::datatypes::DataType;
use datafusion::logical_expr::{ColumnarValue, Expr, Volatility, cast, create_udf};

use crate::model::definition::load::{Conform, Unmapped};

/// The column that has a row's code if the mapping lacks it, and otherwise NULL.
pub fn unmapped_column(index: usize) -> String {
    format!("backroom_unmapped_{index}")
}

/// The conformed value of a column, and its code if that is unmapped. NULL stays, unless the mapping has an empty code.
pub fn expressions(index: usize, conform: &Conform, column: &Expr) -> [Expr; 2] {
    let keeps = conform.missing != Unmapped::Unknown;
    [
        function(format!("conformed_{index}"), &conform.codes, column, move |code, found| {
            found.unwrap_or(code.filter(|_| keeps))
        }),
        function(format!("unmapped_{index}"), &conform.codes, column, |code, found| code.filter(|_| found.is_none())),
    ]
}

/// `choose` gets the code, and what the mapping has for it.
fn function(
    name: String,
    codes: &BTreeMap<String, Option<String>>,
    column: &Expr,
    choose: impl for<'a> Fn(Option<&'a str>, Option<Option<&'a str>>) -> Option<&'a str> + Send + Sync + 'static,
) -> Expr {
    let codes: HashMap<String, Option<String>> = codes.clone().into_iter().collect();
    let map = move |arguments: &[ColumnarValue]| {
        let arrays = ColumnarValue::values_to_arrays(arguments)?;
        let found = |code: Option<&str>| codes.get(&*Conform::code(code)).map(Option::as_deref);
        let mapped: StringArray = arrays[0].as_string::<i32>().iter().map(|code| choose(code, found(code))).collect();
        Ok(ColumnarValue::Array(Arc::new(mapped)))
    };
    create_udf(&name, vec![DataType::Utf8], DataType::Utf8, Volatility::Stable, Arc::new(map))
        .call(vec![cast(column.clone(), DataType::Utf8)])
}
