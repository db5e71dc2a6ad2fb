//! A load's lineage: through its queries to its files' columns, and through its lookups to their dimensions.

use std::collections::BTreeMap;

use super::query::ROWS;
use super::source::Source;
use crate::model::column::{ColumnType, column_name};
use crate::model::definition::load::Load;
use crate::model::definition::target::{Mode, TableTarget};
use crate::model::error::Result;
use crate::model::lineage::name::Name;
use crate::model::lineage::observation::{Derived, Details, Field};
use crate::model::lineage::wiring::{Origin, Wiring};
use crate::model::table::TableName;
use crate::runner::attempt::Attempt;
use crate::runner::lineage::Namer;
use crate::sql::lineage::statements::of_query;
use crate::sql::lineage::tracer::Described;
use crate::sql::query::parse_query;
use crate::warehouse::connection::Connection;
use crate::warehouse::load::blueprint::PATH;
use crate::warehouse::load::shape::Shape;

/// The files of one source are alike, so columns are linked to only so many.
const MOST_LINKED_FILES: usize = 50;

type Origins = BTreeMap<String, Vec<Origin>>;

pub struct Inflow<'a> {
    namer: Namer<'a>,
    /// Each source's columns in their order, and where they come from.
    sources: BTreeMap<TableName, (Vec<String>, Origins)>,
    wiring: Wiring,
}

impl<'a> Inflow<'a> {
    pub fn new(attempt: &'a Attempt, sources: &[Source]) -> Self {
        let mut inflow = Self { namer: Namer::new(attempt), sources: BTreeMap::new(), wiring: Wiring::default() };
        for source in sources {
            let names: Vec<String> = source.columns().map(|(name, _)| name.to_owned()).collect();
            let origins = match source.wiring() {
                Some(wiring) => inflow.add_query(wiring),
                None => inflow.add_files(source),
            };
            inflow.sources.insert(source.name().into(), (names, origins));
        }
        inflow
    }

    fn add_files(&mut self, source: &Source) -> Origins {
        let name = |origin: &str| match origin.strip_prefix("command:") {
            Some(source) => Name::new("command", format!("{}.{source}", self.namer.job())),
            None => self.namer.file(origin),
        };
        let mut files: Vec<Name> = source.origins().map(name).collect();
        self.wiring.inputs.extend(files.clone());
        files.truncate(MOST_LINKED_FILES);
        let fields: Vec<Field> = source.columns().map(|(name, kind)| field(name, kind)).collect();
        self.namer
            .details
            .extend(files.iter().map(|name| (name.clone(), Details { fields: fields.clone(), ..Details::default() })));
        let in_files = |name: &String| files.iter().map(|file| Origin::Column(file.clone(), name.clone())).collect();
        fields.iter().map(|field| (field.name.clone(), in_files(&field.name))).collect()
    }

    fn add_query(&mut self, wiring: &Wiring) -> Origins {
        self.wiring.inputs.extend(wiring.inputs.iter().cloned());
        self.wiring.gaps.extend(wiring.gaps.iter().cloned());
        let mut origins = Origins::new();
        wiring
            .links
            .iter()
            .for_each(|(_, column, origin)| origins.entry(column_name(column)).or_default().push(origin.clone()));
        origins
    }

    pub fn into_file(mut self, load: &Load, columns: &[(String, ColumnType)], shown: &str) -> Option<Box<Derived>> {
        let file = self.namer.file(shown);
        self.add_output(&file, true);
        for (name, origins) in self.trace(load, None, columns.iter().map(|(name, _)| name)) {
            self.wiring.link(&file, &name, origins);
        }
        let fields = columns.iter().map(|(name, kind)| field(name, Some(*kind))).collect();
        self.namer.details.insert(file, Details { fields, ..Details::default() });
        self.conclude()
    }

