//! A release as one file: a zip archive, and after it an SSH signature of every byte of that.

use std::collections::BTreeMap;
use std::io::{Cursor, Read, Write};

use serde::{Deserialize, Serialize};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::migrations::Descriptions;
use crate::crypto::digest::sha256;
use crate::crypto::signing::{self, RELEASE_NAMESPACE};
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::release::{Commit, Handover, Notes};
use crate::model::secret::Secret;
use crate::model::snapshot::{Snapshot, SnapshotFile};
use crate::model::version::{ChangeType, Version};
use crate::project::snapshot::{belongs, of_files};

pub const FORMAT: u32 = 1;
pub const MOST_BYTES: u64 = 256 << 20;
const INDEX: &str = "release.json";
const SIGNATURE_START: &[u8] = b"-----BEGIN SSH SIGNATURE-----";

#[derive(Serialize, Deserialize)]
pub struct Index {
    pub format: u32,
    pub project: String,
    pub version: Version,
    pub tag: String,
    pub commit: String,
    pub snapshot: String,
    pub change_type: ChangeType,
    /// The releases in its git history, oldest first, and last itself.
    pub history: Vec<Contained>,
    pub loads: Descriptions,
    pub handover: Handover,
}

#[derive(Serialize, Deserialize)]
pub struct Contained {
    pub version: Version,
    pub change_requests: Vec<String>,
    pub commits: Vec<Commit>,
    pub notes: Notes,
    pub created_by: String,
    pub created_at: Moment,
}

pub struct Parcel {
    pub index: Index,
    pub snapshot: Snapshot,
    pub signer: String,
}

/// `others` are further files, for people to read.
pub fn pack(index: &Index, snapshot: &Snapshot, others: Vec<(String, Vec<u8>)>, key: &Secret) -> Result<Vec<u8>> {
    let own = [
        (INDEX.to_owned(), serde_json::to_vec_pretty(index)?),
        ("snapshot.json".to_owned(), Snapshot::manifest_of(&snapshot.files)?.into()),
    ];
    let files = snapshot.files.iter().map(|(path, file)| (format!("snapshot/{path}"), file.content.clone()));
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in own.into_iter().chain(others).chain(files) {
        archive.start_file(name, SimpleFileOptions::default()).map_err(Error::internal)?;
        archive.write_all(&content).map_err(Error::internal)?;
    }
    let mut bytes = archive.finish().map_err(Error::internal)?.into_inner();
    bytes.extend(signing::sign(RELEASE_NAMESPACE, key, &bytes)?.bytes());
    Ok(bytes)
}

/// Nothing in it is read until its signature has been found good, and by one of these keys.
pub fn unpack(bytes: &[u8], trusted: &[String]) -> Result<Parcel> {
    let foreign = || Error::invalid("it is not a file of `backroom release export`, or its end is missing");
    let (archive, signature) = bytes.split_at(memchr::memmem::rfind(bytes, SIGNATURE_START).ok_or_else(foreign)?);
    let signer = signing::signer(RELEASE_NAMESPACE, signature, archive).filter(|_| signing::is_as_written(signature));
    let signer = signer.ok_or_else(|| Error::forbidden("it has been altered since it was signed, so it is refused"))?;
    if !trusted.contains(&signer) {
        return Err(Error::forbidden(format!(
            "it is signed by {signer}, which is not among the `trusted_keys` under [releases] in backroom.toml"
        )));
    }
    let mut archive = ZipArchive::new(Cursor::new(archive)).map_err(Error::invalid)?;
    let mut read = |name: &str| {
        let mut content = Vec::new();
        let member = archive.by_name(name).map_err(|error| Error::invalid(format!("{name}: {error}")))?;
        member.take(MOST_BYTES).read_to_end(&mut content).map(|_| content).map_err(Error::invalid)
    };
    let index: serde_json::Value = serde_json::from_slice(&read(INDEX)?).map_err(Error::invalid)?;
    if index["format"] != FORMAT {
        return Err(Error::conflict(format!("its format is {}, and this version reads {FORMAT}", index["format"])));
    }
    let index: Index = serde_json::from_value(index).map_err(Error::invalid)?;
    // It becomes a folder's name.
    index.version.as_str().parse::<Version>()?;
    let mut files: BTreeMap<String, SnapshotFile> =
        serde_json::from_slice(&read("snapshot.json")?).map_err(Error::invalid)?;
    for (path, file) in &mut files {
        file.content = read(&format!("snapshot/{path}"))?;
        file.sha256 = sha256(&file.content);
    }
    files.retain(|path, _| belongs(path));
    let snapshot = Some(of_files(files)?).filter(|snapshot| snapshot.id == index.snapshot);
    Ok(Parcel {
        snapshot: snapshot.ok_or_else(|| Error::invalid("its files are not those of its snapshot"))?,
        index,
        signer,
    })
}
