//! Puts some rows of a table into an archive, with all that explains them, in each of its places.

use std::collections::BTreeMap;

use chrono::Utc;

use super::provenance;
use crate::archive::bag::{self, Bag};
use crate::archive::columnar;
use crate::archive::package::{About, FORMAT, Package, Resource};
use crate::archive::tally::{TOTALS, Tally};
use crate::archive::writing::{BagWriter, copy, plain_name};
use crate::crypto::recipients::Recipients;
use crate::files::file_path::FilePath;
use crate::model::copy_csv::record_of;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::retention::Packing;
use crate::model::table::TableName;
use crate::runner::attempt::Attempt;
use crate::warehouse::connection::{Connection, names_of};
use crate::warehouse::dialect::quote_table;
use crate::warehouse::references::References;
use crate::warehouse::{expiry, structure};

const ROWS_BETWEEN_REPORTS: i64 = 10_000;

pub struct Packer<'a> {
    attempt: &'a Attempt,
    packing: &'a Packing,
    places: Vec<FilePath>,
    recipients: Recipients,
}

pub struct Rows<'a> {
    pub table: &'a TableName,
    pub condition: &'a str,
    pub date_column: Option<&'a str>,
    pub in_words: String,
}

impl<'a> Packer<'a> {
    pub fn new(attempt: &'a Attempt, packing: &'a Packing) -> Result<Self> {
        let mut locator = attempt.locator();
        let places = packing.to.iter().map(|folder| locator.locate(folder)).collect::<Result<Vec<_>>>()?;
        Ok(Self { attempt, packing, places, recipients: Recipients::parse(&packing.recipients, None)? })
    }

    /// Each attempt has names of its own, since one that was given up may still be writing. The nonce keeps apart
    /// environments and projects that share a folder.
    pub fn copies(&self, table: &TableName, attempt: i32) -> Vec<FilePath> {
        let order = &self.attempt.order;
        let name = format!("{}-{}-{:.6}{attempt}", plain_name(table.identity()), order.batch_id, order.nonce);
        self.places.iter().map(|place| place.below(&name)).collect()
    }

    /// The warehouse must be in a transaction that sees one moment. A failure leaves nothing.
    pub fn pack(
        &self,
        warehouse: &mut dyn Connection,
        rows: &Rows<'_>,
        references: &References,
    ) -> Result<Vec<FilePath>> {
        let copies = self.copies(rows.table, self.attempt.order.attempt);
        let writer = BagWriter::new(&copies[0], &self.recipients)?;
        let written = self.fill(writer, &copies[0].name(), warehouse, rows, references).and_then(|()| {
            let first = Bag::at(&copies[0])?;
            copies[1..].iter().try_for_each(|other| Bag::at(other).and_then(|_| copy(&first, other)))
        });
        written.inspect_err(|_| self.discard(&copies))?;
        copies.iter().for_each(|copy| self.attempt.reporter.log(format!("wrote the archive {copy}")));
        Ok(copies)
    }

    /// Only for an archive of rows that are still in their table.
    pub fn discard(&self, copies: &[FilePath]) {
        for error in copies.iter().filter_map(|copy| bag::remove(copy).err()) {
            self.attempt.reporter.log(format!("an archive that is not needed is left behind: {error}"));
        }
    }

    /// Takes away what earlier attempts have left, except for these copies.
    pub fn tidy_up(&self, table: &TableName, kept: &[FilePath]) {
        let earlier = (1..self.attempt.order.attempt).map(|attempt| self.copies(table, attempt));
        earlier
            .filter(|copies| kept.iter().all(|kept| kept.address != copies[0].address))
            .for_each(|copies| self.discard(&copies));
    }

    fn fill(
        &self,
        mut writer: BagWriter,
        name: &str,
        warehouse: &mut dyn Connection,
        rows: &Rows<'_>,
        references: &References,
    ) -> Result<()> {
        let (order, mut parts, mut ddl) = (&self.attempt.order, Vec::<(Resource, Tally)>::new(), String::new());
        for (table, condition) in [(rows.table.clone(), rows.condition.to_owned())]
            .into_iter()
            .chain(references.parents(rows.table, rows.condition))
        {
            let (columns, is_own) = (warehouse.columns_of_existing(&table)?, parts.is_empty());
            let mut stem = plain_name(table.identity());
            while parts.iter().any(|(resource, _)| resource.name == stem) {
                stem.push('_');
            }
            let mut resource = Resource::new(&stem, if is_own { "rows" } else { "dimensions" }, &table, &columns);
            let mut tally = Tally::new(&columns, rows.date_column.filter(|_| is_own));
            let query = format!("select {} from {} where {condition}", names_of(&columns), quote_table(&table));
            writer.add_data(&resource.path, |write| {
                write(&record_of(columns.iter().map(|column| &column.name)))?;
                warehouse.export(&query, &mut |record| {
                    tally.add(record);
                    if is_own && tally.digest.rows % ROWS_BETWEEN_REPORTS == 0 {
                        self.attempt.found().counts.rows_read = tally.digest.rows;
                    }
                    write(record)
                })
            })?;
            resource.rows = tally.digest.rows;
            if self.packing.parquet {
                columnar::add(&mut writer, &mut resource, warehouse.dialect(), &mut |visit| {
                    warehouse.export(&query, visit)
                })?;
            }
            parts.push((resource, tally));
            ddl += &structure::ddl(warehouse, &table)?;
        }
        let totals: BTreeMap<_, _> = parts.iter().map(|(resource, tally)| (&resource.name, tally.totals())).collect();
        writer.add_data(TOTALS, |write| write(&serde_json::to_vec_pretty(&totals)?))?;
        writer.add_text("schema.sql", ddl.as_bytes())?;
        let batch_ids = parts.iter().flat_map(|(_, tally)| &tally.batch_ids).copied().collect();
        provenance::add(&mut writer, warehouse, self.attempt, &self.packing.papers, &batch_ids)?;

        let (created, own) = (Moment::from(Utc::now()), &parts[0].1);
        let (first_date, last_date) =
            expiry::days_of_instants(warehouse, (rows.table, rows.condition), rows.date_column, order.zone()?)?
                .unwrap_or(own.period());
        let backroom = About {
            format: FORMAT,
            project: self.packing.project.clone(),
            environment: order.environment.clone(),
            connection: order.warehouse()?.connection.clone(),
            warehouse: warehouse.dialect(),
            batch_id: order.batch_id,
            selection: rows.in_words.clone(),
            first_date,
            last_date,
            batch_ids: own.batch_ids.iter().copied().collect(),
            expires_on: self.packing.keep.after(created.date_in(order.zone()?)),
            recipients: self.recipients.0.clone(),
            custody: Vec::new(),
        };
        let resources = parts.into_iter().map(|(resource, _)| resource).collect();
        writer.seal(&Package { name: name.to_owned(), created, resources, backroom }, &self.packing.signing_key)
    }
}