    pub fn add_table(&mut self, warehouse: &mut dyn Connection, load: &Load, shape: &Shape<'_>) -> Result<()> {
        let (target, names) = (shape.target, shape.incoming.iter().map(|column| &column.name));
        let table = self.namer.table(warehouse, &target.table())?;
        self.add_output(&table, target.mode == Mode::Replace && target.slice.is_none());
        let mut given = if target.mode.needs_a_source() {
            self.trace(load, Some(target), names)
        } else {
            names.map(|name| (name.clone(), Vec::new())).collect()
        };
        if let Some(facts) = &target.of {
            self.wiring.inputs.insert(self.namer.table(warehouse, &facts.as_str().into())?);
        }
        for (name, of, column) in shape.origins() {
            let of = self.namer.table(warehouse, of)?;
            given.entry(name.clone()).or_default().push(Origin::Column(of.clone(), column.clone()));
            self.wiring.inputs.insert(of);
        }
        let of = |given: &Origins, columns: &mut dyn Iterator<Item = &str>| {
            columns.filter_map(|column| given.get(column)).flatten().cloned().collect::<Vec<_>>()
        };
        for (lookup, (surrogate, into)) in target.lookups.iter().zip(shape.surrogates()) {
            let dimension = self.namer.table(warehouse, &lookup.dimension.as_str().into())?;
            let sought = of(&given, &mut lookup.on.keys().map(AsRef::as_ref));
            given.insert(into, [sought, vec![Origin::Column(dimension.clone(), surrogate)]].concat());
            self.wiring.inputs.insert(dimension);
        }
        let (own, surrogate) = (&target.own_columns, target.surrogate());
        let (dated, nodes) = (
            of(&given, &mut target.effective.as_deref().into_iter()),
            of(&given, &mut target.key.iter().chain(&target.parent).map(AsRef::as_ref)),
        );
        let mut made: Vec<(&str, Vec<Origin>)> = own.names().map(|name| (name, Vec::new())).collect();
        match target.mode {
            Mode::Dimension | Mode::Bridge => {
                given.extend([&own.valid_from, &own.valid_to].map(|name| (name.to_string(), dated.clone())));
                made.extend([&*surrogate, target.weight()].map(|name| (name, Vec::new())));
            }
            Mode::Hierarchy => {
                given.extend(PATH.into_iter().chain(["depth"]).map(|name| (name.to_owned(), nodes.clone())))
            }
            _ => made.retain(|(name, _)| ![&*own.valid_from, &own.valid_to, &own.is_current].contains(name)),
        }
        made.into_iter().for_each(|(name, origins)| _ = given.entry(name.to_owned()).or_insert(origins));
        for field in &self.namer.details[&table].fields {
            given.remove(&field.name).into_iter().for_each(|origins| self.wiring.link(&table, &field.name, origins));
        }
        Ok(())
    }

    pub fn conclude(self) -> Option<Box<Derived>> {
        self.namer.conclude(&self.wiring)
    }

    /// Of the columns that the load's query gives, or a table's own query over that.
    fn trace<'b>(&self, load: &Load, target: Option<&TableTarget>, names: impl Iterator<Item = &'b String>) -> Origins {
        let whole = || format!("select * from \"{}\"", self.sources.keys().next().map_or("", TableName::as_str));
        let tidy = |text: &str| parse_query(text).map_or(text.to_owned(), |query| query.to_string());
        let rows = load.query.clone().unwrap_or_else(whole);
        let part = target
            .and_then(|target| target.query.as_deref())
            .map(|part| format!("with \"{ROWS}\" as ({}) select * from ({}) as part", tidy(&rows), tidy(part)));
        let (wiring, _) = of_query(&part.unwrap_or(rows), &TableName::from(""), &mut |table| Described {
            name: table.clone(),
            columns: self.sources.get(table).map(|(columns, _)| columns.clone()).unwrap_or_default(),
            view: None,
        });
        let in_files = |origin: &Origin<TableName>| match origin {
            Origin::Column(source, column)
                if let Some(own) = self.sources.get(source).and_then(|(_, all)| all.get(column)) =>
            {
                own.clone()
            }
            Origin::Job => vec![Origin::Job],
            _ => vec![Origin::Unknown],
        };
        let column = |name: &String| {
            let own = wiring
                .links
                .iter()
                .filter(|(_, column, _)| column_name(column) == *name)
                .flat_map(|(_, _, origin)| in_files(origin));
            (name.clone(), Some(own.collect::<Vec<_>>()).filter(|own| !own.is_empty()).unwrap_or(vec![Origin::Unknown]))
        };
        names.map(column).collect()
    }

    fn add_output(&mut self, output: &Name, is_replaced: bool) {
        self.wiring.outputs.insert(output.clone());
        self.wiring.traced.insert(output.clone());
        self.wiring.replaced.extend(is_replaced.then(|| output.clone()));
    }
}

fn field(name: &str, kind: Option<ColumnType>) -> Field {
    Field { name: name.to_owned(), kind: kind.map(|kind| kind.to_string()), description: None }
}
