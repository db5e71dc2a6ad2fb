//! The files in a zip archive.

use std::io::{self, BufReader, Read};

use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::expansion::Expansion;
use super::spool::Spool;
use super::store::operations::Stream;
use super::wrapping::cause_of;
use super::{paths, relay};
use crate::model::error::{Error, Result};
use crate::model::name::quoted_list;

const MAX_MEMBERS: usize = 100_000;

#[derive(Clone)]
pub struct Member {
    archive: ZipArchive<Spool>,
    index: usize,
    pub name: String,
    pub bytes: u64,
}

/// In name order, without folders and what file managers leave behind. `pattern` fits a name, or its last part.
pub fn members(file: &Spool, pattern: Option<&str>, limit: Expansion) -> Result<Vec<Member>> {
    let mut all = entries(file, limit)?;
    let last_part = |member: &Member| member.name.rsplit(['/', '\\']).next().unwrap_or_default().to_owned();
    all.retain(|member| {
        let name = last_part(member);
        !(name.is_empty()
            || name.starts_with('.')
            || member.name.starts_with("__MACOSX")
            || paths::is_lock_file(name.as_ref()))
    });
    all.sort_by(|a, b| a.name.cmp(&b.name));
    let shown = quoted_list(all.iter().take(10).map(|member| &member.name));
    let fits = |member: &Member| {
        pattern.is_none_or(|pattern| {
            [&member.name, &last_part(member)].iter().any(|name| paths::is_match(pattern.as_ref(), name.as_ref()))
        })
    };
    all.retain(fits);
    let ending = |member: &Member| member.name.rsplit('.').next().map(str::to_lowercase);
    match (all.first(), pattern) {
        (None, Some(pattern)) => Err(Error::invalid(format!("it has no file like `{pattern}`, only {shown}"))),
        (None, None) => Err(Error::invalid("it has no file in it")),
        (Some(first), None) if all.iter().any(|member| ending(member) != ending(first)) => Err(Error::invalid(
            format!("it has files of several kinds, {shown}; say which to read with `member`, such as \"*.csv\""),
        )),
        _ => Ok(all),
    }
    .map_err(Error::quoting_nothing)
}

/// Reads all of it, for a library that would trust the sizes in it.
pub fn ensure_sound(file: &Spool, limit: Expansion) -> Result<Vec<Member>> {
    let all = entries(file, limit)?;
    let drain =
        |reader: &mut dyn Read| io::copy(&mut BufReader::new(reader), &mut io::sink()).map(drop).map_err(cause_of);
    all.iter().try_for_each(|member| member.clone().pass_to(&mut { drain })).map(|()| all)
}

fn entries(file: &Spool, limit: Expansion) -> Result<Vec<Member>> {
    let mut archive = ZipArchive::new(file.at(0)).map_err(explain)?;
    if archive.len() > MAX_MEMBERS {
        return Err(Error::invalid(format!("it is over the limit of {MAX_MEMBERS} files")).quoting_nothing());
    }
    let shared = archive.clone();
    let member = |index| {
        let entry = archive.by_index_raw(index)?;
        Ok(Member { archive: shared.clone(), index, name: entry.name()?.into_owned(), bytes: entry.size() })
    };
    let all = (0..shared.len()).map(member).collect::<Result<Vec<_>, _>>().map_err(explain)?;
    limit.check(file.length(), all.iter().map(|member| member.bytes).fold(0, u64::saturating_add)).map(|()| all)
}

impl Member {
    pub fn open(&self) -> Stream {
        let member = self.clone();
        relay::stream(|give| member.pass_to(give))
    }

    fn pass_to(mut self, take: &mut dyn FnMut(&mut dyn Read) -> Result<()>) -> Result<()> {
        let damaged =
            |cause: &dyn std::fmt::Display| Error::unavailable(format!("the zip archive is damaged ({cause})"));
        let mut entry = self.archive.by_index(self.index).map_err(explain)?;
        if ![CompressionMethod::Stored, CompressionMethod::Deflated, CompressionMethod::Deflate64]
            .contains(&entry.compression())
        {
            return Err(explain(ZipError::CompressionMethodNotSupported(0)));
        }
        take(&mut entry.by_ref().take(self.bytes)).map_err(|error| damaged(&error))?;
        // Its checksum is compared at its end.
        match entry.read(&mut [0]) {
            Ok(0) => Ok(()),
            Ok(_) => Err(damaged(&"a file is longer than it says")),
            Err(error) => Err(damaged(&error)),
        }
    }
}

fn explain(error: ZipError) -> Error {
    Error::invalid(match error {
        ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED) => {
            "it has a password; read it with a `command` source such as `unzip -p`".to_owned()
        }
        ZipError::CompressionMethodNotSupported(_) => {
            "it is packed by another method than deflate; read it with a `command` source such as `unzip -p`".to_owned()
        }
        other => format!("it is cut short, damaged, or no zip archive that can be read ({other})"),
    })
    .quoting_nothing()
}
