//! The routes of users, grants and tokens.

use actix_web::http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::grants::{self, GrantRequest};
use crate::access::tokens::{self, TokenRequest};
use crate::access::users::{self, User};
use crate::model::error::Result;
use crate::model::role::{Right, Role};
use crate::web::pages::{token_list, user_list, user_show};
use crate::web::request::Request;
use crate::web::route::Route;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UserRequest {
    name: String,
    role: Role,
    email: Option<String>,
}

/// What is left out stays as it is.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UserChange {
    role: Option<Role>,
    git_emails: Option<Vec<String>>,
    /// The provider's identifier for the user, who signs in through it from then on.
    subject: Option<String>,
    is_disabled: Option<bool>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes the query that `Request::named_environment` reads")]
struct OnlyIn {
    /// Limits it to this environment.
    env: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Invitation {
    /// It sets the password, once, within three days.
    link: String,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::api_list("/users", "Accounts", user_list::list),
        Route::api(Method::POST, "/users", "Make an account", create).taking::<UserRequest>(),
        Route::api(Method::GET, "/users/{name}", "An account", |request| {
            users::show(&request.context, request.segment("name"))
        }),
        Route::api(Method::PATCH, "/users/{name}", "Change an account", change).taking::<UserChange>(),
        Route::api(Method::POST, "/users/{name}/invitation", "Make a link that sets a user's password", |request| {
            Ok(Invitation { link: user_show::invitation(request, request.segment("name"))? })
        }),
        Route::api_list("/grants", "The grants in force", |request, paging| {
            paging.slice(grants::list(&request.context)?)
        }),
        Route::api(Method::POST, "/grants", "Grant a role", |request| {
            let wanted: GrantRequest = request.json()?;
            grants::create(
                &request.context,
                &GrantRequest { environment: request.named_environment(wanted.environment.clone())?, ..wanted },
            )
        })
        .filtered_by::<OnlyIn>()
        .taking::<GrantRequest>(),
        Route::api(Method::DELETE, "/grants/{id}", "End a grant", |request| {
            grants::revoke(&request.context, request.id()?)
        }),
        Route::api_list("/tokens", "One's own tokens, or for an admin all", token_list::list),
        Route::api(Method::POST, "/tokens", "Make a token", |request| {
            let mut wanted: TokenRequest = request.json()?;
            wanted
                .environments
                .extend(request.named_environment(None)?.filter(|name| !wanted.environments.contains(name)));
            tokens::create(&request.context, &wanted)
        })
        .filtered_by::<OnlyIn>()
        .taking::<TokenRequest>(),
        Route::api(Method::DELETE, "/tokens/{id}", "Revoke a token, by its ID", |request| {
            tokens::revoke(&request.context, request.segment("id"))
        }),
    ]
}

fn create(request: &Request) -> Result<User> {
    let UserRequest { name, role, email } = request.json()?;
    users::create(&request.context, &name, role, email.as_deref(), None)
}

fn change(request: &Request) -> Result<User> {
    let (context, name) = (&request.context, request.segment("name"));
    context.require(Right::Administer, None)?;
    let UserChange { role, git_emails, subject, is_disabled } = request.json()?;
    role.map(|role| users::set_role(context, name, role)).transpose()?;
    git_emails.map(|emails| users::set_git_emails(context, name, &emails)).transpose()?;
    subject.map(|subject| users::link(context, name, &subject)).transpose()?;
    is_disabled
        .map(|is_disabled| if is_disabled { users::disable(context, name) } else { users::enable(context, name) })
        .transpose()?;
    users::show(context, name)
}
