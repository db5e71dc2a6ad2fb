//! A file that somebody has named, as text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::wrapping::take_off;
use crate::crypto::keyring::Keyring;
use crate::model::conversion::Wrapping;
use crate::model::error::{Error, Result};
use crate::model::wording::bytes;

pub fn read(path: &Path, most_bytes: u64) -> Result<String> {
    let too_large = || Error::invalid(format!("it is over the limit of {}", bytes(most_bytes as i64)));
    if path.metadata().is_ok_and(|file| file.len() > most_bytes) {
        return Err(too_large());
    }
    let mut text = String::new();
    open(path)?.take(most_bytes + 1).read_to_string(&mut text).map_err(Error::invalid)?;
    if text.len() as u64 > most_bytes { Err(too_large()) } else { Ok(text) }
}

/// Gives UTF-8, from that or from what a byte-order mark says. The file may be compressed, as its name says.
pub fn open(path: &Path) -> Result<impl Read + use<>> {
    if path.is_dir() {
        return Err(Error::invalid("it is a folder; name the files in it"));
    }
    let wrapping = Wrapping { is_encrypted: false, ..Wrapping::of(&path.to_string_lossy()).0 };
    let stream = take_off(wrapping, Box::new(File::open(path).map_err(Error::invalid)?), &Keyring::default())?;
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream))
}
