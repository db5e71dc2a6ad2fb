//! Snapshots, whose files are stored once however many snapshots hold them.

use std::collections::{BTreeMap, HashMap, HashSet};

use diesel::prelude::*;

use super::db::Db;
use super::schema::{blobs, snapshots};
use crate::model::error::{Error, Result};
use crate::model::snapshot::{Snapshot, SnapshotFile};

const HASHES_IN_A_QUERY: usize = 500;
const NO_FILES: &str = "{}";

impl Db<'_> {
    pub fn store_snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        if self.has_snapshot(&snapshot.id)? {
            return Ok(());
        }
        let files: Vec<&SnapshotFile> = snapshot.files.values().collect();
        for chunk in files.chunks(HASHES_IN_A_QUERY) {
            let hashes: Vec<&String> = chunk.iter().map(|file| &file.sha256).collect();
            let stored =
                blobs::table.filter(blobs::sha256.eq_any(hashes)).select(blobs::sha256).load(self.connection)?;
            let mut stored: HashSet<String> = stored.into_iter().collect();
            for file in chunk.iter().filter(|file| stored.insert(file.sha256.clone())) {
                let row = (blobs::sha256.eq(&file.sha256), blobs::content.eq(&file.content));
                diesel::insert_into(blobs::table).values(row).execute(self.connection)?;
            }
        }
        let manifest = Snapshot::manifest_of(&snapshot.files)?;
        self.reserve_snapshot(&snapshot.id)?;
        diesel::update(snapshots::table.find(&snapshot.id))
            .set(snapshots::manifest.eq(manifest))
            .execute(self.connection)?;
        Ok(())
    }

    pub fn has_snapshot(&mut self, id: &str) -> Result<bool> {
        let stored = snapshots::table.find(id).filter(snapshots::manifest.ne(NO_FILES));
        Ok(stored.count().get_result::<i64>(self.connection)? > 0)
    }

    /// Lets a run refer to one whose files are not known, as after a restore.
    pub fn reserve_snapshot(&mut self, id: &str) -> Result<()> {
        if snapshots::table.find(id).count().get_result::<i64>(self.connection)? == 0 {
            let row =
                (snapshots::id.eq(id), snapshots::manifest.eq(NO_FILES), snapshots::created_at.eq(self.now()?.naive()));
            diesel::insert_into(snapshots::table).values(row).execute(self.connection)?;
        }
        Ok(())
    }

    pub fn snapshot(&mut self, id: &str) -> Result<Snapshot> {
        let manifest: String = snapshots::table
            .find(id)
            .select(snapshots::manifest)
            .first(self.connection)
            .optional()?
            .ok_or_else(|| Error::not_found("there is no such snapshot"))?;
        let mut files: BTreeMap<String, SnapshotFile> = serde_json::from_str(&manifest)?;
        for chunk in files.values_mut().collect::<Vec<_>>().chunks_mut(HASHES_IN_A_QUERY) {
            let hashes: Vec<String> = chunk.iter().map(|file| file.sha256.clone()).collect();
            let contents =
                blobs::table.filter(blobs::sha256.eq_any(hashes)).load::<(String, Vec<u8>)>(self.connection)?;
            let contents: HashMap<_, _> = contents.into_iter().collect();
            for file in chunk {
                let content = contents
                    .get(&file.sha256)
                    .ok_or_else(|| Error::internal(format!("the snapshot {id} has lost a file")))?;
                file.content.clone_from(content);
            }
        }
        Ok(Snapshot { id: id.to_owned(), files })
    }
}
