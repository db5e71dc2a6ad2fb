//! What one version of a job reads and writes, down to columns.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::name::Name;

/// All of it is sets, so the parts that a run's events give add up to the same in any order. `D` names a dataset.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Wiring")]
pub struct Wiring<D: Ord = Name> {
    pub inputs: BTreeSet<D>,
    pub outputs: BTreeSet<D>,
    /// An output, one of its columns, and where that comes from.
    pub links: BTreeSet<(D, String, Origin<D>)>,
    /// An input, and the output that is a copy of it and of nothing else.
    pub copies: BTreeSet<(D, D)>,
    /// The outputs of which every column that is written has a link.
    pub traced: BTreeSet<D>,
    /// The outputs that keep none of their earlier rows.
    pub replaced: BTreeSet<D>,
    /// The outputs that it drops. Unless it also replaces them, it has loaded nothing.
    pub dropped: BTreeSet<D>,
    /// What could not be followed, in words.
    pub gaps: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ColumnOrigin")]
pub enum Origin<D = Name> {
    Column(D, String),
    /// The job makes it, as it does a constant or a count of rows.
    Job,
    Unknown,
}

/// As it is stored and reported: each dataset is named once, and referred to by its place from 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PackedWiring {
    datasets: Vec<Name>,
    wiring: Wiring<usize>,
}

impl<D: Ord> Default for Wiring<D> {
    fn default() -> Self {
        let (inputs, outputs, links, copies, traced, replaced, dropped, gaps) = Default::default();
        Self { inputs, outputs, links, copies, traced, replaced, dropped, gaps }
    }
}

impl<D: Ord + Clone> Wiring<D> {
    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty() && self.outputs.is_empty() && self.gaps.is_empty()
    }

    pub fn side(&self, is_output: bool) -> &BTreeSet<D> {
        if is_output { &self.outputs } else { &self.inputs }
    }

    /// Each input and each output, and which of the two it is.
    pub fn ends(&self) -> impl Iterator<Item = (&D, bool)> {
        [false, true]
            .into_iter()
            .flat_map(|is_output| self.side(is_output).iter().map(move |dataset| (dataset, is_output)))
    }

    /// The inputs behind an output, or the outputs of an input.
    pub fn across(&self, dataset: &D, is_output: bool) -> Vec<&D> {
        let paired = self.copies.iter().map(|(from, to)| if is_output { (to, from) } else { (from, to) });
        if self.copies.is_empty() {
            self.side(!is_output).iter().collect()
        } else {
            paired.filter(|(near, _)| *near == dataset).map(|(_, far)| far).collect()
        }
    }

    pub fn add(&mut self, other: Self) {
        self.inputs.extend(other.inputs);
        self.outputs.extend(other.outputs);
        self.links.extend(other.links);
        self.copies.extend(other.copies);
        self.traced.extend(other.traced);
        self.replaced.extend(other.replaced);
        self.dropped.extend(other.dropped);
        self.gaps.extend(other.gaps);
    }

    /// With no origins, the job makes it.
    pub fn link(&mut self, output: &D, column: &str, origins: impl IntoIterator<Item = Origin<D>>) {
        let mut origins = origins.into_iter().peekable();
        let own = origins.peek().is_none().then_some(Origin::Job);
        self.links.extend(origins.chain(own).map(|origin| (output.clone(), column.to_owned(), origin)));
    }

    /// Empty for a column that this job does not write.
    pub fn origins(&self, output: &D, column: &str) -> Vec<Origin<D>> {
        if let Some((original, _)) = self.copies.iter().find(|(_, copy)| copy == output) {
            return vec![Origin::Column(original.clone(), column.to_owned())];
        }
        let own = self.links.iter().filter(|(to, name, _)| to == output && is_same_column(name, column));
        let origins: Vec<Origin<D>> = own.map(|(_, _, origin)| origin.clone()).collect();
        if origins.is_empty() && !self.traced.contains(output) { vec![Origin::Unknown] } else { origins }
    }

    /// Whether an input's column may go somewhere that the links do not say.
    pub fn has_unknown_columns(&self) -> bool {
        let is_told = |output: &D| self.traced.contains(output) || self.links.iter().any(|(own, ..)| own == output);
        self.copies.is_empty()
            && (!self.gaps.is_empty()
                || !self.outputs.iter().all(is_told)
                || self.links.iter().any(|link| link.2 == Origin::Unknown))
    }

    /// A dataset may become several, or none.
    pub fn map<E: Ord + Clone, I: IntoIterator<Item = E>>(&self, mut rename: impl FnMut(&D) -> I) -> Wiring<E> {
        let [inputs, outputs, traced, replaced, dropped] =
            [&self.inputs, &self.outputs, &self.traced, &self.replaced, &self.dropped]
                .map(|set| set.iter().flat_map(&mut rename).collect());
        let copies = self.copies.iter().flat_map(|(from, to)| rename(from).into_iter().zip(rename(to))).collect();
        let mut links = BTreeSet::new();
        for (output, column, origin) in &self.links {
            let origins: Vec<Origin<E>> = match origin {
                Origin::Column(dataset, name) => {
                    rename(dataset).into_iter().map(|dataset| Origin::Column(dataset, name.clone())).collect()
                }
                Origin::Job => vec![Origin::Job],
                Origin::Unknown => vec![Origin::Unknown],
            };
            for output in rename(output) {
                links.extend(origins.iter().map(|origin| (output.clone(), column.clone(), origin.clone())));
            }
        }
        Wiring { inputs, outputs, links, copies, traced, replaced, dropped, gaps: self.gaps.clone() }
    }
}

/// Tools spell one column in either case.
pub fn is_same_column(one: &str, other: &str) -> bool {
    one.eq_ignore_ascii_case(other)
}

impl Wiring {
    pub fn pack(&self) -> PackedWiring {
        let (mut datasets, mut places) = (Vec::new(), BTreeMap::new());
        let wiring = self.map(|name| {
            Some(*places.entry(name.clone()).or_insert_with(|| {
                datasets.push(name.clone());
                datasets.len() - 1
            }))
        });
        PackedWiring { datasets, wiring }
    }
}

impl PackedWiring {
    pub fn unpack(&self) -> Wiring {
        self.wiring.map(|place| self.datasets.get(*place).cloned())
    }
}
