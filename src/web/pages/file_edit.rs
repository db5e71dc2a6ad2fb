use askama::Template;

use super::frame::Frame;
use crate::dispatch::dry_run::Glimpse;
use crate::editing::forms::field::{Input, Section};
use crate::editing::forms::filling::{filled, is_a_plain_mapping};
use crate::editing::forms::layouts::{TASKS, has_parameters, sections};
use crate::editing::place::{Kind, Place};
use crate::editing::samples::Draft;
use crate::editing::saving::{self, Edit};
use crate::editing::texts::{self, Opened};
use crate::editing::{history, keys, preview};
use crate::model::error::{Error, Fault, Result};
use crate::model::secret::url_encoded;
use crate::project::problem::Problem;
use crate::web::links;
use crate::web::reply::Reply;
use crate::web::request::Request;

/// What the page shows, which is not always what is on disk.
struct Desk {
    file: Opened,
    wants_text: bool,
    message: String,
    problem: Option<Error>,
    /// What somebody else has changed since the edit began.
    meanwhile: Option<String>,
    glimpse: Option<Glimpse>,
    doubts: Vec<String>,
}

#[derive(Template)]
#[template(path = "file_edit.html")]
struct FileEdit<'a> {
    frame: Frame<'a>,
    desk: &'a Desk,
    name: &'a str,
    /// None where the text is shown.
    sections: Option<Vec<Section>>,
    has_a_form: bool,
    is_a_load: bool,
    saved: Option<String>,
    /// What `check` says of the file that is on disk.
    findings: Vec<Problem>,
}

pub fn show(request: &Request) -> Result<Reply> {
    let (context, path, revision) = (&request.context, request.segment("path"), request.asked("revision"));
    let mut file =
        if revision.is_empty() { texts::open(context, path) } else { history::reopen(context, path, revision) }?;
    if file.version.is_none() && revision.is_empty() {
        let task = TASKS.into_iter().find(|(task, _)| *task == request.asked("task")).unwrap_or(TASKS[0]).1;
        file.text = match file.kind {
            Kind::Job => task.to_owned(),
            Kind::Mapping => "from,to\n".to_owned(),
            _ => file.text,
        };
    }
    let message =
        if revision.is_empty() { String::new() } else { format!("Put {path} back as it was in {revision:.12}") };
    page(
        request,
        &Desk { wants_text: request.asked("view") == "text" || !revision.is_empty(), message, ..Desk::of(file) },
    )
}

pub fn show_draft(request: &Request, Draft { path, text, doubts }: Draft) -> Result<Reply> {
    let mut desk = Desk { doubts, ..Desk::of(Opened { path, kind: Kind::Job, version: None, text }) };
    desk.try_out(request);
    page(request, &desk)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let (context, sent) = (&request.context, request.form());
    let file = Opened {
        version: sent.filled("base"),
        text: texts::plain(sent.get("text")),
        ..texts::open(context, request.segment("path"))?
    };
    let mut desk =
        Desk { wants_text: sent.get("view") == "text", message: sent.get("message").to_owned(), ..Desk::of(file) };
    if sent.get("view") == "form" {
        let (project, Opened { kind, text, .. }) = (context.working()?, &desk.file);
        let fill = |with_new: bool| {
            filled(&project, *kind, text, &|name| {
                (sent.has(name) && (with_new || !name.starts_with("new."))).then(|| sent.get(name).to_owned())
            })
        };
        // A new parameter that is refused must not cost the rest of what was typed.
        let all = fill(true);
        (desk.file.text, desk.problem) = (all.clone().or_else(|_| fill(false))?, all.err());
    }
    match sent.get("action") {
        _ if desk.problem.is_some() => {}
        "text" => desk.wants_text = true,
        "form" => {
            (desk.wants_text, desk.problem) =
                (false, keys::parse(&desk.file.text).err().filter(|_| desk.file.kind.is_toml()))
        }
        "preview" => desk.try_out(request),
        action => {
            let (Opened { path, version, text, .. }, is_deletion) = (&desk.file, action == "delete");
            let edit = Edit { path: path.clone(), base: version.clone(), text: (!is_deletion).then(|| text.clone()) };
            match saving::save(context, &[edit], Some(&desk.message)) {
                Ok(saved) => {
                    let list = format!("/edit?env={}", url_encoded(context.settings.first_environment()));
                    let next = if is_deletion { list } else { links::of_file(context, "edit", path) };
                    let view = if desk.wants_text && !is_deletion { "&view=text" } else { "" };
                    return Ok(Reply::see_other(format!(
                        "{next}{view}&saved={}",
                        saved.commit.as_deref().unwrap_or("nothing")
                    )));
                }
                Err(problem) => desk.turn_back(request, problem, is_deletion)?,
            }
        }
    }
    page(request, &desk)
}

