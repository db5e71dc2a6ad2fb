//! Takes encryption and compression off a stream, and puts them on.

use std::io::{self, BufReader, Cursor, Read, Write};

use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::store::operations::{Sink, Stream};
use crate::crypto::decrypting::{Decrypting, TELLING_BYTES, is_age};
use crate::crypto::encrypting::Encrypting;
use crate::crypto::keyring::Keyring;
use crate::crypto::recipients::Recipients;
use crate::model::conversion::Wrapping;
use crate::model::definition::transfer::Compression;
use crate::model::error::{Error, Result};

/// How much to read or write at once: few calls, and still within a processor's cache.
pub const BUFFER_BYTES: usize = 256 << 10;

struct Decompressing(Stream, Compression);

pub fn take_off(wrapping: Wrapping, mut stream: Stream, keyring: &Keyring) -> Result<Stream> {
    if wrapping.is_encrypted {
        stream = Box::new(Decrypting::open(BufReader::with_capacity(BUFFER_BYTES, stream), keyring)?);
    }
    Ok(match wrapping.compression {
        None => stream,
        Some(kind @ Compression::Gzip) => Box::new(Decompressing(Box::new(MultiGzDecoder::new(stream)), kind)),
        Some(kind @ Compression::Zstd) => {
            Box::new(Decompressing(Box::new(zstd::Decoder::new(stream).map_err(Error::internal)?), kind))
        }
    })
}

/// Encrypts if there are recipients.
pub fn put_on(
    compression: Option<Compression>,
    recipients: &Recipients,
    armor: bool,
    mut sink: Box<dyn Sink>,
) -> Result<Box<dyn Sink>> {
    if !recipients.0.is_empty() {
        sink = Box::new(Encrypting::new(
            io::BufWriter::with_capacity(if armor { BUFFER_BYTES } else { 0 }, sink),
            recipients,
            armor,
        )?);
    }
    Ok(match compression {
        None => sink,
        Some(Compression::Gzip) => Box::new(GzEncoder::new(sink, flate2::Compression::default())),
        Some(Compression::Zstd) => {
            let mut encoder = zstd::Encoder::new(sink, zstd::DEFAULT_COMPRESSION_LEVEL).map_err(Error::internal)?;
            encoder.include_checksum(true).map_err(Error::internal)?;
            Box::new(encoder)
        }
    })
}

/// For a stream that should be in the clear by now.
pub fn refuse_if_encrypted(mut stream: Stream) -> Result<Stream> {
    let mut start = Vec::new();
    stream.by_ref().take(TELLING_BYTES).read_to_end(&mut start).map_err(cause_of)?;
    if is_age(&start) {
        return Err(Error::invalid("the file is encrypted with age, but its name does not end in .age"));
    }
    Ok(Box::new(Cursor::new(start).chain(stream)))
}

/// Moves a whole stream into a sink, and finishes that. `blame` explains a failure in reading, and one in writing.
pub fn pour(
    stream: Stream,
    mut sink: Box<dyn Sink>,
    blame: (impl Fn(Error) -> Error, impl Fn(Error) -> Error),
    progress: impl FnMut(),
) -> Result<()> {
    copy_all(stream, &mut sink, &blame, progress)?;
    sink.finish().map_err(cause_of).map_err(blame.1)
}

pub fn copy_all(
    mut stream: Stream,
    output: &mut dyn Write,
    (in_reading, in_writing): &(impl Fn(Error) -> Error, impl Fn(Error) -> Error),
    mut progress: impl FnMut(),
) -> Result<()> {
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        match stream.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(length) => output.write_all(&buffer[..length]).map_err(cause_of).map_err(in_writing)?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(in_reading(cause_of(error))),
        }
        progress();
    }
}

pub fn cause_of(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(Error::unavailable)
}

impl Read for Decompressing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            _ if error.get_ref().is_some_and(|cause| cause.is::<Error>()) => error,
            io::ErrorKind::UnexpectedEof => {
                io::Error::other(Error::unavailable(format!("the file is truncated: its {} data has no end", self.1)))
            }
            _ => io::Error::other(Error::unavailable(format!("the file is damaged, or is not {} ({error})", self.1))),
        })
    }
}

impl Sink for Encrypting<io::BufWriter<Box<dyn Sink>>> {
    fn finish(self: Box<Self>) -> io::Result<()> {
        (*self).finish()?.into_inner().map_err(io::IntoInnerError::into_error)?.finish()
    }
}

impl Sink for GzEncoder<Box<dyn Sink>> {
    fn finish(self: Box<Self>) -> io::Result<()> {
        (*self).finish()?.finish()
    }
}

impl Sink for zstd::Encoder<'static, Box<dyn Sink>> {
    fn finish(self: Box<Self>) -> io::Result<()> {
        (*self).finish()?.finish()
    }
}
