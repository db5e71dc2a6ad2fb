//! Rebuilds a table from a bag alone, and commits only if the table then gives back the bag's values.

use crate::archive::reading::Archive;
use crate::archive::tally::RowDigest;
use crate::model::error::{Error, Fault, Result};
use crate::model::name::hint;
use crate::model::receipt::Receipt;
use crate::model::report::{Counts, Outcome};
use crate::model::retention::Restore;
use crate::model::wording::count;
use crate::runner::attempt::{Attempt, Failure};
use crate::runner::transaction;
use crate::warehouse::connection::{Connection, TableColumn, names_of};
use crate::warehouse::dialect::{Dialect, quote_table};
use crate::warehouse::load::residue;
use crate::warehouse::writes::{self, Details, Terms};
use crate::warehouse::{ledger, structure};

pub fn run(attempt: &Attempt, restore: &Restore) -> Result<Outcome, Failure> {
    let (warehouse, table) = (&mut *transaction::connect(&attempt.order)?, &restore.table);
    if let Some(recorded) = ledger::committed(warehouse, &attempt.order)? {
        return Ok(recorded);
    }
    let archive = Archive::open(&attempt.locator().locate(&restore.archive)?, &restore.signers)?;
    let (package, keyring) = (&archive.package, attempt.keyring()?);
    let resource = match &restore.dimension {
        None => package.main(),
        Some(name) => {
            package.resources.iter().find(|resource| resource.table.identity() == name.identity()).ok_or_else(|| {
                Error::not_found(format!(
                    "the archive has no rows of {name}{}",
                    hint(name.as_str(), package.resources.iter().map(|resource| resource.table.as_str()))
                ))
            })?
        }
    };
    let origin = package.backroom.warehouse;
    let columns = resource.columns(origin);
    if let Some(recorded) = transaction::begin(warehouse, attempt)? {
        return Ok(recorded);
    }
    let mut expected = make_room(warehouse, restore, origin, &columns)?;
    let details = Details {
        terms: Terms { definition: format!("{} {}", package.name, resource.table), ..Terms::default() },
        ..Details::default()
    };
    let since = format!(
        "{0} and mode = 'restore' and sequence > (select coalesce(max(sequence), 0) from backroom_writes where {0} and mode = 'purge')",
        writes::on(table)
    );
    if let Some(earlier) = writes::matching(warehouse, &since)?
        .iter()
        .find(|earlier| expected.rows > 0 && earlier.details.terms.definition == details.terms.definition)
    {
        return Err(Error::conflict(format!(
            "batch {} has restored this archive into {table} already",
            earlier.batch_id
        ))
        .into());
    }
    writes::record(warehouse, &attempt.order, (table, "restore"), &details, 0)?;
    let imported = warehouse.import(table, origin, &columns, &mut |add| {
        archive
            .read_rows(resource, &keyring, &mut |record| {
                expected.add_values(record, &columns);
                add(record)
            })
            .map(drop)
    });
    let rows = imported.map_err(|error| match error.fault {
        Fault::Invalid if archive.is_encrypted() => Error::invalid(format!("{table} does not take the archive's rows, for a reason that may quote them; compare its types and keys with the archive's schema.sql")),
        Fault::Unavailable if error.message.contains("wrong key") => Error::unavailable("wrong key: the archive is encrypted to no key of this environment; give the recovery key with --identity"),
        _ => error,
    })?;
    if digest_of(warehouse, restore, &columns)? != expected {
        return Err(Error::conflict(format!("{table} would not keep every value as the archive has it, so nothing was restored; a number may be rounded or a time lose its offset. Make the table first, with `text` for such columns")).into());
    }
    if restore.dimension.is_none() {
        residue::forget(warehouse, table, package.backroom.batch_id)?;
    }
    let signed = archive
        .verification
        .signer
        .as_ref()
        .map_or("which is not signed".to_owned(), |signer| format!("signed by {signer}"));
    let outcome = Outcome {
        note: Some(format!("restored {} into {table} from {}, {signed}", count(rows, "row"), package.name)),
        counts: Counts { rows_read: rows, rows_written: rows, ..Counts::default() },
        receipt: Some(Receipt { restored: archive.verification.sha256.clone(), ..Receipt::default() }.into()),
        ..Outcome::default()
    };
    transaction::commit(warehouse, attempt, outcome)
}

/// Gives the digest of the rows that are there already.
fn make_room(
    warehouse: &mut dyn Connection,
    restore: &Restore,
    origin: Dialect,
    columns: &[TableColumn],
) -> Result<RowDigest> {
    let (table, is_postgres) = (&restore.table, warehouse.dialect() == Dialect::Postgres);
    let existing = warehouse.columns(table)?;
    if existing.is_empty() {
        structure::create(warehouse, table, origin, columns)?;
    } else if let Some(lacking) =
        columns.iter().find(|column| existing.iter().all(|own| !own.name.eq_ignore_ascii_case(&column.name)))
    {
        return Err(Error::conflict(format!(
            "the table {table} has no column `{}`; restore into a new table",
            lacking.name
        )));
    }
    if is_postgres {
        warehouse.run(&format!("lock table {} in share row exclusive mode", quote_table(table)))?;
        // In which SQLite keeps an instant that names no offset.
        warehouse.run("set local timezone = 'UTC'")?;
    }
    if !restore.append && warehouse.count(&format!("(select 1 from {} limit 1) as first", quote_table(table)))? > 0 {
        return Err(Error::conflict(format!(
            "the table {table} has rows already; name a new table, or add to them with --append"
        )));
    }
    digest_of(warehouse, restore, columns)
}

fn digest_of(warehouse: &mut dyn Connection, restore: &Restore, columns: &[TableColumn]) -> Result<RowDigest> {
    let (mut digest, sql) =
        (RowDigest::default(), format!("select {} from {}", names_of(columns), quote_table(&restore.table)));
    warehouse
        .export(&sql, &mut |record| {
            digest.add_values(record, columns);
            Ok(())
        })
        .map(|()| digest)
}
