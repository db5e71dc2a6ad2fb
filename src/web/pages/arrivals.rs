use askama::Template;

use super::clock::Clock;
use super::frame::Frame;
use super::shapes::Shaped;
use crate::arrivals::announcements::{self, Announcement};
use crate::arrivals::board::{Arrival, board};
use crate::model::error::Result;
use crate::model::listing::Paging;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "arrivals.html")]
struct Arrivals<'a> {
    frame: Frame<'a>,
    clock: Clock,
    arrivals: Vec<Arrival>,
    announcements: Vec<(Option<String>, Announcement)>,
    when_empty: &'static str,
}

/// A board is not paged.
pub fn show(request: &Request) -> Result<Reply> {
    let (frame, paging): (_, Paging) = (Frame::new(request, "Arrivals")?, request.filter()?);
    let mut arrivals = board(&request.context, &frame.environment, &request.filter()?)?;
    arrivals.retain(|arrival| paging.finds(arrival));
    let announcements = announcements::titled(&request.context, &frame.environment)?;
    let is_filtered = ["q", "date", "mart"].iter().any(|key| !request.asked(key).is_empty());
    let when_empty = match request.is_signed_in && frame.is_first_environment() {
        _ if is_filtered => "Nothing that is due matches.",
        true => "Nothing is promised yet. Describe a mart in marts/NAME.toml, with its tables and promised_by.",
        false => "Nothing is promised here.",
    };
    Reply::page(&Arrivals { frame, clock: Clock::of(request)?, arrivals, announcements, when_empty })
}
