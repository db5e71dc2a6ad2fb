//! The repository, the project and the actor: what every operation starts from.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use chrono::{NaiveDate, Utc};
use chrono_tz::Tz;
use nix::unistd::{Uid, User};
use serde_json::{Value, json};

use crate::model::connection::Address;
use crate::model::definition::settings::Settings;
use crate::model::error::{Error, Result};
use crate::model::role::{Actor, Right, Role};
use crate::project::contents::{Project, read_settings};
use crate::project::{check, snapshot};
use crate::repository::db::Db;
use crate::repository::pool::Repository;

/// Where a project keeps what does not belong in git.
pub const STATE_FOLDER: &str = ".backroom";
const PROJECTS_KEPT: usize = 8;

#[derive(Clone)]
pub struct Context {
    pub repository: Repository,
    /// The project's working folder, as an absolute path.
    pub folder: PathBuf,
    /// `backroom.toml` as it was when this process started.
    pub settings: Arc<Settings>,
    pub actor: Actor,
    /// Recently parsed snapshots.
    projects: Arc<Mutex<VecDeque<Arc<Project>>>>,
}

/// A change as the audit log will describe it.
pub struct Action<'a> {
    pub right: Right,
    /// Such as `run.start`.
    pub name: &'a str,
    pub object: &'a str,
    pub environment: Option<&'a str>,
}

/// An open change. What the work sets in `object` and `detail` goes into its audit entry.
pub struct Change<'a, 'b> {
    pub db: &'a mut Db<'b>,
    pub object: String,
    pub detail: Value,
}

/// The operating-system user. The prefix keeps the name apart from those of accounts.
pub fn system_user() -> Actor {
    Actor { name: format!("os:{}", login_name()), role: Role::Admin }
}

pub fn login_name() -> String {
    User::from_uid(Uid::current()).ok().flatten().map_or_else(|| Uid::current().to_string(), |user| user.name)
}

impl Context {
    /// Acts as the operating-system user, who holds the repository and so is an admin.
    pub fn open(folder: &Path) -> Result<Self> {
        Self::open_with(folder, std::env::var("BACKROOM_REPOSITORY").ok().filter(|text| !text.is_empty()))
    }

    /// `repository` overrides the project's own.
    pub fn open_with(folder: &Path, repository: Option<String>) -> Result<Self> {
        let settings = read_settings(folder)?;
        let folder = folder.canonicalize().map_err(Error::file("find", folder))?;
        let named = repository.or(settings.repository.clone());
        let address = Address::parse(&named.unwrap_or(format!("sqlite:{STATE_FOLDER}/repository.db")), &folder);
        let repository = Repository::open(&address.map_err(|error| error.within("the repository"))?)?;
        Ok(Self { repository, folder, settings: settings.into(), actor: system_user(), projects: Arc::default() })
    }

    pub fn acting_as(&self, actor: Actor) -> Self {
        Self { actor, ..self.clone() }
    }

    /// For a request whose sender is not known yet.
    pub fn as_nobody(&self) -> Self {
        self.acting_as(Actor { name: "nobody".to_owned(), role: Role::Viewer })
    }

    pub fn zone(&self) -> Tz {
        self.settings.timezone.0
    }

    pub fn today(&self) -> NaiveDate {
        Utc::now().with_timezone(&self.zone()).date_naive()
    }

    pub fn may(&self, right: Right, environment: Option<&str>) -> bool {
        self.actor.role.holds(right, environment.is_some_and(|name| self.settings.is_protected(name)))
    }

    pub fn require(&self, right: Right, environment: Option<&str>) -> Result<()> {
        if self.may(right, environment) {
            return Ok(());
        }
        let place = environment.map(|name| format!(" in `{name}`")).unwrap_or_default();
        Err(Error::forbidden(format!(
            "{} has the role {}, which may not {right}{place}",
            self.actor.name, self.actor.role
        )))
    }

    /// The one way in which an actor changes anything: it checks the right, then commits the change, its events
    /// and its audit entry together.
    pub fn change<T>(&self, action: Action<'_>, work: impl FnOnce(&mut Change<'_, '_>) -> Result<T>) -> Result<T> {
        self.require(action.right, action.environment)?;
        self.repository.write(|db| {
            let mut change = Change { db, object: action.object.to_owned(), detail: json!({}) };
            let value = work(&mut change)?;
            change.db.append_audit(
                &self.actor.name,
                action.name,
                &change.object,
                action.environment,
                &change.detail,
            )?;
            Ok(value)
        })
    }

    /// The working folder as it is now, with whatever problems it has.
    pub fn working(&self) -> Result<Arc<Project>> {
        let snapshot = snapshot::read_folder(&self.folder)?;
        self.remembered(&snapshot.id.clone(), || Ok(check::checked(snapshot)))
    }

    /// The definitions that a new run in this environment would use.
    pub fn live(&self, environment: &str) -> Result<Arc<Project>> {
        let project = self.working()?;
        project.ensure_valid()?;
        let first = self.settings.first_environment();
        if environment != first {
            return Err(Error::conflict(format!(
                "no release is live in `{environment}`; only `{first}` runs from the working folder"
            )));
        }
        Ok(project)
    }

    /// The definitions that a run began with.
    pub fn stored(&self, snapshot: &str) -> Result<Arc<Project>> {
        self.remembered(snapshot, || Ok(check::checked(self.repository.read(|db| db.snapshot(snapshot))?)))
    }

    fn remembered(&self, id: &str, read: impl FnOnce() -> Result<Project>) -> Result<Arc<Project>> {
        let projects = || self.projects.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = projects().iter().find(|project| project.snapshot.id == id) {
            return Ok(Arc::clone(known));
        }
        let project = Arc::new(read()?);
        let mut projects = projects();
        projects.push_front(Arc::clone(&project));
        projects.truncate(PROJECTS_KEPT);
        Ok(project)
    }
}
