//! Where each mart's data comes from: what writes its tables, and the batch whose starts it goes by.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::facts::Facts;
use crate::model::definition::batch::Batch;
use crate::model::definition::mart::Mart;
use crate::model::table::TableName;
use crate::model::template::is_template;

#[derive(Debug, Default)]
pub struct Supplies {
    /// For each table of a mart: the jobs that write it, and the batches around those.
    writers: HashMap<String, BTreeSet<String>>,
    carriers: HashMap<String, String>,
    /// The tables of marts that no job names.
    unnamed: BTreeSet<String>,
}

static NOBODY: BTreeSet<String> = BTreeSet::new();

impl Supplies {
    pub fn of(
        marts: &BTreeMap<String, Mart>,
        batches: &BTreeMap<String, Batch>,
        facts: &BTreeMap<String, Facts>,
    ) -> Self {
        let mut parents: HashMap<&str, Vec<&str>> = HashMap::new();
        for (name, batch) in batches {
            batch.steps.iter().for_each(|step| parents.entry(&step.run).or_default().push(name));
        }
        let with_batches_around = |names: Vec<&str>| {
            let (mut found, mut open) = (BTreeSet::new(), Vec::from_iter(names.into_iter().map(str::to_owned)));
            while let Some(name) = open.pop() {
                if found.insert(name.clone()) {
                    open.extend(parents.get(name.as_str()).into_iter().flatten().map(|parent| (*parent).to_owned()));
                }
            }
            found
        };
        // A name with a parameter in it could be any table, and is filed under no name.
        let mut jobs: HashMap<&str, Vec<&str>> = HashMap::new();
        for (job, table) in
            facts.iter().flat_map(|(job, facts)| facts.tables.writes.iter().map(move |table| (job, table)))
        {
            jobs.entry(if is_template(table.as_str()) { "" } else { table.identity() }).or_default().push(job);
        }
        let mut supplies = Self::default();
        for (name, mart) in marts {
            for table in mart.tables.iter().map(TableName::identity) {
                supplies.unnamed.extend((!jobs.contains_key(table)).then(|| table.to_owned()));
                let own = jobs.get(table).or(jobs.get("")).cloned().unwrap_or_default();
                supplies.writers.entry(table.to_owned()).or_insert_with(|| with_batches_around(own));
            }
            let starts_by_itself = |name: &String| batches.get(name).is_some_and(Batch::starts_by_itself);
            let carrier = match &mart.batch {
                Some(batch) if starts_by_itself(batch) => Some(batch.clone()),
                Some(batch) => {
                    with_batches_around(vec![batch]).into_iter().find(starts_by_itself).or(Some(batch.clone()))
                }
                None => {
                    let tables_of = |batch: &&String| {
                        mart.tables.iter().filter(|table| supplies.writers(table).contains(*batch)).count()
                    };
                    let candidates = mart.tables.iter().flat_map(|table| supplies.writers(table));
                    candidates.filter(|name| starts_by_itself(name)).rev().max_by_key(tables_of).cloned()
                }
            };
            supplies.carriers.extend(carrier.map(|carrier| (name.clone(), carrier)));
        }
        supplies
    }

    pub fn writers(&self, table: &TableName) -> &BTreeSet<String> {
        self.writers.get(table.identity()).unwrap_or(&NOBODY)
    }

    pub fn is_named_by_a_job(&self, table: &TableName) -> bool {
        !self.unnamed.contains(table.identity())
    }

    /// The mart's `batch`, or the one around it that starts by itself. With no `batch`, the one that starts by itself
    /// and writes most of its tables.
    pub fn carrier(&self, mart: &str) -> Option<&str> {
        self.carriers.get(mart).map(String::as_str)
    }
}
