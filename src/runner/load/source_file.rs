//! One input of a source, wherever its bytes come from.

use std::io::Read;
use std::path::Path;

use crate::crypto::keyring::Keyring;
use crate::files::expansion::Expansion;
use crate::files::file_path::FilePath;
use crate::files::meter::Meter;
use crate::files::spool::Spool;
use crate::files::store::operations::Stream;
use crate::files::wrapping::{refuse_if_encrypted, take_off};
use crate::files::zip_file::{self, Member};
use crate::model::conversion::{Wrapping, format_ending};
use crate::model::definition::source::{Column, LoadSource};
use crate::model::error::{Error, Result};
use crate::model::extract::ControlFile;

#[derive(Clone)]
pub struct SourceFile {
    /// Where it came from, also when a kept copy is read.
    pub origin: String,
    pub stored: Stored,
    /// Where it is a file in a zip archive, with that one's hash.
    pub member: Option<(Member, String)>,
    pub control: Option<ControlFile>,
}

#[derive(Clone)]
pub enum Stored {
    /// With its size.
    File(FilePath, Option<u64>),
    Output(Spool),
    /// One part for each range.
    Rows(Vec<Spool>, Vec<Column>),
}

/// What it takes to read the files of one source.
#[derive(Default)]
pub struct Opener {
    pub settings: LoadSource,
    pub keyring: Keyring,
    pub scratch: std::path::PathBuf,
}

impl SourceFile {
    pub fn new(origin: String, stored: Stored) -> Self {
        Self { origin, stored, member: None, control: None }
    }

    /// It tells the format, and what is around the content.
    pub fn name(&self) -> String {
        self.member.as_ref().map_or_else(|| self.stored.name(), |(member, _)| member.name.clone())
    }

    /// Of what [`Self::open`] gives.
    pub fn bytes(&self) -> Option<u64> {
        self.member.as_ref().map_or(self.stored.bytes(), |(member, _)| Some(member.bytes))
    }

    pub fn is_encrypted(&self) -> bool {
        [self.name(), self.stored.name()].iter().any(|name| Wrapping::of(name).0.is_encrypted)
    }

    pub fn open(&self) -> Result<Stream> {
        self.member.as_ref().map_or_else(|| self.stored.open(), |(member, _)| Ok(member.open()))
    }

    /// Decrypted and decompressed. `stored` measures what goes into that.
    pub fn content(&self, opener: &Opener, stored: &Meter) -> Result<Stream> {
        let wrapping = Wrapping::of(&self.name()).0;
        let clear = take_off(wrapping, stored.reading(self.open()?), &opener.keyring).and_then(refuse_if_encrypted);
        let (clear, limit) = (clear.map_err(self.failure())?, Expansion(opener.settings.max_expansion));
        Ok(if wrapping.compression.is_some() { limit.limit(clear, stored) } else { clear })
    }

    /// Its content, which is read to its end, in a form that can be read from anywhere.
    pub fn spool(&self, mut content: Stream, scratch: &Path) -> Result<Spool> {
        match (&self.member, &self.stored) {
            (None, Stored::File(path, _)) if path.is_local() && Wrapping::of(&path.name()).0.is_bare() => {
                let file = Spool::of_file(path.address.path.as_ref())?;
                std::io::copy(&mut std::io::BufReader::with_capacity(1 << 20, &mut content), &mut std::io::sink())
                    .map_err(self.failure())?;
                Ok(file)
            }
            _ => Spool::copy_of(content, scratch).map_err(self.failure()),
        }
    }

    /// Itself, or for a zip archive the files in it. The only one goes by the archive's name.
    pub fn unpacked(self, opener: &Opener) -> Result<Vec<Self>> {
        if format_ending(&self.name()) != "zip" {
            return Ok(vec![self]);
        }
        let (stored, LoadSource { member, max_expansion, .. }) = (Meter::default(), &opener.settings);
        let archive = self.spool(self.content(opener, &stored)?, &opener.scratch)?;
        let members = zip_file::members(&archive, member.as_deref(), Expansion(*max_expansion))
            .map_err(|error| error.within(&self.origin))?;
        let origin = |member: &Member| {
            if members.len() == 1 { self.origin.clone() } else { format!("{}/{}", self.origin, member.name) }
        };
        Ok(members
            .iter()
            .map(|member| Self {
                origin: origin(member),
                member: Some((member.clone(), stored.sha256())),
                ..self.clone()
            })
            .collect())
    }

    pub fn failure<E: std::fmt::Display>(&self) -> impl Fn(E) -> Error {
        move |cause| Error::unavailable(format!("cannot read {}: {cause}", self.origin))
    }
}

impl Stored {
    pub fn bytes(&self) -> Option<u64> {
        if let Self::File(_, bytes) = self { *bytes } else { None }
    }

    pub fn name(&self) -> String {
        if let Self::File(path, _) = self { path.name() } else { String::new() }
    }

    pub fn open(&self) -> Result<Stream> {
        match self {
            Self::File(path, bytes) => path.open(0, *bytes),
            Self::Output(spool) => Ok(Box::new(spool.at(0))),
            Self::Rows(parts, _) => Ok(parts
                .iter()
                .fold(Box::new(std::io::empty()) as Stream, |before, part| Box::new(before.chain(part.at(0))))),
        }
    }
}
