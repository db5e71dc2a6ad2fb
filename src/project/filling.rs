//! Completes a load with what the rest of the project knows, so that an order needs nothing else.

use super::contents::Project;
use super::mappings;
use crate::model::definition::load::Load;
use crate::model::definition::source::LoadSource;
use crate::model::definition::target::{FactJoin, Lookup, Mode, TableTarget};
use crate::model::error::Result;
use crate::model::table::TableName;
use crate::model::{copybook, dates};

impl Project {
    pub fn filled_load(&self, load: &Load, mut fill: impl FnMut(&str) -> Result<String>) -> Result<Load> {
        let mut load = load.clone();
        load.tables_mut().iter_mut().for_each(|target| *target = self.completed(target));
        for (_, text) in load.templates() {
            *text = fill(text)?;
        }
        load.from.values_mut().for_each(|source| source.copybook_text = self.copybook_of(source));
        for conform in &mut load.conform {
            conform.codes = mappings::read(&self.snapshot, &conform.path())?;
        }
        for target in load.tables_mut() {
            let calendar = target.calendar.as_ref().and_then(|name| self.calendars.items.get(name));
            target.days_off = calendar.map_or(Vec::new(), |calendar| {
                dates::days(target).into_iter().flatten().filter(|day| !calendar.is_working(*day)).collect()
            });
        }
        Ok(load)
    }

    /// None for one that is no part of the project, and that a runner fetches as it does the data.
    pub fn copybook_of(&self, source: &LoadSource) -> Option<String> {
        let path = source.copybook.as_deref()?.trim_start_matches("./");
        let file = self.snapshot.files.get(path).or_else(|| self.snapshot.files.get(&format!("copybooks/{path}")))?;
        Some(copybook::text_of(&file.content))
    }

    /// With what the jobs of its dimensions and its facts say about those. Its templates are still in it.
    pub fn completed(&self, target: &TableTarget) -> TableTarget {
        let mut target = target.clone();
        target.lookups = target.lookups.iter().map(|lookup| self.completed_lookup(lookup)).collect();
        let facts = target.of.as_deref().map(TableName::from);
        let of_the_facts = self
            .jobs
            .items
            .values()
            .flat_map(|job| job.tables())
            .filter(|other| facts.as_ref().is_some_and(|facts| other.table().may_be(facts)));
        for lookup in of_the_facts
            .flat_map(|other| &other.lookups)
            .map(|lookup| self.completed_lookup(lookup))
            .filter(|lookup| !lookup.bridge)
        {
            let Some(surrogate) = lookup.surrogate else { continue };
            let column = lookup.into.unwrap_or(surrogate.clone());
            let name = column.trim_end_matches("_key").to_owned().into();
            if target.joins.iter().all(|join| join.column != column) {
                target.joins.push(FactJoin { name, dimension: lookup.dimension, column, surrogate });
            }
        }
        target
    }

    fn completed_lookup(&self, lookup: &Lookup) -> Lookup {
        let mut lookup = lookup.clone();
        if let Some(target) = self.dimension(&lookup.dimension.as_str().into()) {
            let is_named = !target.table.contains("{{") || target.surrogate.is_some();
            lookup.surrogate = lookup.surrogate.or(is_named.then(|| target.surrogate()));
            lookup.own_columns = lookup.own_columns.or(Some(target.own_columns.clone()));
            lookup.bridge |= target.mode == Mode::Bridge;
        }
        lookup
    }
}
