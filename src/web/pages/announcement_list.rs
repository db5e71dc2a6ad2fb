use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use crate::arrivals::announcements::{self, Announcement, AnnouncementRequest, LONGEST_TEXT};
use crate::arrivals::marts::{self, MartSummary};
use crate::model::error::{Error, Result};
use crate::web::form::Form;
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "announcement_list.html")]
struct AnnouncementList<'a> {
    frame: Frame<'a>,
    announcements: Vec<Announcement>,
    pager: Pager,
    marts: Vec<MartSummary>,
    sent: &'a Form,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, &Form::default(), None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let sent = request.form();
    let wanted = AnnouncementRequest {
        text: sent.get("text").to_owned(),
        mart: sent.filled("mart"),
        expires: sent.filled("expires"),
    };
    match announcements::post(&request.context, &request.environment()?, &wanted) {
        Ok(_) => Ok(Reply::see_other(Frame::new(request, "")?.link("/arrivals"))),
        Err(problem) => form(request, &sent, Some(&problem)),
    }
}

pub fn end(request: &Request) -> Result<Reply> {
    announcements::end(&request.context, &request.environment()?, request.id()?)?;
    Ok(Reply::see_other(Frame::new(request, "")?.link("/announcements")))
}

fn form(request: &Request, sent: &Form, problem: Option<&Error>) -> Result<Reply> {
    let (frame, (announcements, pager)) =
        (Frame::new(request, "Announcements")?, Pager::read(request, lists::announcements)?);
    let marts = marts::list(&request.context, &frame.environment)?;
    Reply::form(&AnnouncementList { frame, announcements, pager, marts, sent, problem }, problem)
}
