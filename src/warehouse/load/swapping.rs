//! A `replace` with `swap`: the new rows, and the old ones that stay, go into tables beside those that are being read.

use super::aside::{self, Aside};
use super::loader::{Loader, Slice, Swap};
use super::partitions::{self, Leaf};
use super::stage::STAGE;
use crate::model::error::{Error, Result};
use crate::warehouse::dialect::{quote, quote_table};

impl Loader<'_> {
    pub(super) fn begin_swap(&mut self, going: Slice) -> Result<()> {
        let quoted = &self.shape.quoted;
        self.changes.deleted =
            self.warehouse.number(&format!("select count(*) from {quoted} where {}", going.0), &going.1)?.unwrap_or(0);
        let is_whole = partitions::leaves(self.warehouse, quoted)?.is_none();
        let whole = is_whole.then(|| self.set_aside(None, 0, &going)).transpose()?;
        self.swap = Some(Swap { going, whole });
        Ok(())
    }

    pub(super) fn finish_swap(&mut self, Swap { going, whole }: Swap) -> Result<()> {
        let (mut asides, is_staged) = (Vec::from_iter(whole), self.staged.is_some());
        if asides.is_empty() {
            for (number, leaf) in self.concerned(&going)?.into_iter().enumerate() {
                let condition = leaf.condition.clone();
                asides.push(self.set_aside(Some(leaf), number, &going)?);
                is_staged.then(|| self.insert(&condition)).transpose()?;
            }
        } else if is_staged {
            self.insert("true")?;
        }
        self.check_slice(&Vec::from_iter(asides.iter().map(|aside| quote_table(&aside.table))))?;
        asides.iter().try_for_each(|aside| aside.finish(self.warehouse))?;
        if asides.is_empty() { Ok(()) } else { aside::swap(self.warehouse, &self.shape.quoted, &asides) }
    }

    /// With the old rows that stay. New ones go there from now on.
    fn set_aside(&mut self, leaf: Option<Leaf>, number: usize, (going, params): &Slice) -> Result<Aside> {
        let aside = Aside::create(self.warehouse, &self.shape.quoted, leaf, (self.order.batch_id, number))?;
        let (Aside { old, columns, .. }, new, alias) =
            (&aside, quote_table(&aside.table), quote(self.shape.table.bare()));
        self.warehouse.execute(
            &format!(
                "insert into {new} ({columns}) select {columns} from {old} as {alias} where ({going}\n) is not true"
            ),
            params,
        )?;
        self.destination = aside.table.clone();
        Ok(aside)
    }

    /// The partitions that lose or gain rows.
    fn concerned(&mut self, (going, params): &Slice) -> Result<Vec<Leaf>> {
        let (quoted, mut leaves) =
            (&self.shape.quoted, partitions::leaves(self.warehouse, &self.shape.quoted)?.unwrap_or_default());
        let mut names = self
            .warehouse
            .rows(&format!("select distinct tableoid::regclass::text from {quoted} where {going}"), params)?
            .concat();
        if self.staged.is_some() {
            let cases: Vec<String> = leaves
                .iter()
                .enumerate()
                .map(|(index, leaf)| format!("when {} then {index}", leaf.condition))
                .collect();
            let sql = format!("select distinct case when false then 0 {} end from {STAGE}", cases.join(" "));
            for index in self.warehouse.rows(&sql, &[])?.concat() {
                let lacking = || {
                    Error::invalid(format!("{} has no partition for some of the rows", self.shape.table))
                        .quoting_nothing()
                };
                names.push(Some(
                    leaves[index.and_then(|index| index.parse::<usize>().ok()).ok_or_else(lacking)?].name.clone(),
                ));
            }
        }
        leaves.retain(|leaf| names.contains(&Some(leaf.name.clone())));
        Ok(leaves)
    }
}
