//! What operators post on the board.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::board::project_of;
use crate::context::{Action, Context};
use crate::model::error::{Error, Result};
use crate::model::event::Event;
use crate::model::role::Right;
pub use crate::repository::announcements::Announcement;

pub const LONGEST_TEXT: usize = 500;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AnnouncementRequest {
    pub text: String,
    /// By default it is for all.
    pub mart: Option<String>,
    /// A length of time such as `4h`, or a date and time. By default a day.
    pub expires: Option<String>,
}

/// Those that have not expired, newest first.
pub fn list(context: &Context, environment: &str) -> Result<Vec<Announcement>> {
    let mut all = context.repository.read(|db| db.announcements(environment))?;
    all.iter_mut().filter(|_| context.is_anonymous()).for_each(|announcement| announcement.posted_by.clear());
    Ok(all)
}

/// Each with the title of its mart.
pub fn titled(context: &Context, environment: &str) -> Result<Vec<(Option<String>, Announcement)>> {
    let project = context.in_force(environment)?;
    let title = |name: &String| project.as_ref().map_or(name.as_str(), |project| project.title_of(name)).to_owned();
    Ok(list(context, environment)?
        .into_iter()
        .map(|announcement| (announcement.mart.as_ref().map(title), announcement))
        .collect())
}

pub fn post(
    context: &Context,
    environment: &str,
    AnnouncementRequest { text, mart, expires }: &AnnouncementRequest,
) -> Result<Announcement> {
    context.require(Right::Announce, Some(environment))?;
    let text = text.replace(char::is_control, " ").split_whitespace().collect::<Vec<_>>().join(" ");
    if !(1..=LONGEST_TEXT).contains(&text.chars().count()) {
        return Err(Error::invalid(format!("an announcement has 1 to {LONGEST_TEXT} characters")));
    }
    let project = project_of(context, environment)?;
    mart.as_deref().map(|name| project.mart(name)).transpose()?;
    context.change(
        Action { right: Right::Announce, name: "announcement.post", object: "", environment: Some(environment) },
        |change| {
            let (environment, mart, posted_by, posted_at) =
                (environment.to_owned(), mart.clone(), context.actor.name.clone(), change.db.now()?);
            let expires_at = posted_at.expiry(expires.as_deref().unwrap_or("24h").trim(), context.zone())?;
            change.db.publish(&Event::Announced {
                environment: environment.clone(),
                mart: mart.clone(),
                text: text.clone(),
            })?;
            change.detail = json!({ "mart": mart, "text": text, "expires_at": expires_at });
            let new = Announcement { id: 0, environment, mart, text, posted_by, posted_at, expires_at };
            let id = change.db.insert_announcement(&new)?;
            change.object = format!("announcement {id}");
            Ok(Announcement { id, ..new })
        },
    )
}

pub fn end(context: &Context, environment: &str, id: i64) -> Result<Announcement> {
    let object = format!("announcement {id}");
    context.change(
        Action { right: Right::Announce, name: "announcement.end", object: &object, environment: Some(environment) },
        |change| {
            let found = change.db.announcements(environment)?.into_iter().find(|announcement| announcement.id == id);
            let found = found
                .ok_or_else(|| Error::not_found(format!("no announcement {id} is on the board of `{environment}`")))?;
            change.db.end_announcement(id)?;
            Ok(Announcement { expires_at: change.db.now()?, ..found })
        },
    )
}
