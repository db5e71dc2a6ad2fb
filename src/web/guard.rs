//! Finds out who is asking, and refuses a change that another site has made their browser ask for.

use super::request::Request;
use crate::access::{feed_keys, inbox_tokens, sessions, tokens};
use crate::arrivals::board::is_public;
use crate::context::Context;
use crate::crypto::digest::sha256;
use crate::model::error::{Error, Fault, Result};
use crate::model::listing::cell;
use crate::model::role::Right;
use crate::model::secret::Secret;
use crate::transfers::inbox::ROUTE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gate {
    Open,
    /// Also lets in whoever has a key, or anybody if the board is public. They stay anonymous.
    Board,
    SignedIn,
    /// Also lets in an inbox's token. It takes no cookie, since it reads no form.
    Inbox,
}

pub fn admit(request: &mut Request, gate: Gate) -> Result<()> {
    let token = request.header("authorization").and_then(|value| value.split_once(' '));
    // Other schemes are left alone: a proxy in front may have a sign-in of its own.
    let token = token.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.into());
    let changes = !request.method.is_safe();
    if changes && token.is_none() && is_from_another_site(request) {
        let origin = cell(request.header("origin").map(|origin| format!(", {origin:.200}")));
        return Err(Error::forbidden(format!(
            "this request came from another site{origin}; this one is {}",
            request.public_url()
        )));
    }
    if gate == Gate::Open {
        return Ok(());
    }
    if gate == Gate::Inbox {
        let token = token
            .ok_or_else(|| Error::unauthenticated("send `Authorization: Bearer TOKEN`, with the inbox's token"))?;
        let own = inbox_tokens::authenticate(&request.context, &token)?;
        request.context = own.map_or_else(|| tokens::authenticate(&request.context, &token), Ok)?;
        return Ok(());
    }
    match identify(request, token.as_ref()) {
        Err(error)
            if error.fault == Fault::Unauthenticated
                && gate == Gate::Board
                && token.is_none()
                && may_see_board(request)? =>
        {
            return Ok(());
        }
        identified => request.context = identified?,
    }
    // A page that has refused a form shows as much as it would to a reader.
    if !changes || !request.is_for_api() {
        request.context.require(Right::View, None)?;
    }
    request.is_signed_in = true;
    if let Some(session) = request.session.as_ref().filter(|_| changes && token.is_none()) {
        let sent = request.header("x-csrf-token").map_or_else(|| request.form().get("csrf").to_owned(), str::to_owned);
        // Comparing hashes keeps the time that it takes from telling how much was right.
        if sha256(sent) != sha256(sessions::csrf_token(session)) {
            return Err(Error::forbidden(
                "the form's CSRF token is missing or out of date; reload the page and try again",
            ));
        }
    }
    Ok(())
}

fn identify(request: &Request, token: Option<&Secret>) -> Result<Context> {
    match (token, &request.session) {
        (Some(token), _) => tokens::authenticate(&request.context, token).or_else(|error| {
            let only_its_inbox = Error::forbidden(format!(
                "this token may only write to its inbox, at {ROUTE}NAME/FILE, with no folder before FILE"
            ));
            Err(inbox_tokens::authenticate(&request.context, token)?.map_or(error, |_| only_its_inbox))
        }),
        (None, Some(session)) => sessions::authenticate(&request.context, session),
        (None, None) => Err(Error::unauthenticated("sign in, or send `Authorization: Bearer TOKEN`")),
    }
}

fn may_see_board(request: &Request) -> Result<bool> {
    let (context, key) = (&request.context, request.asked("key"));
    let is_open = request.environment().is_ok_and(|environment| is_public(context, &environment));
    Ok(is_open || (!key.is_empty() && feed_keys::is_valid(context, &key.into())?))
}

/// Browsers say where a request comes from. Other clients carry nobody else's cookies.
fn is_from_another_site(request: &Request) -> bool {
    match (request.header("sec-fetch-site"), request.header("origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) if request.public_url() == format!("{origin}{}", request.context.settings.base_path()) => {
            false
        }
        (None, Some(origin)) => origin.split_once("://").is_none_or(|(_, host)| host != request.host),
        (None, None) => false,
    }
}
