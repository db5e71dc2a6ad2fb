//! Runs a source's query on its own connections, and keeps the rows for the load to read as they come.

use std::io::{BufWriter, Write};
use std::sync::{Arc, mpsc};

use super::source_file::{SourceFile, Stored};
use crate::files::spool::{Filler, Spool};
use crate::files::wrapping::{BUFFER_BYTES, cause_of};
use crate::model::connection::Address;
use crate::model::definition::source::LoadSource;
use crate::model::error::{Error, Result};
use crate::model::lineage::name::Name;
use crate::model::lineage::wiring::Wiring;
use crate::model::table::TableName;
use crate::runner::attempt::Attempt;
use crate::sql::lineage::statements::of_query;
use crate::sql::lineage::tracer::Described;
use crate::warehouse::catalog;
use crate::warehouse::connection::Connection;
use crate::warehouse::extraction::{self, Bound, Extraction};
use crate::warehouse::open::{Session, open};
use crate::warehouse::watermarks::Mark;

pub struct Unloading {
    pub file: SourceFile,
    /// Where the watermark is to be once these rows are loaded, if it moves.
    pub highest: Option<String>,
    /// From the tables that the query reads to its columns.
    pub wiring: Wiring,
}

/// Returns once every connection has its snapshot and its locks. Without `reads_rows` it only learns the columns.
pub fn start(
    attempt: &Arc<Attempt>,
    (name, source): (&str, &LoadSource),
    mark: Option<Mark>,
    reads_rows: bool,
) -> Result<Unloading> {
    let ((ready, started), attempt, source, origin) =
        (mpsc::channel(), Arc::clone(attempt), source.clone(), format!("query:{name}"));
    let lead = move |ready: &mpsc::Sender<Result<Unloading>>| {
        let (address, order) = (address_of(&attempt, &source)?, &attempt.order);
        let leader = &mut *connect(&attempt, &address, None)?;
        let Extraction { columns, mut ranges, snapshot, highest, remarks } =
            extraction::plan(leader, &source, &order.params, mark.as_ref())?;
        remarks
            .into_iter()
            .filter(|_| reads_rows)
            .for_each(|remark| attempt.reporter.log(format!("{origin}: {remark}")));
        let wiring = trace(leader, &source, &|table| Name::of_table(&address, table, &order.project_dir));
        ranges.retain(|_| reads_rows);
        let (spools, fillers): (Vec<_>, Vec<_>) =
            ranges.iter().map(|_| Spool::scratch(&attempt.workspace.folder)).collect::<Result<_>>()?;
        let (mut parts, (joined, all_joined)) = (ranges.iter().zip(fillers), mpsc::channel());
        let own = parts.next();
        std::thread::scope(|scope| {
            for (range, filler) in parts {
                let (joined, attempt, address, snapshot) = (joined.clone(), &attempt, &address, snapshot.as_deref());
                scope.spawn(move || {
                    let connection = connect(attempt, address, snapshot)
                        .and_then(|mut own| own.labels(&range.0, &range.1).map(|_| own));
                    let _ = { joined }.send(connection.as_ref().map(drop).map_err(Clone::clone));
                    connection.map(|mut connection| unload(&mut *connection, range, filler))
                });
            }
            drop(joined);
            all_joined.iter().collect::<Result<()>>()?;
            let _ = ready.send(Ok(Unloading {
                file: SourceFile::new(origin, Stored::Rows(spools, columns)),
                highest,
                wiring,
            }));
            own.into_iter().for_each(|(range, filler)| unload(leader, range, filler));
            Ok(())
        })
    };
    std::thread::spawn(move || lead(&ready).map_err(|error| drop(ready.send(Err(error)))));
    let started = started.recv().unwrap_or_else(|_| Err(Error::internal("the query has crashed")));
    started.map_err(|error| error.quoting_nothing().within(format!("the source `{name}`")))
}

fn address_of(attempt: &Attempt, source: &LoadSource) -> Result<Address> {
    let name = source.connection.as_deref().unwrap_or_default();
    let url = attempt
        .order
        .file_access
        .databases
        .get(name)
        .ok_or_else(|| Error::invalid(format!("the order has no connection `{name}`")))?;
    match Address::parse(url.expose(), &attempt.order.project_dir)? {
        Address::Sqlite(path) if !path.exists() => {
            Err(Error::unavailable(format!("the database {} does not exist", path.display())))
        }
        address => Ok(address),
    }
}

fn connect(attempt: &Attempt, address: &Address, snapshot: Option<&str>) -> Result<Box<dyn Connection>> {
    let mut connection =
        open(address, &Session { label: "backroom extract", timezone: &attempt.order.timezone, create: false })?;
    extraction::begin(&mut *connection, snapshot).map(|()| connection)
}

fn unload(connection: &mut dyn Connection, (sql, params): &Bound, mut filler: Filler) {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, &mut filler);
    let outcome = connection.unload(sql, params, &mut |record| out.write_all(record).map_err(cause_of));
    let outcome = outcome.and_then(|()| { out }.flush().map_err(cause_of));
    filler.end(outcome);
    let _ = connection.run("rollback");
}

fn trace(connection: &mut dyn Connection, source: &LoadSource, name: &dyn Fn(&TableName) -> Name) -> Wiring {
    let (wiring, _) =
        of_query(source.query.as_deref().unwrap_or_default().trim().trim_end_matches(';'), &"".into(), &mut |table| {
            let unknown = |_| Described { name: table.clone(), columns: Vec::new(), view: None };
            catalog::describe(connection, table).map_or_else(unknown, |(described, _)| described)
        });
    wiring.map(|table| Some(name(table)))
}
