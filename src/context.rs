//! The repository, the project and the actor: what every operation starts from.

pub mod bell;
mod definitions;
pub mod job_users;
mod lately;
mod refusals;
mod rights;
pub mod station;

use std::fs::{DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bell::Bell;
use chrono::{NaiveDate, Utc};
use chrono_tz::Tz;
use definitions::Parsed;
use job_users::JobUsers;
use lately::Lately;
use nix::unistd::{Uid, User};
use serde_json::{Value, json};
use station::Station;

use crate::model::connection::Address;
use crate::model::definition::settings::STATE_FOLDER;
use crate::model::definition::settings::{DEFAULT_ADDRESS, Settings};
use crate::model::error::{Error, Result};
use crate::model::role::{Actor, Right, Role};
use crate::project::contents::read_settings;
use crate::repository::db::Db;
use crate::repository::pool::Repository;

/// No account can have this name.
const ANONYMOUS: &str = "(nobody)";

#[derive(Clone)]
pub struct Context {
    pub repository: Repository,
    /// The project's working folder, as an absolute path.
    pub folder: PathBuf,
    /// `backroom.toml` as it was when this process started.
    pub settings: Arc<Settings>,
    pub actor: Actor,
    /// A server goes on with its last good snapshot where a command would refuse an invalid project.
    pub is_server: bool,
    /// Rung when a run has been queued for this process's dispatcher.
    pub bell: Arc<Bell>,
    pub station: Arc<Station>,
    only_reads: bool,
    lately: Arc<Lately>,
    parsed: Arc<Mutex<Parsed>>,
    job_users: Arc<JobUsers>,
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
    Actor::new(format!("os:{}", login_name()), Role::Admin)
}

pub fn login_name() -> String {
    User::from_uid(Uid::current()).ok().flatten().map_or_else(|| Uid::current().to_string(), |user| user.name)
}

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// A project that was restored, or made by hand, may have no rule of its own for the keys and the repository.
fn hide_state_from_git(project: &Path) -> std::io::Result<()> {
    let state = project.join(STATE_FOLDER);
    DirBuilder::new().recursive(true).mode(0o700).create(&state)?;
    File::create_new(state.join(".gitignore"))?.write_all(b"*\n")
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
        let job_users = job_users::prepare(&folder, &settings)?.into();
        // A folder that cannot be written gets no keys either.
        let _ = hide_state_from_git(&folder);
        let named = repository.or(settings.repository.clone());
        let address = Address::parse(&named.unwrap_or(format!("sqlite:{STATE_FOLDER}/repository.db")), &folder);
        let repository = Repository::open(&address.map_err(|error| error.within("the repository"))?)?;
        Ok(Self {
            repository,
            folder,
            settings: settings.into(),
            actor: system_user(),
            is_server: false,
            bell: Arc::default(),
            station: Arc::default(),
            only_reads: false,
            lately: Arc::default(),
            parsed: Arc::default(),
            job_users,
        })
    }

    pub fn for_a_server(self) -> Self {
        Self { is_server: true, ..self }
    }

    pub fn acting_as(&self, actor: Actor) -> Self {
        Self { actor, ..self.clone() }
    }

    /// For a request whose sender is not known yet.
    pub fn as_nobody(&self) -> Self {
        self.acting_as(Actor::new(ANONYMOUS, Role::Viewer))
    }

    pub fn is_anonymous(&self) -> bool {
        self.actor.name == ANONYMOUS
    }

    /// Where people reach the web app: as the project says, or else where a server last listened.
    pub fn url(&self) -> Result<String> {
        let url = self
            .settings
            .url
            .clone()
            .map_or_else(|| self.repository.read(|db| db.server_url()), |url| Ok(Some(url)))?;
        Ok(url.map_or(format!("http://{DEFAULT_ADDRESS}"), |url| url.trim_end_matches('/').to_owned()))
    }

    pub fn zone(&self) -> Tz {
        self.settings.timezone.0
    }

    pub fn today(&self) -> NaiveDate {
        Utc::now().with_timezone(&self.zone()).date_naive()
    }

    /// The one way in which an actor changes anything: it checks the right, then commits the change, its events
    /// and its audit entry together.
    pub fn change<T>(&self, action: Action<'_>, work: impl FnOnce(&mut Change<'_, '_>) -> Result<T>) -> Result<T> {
        self.require(action.right, action.environment)?;
        self.repository.write(|db| {
            db.ensure_not_moved()?;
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
}
