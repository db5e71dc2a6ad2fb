//! A part of the lineage graph as boxes and arrows.

use std::collections::HashMap;

use super::layers::{Rect, arrange_all, path, width_of};
use crate::lineage::graph::{Edge, Graph, Node};

const HEIGHT: i32 = 46;
const PADDING: i32 = 10;
/// Leaves room for the buttons at the boxes' corners.
const MARGIN: i32 = 14;
const LONGEST_LABEL: usize = 34;
const LONGEST_CAPTION: usize = 28;

pub struct Drawing<'a> {
    pub graph: &'a Graph,
    pub width: i32,
    pub height: i32,
    pub tiles: Vec<Tile<'a>>,
    /// Each with its SVG path.
    pub arrows: Vec<(&'a Edge, String)>,
    /// Every edge with its ends, also those that would close a circle and so have no arrow.
    pub pairs: Vec<(&'a Node, &'a Node, &'a Edge)>,
}

pub struct Tile<'a> {
    pub node: &'a Node,
    pub label: String,
    pub caption: String,
    pub rect: Rect,
}

impl<'a> Drawing<'a> {
    pub fn of(graph: &'a Graph) -> Self {
        let places: HashMap<_, usize> = graph.nodes.iter().enumerate().map(|(place, node)| (node.id, place)).collect();
        let mut edges: Vec<(&Edge, (usize, usize))> =
            graph.edges.iter().map(|edge| (edge, (places[&edge.from], places[&edge.to]))).collect();
        // In the order in which they were found, so that of a circle the edge that is furthest out is left out.
        edges.sort_by_key(|(_, (from, to))| (*from.max(to), from < to));
        let texts: Vec<_> = graph
            .nodes
            .iter()
            .map(|node| (ending(node.label(), LONGEST_LABEL), ending(node.caption(), LONGEST_CAPTION)))
            .collect();
        let sizes: Vec<_> = texts
            .iter()
            .map(|(label, caption)| (width_of(label).max(width_of(caption) * 7 / 8) + 2 * PADDING, HEIGHT))
            .collect();
        let layers = arrange_all(&sizes, &edges.iter().map(|(_, ends)| *ends).collect::<Vec<_>>());
        let tiles = graph.nodes.iter().zip(texts).zip(layers.boxes).map(|((node, (label, caption)), rect)| Tile {
            node,
            label,
            caption,
            rect,
        });
        Self {
            graph,
            width: layers.width + 2 * MARGIN,
            height: layers.height + 2 * MARGIN,
            tiles: tiles.collect(),
            arrows: layers.arrows.iter().map(|arrow| (edges[arrow.edge].0, path(&arrow.stretches))).collect(),
            pairs: edges.iter().map(|(edge, (from, to))| (&graph.nodes[*from], &graph.nodes[*to], *edge)).collect(),
        }
    }

    pub fn view_box(&self) -> String {
        format!("-{MARGIN} -{MARGIN} {} {}", self.width, self.height)
    }
}

impl Tile<'_> {
    /// On the side on which there is more.
    pub fn button_x(&self) -> i32 {
        if self.node.level < 0 { self.rect.x } else { self.rect.x + self.rect.width }
    }
}

/// The end of a long name tells more than its start.
fn ending(text: String, most: usize) -> String {
    match text.char_indices().rev().nth(most).and(text.char_indices().rev().nth(most - 2)) {
        Some((start, _)) => format!("…{}", &text[start..]),
        None => text,
    }
}
