//! The rows of one table that a purge takes, as things stand.

use crate::archive::tally::Tally;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::order::Order;
use crate::model::receipt::Clearance;
use crate::model::retention::Horizon;
use crate::model::table::TableName;
use crate::warehouse::connection::{Connection, TableColumn, names_of};
use crate::warehouse::dialect::{quote, quote_table};
use crate::warehouse::expiry::{self, Age};
use crate::warehouse::holds::Holds;
use crate::warehouse::load::own::{Own, UNKNOWN_MEMBER};
use crate::warehouse::load::undo;
use crate::warehouse::references::References;
use crate::warehouse::{ledger, structure, writes};

pub struct Selection {
    pub table: TableName,
    /// With the column's name as the table spells it.
    pub horizon: Horizon,
    pub holds: Holds,
    columns: Vec<TableColumn>,
    own: Own,
    age: Age,
    in_use: String,
    is_pointed_to: bool,
}

impl Selection {
    pub fn of(
        warehouse: &mut dyn Connection,
        order: &Order,
        table: &TableName,
        horizon: &Horizon,
        references: &References,
    ) -> Result<Self> {
        let columns = warehouse.columns_of_existing(table)?;
        structure::ensure_plain(warehouse, table)?;
        let date_column = expiry::date_column(table, &columns, &horizon.date_column)?;
        let mut in_use = references.in_use(table);
        let last = if ledger::exists(warehouse)? {
            writes::latest(warehouse, table, "mode not in ('sql', 'purge', 'restore')")?
        } else {
            None
        };
        let own =
            Own::new(warehouse.dialect(), &last.map(|write| write.details.own).unwrap_or_default(), columns.clone());
        // A load would give such a member a new key, and facts that are still to come need the unknown one.
        if [&own.names.is_current, &own.names.valid_from, &own.names.valid_to].iter().all(|name| own.has(name)) {
            let keys = columns
                .iter()
                .filter(|column| column.primary)
                .map(|key| format!(" or cast({} as text) = '{UNKNOWN_MEMBER}'", quote(&key.name)));
            let is_open = own.names.open_end.as_ref().map_or(String::new(), |_| format!(" or {}", own.is_current("")));
            in_use = format!("({in_use} or {} is null{is_open}{})", own.to, keys.collect::<String>());
        }
        Ok(Self {
            table: table.clone(),
            age: Age::by(warehouse.dialect(), date_column, horizon.before, order.zone()?)
                .map_err(|error| error.within(table))?,
            horizon: Horizon { date_column: date_column.name.clone(), before: horizon.before },
            holds: Holds::on(warehouse, table)?,
            is_pointed_to: references.to(table).next().is_some(),
            columns,
            own,
            in_use,
        })
    }

    pub fn condition(&self) -> String {
        format!("({} and not {} and not {})", self.age.is_old, self.holds.condition(), self.in_use)
    }

    pub fn count(&self, warehouse: &mut dyn Connection) -> Result<Clearance> {
        let (Age { is_old, is_dated }, is_held) = (&self.age, self.holds.condition());
        let cases = [
            self.condition(),
            format!("{is_old} and {is_held}"),
            format!("{is_old} and not {is_held} and {}", self.in_use),
            format!("{is_dated} is not true"),
        ];
        let counts = cases.map(|case| format!("count(case when {case} then 1 end)")).join(", ");
        let found = warehouse
            .rows(&format!("select {counts} from {}", quote_table(&self.table)), &[])
            .map_err(|error| self.explain(error))?
            .concat();
        let [rows, held, in_use, undated] =
            [0, 1, 2, 3].map(|index| found[index].as_ref().and_then(|count| count.parse().ok()).unwrap_or(0));
        Ok(Clearance {
            table: self.table.clone(),
            rows,
            held,
            in_use,
            undated,
            digest: None,
            dropped_partitions: Vec::new(),
            cleared_batch_ids: Vec::new(),
        })
    }

    pub fn tally(&self, warehouse: &mut dyn Connection) -> Result<Tally> {
        let mut tally = Tally::new(&self.columns, None);
        let sql =
            format!("select {} from {} where {}", names_of(&self.columns), quote_table(&self.table), self.condition());
        warehouse
            .export(&sql, &mut |record| {
                tally.add(record);
                Ok(())
            })
            .map(|()| tally)
    }

    /// The table must be locked. The tally is of the very rows that have gone, so the caller can still roll back.
    pub fn delete(&self, warehouse: &mut dyn Connection, clearance: &mut Clearance) -> Result<Tally> {
        let (mut tally, condition, names) = (
            Tally::new(&self.columns, None).stamped_in(&self.columns, self.own.names.stamps()),
            self.condition(),
            names_of(&self.columns),
        );
        let mut add = |record: &[u8]| {
            tally.add(record);
            Ok(())
        };
        // A foreign key to the table would stop the drop.
        for partition in expiry::expired_partitions(warehouse, &self.table, &self.horizon)?
            .into_iter()
            .filter(|_| !self.is_pointed_to)
        {
            if warehouse.count(&format!("{partition} as {} where {condition} is not true", quote(self.table.bare())))?
                == 0
            {
                warehouse.export(&format!("select {names} from {partition}"), &mut add)?;
                clearance.dropped_partitions.push(partition);
            }
        }
        // Only now, since a drop keeps readers out until the commit.
        for partition in &clearance.dropped_partitions {
            warehouse.run(&format!("drop table {partition}"))?;
        }
        warehouse.export(
            &format!("delete from {} where {condition} returning {names}", quote_table(&self.table)),
            &mut add,
        )?;
        let held = self.batch_ids_held(warehouse)?;
        (clearance.rows, clearance.digest) = (tally.digest.rows, Some(tally.digest.hex()));
        clearance.cleared_batch_ids = tally.batch_ids.iter().filter(|id| !held.contains(id)).copied().collect();
        Ok(tally)
    }

    /// The loads that have lost rows can no longer be undone, nor those that have kept rows as old as these.
    pub fn clear_undo(&self, warehouse: &mut dyn Connection, order: &Order, gone: &Tally) -> Result<()> {
        let mut ids = Vec::from_iter(gone.batch_ids.iter().copied());
        if self.holds.0.is_empty() {
            ids.extend(undo::keepers_of_old_rows(warehouse, &self.table, &self.horizon, &self.own)?);
        }
        writes::give_up(warehouse, &self.table, ids, &format!("batch {} has purged some of its rows", order.batch_id))?;
        if gone.digest.rows > 0 { writes::note(warehouse, order, &self.table, "purge") } else { Ok(()) }
    }

    fn batch_ids_held(&self, warehouse: &mut dyn Connection) -> Result<Vec<BatchId>> {
        let mut held = Vec::new();
        for column in self
            .columns
            .iter()
            .filter(|column| !self.holds.0.is_empty() && self.own.names.stamps().contains(&column.name.as_str()))
        {
            let sql = format!(
                "select distinct cast({} as text) from {} where {}",
                column.name,
                quote_table(&self.table),
                self.holds.condition()
            );
            held.extend(
                warehouse.rows(&sql, &[])?.into_iter().flatten().flatten().filter_map(|id| id.parse::<BatchId>().ok()),
            );
        }
        Ok(held)
    }

    fn explain(&self, error: Error) -> Error {
        let names: Vec<String> = self.holds.0.iter().map(|(name, _)| format!("`{name}`")).collect();
        error.within(if names.is_empty() {
            self.table.to_string()
        } else {
            format!("{}, under the hold {}", self.table, names.join(" and "))
        })
    }
}
