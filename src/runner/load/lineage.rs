//! A load's lineage: through its query to its files' columns, and through its lookups to their dimensions.

use std::collections::BTreeMap;

use super::query::Query;
use super::source::Source;
use crate::model::column::{ColumnType, column_name};
use crate::model::definition::load::{Load, Mode, TableTarget};
use crate::model::error::Result;
use crate::model::lineage::name::Name;
use crate::model::lineage::observation::{Derived, Details, Field};
use crate::model::lineage::wiring::{Origin, Wiring};
use crate::model::table::TableName;
use crate::runner::attempt::Attempt;
use crate::runner::lineage::Namer;
use crate::sql::lineage::statements::of_query;
use crate::sql::lineage::tracer::Described;
use crate::warehouse::connection::Connection;

/// The files of one source are alike, so columns are linked to only so many.
const MOST_LINKED_FILES: usize = 50;

pub struct Inflow<'a> {
    namer: Namer<'a>,
    inputs: Vec<Name>,
    /// The query's.
    columns: Vec<(Field, Vec<Origin>)>,
}

impl<'a> Inflow<'a> {
    pub fn of(attempt: &'a Attempt, load: &Load, sources: &[Source], query: &Query) -> Self {
        let (mut namer, mut files) = (Namer::new(attempt), BTreeMap::<TableName, Vec<Name>>::new());
        let table_of = |source: &Source| TableName::from(source.name());
        for source in sources {
            let names: Vec<Name> = source.origins().map(|origin| namer.file(origin)).collect();
            let fields: Vec<Field> = source.columns().map(|(name, kind)| field(name, kind)).collect();
            let described = names
                .iter()
                .take(MOST_LINKED_FILES)
                .map(|name| (name.clone(), Details { fields: fields.clone(), ..Details::default() }));
            namer.details.extend(described);
            files.insert(table_of(source), names);
        }
        let (rows, whole) =
            (TableName::from(""), format!("select * from \"{}\"", sources.first().map_or("", Source::name)));
        let (wiring, _) = of_query(load.query.as_ref().unwrap_or(&whole), &rows, &mut |table| {
            let columns = sources.iter().filter(|source| table_of(source) == *table).flat_map(Source::columns);
            Described { name: table.clone(), columns: columns.map(|(name, _)| name.to_owned()).collect(), view: None }
        });
        let in_files = |origin: &Origin<TableName>| match origin {
            Origin::Column(source, column) if let Some(files) = files.get(source) => {
                files.iter().take(MOST_LINKED_FILES).map(|file| Origin::Column(file.clone(), column.clone())).collect()
            }
            Origin::Job => vec![Origin::Job],
            _ => vec![Origin::Unknown],
        };
        let column = |(name, kind): &(String, ColumnType)| {
            let own = wiring
                .links
                .iter()
                .filter(|(_, column, _)| column_name(column) == *name)
                .flat_map(|(_, _, origin)| in_files(origin));
            (
                field(name, Some(*kind)),
                Some(own.collect::<Vec<_>>()).filter(|own| !own.is_empty()).unwrap_or(vec![Origin::Unknown]),
            )
        };
        Self {
            columns: query.columns.iter().map(column).collect(),
            inputs: files.into_values().flatten().collect(),
            namer,
        }
    }

    pub fn into_file(mut self, shown: &str) -> Option<Box<Derived>> {
        let file = self.namer.file(shown);
        let mut wiring = self.wiring(&file, true);
        self.columns.iter().for_each(|(field, origins)| wiring.link(&file, &field.name, origins.clone()));
        self.namer.details.insert(
            file,
            Details { fields: self.columns.into_iter().map(|(field, _)| field).collect(), ..Details::default() },
        );
        self.namer.conclude(&wiring)
    }

    /// `keys` are the lookups' surrogates, each with the column that gets it.
    pub fn into_table(
        mut self,
        warehouse: &mut dyn Connection,
        target: &TableTarget,
        keys: &[(String, String)],
    ) -> Result<Option<Box<Derived>>> {
        let table = self.namer.table(warehouse, &target.table())?;
        let mut wiring = self.wiring(&table, target.mode == Mode::Replace && target.slice.is_none());
        let mut given: BTreeMap<&str, Vec<Origin>> =
            self.columns.iter().map(|(field, origins)| (field.name.as_str(), origins.clone())).collect();
        for (lookup, (surrogate, into)) in target.lookups.iter().zip(keys) {
            let dimension = self.namer.table(warehouse, &lookup.dimension.as_str().into())?;
            let sought = lookup.on.keys().filter_map(|column| given.get(&**column)).flatten().cloned();
            given.insert(into, sought.chain([Origin::Column(dimension.clone(), surrogate.clone())]).collect());
            wiring.inputs.insert(dimension);
        }
        let (surrogate, dated) =
            (target.surrogate(), target.effective.as_ref().and_then(|column| given.get(&**column)).cloned());
        given.extend(["batch_id", "updated_batch_id"].map(|own| (own, Vec::new())));
        if target.mode == Mode::Dimension {
            given.extend([&*surrogate, "is_current"].map(|own| (own, Vec::new())));
            given.extend(["valid_from", "valid_to"].map(|own| (own, dated.clone().unwrap_or_default())));
        }
        for field in &self.namer.details[&table].fields {
            given.remove(field.name.as_str()).into_iter().for_each(|origins| wiring.link(&table, &field.name, origins));
        }
        Ok(self.namer.conclude(&wiring))
    }

    fn wiring(&self, output: &Name, is_replaced: bool) -> Wiring {
        let only = |is_there: bool| is_there.then(|| output.clone()).into_iter().collect();
        Wiring {
            inputs: self.inputs.iter().cloned().collect(),
            outputs: only(true),
            traced: only(true),
            replaced: only(is_replaced),
            ..Wiring::default()
        }
    }
}

fn field(name: &str, kind: Option<ColumnType>) -> Field {
    Field { name: name.to_owned(), kind: kind.map(|kind| kind.to_string()), description: None }
}
