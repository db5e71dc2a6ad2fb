//! A table in a file that somebody has named on the command line.

use std::path::Path;

use super::expansion::Expansion;
use super::formats::Body;
use super::meter::Meter;
use super::spool::Spool;
use super::table_file::TableFile;
use super::wrapping::{refuse_if_encrypted, take_off};
use super::zip_file;
use crate::crypto::keyring::Keyring;
use crate::model::conversion::{Wrapping, format_ending};
use crate::model::definition::source::LoadSource;
use crate::model::error::{Error, Result};

/// It may be compressed, as its name says. Of a zip archive, the first file is read.
pub fn open_table(path: &Path, source: &LoadSource) -> Result<TableFile> {
    let (shown, limit, stored) = (path.display().to_string(), Expansion(source.max_expansion), Meter::default());
    let wrapping = Wrapping::of(&shown).0;
    if path.is_dir() || wrapping.is_encrypted {
        return Err(Error::invalid(format!("{shown} is a folder, or is encrypted; name a file in the clear")));
    }
    let (file, within) = (Spool::of_file(path)?, |error: Error| error.within(&shown));
    let (name, stream) = match format_ending(&shown).as_str() {
        "zip" => {
            let first = zip_file::members(&file, source.member.as_deref(), limit).map_err(within)?.remove(0);
            (first.name.clone(), first.open())
        }
        _ => {
            let content =
                take_off(wrapping, stored.reading(file.at(0)), &Keyring::default()).and_then(refuse_if_encrypted);
            (shown.clone(), limit.limit(content.map_err(within)?, &stored))
        }
    };
    let body = match source.format_of(&name).needs_to_seek() {
        true if name == shown && wrapping.is_bare() => Body::Seekable(file),
        true => Body::Seekable(Spool::copy_of(stream, &std::env::temp_dir()).map_err(within)?),
        false => Body::Stream(stream),
    };
    TableFile::open(&shown, body, &LoadSource { file: name, ..source.clone() })
}
