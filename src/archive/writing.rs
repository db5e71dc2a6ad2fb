//! Writes a bag. Its declaration comes last, so what a crash leaves behind is no bag.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use super::bag::{Bag, DECLARATION, INFO, MANIFEST, PAYLOAD, SIGNATURE, TAG_MANIFEST};
use super::guide;
use super::package::{PACKAGE, Package};
use crate::crypto::digest::{nonce, sha256};
use crate::crypto::recipients::Recipients;
use crate::crypto::signing;
use crate::files::file_path::FilePath;
use crate::files::pending::PendingFile;
use crate::files::wrapping::{BUFFER_BYTES, copy_all, put_on};
use crate::model::copy_csv::Visit;
use crate::model::definition::transfer::Verify;
use crate::model::error::{Error, Result};
use crate::model::file_transfer::TransferEnd;
use crate::model::secret::Secret;

const DECLARED: &str = "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n";

pub struct BagWriter {
    root: FilePath,
    /// Those of the data. What only describes it stays in the clear.
    recipients: Recipients,
    written: BTreeMap<String, TransferEnd>,
}

impl BagWriter {
    pub fn new(root: &FilePath, recipients: &Recipients) -> Result<Self> {
        if Bag::at(root)?.files().next().is_some() {
            return Err(Error::conflict(format!("{root} exists already")));
        }
        Ok(Self { root: root.clone(), recipients: recipients.clone(), written: BTreeMap::new() })
    }

    /// `path` starts in the payload folder, and gets `.age` added if there are recipients. `fill` is given where to write.
    pub fn add_data<T>(&mut self, path: &str, fill: impl FnOnce(&mut Visit<'_>) -> Result<T>) -> Result<T> {
        let ending = if self.recipients.0.is_empty() { "" } else { ".age" };
        self.add(format!("{PAYLOAD}{path}{ending}"), &self.recipients.clone(), fill)
    }

    pub fn add_text(&mut self, path: &str, content: &[u8]) -> Result<()> {
        self.add_tag(&format!("{PAYLOAD}{path}"), content)
    }

    /// Describes it, signs it, and makes it a bag.
    pub fn seal(mut self, package: &Package, key: &Secret) -> Result<()> {
        self.add_text(PACKAGE, &package.to_json()?)?;
        let (manifest, files, bytes) =
            (self.manifest(), self.written.len(), self.written.values().map(|file| file.bytes).sum::<i64>());
        self.written.clear();
        self.add_tag(MANIFEST, manifest.as_bytes())?;
        self.add_tag(INFO, guide::info(package, (bytes, files)).as_bytes())?;
        self.add_tag("README.txt", guide::guide(package)?.as_bytes())?;
        let tags = format!("{}{}  {DECLARATION}\n", self.manifest(), sha256(DECLARED));
        self.add_tag(TAG_MANIFEST, tags.as_bytes())?;
        self.add_tag(SIGNATURE, signing::sign(signing::NAMESPACE, key, tags.as_bytes())?.as_bytes())?;
        self.add_tag(DECLARATION, DECLARED.as_bytes())?;
        make_durable(&self.root)
    }

    fn add_tag(&mut self, path: &str, content: &[u8]) -> Result<()> {
        self.add(path.to_owned(), &Recipients::default(), |write| write(content))
    }

    fn add<T>(
        &mut self,
        path: String,
        recipients: &Recipients,
        fill: impl FnOnce(&mut Visit<'_>) -> Result<T>,
    ) -> Result<T> {
        let target = self.root.below(&path);
        let (made, file) = write(&target, recipients, |output| {
            fill(&mut |bytes| output.write_all(bytes).map_err(target.failure("write")))
        })?;
        self.written.insert(path, file);
        Ok(made)
    }

    /// As `sha256sum --check` reads it too.
    fn manifest(&self) -> String {
        self.written
            .iter()
            .map(|(path, file)| format!("{}  {path}\n", file.sha256.as_deref().unwrap_or_default()))
            .collect()
    }
}

/// A name that needs no escaping in a manifest, and is good on any file system.
pub fn plain_name(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' }).collect()
}

/// Byte for byte, in place of any files of the same names.
pub fn copy(bag: &Bag, to: &FilePath) -> Result<()> {
    for path in bag.files().map(|(path, _)| path).filter(|path| *path != DECLARATION).chain([DECLARATION]) {
        let (from, target) = (bag.root.below(path), to.below(path));
        write(&target, &Recipients::default(), |output| {
            copy_all(bag.open(path)?, output, &(from.failure("read"), target.failure("write")), || {})
        })?;
    }
    make_durable(to)
}

fn write<T>(
    target: &FilePath,
    recipients: &Recipients,
    fill: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<(T, TransferEnd)> {
    let mut pending = PendingFile::new(target, &nonce(), Verify::Hash, None)?;
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, put_on(None, recipients, false, pending.sink()?)?);
    let made = fill(&mut output)?;
    output
        .into_inner()
        .map_err(|error| error.into_error())
        .and_then(|sink| sink.finish())
        .map_err(target.failure("write"))?;
    Ok((made, pending.publish()?))
}

/// Each file's own folder has been synced, but not the new folders that lead to it.
fn make_durable(root: &FilePath) -> Result<()> {
    if !root.is_local() {
        return Ok(());
    }
    let top = Path::new(&root.address.path);
    let inside: Vec<_> =
        root.contents()?.into_iter().filter(|(_, entry)| entry.is_folder).map(|(path, _)| top.join(path)).collect();
    inside
        .iter()
        .map(AsRef::as_ref)
        .chain([top])
        .try_for_each(|folder: &Path| File::open(folder)?.sync_all())
        .map_err(root.failure("write"))?;
    // Those above may be somebody else's, and need not be readable.
    top.ancestors().for_each(|folder| drop(File::open(folder).and_then(|folder| folder.sync_all())));
    Ok(())
}
