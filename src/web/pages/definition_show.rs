use askama::Template;

use super::frame::Frame;
use super::shapes::Shaped;
use crate::model::error::Result;
use crate::model::listing::Paging;
use crate::model::state::RunKind;
use crate::monitor::measures;
use crate::runs::catalog::{self, Definition, DefinitionInFull, Shelf};
use crate::runs::history::{self, RunFilter, RunSummary};
use crate::web::drawing::charts::{Chart, RUNS_DRAWN, charts};
use crate::web::drawing::graph::Graph;
use crate::web::reply::Reply;
use crate::web::request::Request;

const RUNS_LISTED: i64 = 10;

#[derive(Template)]
#[template(path = "definition_show.html")]
struct DefinitionShow<'a> {
    frame: Frame<'a>,
    full: &'a DefinitionInFull,
    definition: &'a Definition,
    graph: Option<Graph<'a>>,
    charts: Vec<Chart<'a>>,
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
    let runs = history::list(&request.context, &frame.environment, &filter, &Paging::first(RUNS_LISTED))?.items;
    let measures = measures::list(&request.context, &frame.environment, name, &Paging::first(RUNS_DRAWN))?.items;
    Reply::page(&DefinitionShow {
        frame,
        full: &full,
        definition: &full.definition,
        graph: Graph::of(&full.plan),
        charts: charts(&measures, full.definition.kind),
        runs: &runs,
    })
}
