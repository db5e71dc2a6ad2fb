use askama::Template;

use super::file_edit;
use super::frame::Frame;
use super::pager::Pager;
use crate::editing::forms::layouts::TASKS;
use crate::editing::history;
use crate::editing::place::{Kind, Place};
use crate::editing::samples::{self, Hints};
use crate::editing::texts::{self, Listed};
use crate::model::error::{Error, Result};
use crate::model::listing::{Page, Paging};
use crate::model::role::Right;
use crate::web::form::Form;
use crate::web::links;
use crate::web::reply::Reply;
use crate::web::request::Request;

/// What can be made, besides the kinds of job.
const KINDS: [Kind; 7] =
    [Kind::Batch, Kind::Mart, Kind::Policy, Kind::Calendar, Kind::Mapping, Kind::Script, Kind::Copybook];

#[derive(Template)]
#[template(path = "file_list.html")]
struct FileList<'a> {
    frame: Frame<'a>,
    files: Vec<Listed>,
    pager: Pager,
    /// Each as its word in the form, and in prose.
    kinds: Vec<(String, String)>,
    copybooks: Vec<Listed>,
    saved: Option<String>,
    sent: &'a Form,
    problem: Option<&'a Error>,
}

pub fn list(request: &Request, paging: &Paging) -> Result<Page<Listed>> {
    Ok(paging.slice(texts::list(&request.context)?.iter())?.cloned())
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, &Form(request.query.clone()), None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    request.context.require(Right::Edit, None)?;
    let sent = request.form();
    if sent.has("load") { from_a_sample(request, &sent) } else { begin(request, &sent) }
        .or_else(|problem| form(request, &sent, Some(&problem)))
}

fn begin(request: &Request, sent: &Form) -> Result<Reply> {
    let task = TASKS.into_iter().find(|(task, _)| *task == sent.get("kind")).map(|(task, _)| task);
    let kind = KINDS.into_iter().find(|kind| kind.to_string() == sent.get("kind")).unwrap_or(Kind::Job);
    let place = Place::for_new(&request.context, kind, sent.get("name"))?;
    let editor = links::of_file(&request.context, "edit", &place.path);
    Ok(Reply::see_other(task.map_or(editor.clone(), |task| format!("{editor}&task={task}"))))
}

fn from_a_sample(request: &Request, sent: &Form) -> Result<Reply> {
    let ((name, content), [encoding, sheet, record, copybook]) =
        (request.file()?, ["encoding", "sheet", "record", "copybook"].map(|field| sent.filled(field)));
    let skip_lines = sent.filled("skip_lines").map(|text| text.trim().parse()).transpose();
    let skip_lines = skip_lines.map_err(|_| Error::invalid("the lines above the header are a whole number"))?;
    let draft = samples::draft(
        &request.context,
        sent.get("load"),
        (&name, &content),
        Hints { encoding, skip_lines, sheet, record, copybook },
    )?;
    file_edit::show_draft(request, draft)
}

fn form(request: &Request, sent: &Form, problem: Option<&Error>) -> Result<Reply> {
    let (context, (files, pager)) = (&request.context, Pager::read(request, list)?);
    let jobs = TASKS.map(|(task, _)| (task.to_owned(), format!("{task} job")));
    let page = FileList {
        frame: Frame::bound(request, "Edit", context.settings.first_environment()),
        files,
        pager,
        kinds: jobs.into_iter().chain(KINDS.map(|kind| (kind.to_string(), kind.to_string()))).collect(),
        copybooks: texts::list(context)?.iter().filter(|file| file.kind == Kind::Copybook).cloned().collect(),
        saved: history::message_of(context, request.asked("saved")),
        sent,
        problem,
    };
    Reply::form(&page, problem)
}
