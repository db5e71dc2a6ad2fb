//! Reads the rows of an archive that has been verified, and pours it into another.

use std::collections::BTreeMap;
use std::io::Read;

use super::bag::TAG_MANIFEST;
use super::bag::{Bag, PAYLOAD};
use super::package::{PACKAGE, Package, Resource};
use super::tally::{RowDigest, TOTALS, Totals};
use super::verify::{Verification, verify};
use super::writing::BagWriter;
use crate::crypto::digest::sha256;
use crate::crypto::keyring::Keyring;
use crate::files::file_path::FilePath;
use crate::files::store::operations::Stream;
use crate::files::wrapping::{BUFFER_BYTES, take_off};
use crate::model::conversion::Wrapping;
use crate::model::copy_csv::{Visit, whole_records};
use crate::model::error::{Error, Result};
use crate::model::receipt::Deposit;

/// No value of either warehouse is longer than half of this.
const MAX_RECORD_BYTES: usize = 2 << 30;

pub struct Archive {
    pub bag: Bag,
    pub package: Package,
    pub verification: Verification,
}

impl Archive {
    pub fn open(root: &FilePath, signers: &[String]) -> Result<Self> {
        let bag = Bag::at(root)?;
        let verification = verify(&bag, signers).ensure_valid()?;
        Ok(Self { package: Package::of(&bag)?, bag, verification })
    }

    pub fn is_encrypted(&self) -> bool {
        !self.package.backroom.recipients.is_empty()
    }

    /// Fails at the end, if they are not the rows that were counted when it was made.
    pub fn read_rows(&self, resource: &Resource, keyring: &Keyring, visit: &mut Visit<'_>) -> Result<RowDigest> {
        let (mut digest, mut is_header, mut rest) = (RowDigest::default(), true, Vec::new());
        self.read_data(&resource.path, keyring, &mut |block| {
            rest.extend_from_slice(block);
            // A long record is looked at again only once it may have ended.
            let length = if !block.contains(&b'\n') {
                0
            } else {
                whole_records(&rest, &mut |record| {
                    if std::mem::take(&mut is_header) {
                        Ok(())
                    } else {
                        digest.add(record);
                        visit(record)
                    }
                })?
            };
            rest.drain(..length);
            if rest.len() > MAX_RECORD_BYTES {
                Err(Error::unavailable(format!("{} has a row with no end", resource.path)))
            } else {
                Ok(())
            }
        })?;
        let totals = self.bag.read_through(&self.stored(TOTALS), |stream| self.decrypted(stream, keyring))?;
        let totals: BTreeMap<String, Totals> =
            serde_json::from_slice(&totals).map_err(|_| Error::unavailable(format!("{TOTALS} cannot be read")))?;
        match totals.get(&resource.name) {
            Some(totals) if rest.is_empty() && (totals.rows, &totals.digest) == (digest.rows, &digest.hex()) => {
                Ok(digest)
            }
            _ => Err(Error::unavailable(format!(
                "the rows of {} in {} do not agree with its {TOTALS}",
                resource.table, self.bag.root
            ))),
        }
    }

    /// Reads every table. Gives the digest of its own.
    pub fn read_back(&self, keyring: &Keyring) -> Result<RowDigest> {
        let digests = self.package.resources.iter().map(|resource| self.read_rows(resource, keyring, &mut |_| Ok(())));
        Ok(digests.collect::<Result<Vec<_>>>()?[0])
    }

    /// Gives another bag all of this one's payload, except for its description.
    pub fn pour_into(&self, writer: &mut BagWriter, keyring: &Keyring) -> Result<()> {
        let data: Vec<&str> = self
            .package
            .resources
            .iter()
            .flat_map(|resource| [&resource.path].into_iter().chain(&resource.parquet))
            .map(String::as_str)
            .chain([TOTALS])
            .collect();
        for path in &data {
            writer.add_data(path, |write| self.read_data(path, keyring, write))?;
        }
        let others = self
            .bag
            .files()
            .map(|(path, _)| path)
            .filter(|stored| data.iter().all(|path| self.stored(path) != *stored));
        for (path, stored) in others
            .filter_map(|stored| Some((stored.strip_prefix(PAYLOAD)?, stored)))
            .filter(|(path, _)| *path != PACKAGE)
        {
            writer.add_text(path, &self.bag.read(stored)?)?;
        }
        Ok(())
    }

    fn read_data(&self, path: &str, keyring: &Keyring, take: &mut Visit<'_>) -> Result<()> {
        let (stored, mut block) = (self.stored(path), vec![0; BUFFER_BYTES]);
        let file = self.bag.root.below(&stored);
        let mut stream = self.decrypted(self.bag.open(&stored)?, keyring).map_err(file.failure("read"))?;
        loop {
            match stream.read(&mut block).map_err(file.failure("read"))? {
                0 => return Ok(()),
                length => take(&block[..length])?,
            }
        }
    }

    fn stored(&self, path: &str) -> String {
        format!("{PAYLOAD}{path}{}", if self.is_encrypted() { ".age" } else { "" })
    }

    fn decrypted(&self, stream: Stream, keyring: &Keyring) -> Result<Stream> {
        take_off(Wrapping { is_encrypted: self.is_encrypted(), compression: None }, stream, keyring)
    }
}

/// What is recorded of an archive, given its copies. The first one is read.
pub fn deposit(copies: &[FilePath]) -> Result<Deposit> {
    let bag = Bag::at(&copies[0])?;
    let package = Package::of(&bag)?;
    let (table, rows, about) = (package.main().table.clone(), package.main().rows, package.backroom);
    Ok(Deposit {
        name: package.name,
        connection: about.connection,
        table,
        rows,
        bytes: bag.files().map(|(_, size)| size as i64).sum(),
        first_date: about.first_date,
        last_date: about.last_date,
        batch_ids: about.batch_ids,
        paths: copies.iter().map(|copy| copy.address.text()).collect(),
        recipients: about.recipients,
        sha256: sha256(bag.read(TAG_MANIFEST)?),
        expires_on: about.expires_on,
    })
}
