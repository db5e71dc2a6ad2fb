use std::time::Duration;

use askama::Template;

use super::frame::Frame;
use crate::access::provider::{Flow, Provider};
use crate::access::{sessions, sign_on};
use crate::crypto::digest::token;
use crate::model::error::{Error, Fault, Result};
use crate::model::secret::Secret;
use crate::model::wording::excerpt;
use crate::web::links;
use crate::web::reply::Reply;
use crate::web::request::Request;

pub const CALLBACK: &str = "/sign-in/callback";
/// It has the seed of a sign-in at the provider, a space, and where to go afterwards.
const FLOW_COOKIE: &str = "backroom_sign_in";
const TIME_AT_THE_PROVIDER: Duration = Duration::from_secs(15 * 60);

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    frame: Frame<'a>,
    name: &'a str,
    next: &'a str,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, "", None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let sent = request.form();
    match sessions::sign_in(&request.context, sent.get("name"), &sent.get("password").into(), &request.peer) {
        Ok(session) => Ok(Reply::see_other(links::local(request.asked("next"))).with_session(request, Some(&session))),
        Err(problem) if matches!(problem.fault, Fault::Unauthenticated | Fault::TooOften) => {
            form(request, sent.get("name"), Some(&problem))
        }
        Err(error) => Err(error),
    }
}

pub fn go_to_provider(request: &Request) -> Result<Reply> {
    let seed = token().into();
    match Provider::discover(&request.context).and_then(|provider| provider.entrance(&flow(request, &seed))) {
        Ok(entrance) => {
            let kept = format!("{} {}", seed.expose(), links::local(request.asked("next")));
            Ok(Reply::see_other(entrance).with_cookie(request, FLOW_COOKIE, &kept, TIME_AT_THE_PROVIDER))
        }
        Err(error) => turn_away(request, error),
    }
}

pub fn come_back(request: &Request) -> Result<Reply> {
    let (seed, next) = request.cookie(FLOW_COOKIE).and_then(|kept| kept.split_once(' ')).unwrap_or_default();
    let seed: Secret = seed.into();
    let flow = flow(request, &seed);
    let session = match request.asked("error") {
        _ if seed.expose().is_empty() || !flow.has_the_state(request.asked("state")) => {
            Err(Error::unauthenticated(format!(
                "this sign-in has expired, or was not begun in this browser at {}; try again",
                request.public_url()
            )))
        }
        "" => sign_on::sign_in(&request.context, &flow, request.asked("code")),
        error => Err(Error::unauthenticated(format!(
            "the provider has refused: {} {:.300}",
            excerpt(error),
            request.asked("error_description")
        ))),
    };
    let arrive = |session| Ok(Reply::see_other(links::local(next)).with_session(request, Some(&session)));
    let reply = session.map_or_else(|error| turn_away(request, error), arrive)?;
    Ok(reply.with_cookie(request, FLOW_COOKIE, "", Duration::ZERO))
}

fn flow<'a>(request: &Request, seed: &'a Secret) -> Flow<'a> {
    Flow { seed, callback: format!("{}{CALLBACK}", request.public_url()) }
}

fn turn_away(request: &Request, error: Error) -> Result<Reply> {
    if error.fault == Fault::Unauthenticated {
        request.context.note_refusal("session.refuse", sign_on::PROVIDER, None, Some(&request.peer), &error);
    } else if matches!(error.fault, Fault::Unavailable | Fault::Internal) {
        // The cause can name hosts and files.
        tracing::error!("single sign-on has failed: {error}");
        return form(
            request,
            "",
            Some(&Error::unavailable("single sign-on has failed; the server's log has the cause")),
        );
    }
    form(request, "", Some(&error))
}

pub fn by_link(request: &Request) -> Result<Reply> {
    let session = sessions::sign_in_by_link(&request.context, &request.segment("link").into())?;
    Ok(Reply::see_other("/arrivals").with_session(request, Some(&session)))
}

pub fn sign_out(request: &Request) -> Result<Reply> {
    request.session.iter().try_for_each(|session| sessions::sign_out(&request.context, session))?;
    Ok(Reply::see_other("/sign-in").with_session(request, None))
}

fn form(request: &Request, name: &str, problem: Option<&Error>) -> Result<Reply> {
    Reply::form(
        &SignIn { frame: Frame::plain(request, "Sign in"), name, next: links::local(request.asked("next")), problem },
        problem,
    )
}
