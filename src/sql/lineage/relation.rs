//! A table or a query's result as names and their origins, and the names that an expression can see.

use std::collections::BTreeSet;

use sqlparser::ast::{Ident, NamedWindowDefinition, ObjectName};

use crate::model::lineage::wiring::Origin;
use crate::model::table::TableName;

pub const UNNAMED: &str = "?column?";

pub type Origins = BTreeSet<Origin<TableName>>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Relation {
    pub columns: Vec<(String, Origins)>,
    /// What gives it further columns, whose names and number are not known.
    pub open: Vec<Open>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Open {
    Table(TableName),
    /// Such as a function's arguments.
    Computed(Origins),
}

#[derive(Default)]
pub struct Scope<'a> {
    pub outer: Option<&'a Scope<'a>>,
    pub common_tables: Vec<(String, Relation)>,
    /// What `from` lists, by alias.
    pub named: Vec<(String, Relation)>,
    /// All of those, as `*` gives them.
    pub joined: Relation,
    /// Some dialects let a column use the ones before it.
    pub earlier: Vec<(String, Origins)>,
    pub windows: &'a [NamedWindowDefinition],
}

pub fn unknown() -> Origins {
    [Origin::Unknown].into()
}

pub fn word(name: &Ident) -> String {
    name.value.to_lowercase()
}

pub fn last_word(name: &ObjectName) -> String {
    name.0.last().and_then(|part| part.as_ident()).map(word).unwrap_or_default()
}

impl Relation {
    /// With no columns, they are not known.
    pub fn of_table(table: &TableName, columns: &[String]) -> Self {
        let own = |name: &String| (name.to_lowercase(), [Origin::Column(table.clone(), name.clone())].into());
        Self {
            columns: columns.iter().map(own).collect(),
            open: Vec::from_iter(columns.is_empty().then(|| Open::Table(table.clone()))),
        }
    }

    pub fn computed(origins: Origins) -> Self {
        Self { columns: Vec::new(), open: vec![Open::Computed(origins)] }
    }

    pub fn listed(&self, name: &str) -> Option<Origins> {
        find(&self.columns, name).cloned()
    }

    pub fn column(&self, name: &str) -> Option<Origins> {
        self.listed(name).or_else(|| match &self.open[..] {
            [] => None,
            [Open::Table(table)] => Some([Origin::Column(table.clone(), name.to_owned())].into()),
            [Open::Computed(origins)] => Some(origins.clone()),
            _ => Some(unknown()),
        })
    }

    pub fn at(&self, place: usize) -> Origins {
        match (&self.open[..], self.columns.get(place)) {
            ([], Some((_, origins))) => origins.clone(),
            ([Open::Computed(origins)], _) if self.columns.is_empty() => origins.clone(),
            _ => unknown(),
        }
    }

    pub fn everything(&self) -> Origins {
        let unlisted = self
            .open
            .iter()
            .flat_map(|open| if let Open::Computed(origins) = open { origins.clone() } else { unknown() });
        self.columns.iter().flat_map(|(_, origins)| origins.clone()).chain(unlisted).collect()
    }

    /// Gives its first columns other names.
    pub fn renamed(self, names: Vec<String>) -> Self {
        if names.is_empty() {
            return self;
        }
        let rest = self.columns.iter().skip(names.len()).filter(|_| self.open.is_empty()).cloned();
        Self {
            columns: names.iter().enumerate().map(|(place, name)| (name.clone(), self.at(place))).chain(rest).collect(),
            open: Vec::new(),
        }
    }

    /// As `union` does: by place, under this one's names.
    pub fn stacked(mut self, other: &Self, is_by_name: bool) -> Self {
        let is_lost = !self.open.is_empty();
        for (place, (name, origins)) in self.columns.iter_mut().enumerate() {
            origins.extend(match (is_by_name, is_lost) {
                (true, _) => other.column(name).unwrap_or_default(),
                (false, true) => unknown(),
                (false, false) => other.at(place),
            });
        }
        let own = other.columns.iter().filter(|(name, _)| is_by_name && find(&self.columns, name).is_none());
        self.columns.extend(own.cloned().collect::<Vec<_>>());
        self.open.extend(is_lost.then(|| Open::Computed(unknown())));
        self
    }

    /// As `join … using` does: the shared columns come once, and first.
    pub fn beside(self, other: Self, shared: &[String]) -> Self {
        let both = shared.iter().map(|name| {
            (name.clone(), [&self, &other].into_iter().filter_map(|side| side.column(name)).flatten().collect())
        });
        let mut columns: Vec<(String, Origins)> = both.collect();
        columns.extend(self.columns.into_iter().chain(other.columns).filter(|(name, _)| !shared.contains(name)));
        Self { columns, open: [self.open, other.open].concat() }
    }
}

impl<'a> Scope<'a> {
    pub fn within(outer: &'a Scope<'a>) -> Self {
        Self { outer: Some(outer), ..Self::default() }
    }

    pub fn common_table(&self, name: &str) -> Option<&Relation> {
        self.outwards().find_map(|scope| find(&scope.common_tables, name))
    }

    pub fn relation(&self, alias: &str) -> Option<&Relation> {
        self.outwards().find_map(|scope| find(&scope.named, alias))
    }

    /// A column that is known to be there.
    pub fn listed(&self, name: &str) -> Option<Origins> {
        self.outwards().find_map(|scope| scope.joined.listed(name).or_else(|| find(&scope.earlier, name).cloned()))
    }

    /// Also one that a table of unknown columns may have, or a whole row.
    pub fn column(&self, name: &str) -> Option<Origins> {
        let own = |scope: &Self| {
            scope
                .joined
                .listed(name)
                .or_else(|| find(&scope.earlier, name).cloned())
                .or_else(|| scope.joined.column(name))
        };
        self.outwards().find_map(own).or_else(|| self.relation(name).map(Relation::everything))
    }

    fn outwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.outer)
    }
}

fn find<'a, T>(all: &'a [(String, T)], name: &str) -> Option<&'a T> {
    all.iter().find(|(own, _)| own == name).map(|(_, found)| found)
}
