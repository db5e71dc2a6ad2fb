//! The free space on this machine's disks that an environment depends on.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::{Context, host_name};
use crate::model::connection::{Address, is_postgres};
use crate::model::error::Result;
use crate::model::event::Event;
use crate::model::listing::Tabular;
use crate::model::wording::bytes;
use crate::project::contents::Project;
use crate::runs::surroundings::Surroundings;

/// An alarm ends only this far above its limit, so that a disk which hovers there raises one.
const RECOVERY_PERCENT: f64 = 1.0;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Disk {
    /// The first of the watched paths that is on it.
    pub path: String,
    pub free_bytes: i64,
    pub total_bytes: i64,
    pub free_percent: f64,
    pub min_free_percent: f64,
    pub is_low: bool,
}

pub fn list(context: &Context, environment: &str) -> Result<Vec<Disk>> {
    of(context, &*context.shown(environment)?, environment)
}

pub fn of(context: &Context, project: &Project, environment: &str) -> Result<Vec<Disk>> {
    let (own, mut surroundings) =
        (project.environment(environment)?, Surroundings::new(context, project, environment)?);
    let listed = own.disks.paths.iter().map(|path| context.folder.join(path));
    let local = own.connections.databases.iter().filter(|(_, text)| !is_postgres(text));
    // A connection that cannot be filled in is reported by the jobs that use it.
    let addresses =
        local.filter_map(|(name, _)| Address::parse(&surroundings.connection(name).ok()?, &context.folder).ok());
    let files = addresses.chain([context.repository.address.clone()]).filter_map(|address| match address {
        Address::Sqlite(path) => Some(path),
        Address::Postgres(_) => None,
    });
    let paths: Vec<PathBuf> =
        listed.chain([context.folder.clone()]).chain(files).chain([std::env::temp_dir()]).collect();
    let mut devices = HashSet::new();
    let measured = paths.iter().filter_map(|path| {
        let (there, metadata) = path.ancestors().find_map(|there| Some((there, there.metadata().ok()?)))?;
        let shown = surroundings.mask().apply(&path.to_string_lossy());
        devices.insert(metadata.dev()).then(|| measure(there, shown, own.disks.min_free_percent))?
    });
    Ok(measured.collect())
}

fn measure(there: &Path, path: String, min_free_percent: f64) -> Option<Disk> {
    let space = nix::sys::statvfs::statvfs(there).ok().filter(|space| space.blocks() > 0)?;
    let in_bytes = |blocks| (blocks as f64 * space.fragment_size() as f64) as i64;
    // As `df` has it, without the blocks that are kept for root.
    let (free_bytes, used) = (in_bytes(space.blocks_available()), in_bytes(space.blocks() - space.blocks_free()));
    let free_percent = 100.0 * free_bytes as f64 / (free_bytes + used).max(1) as f64;
    Some(Disk {
        path,
        free_bytes,
        total_bytes: free_bytes + used,
        free_percent,
        min_free_percent,
        is_low: free_percent < min_free_percent,
    })
}

pub fn look(context: &Context, project: &Project, environment: &str) -> Result<()> {
    let host = host_name();
    for disk in of(context, project, environment)? {
        let subject = format!("disk {environment} {host} {}", disk.path);
        let is_raised = context.repository.read(|db| db.alarm(&subject))?.is_some();
        if disk.is_low && !is_raised {
            // Also in the log, since a full disk may keep the notice from being stored.
            tracing::warn!("{}: {}", disk.path, disk.in_words());
            let event = Event::LowDisk {
                environment: environment.to_owned(),
                host: host.clone(),
                path: disk.path.clone(),
                figures: disk.in_words(),
            };
            context
                .repository
                .write(|db| if db.raise_alarm(&subject, &disk.in_words())? { db.publish(&event) } else { Ok(()) })?;
        } else if is_raised && disk.free_percent >= disk.min_free_percent + RECOVERY_PERCENT {
            context.repository.write(|db| db.clear_alarm(&subject))?;
        }
    }
    Ok(())
}

impl Disk {
    pub fn in_words(&self) -> String {
        format!(
            "{} of {} are free, which is {:.1}%; the limit is {}%",
            bytes(self.free_bytes),
            bytes(self.total_bytes),
            self.free_percent,
            self.min_free_percent
        )
    }
}

impl Tabular for Disk {
    const HEADINGS: &[&str] = &["path", "free", "size", "free_percent", "state"];

    fn cells(&self) -> Vec<String> {
        let state = if self.is_low { "low" } else { "fine" };
        vec![
            self.path.clone(),
            bytes(self.free_bytes),
            bytes(self.total_bytes),
            format!("{:.1}", self.free_percent),
            state.to_owned(),
        ]
    }
}
