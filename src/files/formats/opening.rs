//! Hands a file to the reader of its format.

use super::decoding::Text;
use super::{columnar, delimited, fixed, jsonl, mainframe, xlsx, xml};
use crate::files::record::Opened;
use crate::files::spool::Spool;
use crate::files::store::operations::Stream;
use crate::files::trailer::Trailer;
use crate::model::definition::source::{Column, Format, LoadSource};
use crate::model::error::{Error, Result};
use crate::model::layout::Layout;

/// A file's content.
pub enum Body {
    Stream(Stream),
    Seekable(Spool),
    /// A query's, as `COPY` writes CSV.
    Rows(Stream, Vec<Column>),
}

/// The layout is given the encoding that the file turns out to have.
pub fn open(name: &str, body: Body, source: &LoadSource, layout: &mut Layout) -> Result<(Opened, Option<Trailer>)> {
    let format = source.format_of(&source.file);
    let within = |error: Error| error.within(name);
    let stream = match (body, format) {
        (Body::Rows(stream, columns), _) => {
            *layout = layout.with_plain_numbers();
            return Ok((delimited::open_rows(name, stream, columns, source)?, None));
        }
        (_, Format::Parquet | Format::Xlsx) if source.trailer.is_some() => {
            return Err(Error::invalid(format!("a file in the format {format} has no `trailer`")).quoting_nothing());
        }
        (Body::Seekable(file), Format::Parquet) => {
            return Ok((columnar::open(name, file, source).map_err(within)?, None));
        }
        (Body::Seekable(file), _) => return Ok((xlsx::open(name, file, source)?, None)),
        (Body::Stream(stream), Format::Copybook) => return mainframe::open(name, stream, source, layout),
        (Body::Stream(stream), _) => stream,
    };
    let (text, trailer) = Text::open(name, stream, source, layout)?;
    let opened = match format {
        Format::Fixed => fixed::open(name, text, source),
        Format::Jsonl => jsonl::open(name, text, source),
        Format::Xml => xml::open(name, text, source),
        _ => delimited::open(name, text, source, layout),
    };
    Ok((opened?, trailer))
}
