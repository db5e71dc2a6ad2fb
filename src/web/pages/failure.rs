use actix_web::http::header::HeaderName;
use askama::Template;

use super::frame::Frame;
use crate::model::error::{Error, Fault, Result};
use crate::model::secret::url_encoded;
use crate::web::reply::{Reply, status_of};
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "failure.html")]
struct Failure<'a> {
    frame: Frame<'a>,
    error: &'a Error,
}

pub fn show(request: &Request, error: &Error) -> Result<Reply> {
    let is_polling = request.header("hx-request").is_some();
    if error.fault == Fault::Unauthenticated && !is_polling && request.header("authorization").is_none() {
        let back = if request.method.is_safe() { request.address_with(&[]) } else { "/".to_owned() };
        return Ok(Reply::see_other(format!("/sign-in?next={}", url_encoded(&back))));
    }
    let title = match error.fault {
        Fault::Invalid => "That is not valid",
        Fault::NotFound => "Not found",
        Fault::Unauthenticated => "Not signed in",
        Fault::Forbidden => "Not allowed",
        Fault::Conflict | Fault::TooLarge | Fault::TooOften => "That cannot be done now",
        Fault::Unavailable => "Something is out of reach",
        Fault::Internal => "Backroom has a fault",
    };
    // What the repository said can name hosts and users.
    let unexplained = Error::new(error.fault, "the server's log has the cause");
    let is_private = !request.is_signed_in && matches!(error.fault, Fault::Unavailable | Fault::Internal);
    let page = Failure { frame: Frame::plain(request, title), error: if is_private { &unexplained } else { error } };
    let reply = Reply::page(&page)?.with_status(status_of(error));
    Ok(match error.fault {
        Fault::Unauthenticated => reply.with_header(HeaderName::from_static("hx-refresh"), "true"),
        _ => reply,
    })
}
