use askama::Template;

use super::frame::Frame;
use super::shapes::Shaped;
use super::usage::{OfATable, of_a_table};
use crate::lineage::catalog::Entry;
use crate::lineage::graph::{Graph, Kind, Node};
use crate::lineage::walk::{self, Question};
use crate::model::error::{Error, Fault, Result};
use crate::model::lineage::name::{NodeId, NodeKind};
use crate::model::secret::url_encoded;
use crate::trace::dataset::Profile;
use crate::web::api;
use crate::web::drawing::lineage::Drawing;
use crate::web::reply::Reply;
use crate::web::request::Request;

const LEVELS: u32 = 3;
const NODES: usize = 80;
/// Beyond this a drawing helps nobody.
const MOST_NODES: usize = 600;

#[derive(Template)]
#[template(path = "lineage_show.html")]
struct LineageShow<'a> {
    frame: Frame<'a>,
    profile: &'a Profile,
    entry: &'a Entry,
    drawing: Option<Drawing<'a>>,
    /// With the graph that was asked for.
    problem: Option<&'a Error>,
    limit: usize,
    usage: Option<std::sync::Arc<OfATable>>,
}

pub fn show(request: &Request) -> Result<Reply> {
    let (frame, name) = (Frame::new(request, "")?, request.segment("name"));
    let profile = match api::lineage::profile(request) {
        Err(error) if matches!(error.fault, Fault::NotFound | Fault::Invalid) => {
            let sought = if NodeId::parse(name).is_some() { "" } else { name };
            return Ok(Reply::see_other(format!("{}&q={}", frame.link("/lineage"), url_encoded(sought))));
        }
        found => found?,
    };
    let mut limit = NODES;
    let graph: Result<Graph> = request.filter().and_then(|asked: Question| {
        limit = asked.limit.unwrap_or(NODES).min(MOST_NODES);
        let question =
            Question { up: asked.up.or(Some(LEVELS)), down: asked.down.or(Some(LEVELS)), limit: Some(limit), ..asked };
        walk::graph(&request.context, &frame.environment, &profile.entry.id.to_string(), &question)
    });
    let (drawing, problem) = (graph.as_ref().ok().map(Drawing::of), graph.as_ref().err());
    let frame = Frame::new(request, profile.entry.label())?;
    let usage = profile.entry.table.as_ref().map(|table| of_a_table(&frame, table)).transpose()?;
    Reply::form(
        &LineageShow { frame, profile: &profile, entry: &profile.entry, drawing, problem, limit, usage },
        problem,
    )
}

impl LineageShow<'_> {
    fn is_a_job(&self) -> bool {
        self.entry.kind == NodeKind::Job
    }

    fn levels(&self, direction: &str) -> String {
        self.frame.request.asked(direction).parse().unwrap_or(LEVELS).to_string()
    }

    /// Its own page, at the same time and on the same column.
    fn page_of(&self, node: &Node) -> String {
        let kept = ["as_of", "batch_id"]
            .map(|key| (key, self.frame.request.asked(key)))
            .into_iter()
            .chain(node.column.as_deref().map(|column| ("column", column)));
        let link = self.frame.lineage(&node.owner(&self.frame.environment));
        kept.filter(|(_, value)| !value.is_empty())
            .fold(link, |link, (key, value)| format!("{link}&{key}={}", url_encoded(value)))
    }

    fn following(&self, column: &str) -> String {
        self.frame.request.address_with(&[("column", column), ("expand", "")]) + "#graph"
    }

    fn expanding(&self, node: &Node, graph: &Graph) -> String {
        let request = self.frame.request;
        let ids = format!("{},{}", request.asked("expand"), node.id);
        let limit = (graph.nodes.len() + NODES).clamp(self.limit, MOST_NODES);
        request.address_with(&[("expand", ids.trim_start_matches(',')), ("limit", &limit.to_string())]) + "#graph"
    }

    fn why_cut_short(&self, graph: &Graph) -> String {
        match graph.nodes.len() {
            full if full >= MOST_NODES => format!(
                "it has {full} boxes, which is the most that is drawn. Open one of them to go on from there, or use `backroom lineage show`"
            ),
            full if full >= self.limit => format!("it has reached {full} boxes. A + shows more"),
            _ => "there is more beyond these levels. A + shows what is next to its box".to_owned(),
        }
    }
}
