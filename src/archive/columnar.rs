//! A second copy of a table's rows, as Parquet.
//!
//! A column has its own type there only if that holds every one of its values exactly. Otherwise it has the CSV's text.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array, LargeBinaryArray,
    LargeBinaryBuilder, LargeStringArray, RecordBatch, TimestampMicrosecondArray,
};
use arrow::datatypes::Date32Type;
use chrono::Timelike;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::package::Resource;
use super::writing::BagWriter;
use crate::model::column::ColumnType;
use crate::model::copy_csv::{Visit, fields};
use crate::model::decimal;
use crate::model::error::{Error, Result};
use crate::model::moment::in_utc;
use crate::warehouse::connection::TableColumn;
use crate::warehouse::dialect::Dialect;

const BATCH_BYTES: usize = 1 << 20;
const ROW_GROUP_BYTES: usize = 32 << 20;

/// Goes through all of the records, as often as it is called.
pub type Records<'a> = dyn FnMut(&mut Visit<'_>) -> Result<()> + 'a;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Typed(ColumnType),
    Binary,
    /// For SQLite's text that is not UTF-8.
    Undecoded,
}

struct Column {
    name: String,
    form: Form,
    pending: LargeBinaryBuilder,
}

struct Encoder<'a> {
    columns: &'a mut [Column],
    /// None once a value has not fitted. The other records are still looked at, so that one more pass will do.
    output: Option<ArrowWriter<Vec<u8>>>,
}

pub fn add(bag: &mut BagWriter, resource: &mut Resource, origin: Dialect, records: &mut Records<'_>) -> Result<()> {
    let path = format!("{}.parquet", resource.path.trim_end_matches(".csv"));
    let mut columns: Vec<Column> = resource.columns(origin).iter().map(Column::new).collect();
    let mut is_spoiled = true;
    while std::mem::take(&mut is_spoiled) {
        let written = bag.add_data(&path, |write| {
            is_spoiled = !encode(&mut columns, records, write)?;
            if is_spoiled { Err(Error::conflict("a value does not fit its column")) } else { Ok(()) }
        });
        written.or_else(|error| if is_spoiled { Ok(()) } else { Err(error) })?;
    }
    resource.parquet = Some(path);
    Ok(())
}

/// False if a column had to take another form on the way.
fn encode(columns: &mut [Column], records: &mut Records<'_>, write: &mut Visit<'_>) -> Result<bool> {
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    let output = ArrowWriter::try_new_with_options(Vec::new(), take_batch(columns)?.schema(), options);
    let (mut encoder, mut pending) = (Encoder { columns, output: Some(output.map_err(Error::internal)?) }, 0);
    records(&mut |record| {
        let values = fields(record).map(|field| field.value());
        encoder.columns.iter_mut().zip(values).for_each(|(column, value)| column.pending.append_option(value));
        pending += record.len();
        if pending >= BATCH_BYTES {
            pending = 0;
            encoder.pass_on(write)?;
        }
        Ok(())
    })?;
    encoder.pass_on(write)?;
    let Some(output) = encoder.output else { return Ok(false) };
    write(&output.into_inner().map_err(Error::internal)?).map(|()| true)
}

fn take_batch(columns: &mut [Column]) -> Result<RecordBatch> {
    let named = columns.iter_mut().map(|column| (column.name.clone(), column.take(), true));
    RecordBatch::try_from_iter_with_nullable(named).map_err(Error::internal)
}

impl Encoder<'_> {
    fn pass_on(&mut self, write: &mut Visit<'_>) -> Result<()> {
        let forms = |columns: &[Column]| columns.iter().map(|column| column.form).collect::<Vec<_>>();
        let (before, batch) = (forms(self.columns), take_batch(self.columns)?);
        self.output.take_if(|_| forms(self.columns) != before);
        let Some(output) = &mut self.output else { return Ok(()) };
        output.write(&batch).map_err(Error::internal)?;
        if output.memory_size() >= ROW_GROUP_BYTES {
            output.flush().map_err(Error::internal)?;
        }
        write(&std::mem::take(output.inner_mut()))
    }
}

impl Column {
    fn new(column: &TableColumn) -> Self {
        let form = if column.is_binary() { Form::Binary } else { Form::Typed(column.kind.unwrap_or_default()) };
        Self { name: column.name.clone(), form, pending: LargeBinaryBuilder::new() }
    }

    fn take(&mut self) -> ArrayRef {
        let raw = self.pending.finish();
        loop {
            match (self.form.convert(&raw), self.form) {
                (Some(values), _) => return values,
                (None, Form::Typed(ColumnType::Text)) => self.form = Form::Undecoded,
                (None, _) => self.form = Form::Typed(ColumnType::Text),
            }
        }
    }
}

impl Form {
    fn convert(self, raw: &LargeBinaryArray) -> Option<ArrayRef> {
        Some(match self {
            Self::Undecoded => Arc::new(raw.clone()),
            Self::Binary => {
                Arc::new(each::<LargeBinaryArray, _>(raw, |text| hex::decode(text.strip_prefix("\\x")?).ok())?)
            }
            Self::Typed(ColumnType::Text) => Arc::new(LargeStringArray::try_from_binary(raw.clone()).ok()?),
            Self::Typed(ColumnType::Int) => Arc::new(each::<Int64Array, i64>(raw, |text| text.parse().ok())?),
            Self::Typed(ColumnType::Float) => Arc::new(each::<Float64Array, f64>(raw, |text| text.parse().ok())?),
            Self::Typed(ColumnType::Bool) => Arc::new(each::<BooleanArray, _>(raw, truth)?),
            Self::Typed(ColumnType::Date) => {
                Arc::new(each::<Date32Array, _>(raw, |text| text.parse().ok().map(Date32Type::from_naive_date))?)
            }
            Self::Typed(kind @ ColumnType::Decimal { precision, scale }) => {
                let numbers: Decimal128Array = each(raw, |text| decimal::parse(text, precision, scale).ok())?;
                Arc::new(numbers.with_data_type(kind.arrow()))
            }
            Self::Typed(kind @ (ColumnType::Timestamp | ColumnType::Timestamptz)) => {
                Arc::new(each::<TimestampMicrosecondArray, _>(raw, microseconds)?.with_data_type(kind.arrow()))
            }
        })
    }
}

/// None if any value cannot be read.
fn each<A: FromIterator<Option<T>>, T>(raw: &LargeBinaryArray, read: impl Fn(&str) -> Option<T>) -> Option<A> {
    raw.iter().map(|value| value.map_or(Some(None), |bytes| read(str::from_utf8(bytes).ok()?).map(Some))).collect()
}

fn truth(text: &str) -> Option<bool> {
    matches!(text, "t" | "1" | "f" | "0").then_some(matches!(text, "t" | "1"))
}

fn microseconds(text: &str) -> Option<i64> {
    in_utc(text).filter(|time| time.nanosecond() % 1000 == 0).map(|time| time.and_utc().timestamp_micros())
}
