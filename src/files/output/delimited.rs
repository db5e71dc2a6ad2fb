//! Writes rows as delimited text that a load reads back value for value: NULL is an empty field, and empty text is `""`.

use arrow::array::{Array, AsArray, RecordBatch};

use crate::model::column::as_text;
use crate::model::error::Result;

pub fn header<'a>(names: impl IntoIterator<Item = &'a str>, delimiter: u8) -> Vec<u8> {
    let mut text = Vec::new();
    line(&mut text, names.into_iter().map(Some), delimiter);
    text
}

pub fn rows(batch: &RecordBatch, delimiter: u8) -> Result<Vec<u8>> {
    let arrays = batch.columns().iter().map(|array| as_text(array)).collect::<Result<Vec<_>>>()?;
    let columns: Vec<_> = arrays.iter().map(AsArray::as_string::<i32>).collect();
    let mut text = Vec::new();
    for row in 0..batch.num_rows() {
        line(&mut text, columns.iter().map(|column| column.is_valid(row).then(|| column.value(row))), delimiter);
    }
    Ok(text)
}

fn line<'a>(text: &mut Vec<u8>, values: impl Iterator<Item = Option<&'a str>>, delimiter: u8) {
    for (index, value) in values.enumerate() {
        text.extend((index > 0).then_some(delimiter));
        match value {
            None => {}
            Some(value)
                if value.is_empty()
                    || value.trim() != value
                    || value.bytes().any(|byte| byte == delimiter || matches!(byte, b'"' | b'\r' | b'\n')) =>
            {
                text.push(b'"');
                text.extend_from_slice(value.replace('"', "\"\"").as_bytes());
                text.push(b'"');
            }
            Some(value) => text.extend_from_slice(value.as_bytes()),
        }
    }
    text.push(b'\n');
}
