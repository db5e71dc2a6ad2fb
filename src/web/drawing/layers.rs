//! Puts boxes in columns, so that every arrow points right and none passes through a box.

use std::collections::BTreeSet;
use std::fmt::Write;

const COLUMN_GAP: i32 = 44;
const ROW_GAP: i32 = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

pub struct Layers {
    pub width: i32,
    pub height: i32,
    /// In the order of the sizes that were given.
    pub boxes: Vec<Rect>,
    pub arrows: Vec<Arrow>,
}

pub struct Arrow {
    /// Its index among the edges that were given.
    pub edge: usize,
    /// Its level stretches, one in each column that it touches, as (left, right, y).
    pub stretches: Vec<(i32, i32, i32)>,
}

/// A box, or the lane that an arrow takes through a column.
struct Slot {
    column: usize,
    rect: Rect,
    /// The slots in the column before whose arrows lead here.
    fed_by: Vec<usize>,
}

/// Leaves out an edge that would close a cycle, and one that the others imply.
pub fn arrange(sizes: &[(i32, i32)], edges: &[(usize, usize)]) -> Layers {
    let (mut kept, leads_to) = acyclic(sizes.len(), edges);
    kept.retain(|edge| {
        let (from, to) = edges[*edge];
        !leads_to[from].iter().any(|other| *other != to && reaches(&leads_to, *other, to))
    });
    lay_out(sizes, edges, &kept, false)
}

/// Leaves out only an edge that would close a cycle, and puts each box close before the first that it leads to.
pub fn arrange_all(sizes: &[(i32, i32)], edges: &[(usize, usize)]) -> Layers {
    lay_out(sizes, edges, &acyclic(sizes.len(), edges).0, true)
}

fn lay_out(sizes: &[(i32, i32)], edges: &[(usize, usize)], kept: &[usize], keeps_close: bool) -> Layers {
    let slot =
        |column, (width, height)| Slot { column, rect: Rect { width, height, ..Rect::default() }, fed_by: Vec::new() };
    let mut slots: Vec<Slot> = sizes.iter().map(|size| slot(0, *size)).collect();
    while let Some((from, to)) =
        kept.iter().map(|edge| edges[*edge]).find(|(from, to)| slots[*to].column <= slots[*from].column)
    {
        slots[to].column = slots[from].column + 1;
    }
    let mut last_first: Vec<usize> = (0..slots.len()).filter(|_| keeps_close).collect();
    last_first.sort_by_key(|index| std::cmp::Reverse(slots[*index].column));
    for index in last_first {
        let next = kept
            .iter()
            .map(|edge| edges[*edge])
            .filter(|(from, _)| *from == index)
            .map(|(_, to)| slots[to].column)
            .min();
        slots[index].column = next.map_or(slots[index].column, |next| next - 1);
    }
    let mut routes = Vec::new();
    for (from, to) in kept.iter().map(|edge| edges[*edge]) {
        let mut route = vec![from];
        for column in slots[from].column + 1..slots[to].column {
            route.push(slots.len());
            slots.push(slot(column, (0, 0)));
        }
        route.push(to);
        route.windows(2).for_each(|pair| slots[pair[1]].fed_by.push(pair[0]));
        routes.push(route);
    }
    let (columns, height) = place(&mut slots);
    let arrow = |(edge, route): (&usize, &Vec<usize>)| {
        let stretch = |(step, index): (usize, &usize)| {
            let (Slot { rect, column, .. }, is_last) = (&slots[*index], step == route.len() - 1);
            let (left, right) = columns[*column];
            (
                if step == 0 { rect.x + rect.width } else { left },
                if is_last { left } else { right },
                rect.y + rect.height / 2,
            )
        };
        Arrow { edge: *edge, stretches: route.iter().enumerate().map(stretch).collect() }
    };
    Layers {
        width: columns.last().map_or(0, |(_, right)| *right),
        height,
        arrows: kept.iter().zip(&routes).map(arrow).collect(),
        boxes: slots[..sizes.len()].iter().map(|slot| slot.rect).collect(),
    }
}

/// Labels are set in the fixed-width font at 13 pixels. Letters of East Asian scripts take two cells.
pub fn width_of(label: &str) -> i32 {
    label.chars().map(|c| if c >= '\u{2e80}' { 16 } else { 8 }).sum()
}

