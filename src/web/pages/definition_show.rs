use askama::Template;

use super::frame::{Frame, Shaped};
use crate::model::error::Result;
use crate::model::listing::Paging;
use crate::model::state::RunKind;
use crate::runs::catalog::{self, Definition, DefinitionInFull, Shelf};
use crate::runs::history::{self, RunFilter, RunSummary};
use crate::web::drawing::durations::Durations;
use crate::web::drawing::graph::Graph;
use crate::web::reply::Reply;
use crate::web::request::Request;

const RUNS_DRAWN: i64 = 40;
const RUNS_LISTED: usize = 10;

#[derive(Template)]
#[template(path = "definition_show.html")]
struct DefinitionShow<'a> {
    frame: Frame<'a>,
    full: &'a DefinitionInFull,
    definition: &'a Definition,
    graph: Option<Graph<'a>>,
    durations: Option<Durations<'a>>,
    runs: &'a [RunSummary],
}

pub fn job(request: &Request) -> Result<Reply> {
    show(request, Shelf::Jobs)
}

pub fn batch(request: &Request) -> Result<Reply> {
    show(request, Shelf::Batches)
}

fn show(request: &Request, shelf: Shelf) -> Result<Reply> {
    let name = request.segment("name");
    let frame = Frame::new(request, name)?;
    let full = catalog::show(&request.context, shelf, &frame.environment, name)?;
    let filter = RunFilter { name: Some(name.to_owned()), ..RunFilter::default() };
    let runs = history::list(&request.context, &frame.environment, &filter, &Paging::first(RUNS_DRAWN))?.items;
    Reply::page(&DefinitionShow {
        frame,
        full: &full,
        definition: &full.definition,
        graph: Graph::of(&full.plan),
        durations: Durations::of(&runs),
        runs: &runs[..runs.len().min(RUNS_LISTED)],
    })
}
