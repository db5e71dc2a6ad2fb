//! Derives what a job has read and written, under the names that other tools would give those.

use std::collections::BTreeMap;

use chrono::Utc;

use super::attempt::Attempt;
use crate::model::error::{Error, Result};
use crate::model::lineage::name::Name;
use crate::model::lineage::observation::{Derived, Details, Field};
use crate::model::lineage::wiring::Wiring;
use crate::model::table::TableName;
use crate::sql::lineage::tracer::{Described, Findings};
use crate::sql::script::Statement;
use crate::sql::tables::touched;
use crate::warehouse::catalog;
use crate::warehouse::connection::Connection;

/// Gives the tables of one warehouse their names, and keeps their columns.
pub struct Namer<'a> {
    attempt: &'a Attempt,
    pub details: BTreeMap<Name, Details>,
}

impl<'a> Namer<'a> {
    pub fn new(attempt: &'a Attempt) -> Self {
        Self { attempt, details: BTreeMap::new() }
    }

    pub fn table(&mut self, warehouse: &mut dyn Connection, table: &TableName) -> Result<Name> {
        let (order, (described, columns)) = (&self.attempt.order, catalog::describe(warehouse, table)?);
        let name = Name::of_table(&order.address()?, &described.name, &order.project_dir);
        let fields = columns.into_iter().map(|column| Field {
            name: column.name,
            kind: Some(column.declared),
            description: None,
        });
        self.details.insert(
            name.clone(),
            Details {
                fields: fields.collect(),
                own: Some(order.warehouse()?.connection.clone()),
                is_view: described.view.is_some(),
                ..Details::default()
            },
        );
        Ok(name)
    }

    pub fn job(&self) -> &str {
        &self.attempt.order.job
    }

    pub fn file(&self, shown: &str) -> Name {
        Name::of_file(&self.attempt.reporter.mask.apply(shown))
    }

    pub fn conclude(self, wiring: &Wiring) -> Option<Box<Derived>> {
        Some(
            Derived {
                wiring: wiring.pack(),
                details: self.details.into_iter().collect(),
                committed_at: Some(Utc::now().into()),
            }
            .into(),
        )
    }
}

pub fn follow(findings: &mut Findings, warehouse: &mut dyn Connection, statement: &Statement) -> Result<()> {
    let mut failure: Option<Error> = None;
    findings.add(statement, &mut |table| {
        catalog::describe(warehouse, table).map(|(described, _)| described).unwrap_or_else(|error| {
            failure.get_or_insert(error);
            Described { name: table.clone(), columns: Vec::new(), view: None }
        })
    });
    // SQLite's transaction goes on after an error, and the statement itself will give the better one.
    failure.filter(|_| !warehouse.dialect().keeps_times_as_text()).map_or(Ok(()), Err)
}

/// With the tables that the job declares, whose columns are then unknown.
pub fn of_script(
    attempt: &Attempt,
    warehouse: &mut dyn Connection,
    statements: &[Statement],
    findings: Findings,
) -> Result<Option<Box<Derived>>> {
    let (mut wiring, seen) = (findings.finish(), touched(statements.iter().map(|statement| statement.text.as_str())));
    let declared = |all: &[TableName], seen: &[TableName]| {
        all.iter().filter(|table| !seen.contains(table)).cloned().collect::<Vec<_>>()
    };
    wiring.inputs.extend(declared(&attempt.order.reads, &seen.reads));
    wiring.outputs.extend(declared(&attempt.order.writes, &seen.writes));
    let (mut namer, mut names) = (Namer::new(attempt), BTreeMap::new());
    for (table, _) in wiring.ends() {
        names.insert(table, namer.table(warehouse, table)?);
    }
    Ok(namer.conclude(&wiring.map(|table| names.get(table).cloned())))
}

/// Only what the job declares is known.
pub fn of_command(attempt: &Attempt) -> Option<Box<Derived>> {
    let (order, mut namer) = (&attempt.order, Namer::new(attempt));
    let [inputs, outputs] = [&order.reads, &order.writes].map(|tables| tables.iter().cloned().collect());
    let own = |connection: &String| Details { own: Some(connection.clone()), ..Details::default() };
    namer.details.extend(order.datasets.values().map(|(connection, name)| (name.clone(), own(connection))));
    namer.conclude(
        &Wiring { inputs, outputs, ..Wiring::default() }.map(|table| Some(order.datasets.get(table)?.1.clone())),
    )
}

/// Each file from where it was to where it is.
pub fn of_copies<'a>(attempt: &Attempt, copies: impl Iterator<Item = [&'a str; 2]>) -> Option<Box<Derived>> {
    let (namer, mut wiring) = (Namer::new(attempt), Wiring::default());
    for [from, to] in copies.map(|ends| ends.map(|end| namer.file(end))) {
        wiring.inputs.insert(from.clone());
        wiring.outputs.insert(to.clone());
        wiring.replaced.insert(to.clone());
        wiring.copies.insert((from, to));
    }
    namer.conclude(&wiring)
}
