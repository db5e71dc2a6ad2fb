//! Which definitions count: the working folder's, an environment's, or those that a run began with.

use std::collections::VecDeque;
use std::sync::{Arc, MutexGuard, PoisonError};

use super::Context;
use crate::files::impersonation::regain;
use crate::model::error::{Error, Result};
use crate::project::contents::Project;
use crate::project::git::local::Git;
use crate::project::{check, snapshot};

const PROJECTS_KEPT: usize = 10;

#[derive(Default)]
pub struct Parsed {
    /// The one that was used last comes first.
    recent: VecDeque<Arc<Project>>,
    /// With the fingerprint that the folder had before it was read.
    working: Option<(u64, Arc<Project>)>,
}

impl Context {
    /// The working folder's history, for whatever changes or reads it.
    pub fn git(&self) -> Result<Git> {
        self.ensure_the_folder_is_here().and_then(|()| Git::open(&self.folder))
    }

    pub fn ensure_the_folder_is_here(&self) -> Result<()> {
        self.station.lack_of_folder().map_or(Ok(()), |why| Err(Error::conflict(why)))
    }

    /// The working folder as it is now, with whatever problems it has. Another server's is as that has last adopted it.
    pub fn working(&self) -> Result<Arc<Project>> {
        let elsewhere = self.station.lack_of_folder().map(|_| self.adopted(self.settings.first_environment()));
        elsewhere.transpose()?.flatten().map_or_else(|| self.lately("the folder".to_owned(), || self.own_folder()), Ok)
    }

    fn own_folder(&self) -> Result<Arc<Project>> {
        let _own_rights = regain();
        let fingerprint = snapshot::fingerprint(&self.folder)?;
        if let Some((_, project)) = self.parsed().working.as_ref().filter(|(known, _)| Some(*known) == fingerprint) {
            return Ok(Arc::clone(project));
        }
        let snapshot = snapshot::read_folder(&self.folder)?;
        let project = self.remembered(&snapshot.id.clone(), || Ok(check::checked(snapshot)))?;
        self.parsed().working = fingerprint.map(|fingerprint| (fingerprint, Arc::clone(&project)));
        Ok(project)
    }

    /// The working folder, or in a server the last good snapshot while the folder has a problem.
    pub fn valid(&self) -> Result<Arc<Project>> {
        self.working().and_then(|project| project.ensure_valid().map(|()| project)).or_else(|problem| {
            let last_good = if self.is_server { self.adopted(self.settings.first_environment())? } else { None };
            last_good.ok_or(problem)
        })
    }

    /// The live release; or what is valid, or else what servers go on with, whose schedules and overrides must stay
    /// within reach.
    pub fn standing(&self, environment: &str) -> Result<Arc<Project>> {
        match self.released(environment)? {
            Some(live) => Ok(live),
            None => self.valid().or_else(|problem| self.adopted(self.settings.first_environment())?.ok_or(problem)),
        }
    }

    /// What lists show: what stands, or else as much as can be read.
    pub fn shown(&self, environment: &str) -> Result<Arc<Project>> {
        self.standing(environment).or_else(|_| self.working())
    }

    /// The definitions that a new run in this environment would use.
    pub fn live(&self, environment: &str) -> Result<Arc<Project>> {
        let first = self.settings.first_environment();
        self.ensure_hosted(environment)?;
        if environment == first {
            return self.valid();
        }
        self.released(environment)?.ok_or_else(|| {
            Error::conflict(format!(
                "no release is live in `{environment}`; only `{first}` runs from the working folder"
            ))
        })
    }

    /// The live release, or else the working folder if that is valid.
    pub fn live_or_valid(&self, environment: &str) -> Result<Arc<Project>> {
        self.released(environment)?.map_or_else(|| self.valid(), Ok)
    }

    pub fn has_anything_live(&self, environment: &str) -> bool {
        let has_a_release =
            || self.repository.read(|db| db.adoption(environment)).is_ok_and(|adoption| adoption.release.is_some());
        self.settings.hosts(environment) && (environment == self.settings.first_environment() || has_a_release())
    }

    /// The last one that has anything live.
    pub fn furthest_environment(&self) -> &str {
        let live = self.settings.hosted_environments().rfind(|environment| self.has_anything_live(environment));
        live.or(self.settings.hosted_environments().next()).map_or("", String::as_str)
    }

    fn released(&self, environment: &str) -> Result<Option<Arc<Project>>> {
        if environment == self.settings.first_environment() { Ok(None) } else { self.adopted(environment) }
    }

    /// What servers go by in this environment. It is a moment behind the working folder, and much cheaper to ask for.
    pub fn adopted(&self, environment: &str) -> Result<Option<Arc<Project>>> {
        let snapshot = self.repository.read(|db| db.adoption(environment))?.snapshot;
        snapshot.filter(|_| self.settings.hosts(environment)).map(|id| self.stored(&id)).transpose()
    }

    /// The definitions whose routes and promises count. None where nothing is live.
    pub fn in_force(&self, environment: &str) -> Result<Option<Arc<Project>>> {
        if environment != self.settings.first_environment() || !self.settings.has_a_working_folder() {
            return self.adopted(environment);
        }
        let adopted = if self.is_server { self.adopted(environment)? } else { None };
        adopted.map_or_else(|| self.standing(environment), Ok).map(Some)
    }

    /// The definitions that a run began with.
    pub fn stored(&self, snapshot: &str) -> Result<Arc<Project>> {
        self.remembered(snapshot, || Ok(check::checked(self.repository.read(|db| db.snapshot(snapshot))?)))
    }

    fn remembered(&self, id: &str, read: impl FnOnce() -> Result<Project>) -> Result<Arc<Project>> {
        let known = self.parsed().recent.iter().find(|project| project.snapshot.id == id).cloned();
        let project = known.map_or_else(|| read().map(Arc::new), Ok)?;
        // One of which only the ID is known may yet be stored.
        if project.snapshot.files.is_empty() {
            return Ok(project);
        }
        self.lately.take_note_of(&project);
        let recent = &mut self.parsed().recent;
        recent.retain(|other| other.snapshot.id != id);
        recent.push_front(Arc::clone(&project));
        recent.truncate(PROJECTS_KEPT);
        Ok(project)
    }

    fn parsed(&self) -> MutexGuard<'_, Parsed> {
        self.parsed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
