//! One writer for all formats.

use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::delimited;
use super::fixed::Widths;
use crate::files::store::operations::Sink;
use crate::model::column::ColumnType;
use crate::model::conversion::format_ending;
use crate::model::definition::load::FileTarget;
use crate::model::definition::source::Format;
use crate::model::error::{Error, Result};

/// A group of rows is held in memory until it is written.
const GROUP_BYTES: usize = 32 << 20;

/// How a target's rows are to be written. It is made before the file is.
pub enum Style {
    Delimited(u8),
    Fixed(Widths),
    Parquet,
}

pub enum Writer {
    Delimited(Box<dyn Sink>, u8),
    Fixed(Box<dyn Sink>, Widths),
    Parquet(Box<ArrowWriter<Box<dyn Sink>>>, SchemaRef),
}

impl Style {
    pub fn of(target: &FileTarget, columns: &[(String, ColumnType)]) -> Result<Self> {
        let usual = if format_ending(&target.file) == "tsv" { b'\t' } else { b',' };
        Ok(match target.format() {
            Format::Csv if format_ending(&target.file) != "zip" => {
                Self::Delimited(target.delimiter.map_or(usual, |delimiter| delimiter as u8))
            }
            Format::Fixed => Self::Fixed(Widths::new(&target.columns, columns)?),
            Format::Parquet => Self::Parquet,
            _ => return Err(Error::invalid(FileTarget::FORMATS).quoting_nothing()),
        })
    }
}

impl Writer {
    pub fn begin(
        mut sink: Box<dyn Sink>,
        style: Style,
        header: Option<bool>,
        columns: &[(String, ColumnType)],
    ) -> io::Result<Self> {
        Ok(match style {
            Style::Delimited(delimiter) => {
                if header.unwrap_or(true) {
                    sink.write_all(&delimited::header(columns.iter().map(|(name, _)| name.as_str()), delimiter))?;
                }
                Self::Delimited(sink, delimiter)
            }
            Style::Fixed(widths) => {
                if header.unwrap_or(false) {
                    sink.write_all(widths.header().as_bytes())?;
                }
                Self::Fixed(sink, widths)
            }
            Style::Parquet => {
                let schema = Arc::new(Schema::new(Vec::from_iter(
                    columns.iter().map(|(name, kind)| Field::new(name, kind.arrow(), true)),
                )));
                let settings = WriterProperties::builder()
                    .set_compression(Compression::SNAPPY)
                    .set_max_row_group_bytes(Some(GROUP_BYTES));
                Self::Parquet(ArrowWriter::try_new(sink, Arc::clone(&schema), Some(settings.build()))?.into(), schema)
            }
        })
    }

    /// The outer error is about the rows, and the inner one about the file.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<io::Result<()>> {
        Ok(match self {
            Self::Fixed(sink, widths) => sink.write_all(widths.rows(batch)?.as_bytes()),
            Self::Delimited(sink, delimiter) => sink.write_all(&delimited::rows(batch, *delimiter)?),
            Self::Parquet(writer, schema) => {
                writer.write(&RecordBatch::try_new(Arc::clone(schema), batch.columns().to_vec())?).map_err(Into::into)
            }
        })
    }

    pub fn finish(self) -> io::Result<()> {
        match self {
            Self::Delimited(sink, _) | Self::Fixed(sink, _) => sink.finish(),
            Self::Parquet(writer, _) => writer.into_inner()?.finish(),
        }
    }
}