/// An arrow as an SVG path: level through each column, and curved between them.
pub fn path(stretches: &[(i32, i32, i32)]) -> String {
    let mut path = String::new();
    let mut earlier = None;
    for &(left, right, y) in stretches {
        let _ = match earlier {
            None => write!(path, "M{left} {y}"),
            Some((x, from)) => write!(path, "C{middle} {from} {middle} {y} {} {y}", left - 6, middle = (x + left) / 2),
        };
        let _ = write!(path, "H{right}");
        earlier = Some((right, y));
    }
    path
}

/// Gives each column's left and right edge, and the height of the tallest.
fn place(slots: &mut [Slot]) -> (Vec<(i32, i32)>, i32) {
    let mut members = vec![Vec::new(); slots.iter().map(|slot| slot.column + 1).max().unwrap_or(0)];
    slots.iter().enumerate().for_each(|(index, slot)| members[slot.column].push(index));
    let height_of =
        |column: &Vec<usize>| column.iter().map(|index| slots[*index].rect.height + ROW_GAP).sum::<i32>() - ROW_GAP;
    let heights: Vec<i32> = members.iter().map(height_of).collect();
    let (tallest, mut columns, mut x) = (heights.iter().copied().max().unwrap_or(0), Vec::new(), 0);
    for (column, height) in members.iter_mut().zip(heights) {
        // Each goes where the arrows that feed it come from, which keeps crossings few.
        column.sort_by_key(|index| {
            let feeding = slots[*index].fed_by.iter().map(|earlier| slots[*earlier].rect);
            feeding.map(|rect| rect.y + rect.height / 2).sum::<i32>() / slots[*index].fed_by.len().max(1) as i32
        });
        let (mut y, mut right) = ((tallest - height) / 2, x);
        for index in column {
            let rect = &mut slots[*index].rect;
            (rect.x, rect.y) = (x, y);
            (y, right) = (y + rect.height + ROW_GAP, right.max(x + rect.width));
        }
        columns.push((x, right));
        x = right + COLUMN_GAP;
    }
    (columns, tallest)
}

/// The edges that are kept, and where they lead from each box.
fn acyclic(count: usize, edges: &[(usize, usize)]) -> (Vec<usize>, Vec<BTreeSet<usize>>) {
    let mut leads_to = vec![BTreeSet::new(); count];
    let mut kept = Vec::new();
    for (index, &(from, to)) in edges.iter().enumerate() {
        if !reaches(&leads_to, to, from) && leads_to[from].insert(to) {
            kept.push(index);
        }
    }
    (kept, leads_to)
}

fn reaches(leads_to: &[BTreeSet<usize>], from: usize, to: usize) -> bool {
    let (mut seen, mut open) = (BTreeSet::from([from]), vec![from]);
    while let Some(next) = open.pop() {
        open.extend(leads_to[next].iter().filter(|later| seen.insert(**later)));
    }
    seen.contains(&to)
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn implied_and_circular_edges_are_left_out() {
        let (sizes, edges) = ([(50, 20); 3], [(0, 1), (0, 2), (1, 2), (2, 0), (0, 1)]);
        let drawn = |layers: Layers| layers.arrows.iter().map(|arrow| arrow.edge).collect::<BTreeSet<_>>();
        assert_eq!(
            (drawn(arrange(&sizes, &edges)), drawn(arrange_all(&sizes, &edges))),
            ([0, 2].into(), [0, 1, 2].into())
        );
    }

    #[test]
    fn no_arrow_passes_through_a_box() {
        let mut random = ChaCha8Rng::seed_from_u64(7);
        for _ in 0..200 {
            let sizes: Vec<_> = (0..9).map(|_| (random.random_range(40..200), random.random_range(20..120))).collect();
            let edges: Vec<_> = (0..12).map(|_| (random.random_range(0..9), random.random_range(0..9))).collect();
            let layers = arrange(&sizes, &edges);
            for arrow in &layers.arrows {
                assert!(arrow.stretches.is_sorted_by(|a, b| a.1 < b.0));
                for (left, right, y) in &arrow.stretches {
                    let is_hit = |rect: &Rect| {
                        (rect.y..=rect.y + rect.height).contains(y) && *left < rect.x + rect.width && *right > rect.x
                    };
                    assert!(!layers.boxes.iter().any(is_hit), "{sizes:?} {edges:?}");
                }
            }
        }
    }
}
