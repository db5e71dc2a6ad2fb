//! `user`, `grant` and `token`.

use serde_json::json;

use super::arguments::accounts::{Grant, Token, User};
use super::invocation::{Invocation, Verdict};
use super::terminal::{note, read_secret};
use crate::access::grants::{self, GrantRequest};
use crate::access::tokens::{self, TokenRequest};
use crate::access::{invitations, users};
use crate::context::Context;
use crate::model::error::Result;
use crate::model::wording::count;
use crate::web::links;

pub fn user(call: &Invocation, command: User) -> Result<Verdict> {
    let (context, _) = call.open()?;
    match command {
        User::List => call.answer_with_table(&users::list(&context)?, "No users. `backroom user create` makes one."),
        User::Create { name, role, email, password_stdin } => {
            let password = password_stdin.then(|| read_secret("Password: ")).transpose()?;
            let user = users::create(&context, &name, role, email.as_deref(), password.as_ref())?;
            let link = (!password_stdin && context.settings.takes_passwords())
                .then(|| invitation(&context, &user.name))
                .transpose()?;
            let mut created = serde_json::to_value(&user)?;
            created["link"] = json!(link);
            call.answer(&created, |_| {
                let how = link.as_deref().map(instructions).unwrap_or_default();
                format!("Made the user {}, with the role {role}. {how}", user.name)
            })
        }
        User::Role { name, role } => {
            call.answer(&users::set_role(&context, &name, role)?, |user| format!("{} has the role {role}.", user.name))
        }
        User::GitEmail { name, addresses } => call
            .answer(&users::set_git_emails(&context, &name, &addresses)?, |user| {
                format!("{} has {}.", user.name, count(user.git_emails.len() as i64, "git e-mail"))
            }),
        User::Disable { name } => {
            call.answer(&users::disable(&context, &name)?, |user| format!("{} can no longer sign in.", user.name))
        }
        User::Enable { name } => {
            call.answer(&users::enable(&context, &name)?, |user| format!("{} is enabled.", user.name))
        }
        User::Link { name, subject } => call.answer(&users::link(&context, &name, &subject)?, |user| {
            format!("{} signs in through the provider.", user.name)
        }),
        User::Invite { name } => {
            let link = invitation(&context, &name)?;
            call.answer(&json!({ "name": name, "link": link }), |_| instructions(&link))
        }
    }
}

pub fn grant(call: &Invocation, command: Grant) -> Result<Verdict> {
    let (context, _) = call.open()?;
    match command {
        Grant::List => {
            call.answer_with_table(&grants::list(&context)?, "No grants. `backroom grant create` makes one.")
        }
        Grant::Create { user, role, expires, reason } => {
            let wanted = GrantRequest { user, role, environment: call.0.env.clone(), expires, reason };
            call.answer(&grants::create(&context, &wanted)?, |grant| {
                let place = grant.environment.as_deref().unwrap_or("every environment");
                let end = grant.expires_at.map_or("it is revoked".to_owned(), |at| at.local(context.zone()));
                format!("Grant {}: {} has the role {role} in {place}, until {end}.", grant.id, grant.user)
            })
        }
        Grant::Revoke { id } => call.answer(&grants::revoke(&context, id)?, |_| format!("Grant {id} has ended.")),
    }
}

pub fn token(call: &Invocation, command: Token) -> Result<Verdict> {
    let (context, _) = call.open()?;
    match command {
        Token::List => {
            call.answer_with_table(&tokens::list(&context)?, "No tokens. `backroom token create USER` makes one.")
        }
        Token::Create { user, scopes, mut environments, expires, label } => {
            environments.extend(call.0.env.clone().filter(|name| !environments.contains(name)));
            let new =
                tokens::create(&context, &TokenRequest { user: Some(user), label, scopes, environments, expires })?;
            let about = &new.about;
            let end = about.expires_at.map_or("never".to_owned(), |at| at.local(context.zone()));
            note(format!(
                "The token {} cannot be shown again. Scopes: {}. Environments: {}. Expires: {end}.",
                about.id,
                about.scopes(),
                about.environments()
            ));
            call.answer(&new, |new| new.token.clone())
        }
        Token::Revoke { id } => call.answer(&tokens::revoke(&context, &id)?, |_| format!("The token {id} is revoked.")),
    }
}

fn invitation(context: &Context, user: &str) -> Result<String> {
    Ok(format!("{}{}", context.url()?, links::invitation(&invitations::invite(context, user)?)))
}

fn instructions(link: &str) -> String {
    format!(
        "This link sets the password, once, within three days. Put your server's address in it if that differs:\n{link}"
    )
}
