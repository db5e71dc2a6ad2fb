use std::collections::BTreeSet;

use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use crate::editing::history;
use crate::editing::steps::{self, StepMoveRequest};
use crate::model::definition::batch::Step;
use crate::model::error::{Error, Result};
use crate::model::listing::{Page, Paging};
use crate::model::secret::url_encoded;
use crate::model::state::RunKind;
use crate::project::contents::Project;
use crate::web::reply::Reply;
use crate::web::request::Request;

/// An outermost batch is never split.
const PIECES_ON_A_PAGE: usize = 1000;

/// The tree, as the template writes it from top to bottom.
enum Piece<'a> {
    /// A batch that is no step.
    Root(&'a str),
    Step {
        batch: &'a str,
        step: &'a Step,
        kind: RunKind,
        is_shown_above: bool,
    },
    StartOfSteps,
    /// A place where a step can be put. An empty `before` is the end.
    Gap {
        batch: &'a str,
        before: &'a str,
    },
    EndOfSteps,
    EndOfItem,
}

#[derive(Template)]
#[template(path = "step_tree.html")]
struct StepTree<'a> {
    frame: Frame<'a>,
    project: &'a Project,
    pieces: Vec<Piece<'a>>,
    /// The batches on this page.
    shown: BTreeSet<&'a str>,
    pager: Pager,
    saved: Option<String>,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let sent = request.form();
    let [(from, step), (to, before)] =
        ["step", "place"].map(|field| sent.get(field).split_once('/').unwrap_or_default());
    let wanted = StepMoveRequest { to: to.to_owned(), before: Some(before.to_owned()).filter(|name| !name.is_empty()) };
    match steps::move_step(&request.context, from, step, &wanted) {
        Ok(saved) => {
            let changes = [("saved", saved.commit.as_deref().unwrap_or_default()), ("moved", &format!("{to}/{step}"))];
            Ok(Reply::see_other(request.address_with(&changes)))
        }
        Err(problem) => form(request, Some(&problem)),
    }
}

fn form(request: &Request, problem: Option<&Error>) -> Result<Reply> {
    let (context, first) = (&request.context, request.context.settings.first_environment());
    context.ensure_hosted(first)?;
    let (project, mut pieces, mut shown) = (context.working()?, Vec::new(), BTreeSet::new());
    let nested: BTreeSet<&String> =
        project.batches.items.values().flat_map(|batch| &batch.steps).map(|step| &step.run).collect();
    let (outermost, others): (Vec<_>, Vec<_>) = project.batches.items.keys().partition(|name| !nested.contains(name));
    // The others are left only if they hold each other, which `check` reports.
    let (first_root, mut next) = (request.filter::<Paging>()?.cursor.unwrap_or(0), None);
    for (number, name) in (0..).zip(outermost.into_iter().chain(others)).skip_while(|(number, _)| *number < first_root)
    {
        if shown.contains(name.as_str()) || (first_root > 0 && nested.contains(name)) {
            continue;
        } else if pieces.len() > PIECES_ON_A_PAGE {
            next = Some(number).filter(|_| !nested.contains(name));
            break;
        }
        pieces.push(Piece::Root(name));
        add_steps(&project, name, &mut shown, &mut pieces);
        pieces.push(Piece::EndOfItem);
    }
    let saved = history::message_of(context, request.asked("saved")).filter(|_| problem.is_none());
    Reply::form(
        &StepTree {
            frame: Frame::bound(request, "Batches as a tree", first),
            project: &project,
            pieces,
            shown,
            pager: Pager::new(request, &Page::<()> { items: Vec::new(), next }),
            saved,
            problem,
        },
        problem,
    )
}

/// A batch's steps are shown once, however many others run it.
fn add_steps<'a>(project: &'a Project, batch: &'a str, shown: &mut BTreeSet<&'a str>, pieces: &mut Vec<Piece<'a>>) {
    let Some(own) = project.batches.items.get(batch).filter(|_| shown.insert(batch)) else { return };
    pieces.push(Piece::StartOfSteps);
    for step in &own.steps {
        let (kind, is_shown_above) = (project.kind_of(&step.run), shown.contains(step.run.as_str()));
        pieces.extend([Piece::Gap { batch, before: step.name() }, Piece::Step { batch, step, kind, is_shown_above }]);
        add_steps(project, &step.run, shown, pieces);
        pieces.push(Piece::EndOfItem);
    }
    pieces.extend([Piece::Gap { batch, before: "" }, Piece::EndOfSteps]);
}

impl StepTree<'_> {
    fn was_moved(&self, batch: &str, step: &Step) -> bool {
        self.frame.request.asked("moved") == format!("{batch}/{}", step.name())
    }

    fn editor(&self, batch: &str) -> String {
        self.project
            .batches
            .files
            .get(batch)
            .map_or_else(|| url_encoded(batch), |file| self.frame.of_file("edit", file))
    }
}
