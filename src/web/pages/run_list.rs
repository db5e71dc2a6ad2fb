use askama::Template;
use strum::VariantArray;

use super::frame::Frame;
use super::pager::Pager;
use super::shapes::Shaped;
use crate::model::error::Result;
use crate::model::state::RunState;
use crate::runs::history::RunSummary;
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "run_list.html")]
struct RunList<'a> {
    frame: Frame<'a>,
    runs: Vec<RunSummary>,
    pager: Pager,
    states: &'static [RunState],
    is_busy: bool,
}

pub fn show(request: &Request) -> Result<Reply> {
    let (runs, pager) = Pager::read(request, lists::runs)?;
    let is_busy = runs.iter().any(|run| !run.state.is_finished());
    Reply::page(&RunList { frame: Frame::new(request, "Runs")?, runs, pager, states: RunState::VARIANTS, is_busy })
}
