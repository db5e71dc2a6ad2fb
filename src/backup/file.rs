//! A backup's file: a zip archive with a manifest, each table as lines of JSON, the keys, and the project's files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::snapshot::Snapshot;
use crate::project::snapshot::belongs;
use crate::repository::db::Db;
use crate::repository::dump::TableSummary;
use crate::repository::migrate::{TABLES, ensure_known};

const FORMAT: i64 = 1;
const MANIFEST: &str = "backup.json";
pub const KEYS: &str = "keys.age";
/// Of a line, and of any part that is no table.
const MOST_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format: i64,
    pub project: String,
    /// The repository's identity.
    pub repository: String,
    pub migrations: Vec<String>,
    pub taken_at: Moment,
    pub last_batch_id: BatchId,
    /// The hash of the audit log's last entry.
    pub audit_head: Option<String>,
    pub tables: BTreeMap<String, TableSummary>,
    /// The project's files, and whether each is executable.
    pub files: BTreeMap<String, bool>,
}

/// Until it is finished, it has another name. Only its owner can read it.
pub struct Writer {
    zip: ZipWriter<BufWriter<NamedTempFile>>,
    path: PathBuf,
}

pub struct Reader {
    zip: ZipArchive<BufReader<File>>,
    pub manifest: Manifest,
}

impl Writer {
    pub fn create(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path).map_err(Error::file("write", path))?;
        let file = NamedTempFile::with_prefix_in(".backup-", path.parent().unwrap_or(&path))
            .map_err(Error::file("write", &path))?;
        Ok(Self { zip: ZipWriter::new(BufWriter::new(file)), path })
    }

    pub fn add(&mut self, name: &str, content: &[u8]) -> Result<()> {
        self.begin(name)?;
        self.zip.write_all(content).map_err(Error::file("write", &self.path))
    }

    /// `db` must see one moment throughout.
    pub fn add_repository(&mut self, db: &mut Db<'_>, project: &str, folder: &Snapshot) -> Result<Manifest> {
        db.take_its_time()?;
        let mut manifest = Manifest {
            format: FORMAT,
            project: project.to_owned(),
            taken_at: db.now()?,
            repository: db.identity()?,
            migrations: db.migrations()?,
            last_batch_id: db.last_batch_id()?,
            audit_head: db.audit_head()?.map(|(_, hash)| hash),
            tables: BTreeMap::new(),
            files: folder.files.iter().map(|(path, file)| (path.clone(), file.executable)).collect(),
        };
        for table in TABLES.into_iter().filter(|table| *table != "servers") {
            self.begin(&entry_of(table))?;
            let (mut lines, failed) =
                (BufWriter::with_capacity(1 << 16, &mut self.zip), Error::file("write", &self.path));
            let summary = db.dump_table(table, |line| writeln!(lines, "{line}").map_err(&failed))?;
            lines.into_inner().map_err(|error| failed(error.into_error()))?;
            manifest.tables.insert(table.to_owned(), summary);
        }
        folder.files.iter().try_for_each(|(path, file)| self.add(&format!("project/{path}"), &file.content))?;
        self.add(MANIFEST, &serde_json::to_vec_pretty(&manifest)?).map(|()| manifest)
    }

    /// Overwrites nothing.
    pub fn finish(self) -> Result<()> {
        let finish = || {
            let file = self.zip.finish()?.into_inner()?;
            file.as_file().sync_all()?;
            file.persist_noclobber(&self.path)?;
            File::open(self.path.parent().unwrap_or(&self.path))?.sync_all()
        };
        finish().map_err(Error::file("write", &self.path))
    }

    fn begin(&mut self, name: &str) -> Result<()> {
        let options = SimpleFileOptions::default().large_file(true).compression_level(Some(2)).unix_permissions(0o600);
        self.zip.start_file(name, options).map_err(Error::file("write", &self.path))
    }
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let file =
            File::open(path).map_err(|error| Error::not_found(format!("cannot read {}: {error}", path.display())))?;
        let no_backup = |why: &dyn std::fmt::Display| {
            Error::invalid(format!("{} is cut short, or is no backup: {why}", path.display()))
        };
        let mut zip = ZipArchive::new(BufReader::new(file)).map_err(|error| no_backup(&error))?;
        let text = read(&mut zip, MANIFEST).map_err(|error| no_backup(&error))?;
        let loosely: serde_json::Value = serde_json::from_slice(&text).map_err(|error| no_backup(&error))?;
        if let Some(later) = loosely["format"].as_i64().filter(|format| *format > FORMAT) {
            return Err(Error::conflict(format!(
                "the backup is in format {later}, from a later version of Backroom; upgrade this one"
            )));
        }
        let manifest: Manifest = serde_json::from_value(loosely).map_err(|error| no_backup(&error))?;
        ensure_known(&manifest.migrations, "the backup's repository")?;
        let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        let strays = manifest
            .tables
            .keys()
            .filter(|name| !is_plain(name))
            .chain(manifest.files.keys().filter(|path| !belongs(path) || path.contains("/..")));
        match strays.into_iter().next() {
            Some(stray) => Err(no_backup(&format!("it names `{stray}`"))),
            None => Ok(Self { zip, manifest }),
        }
    }

    pub fn read(&mut self, name: &str) -> Result<Vec<u8>> {
        read(&mut self.zip, name)
    }

    /// Puts its tables in the place of all that the repository holds.
    pub fn fill(&mut self, db: &mut Db<'_>) -> Result<()> {
        db.take_its_time()?;
        db.start_afresh(&self.manifest.migrations, |db| {
            self.manifest.tables.iter().try_for_each(|(table, summary)| {
                let name = entry_of(table);
                let mut entry = BufReader::new(self.zip.by_name(&name).map_err(damaged(&name))?);
                let lines = std::iter::from_fn(|| entry.by_ref().take(MOST_BYTES).lines().next());
                db.fill_table(table, summary, lines.map(|line| line.map_err(damaged(&name))))
                    .map_err(|error| error.within(format!("cannot copy the table `{table}`")))
            })
        })
    }
}

fn entry_of(table: &str) -> String {
    format!("tables/{table}.jsonl")
}

fn read(zip: &mut ZipArchive<BufReader<File>>, name: &str) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    zip.by_name(name).map_err(damaged(name))?.take(MOST_BYTES).read_to_end(&mut content).map_err(damaged(name))?;
    Ok(content)
}

fn damaged<E: std::fmt::Display>(name: &str) -> impl Fn(E) -> Error {
    move |cause| Error::invalid(format!("{name} in the backup is damaged: {cause}"))
}
