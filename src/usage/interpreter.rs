//! What statements read of one warehouse. Each shape is parsed once.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use crate::model::table::TableName;
use crate::model::usage::inventory::{Finder, Inventory, is_internal};
use crate::model::usage::tally::ALL;
use crate::sql::lineage::reads::{Reads, add_reads};
use crate::sql::lineage::tracer::Described;
use crate::sql::shape::{disguised, shape, words};

const BYTES_REMEMBERED: usize = 12 << 20;
const LONGEST_NAME: usize = 200;

#[derive(Default)]
pub struct Meaning {
    pub reads: Reads,
    /// As it may be shown, if it could not be followed.
    pub unparsed: Option<String>,
    /// What it may have read: the tables that it then names, and those that another search path would give.
    pub doubtful: BTreeSet<TableName>,
}

pub struct Interpreter<'a> {
    finder: Finder<'a>,
    columns: HashSet<&'a str>,
    known: HashMap<String, Rc<Meaning>>,
    bytes: usize,
}

impl<'a> Interpreter<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let columns = inventory.tables.values().flat_map(|listed| &listed.columns).map(String::as_str).collect();
        Self { finder: Finder::new(inventory), columns, known: HashMap::new(), bytes: 0 }
    }

    pub fn meaning(&mut self, sql: &str) -> Rc<Meaning> {
        let shape = shape(sql);
        if let Some(known) = self.known.get(&shape) {
            return Rc::clone(known);
        }
        self.bytes += shape.len() + 500;
        if self.bytes > BYTES_REMEMBERED {
            (self.known, self.bytes) = Default::default();
        }
        let meaning = Rc::new(self.interpret(&shape));
        self.known.insert(shape, Rc::clone(&meaning));
        meaning
    }

    /// The name of a table that stands for nothing else, so that reading all of it needs no parsing.
    pub fn plain_table(&self, written: &TableName) -> Option<TableName> {
        let name = self.finder.find(written);
        let is_view = self.finder.inventory.tables.get(&name).is_some_and(|listed| listed.is_view);
        let has_a_namesake = self.finder.called(name.bare()).any(|other| *other != name);
        Some(name).filter(|name| !is_view && !has_a_namesake && !is_internal(name))
    }

    fn interpret(&self, shape: &str) -> Meaning {
        let (tables, mut reads, mut doubtful) = (&self.finder.inventory.tables, Reads::new(), BTreeSet::new());
        let is_whole = add_reads(&mut reads, shape, &mut |written| {
            let name = self.finder.find(written);
            doubtful.extend(self.finder.called(written.as_str()).filter(|other| **other != name).cloned());
            let listed = tables.get(&name).cloned().unwrap_or_default();
            Described { name, columns: listed.columns, view: listed.definition.filter(|_| listed.is_view) }
        });
        reads.retain(|table, _| !is_internal(table) && table.as_str().len() <= LONGEST_NAME && table.as_str() != ALL);
        reads.retain(|table, _| tables.contains_key(table) || self.finder.called(table.as_str()).next().is_none());
        // Any other word may be a literal in double quotes.
        for (table, columns) in &mut reads {
            columns.retain(|column| {
                column == ALL || tables.get(table).is_some_and(|listed| listed.columns.contains(column))
            });
        }
        let is_known = |word: &str| self.columns.contains(word) || self.finder.called(word).next().is_some();
        doubtful.extend((!is_whole).then(|| self.named_in(shape)).into_iter().flatten());
        Meaning { reads, unparsed: (!is_whole).then(|| disguised(shape, is_known)), doubtful }
    }

    /// With the tables behind the views among them.
    fn named_in(&self, shape: &str) -> BTreeSet<TableName> {
        let (mut open, mut found) = (vec![shape.to_lowercase()], BTreeSet::new());
        while let Some(text) = open.pop() {
            let new =
                words(&text).flat_map(|word| self.finder.called(word)).filter(|table| found.insert((*table).clone()));
            open.extend(
                new.filter_map(|table| Some(self.finder.inventory.tables[table].definition.as_ref()?.to_lowercase())),
            );
        }
        found
    }
}
