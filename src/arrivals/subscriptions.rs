//! Who gets mail about which mart.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::board::project_of;
use crate::access::users;
use crate::context::{Action, Change, Context};
use crate::model::error::{Error, Result};
use crate::model::role::Right;
pub use crate::repository::subscriptions::Subscription;
use crate::repository::users::UserRow;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SubscriptionRequest {
    /// By default whoever asks. Only an admin may name another.
    pub user: Option<String>,
    /// Becomes the account's address.
    pub email: Option<String>,
    /// Leaves out the arrivals that were never in doubt.
    pub only_delays: bool,
}

/// An admin gets everybody's, and others their own.
pub fn list(context: &Context, environment: &str) -> Result<Vec<Subscription>> {
    let mut all = context.repository.read(|db| db.subscriptions(environment))?;
    all.retain(|subscription| subscription.user == context.actor.name || context.may(Right::Administer, None));
    Ok(all)
}

pub fn can_be_mailed(context: &Context, environment: &str) -> Result<bool> {
    Ok(project_of(context, environment)?.environment(environment)?.smtp.is_some())
}

pub fn subscribe(
    context: &Context,
    environment: &str,
    mart: &str,
    request: &SubscriptionRequest,
) -> Result<Subscription> {
    project_of(context, environment)?.mart(mart)?;
    let email = request.email.as_deref().map(users::valid_email).transpose()?;
    change(context, ("mart.subscribe", environment, mart), request.user.as_deref(), |change, user| {
        let email = email
            .or(user.email)
            .ok_or_else(|| Error::invalid(format!("{} has no e-mail address; give one", user.name)))?;
        change.db.set_email(&user.name, &email)?;
        change.detail = json!({ "user": user.name, "email": email, "only_delays": request.only_delays });
        let subscription = Subscription {
            environment: environment.to_owned(),
            mart: mart.to_owned(),
            user: user.name,
            only_delays: request.only_delays,
        };
        change.db.save_subscription(&subscription).map(|()| subscription)
    })
}

pub fn unsubscribe(context: &Context, environment: &str, mart: &str, user: Option<&str>) -> Result<Subscription> {
    change(context, ("mart.unsubscribe", environment, mart), user, |change, user| {
        change.detail = json!({ "user": user.name });
        let own =
            change.db.subscriptions(environment)?.into_iter().find(|one| one.mart == mart && one.user == user.name);
        change.db.remove_subscription(environment, mart, &user.name)?;
        own.ok_or_else(|| Error::not_found(format!("{} has no subscription to `{mart}`", user.name)))
    })
}

fn change<T>(
    context: &Context,
    (name, environment, mart): (&str, &str, &str),
    user: Option<&str>,
    work: impl FnOnce(&mut Change<'_, '_>, UserRow) -> Result<T>,
) -> Result<T> {
    let own = context.actor.name.as_str();
    let right = if user.is_none_or(|user| user == own) { Right::OwnAccount } else { Right::Administer };
    context.change(Action { right, name, object: mart, environment: Some(environment) }, |change| {
        let user = match user {
            Some(user) => users::existing(change.db, user)?,
            None => change
                .db
                .user(own)?
                .ok_or_else(|| Error::invalid(format!("{own} is not an account; name one with --user")))?,
        };
        work(change, user)
    })
}
