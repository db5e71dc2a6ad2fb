//! Inboxes: who may write to one, and how much.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::history::LOST_AFTER;
use crate::access::inbox_tokens;
use crate::context::Context;
use crate::model::definition::inbox::Inbox;
use crate::model::error::{Error, Fault, Result};
use crate::model::listing::Tabular;
use crate::model::name::hint;
use crate::model::role::Right;
use crate::model::secret::{Secret, url_encoded};
use crate::model::wording::{bytes, count};
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::secrets::keys;

pub const ROUTE: &str = "/api/v1/inboxes/";
/// Each takes a thread and some memory.
const MOST_AT_ONCE: usize = 8;
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Debug, Serialize, JsonSchema)]
pub struct InboxSummary {
    pub name: String,
    /// Where to send files.
    pub url: String,
    /// Where they are kept, as the definition has it.
    pub to: String,
    pub max_bytes: i64,
    pub max_per_minute: u32,
}

/// What a sender needs to know.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "InboxTerms")]
pub struct Terms {
    /// The key to encrypt to.
    pub recipient: String,
    /// Of a file's content.
    pub max_bytes: i64,
    /// Why it would refuse a file now for its rate, if it would.
    pub busy: Option<String>,
}

/// An inbox to which the actor may write.
pub struct OpenInbox {
    pub project: Arc<Project>,
    pub environment: String,
    pub name: String,
    pub settings: Inbox,
}

pub fn list(context: &Context, environment: &str) -> Result<Vec<InboxSummary>> {
    let (project, server) = (context.shown(environment)?, context.url()?);
    let summary = |(name, inbox): (&String, &Inbox)| InboxSummary {
        name: name.clone(),
        url: format!("{server}{ROUTE}{}/", url_encoded(name)),
        to: crate::model::connection::redacted(&inbox.to),
        max_bytes: inbox.max_bytes(),
        max_per_minute: inbox.max_per_minute(),
    };
    Ok(project.environment(environment).into_iter().flat_map(|own| &own.inboxes).map(summary).collect())
}

/// Gives the token's ID, the token, and the inbox.
pub fn create_token(context: &Context, environment: &str, name: &str) -> Result<(String, Secret, InboxSummary)> {
    let mut all = list(context, environment)?;
    let Some(index) = all.iter().position(|inbox| inbox.name == name) else {
        return Err(unknown(environment, name, all.iter().map(|inbox| &inbox.name)));
    };
    let (id, token) = inbox_tokens::create(context, environment, name)?;
    Ok((id, token, all.swap_remove(index)))
}

pub fn terms(context: &Context, environment: &str, name: &str) -> Result<Terms> {
    let inbox = OpenInbox::find(context, environment, name)?;
    let busy = context.repository.read(|db| inbox.why_busy(db))?.map(|error| error.message);
    Ok(Terms { recipient: keys::recipient(context, &inbox.environment)?, max_bytes: inbox.settings.max_bytes(), busy })
}

impl OpenInbox {
    /// An inbox's own token says which environment is meant.
    pub fn find(context: &Context, environment: &str, name: &str) -> Result<Self> {
        let environment = match inbox_tokens::scope_of(&context.actor) {
            Some((environment, own)) if own == name => environment,
            Some((_, own)) => return Err(Error::forbidden(format!("this token may write only to the inbox `{own}`"))),
            None => context.require(Right::Run, Some(environment)).map(|()| environment)?,
        };
        let project = context
            .in_force(environment)?
            .ok_or_else(|| Error::conflict(format!("no release is live in `{environment}`")))?;
        let inboxes = &project.environment(environment)?.inboxes;
        let settings = inboxes.get(name).cloned().ok_or_else(|| unknown(environment, name, inboxes.keys()))?;
        Ok(Self { project, environment: environment.to_owned(), name: name.to_owned(), settings })
    }

    /// The repository counts, so the limits hold across servers and restarts.
    pub fn why_busy(&self, db: &mut Db<'_>) -> Result<Option<Error>> {
        let (now, limit) = (db.now()?, self.settings.max_per_minute() as usize);
        let recent = db.uploads_since(&self.environment, &self.name, now.before(MINUTE))?;
        let why = match recent.len().checked_sub(limit) {
            Some(over) => {
                let wait = recent[over].after(MINUTE).since(now).as_secs() + 1;
                format!("takes {} a minute; try again in {wait} s", count(limit as i64, "file"))
            }
            None if self.running(db)?.len() >= MOST_AT_ONCE => {
                format!("takes {MOST_AT_ONCE} files at once; try again when one has arrived")
            }
            None => return Ok(None),
        };
        Ok(Some(Error::new(Fault::TooOften, format!("the inbox `{}` {why}", self.name))))
    }

    pub fn running(&self, db: &mut Db<'_>) -> Result<Vec<String>> {
        let since = db.now()?.before(LOST_AFTER);
        db.uploads_running(&self.environment, &self.name, since)
    }
}

pub fn too_large(max_bytes: i64) -> Error {
    Error::new(Fault::TooLarge, format!("the file is over the inbox's limit of {}", bytes(max_bytes)))
}

fn unknown<'a>(environment: &str, name: &str, known: impl Iterator<Item = &'a String>) -> Error {
    Error::not_found(format!("`{environment}` has no [inboxes.{name}]{}", hint(name, known)))
}

impl Tabular for InboxSummary {
    const HEADINGS: &[&str] = &["name", "url", "to", "max_bytes", "max_per_minute"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.url.clone(),
            self.to.clone(),
            self.max_bytes.to_string(),
            self.max_per_minute.to_string(),
        ]
    }
}