fn page(request: &Request, desk: &Desk) -> Result<Reply> {
    let (context, Opened { path, kind, text, .. }) = (&request.context, &desk.file);
    let (project, place, document) =
        (context.working()?, Place::of(context, path)?, keys::parse(text).ok().filter(|_| kind.is_toml()));
    let form = document.as_ref().map(|document| sections(&project, *kind, document));
    let page = FileEdit {
        frame: Frame::bound(request, format!("Edit {path}"), context.settings.first_environment()),
        desk,
        name: place.name(),
        has_a_form: kind.is_toml(),
        sections: form.filter(|_| !desk.wants_text),
        is_a_load: *kind == Kind::Job && document.is_none_or(|document| document.contains_key("load")),
        saved: match request.asked("saved") {
            "nothing" => Some("Nothing has changed.".to_owned()),
            commit => history::message_of(context, commit)
                .map(|message| format!("Saved, as the commit {commit:.12}: {message}")),
        },
        findings: project
            .problems
            .iter()
            .filter(|problem| problem.file == *path && request.method.is_safe())
            .cloned()
            .collect(),
    };
    Reply::form(&page, desk.problem.as_ref())
}

impl Desk {
    fn of(file: Opened) -> Self {
        let (wants_text, message, problem, meanwhile, glimpse, doubts) = Default::default();
        Self { file, wants_text, message, problem, meanwhile, glimpse, doubts }
    }

    fn try_out(&mut self, request: &Request) {
        match preview::preview(&request.context, &self.file.path, &self.file.text) {
            Ok(glimpse) => self.glimpse = Some(glimpse),
            Err(problem) => self.problem = Some(problem),
        }
    }

    /// An edit that came too late is shown merged with the other, and is saved only once its author has seen that.
    fn turn_back(&mut self, request: &Request, problem: Error, is_deletion: bool) -> Result<()> {
        let (context, Opened { path, version, text, .. }) = (&request.context, &self.file);
        let now = texts::open(context, path)?;
        if problem.fault == Fault::Conflict && now.version != *version {
            let (merged, meanwhile) = history::catch_up(context, path, version.as_deref(), text)?;
            (self.file, self.meanwhile, self.wants_text) =
                (if is_deletion { now } else { merged }, Some(meanwhile), true);
        }
        self.problem = Some(problem);
        Ok(())
    }
}

impl FileEdit<'_> {
    fn takes_parameters(&self) -> bool {
        has_parameters(self.desk.file.kind)
    }

    fn takes_a_code(&self) -> bool {
        self.desk.file.kind == Kind::Mapping && is_a_plain_mapping(&self.desk.file.text)
    }

    fn rows(&self) -> usize {
        (self.desk.file.text.lines().count() + 2).clamp(12, 40)
    }

    /// The page that shows what the file defines.
    fn home(&self) -> Option<String> {
        let name = url_encoded(self.name);
        let path = match self.desk.file.version.as_ref().map(|_| self.desk.file.kind)? {
            Kind::Job => format!("/jobs/{name}"),
            Kind::Batch => format!("/batches/{name}"),
            Kind::Mart => format!("/marts/{name}"),
            Kind::Policy => "/policies".to_owned(),
            Kind::Parameters => "/parameters".to_owned(),
            Kind::Calendar | Kind::Mapping | Kind::Script | Kind::Copybook => return None,
        };
        Some(self.frame.link(&path))
    }
}
