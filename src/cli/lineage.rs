//! `lineage`.

use std::collections::{HashMap, HashSet};

use super::arguments::lineage::{Export, Lineage, Show};
use super::invocation::{Invocation, Verdict};
use super::run_text::paragraphs;
use super::terminal::{print_bytes, print_json};
use crate::lineage::catalog::{self, KindFilter};
use crate::lineage::graph::{Edge, Graph, Kind, Node};
use crate::lineage::walk::{self, Question};
use crate::lineage::{emitting, export, import, intake};
use crate::model::error::Result;
use crate::model::listing::{Page, Paging};
use crate::model::wording::{count, distinct, number};
use crate::service::watch;

pub fn lineage(call: &Invocation, command: Lineage) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    match command {
        Lineage::List { kind, options } => {
            let found =
                call.gather(options, |paging| catalog::search(&context, &environment, &KindFilter { kind }, paging))?;
            call.answer_with_table(&found, "Nothing is found. A job and its tables are known once it has run.")
        }
        Lineage::Show(Show { dataset, column, namespace, as_of, batch_id, up, down, limit }) => {
            let question = Question { namespace, column, as_of, batch_id, up, down, limit, expand: None };
            let graph = walk::graph(&context, &environment, &dataset, &question)?;
            call.answer(&graph, |graph| in_words(graph, &question))
        }
        Lineage::Import { files, namespace } => {
            let imported = import::import(&context, &environment, &files, namespace.as_deref())?;
            if let Err(error) = watch::once_if_no_server_does(&context) {
                tracing::warn!("the marts' promises were not looked at: {error}");
            }
            call.answer(&imported, |import::Imported { taken, notes }| {
                format!(
                    "Read {} into {environment}; new: {}.\n{}",
                    count(taken.events, "event"),
                    number(taken.new),
                    notes.join("\n")
                )
            })
        }
        Lineage::Export { format: Export::Graph } => {
            print_json(&export::export(&context, &environment)?).map(|()| Verdict::Done)
        }
        Lineage::Export { format: Export::Openlineage } => {
            print_lines(|paging| Ok(emitting::events(&context, &environment, paging)?.map(|event| event.to_string())))
        }
        Lineage::Export { format: Export::Received } => {
            print_lines(|paging| Ok(intake::received(&context, &environment, paging)?.map(|event| event.content)))
        }
    }
}

fn print_lines(list: impl Fn(&Paging) -> Result<Page<String>>) -> Result<Verdict> {
    let mut paging = Paging::default();
    loop {
        let Page { items, next } = list(&paging)?;
        // In JSON, a line break can only be white space.
        items.iter().try_for_each(|event| print_bytes((event.replace(['\r', '\n'], " ") + "\n").as_bytes()))?;
        paging.cursor = next;
        if next.is_none() {
            return Ok(Verdict::Done);
        }
    }
}

fn in_words(graph: &Graph, question: &Question) -> String {
    let root = &graph.nodes[0];
    let heading = root.column.as_ref().map_or(root.name.to_string(), |column| format!("{column} of {}", root.name));
    let gaps = graph
        .nodes
        .iter()
        .flat_map(|node| node.gaps.iter().map(|gap| format!("Unknown in {}: {gap}.", node.name.name)));
    let cut = graph.is_cut_short.then(|| "This is cut short at each …; --up, --down and --limit show more.".to_owned());
    let of_clocks =
        if question.as_of.is_some() { " That is a time on the clock, and not a business date." } else { "" };
    let too_early =
        (graph.as_of.is_some() && graph.edges.is_empty()).then(|| format!("No job had used it by then.{of_clocks}"));
    paragraphs([heading, tree(graph, true), tree(graph, false), distinct(gaps.chain(cut).chain(too_early)).join("\n")])
}

/// What has been shown in full above is only named again.
fn tree(graph: &Graph, is_upstream: bool) -> String {
    let (nodes, mut beyond): (HashMap<_, _>, HashMap<_, Vec<_>>) =
        (graph.nodes.iter().map(|node| (node.id, node)).collect(), HashMap::new());
    for edge in &graph.edges {
        let (near, far) = if is_upstream { (edge.to, edge.from) } else { (edge.from, edge.to) };
        beyond.entry(near).or_default().push((nodes[&far], edge));
    }
    beyond.values_mut().for_each(|all| all.sort_by(|(a, _), (b, _)| (&b.name, &b.column).cmp(&(&a.name, &a.column))));
    let below = |node: &Node, depth: usize| {
        beyond.get(&node.id).into_iter().flatten().map(move |(far, edge)| (*far, *edge, depth))
    };
    let (mut open, mut seen): (Vec<_>, _) = (below(&graph.nodes[0], 1).collect(), HashSet::from([graph.nodes[0].id]));
    let mut lines = vec![format!(
        "{}{}",
        if is_upstream { "Upstream" } else { "Downstream" },
        if open.is_empty() { ": none" } else { "" }
    )];
    while let Some((node, edge, depth)) = open.pop() {
        let is_new = seen.insert(node.id);
        let more = if !is_new && beyond.contains_key(&node.id) {
            " (as above)"
        } else if node.has_more {
            " …"
        } else {
            ""
        };
        lines.push(format!("{}{}{more}", "  ".repeat(depth.min(60)), line(node, edge)));
        open.extend(below(node, depth + 1).filter(|_| is_new));
    }
    lines.join("\n")
}

fn line(node: &Node, edge: &Edge) -> String {
    let (name, past) = (
        node.name.table().map_or(node.name.name.clone(), |table| table.to_string()),
        if edge.is_past { ", no longer" } else { "" },
    );
    match node.kind {
        Kind::Dataset => name,
        Kind::Job => format!("[{}{past}]", edge.job),
        Kind::Column => format!("{name}: {}  [{}{past}]", node.label(), edge.job),
        Kind::Unknown => format!("unknown  [{}{past}]", edge.job),
    }
}
