//! Tells the other servers that this one is there, and settles which of them owns the working folder.

use std::fs::{File, TryLockError};
use std::time::{Duration, Instant};

use chrono::Utc;

use crate::context::{Context, host_name};
use crate::crypto::digest::nonce;
use crate::dispatch::dispatcher;
use crate::model::definition::settings::STATE_FOLDER;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::repository::columns::Json;
use crate::repository::db::Db;
use crate::repository::servers::{Server, ServerRow};
use crate::secrets::keys;

pub const HEARTBEAT: Duration = Duration::from_secs(2);
const GOOD_FOR: Duration = Duration::from_secs(8);

pub struct Presence {
    context: Context,
    row: ServerRow,
    began: Instant,
    may_own: bool,
    /// The owner keeps it locked, by which another server finds that it is in the same folder.
    lock: Option<File>,
    /// Whether this folder was the working folder when that last had an owner.
    is_the_same_folder: bool,
    last_warning: Option<String>,
}

impl Presence {
    pub fn new(context: &Context, url: &str, may_own: bool) -> Result<Self> {
        let server = Server {
            name: dispatcher::name(),
            url: url.to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            place: format!("{}:{}", host_name(), context.folder.display()),
            ..Server::default()
        };
        let now = context.repository.read(|db| db.now())?;
        let state = context.folder.join(STATE_FOLDER);
        // A folder that cannot be written has no other server's edits in it either.
        let lock = std::fs::create_dir_all(&state).and_then(|()| File::create(state.join("owner.lock"))).ok();
        Ok(Self {
            context: context.clone(),
            row: ServerRow { id: nonce(), started_at: now, good_until: now, content: Json(server) },
            began: Instant::now(),
            may_own: may_own && context.settings.has_a_working_folder(),
            lock,
            is_the_same_folder: false,
            last_warning: None,
        })
    }

    fn owns_the_working_folder(&self) -> bool {
        self.row.content.0.owns_the_working_folder
    }

    pub fn beat(&mut self) -> Result<()> {
        let context = self.context.clone();
        let (owned, is_draining) = (self.owns_the_working_folder(), context.station.is_draining());
        (self.row.content.0.keys, self.row.content.0.is_draining) = (keys::current(&context), is_draining);
        let all = context.repository.write(|db| {
            let now = db.now()?;
            self.row.content.0.seconds_ahead = Moment::from(Utc::now()).seconds_after(now);
            self.row.content.0.owns_the_working_folder = self.claim(db)?;
            self.row.good_until = now.after(GOOD_FOR);
            db.save_server(&self.row).and_then(|()| db.servers())
        })?;
        let owner = all.iter().map(|row| &row.content.0).find(|server| server.owns_the_working_folder);
        let lack = match owner {
            _ if self.is_the_same_folder || !context.settings.has_a_working_folder() => None,
            Some(owner) => Some(format!("the working folder is with the server at {}; do this there", owner.url)),
            None => Some("the server that has the working folder is not running".to_owned()),
        };
        let senior = all.iter().find(|row| !row.content.0.is_draining);
        context.station.assume(senior.is_some_and(|row| row.id == self.row.id), self.owns_the_working_folder(), lack);
        if self.owns_the_working_folder() != owned && all.len() > 1 {
            tracing::info!("the working folder is with {}", owner.map_or("no server", |owner| &owner.name));
        }
        let warning = all.iter().find_map(|other| disagreement(&self.row.content.0, &other.content.0));
        warning.iter().filter(|_| warning != self.last_warning).for_each(|warning| tracing::warn!("{warning}"));
        self.last_warning = warning;
        Ok(())
    }

    /// Lets the others, and commands, know at once.
    pub fn take_leave(&mut self) -> Result<()> {
        self.context
            .repository
            .write(|db| db.now().and_then(|good_until| db.save_server(&ServerRow { good_until, ..self.row.clone() })))
    }

    /// Whether this server is the owner from now on.
    fn claim(&mut self, db: &mut Db<'_>) -> Result<bool> {
        let is_shared = self.lock.as_ref().is_some_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock)));
        let mut owner =
            db.servers()?.into_iter().find(|row| row.id != self.row.id && row.content.0.owns_the_working_folder);
        // One that was in this folder and has let go of the lock is dead.
        if let Some(dead) =
            owner.take_if(|row| !is_shared && self.lock.is_some() && row.content.0.place == self.row.content.0.place)
        {
            let good_until = db.now()?;
            db.save_server(&ServerRow { good_until, ..dead })?;
            self.is_the_same_folder = true;
        }
        // A copy that nothing keeps up to date is taken for the working folder only by being started as that.
        let is_up_to_date = self.is_the_same_folder
            || self.context.settings.git.is_some()
            || self.began.elapsed() < GOOD_FOR + HEARTBEAT * 2;
        let owns = owner.is_none() && self.may_own && is_up_to_date && !is_shared;
        if owner.is_some() || owns {
            self.is_the_same_folder = owns || is_shared;
        }
        if let Some(lock) = self.lock.as_ref().filter(|_| !owns) {
            let _ = lock.unlock();
        }
        Ok(owns)
    }
}

/// What would make a job fail on one of two servers.
pub fn disagreement(own: &Server, other: &Server) -> Option<String> {
    let (environment, _) = other.keys.iter().find(|(environment, key)| own.keys.get(*environment) != Some(key))?;
    Some(format!(
        "the server at {} has a key for `{environment}` that is not the one here; every server needs the same {STATE_FOLDER}/keys",
        other.url
    ))
}
