//! PostgreSQL's counts of scans, and what they have gained between two readings.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::moment::Moment;
use crate::model::table::TableName;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counters {
    pub at: Moment,
    /// Resetting one table's counts sets this too, and a crash does not.
    pub reset_at: Option<Moment>,
    /// Totals of the whole database, which fall only when all its counts are reset. The first is of rows inserted.
    pub totals: Vec<i64>,
    /// By the OID of a table, an index or a partition: what it counts for, and its scans.
    pub scans: BTreeMap<i64, (TableName, i64)>,
    /// Backroom's own scans that had been committed and were not in the counts yet.
    pub unseen: BTreeMap<i64, i64>,
}

impl Counters {
    fn is_reset_since(&self, earlier: &Self) -> bool {
        let have_fallen = self.totals.iter().zip(&earlier.totals).any(|(now, then)| now < then);
        have_fallen || (self.reset_at != earlier.reset_at && earlier.totals.first() == Some(&0))
    }

    /// From when the gains are known in full.
    pub fn covers_from(&self, earlier: &Self) -> Moment {
        match self.reset_at.filter(|at| *at > earlier.at) {
            _ if !self.is_reset_since(earlier) => earlier.at,
            reset_at => reset_at.map_or(self.at, |at| at.min(self.at)),
        }
    }

    /// The names of which no earlier table, index or partition is left.
    pub fn rebuilt_since(&self, earlier: &Self) -> BTreeSet<TableName> {
        let kept: BTreeSet<_> =
            self.scans.iter().filter(|(oid, _)| earlier.scans.contains_key(oid)).map(|(_, (name, _))| name).collect();
        earlier.scans.values().map(|(name, _)| name).filter(|name| !kept.contains(name)).cloned().collect()
    }

    /// Without the scans in `own`, which Backroom has made meanwhile.
    pub fn gains(&mut self, earlier: &Self, own: &BTreeMap<i64, i64>) -> BTreeMap<TableName, i64> {
        let (is_reset, mut gains) = (self.is_reset_since(earlier), BTreeMap::new());
        for (oid, (name, scans)) in &self.scans {
            let before =
                earlier.scans.get(oid).map(|(_, before)| *before).filter(|before| !is_reset && before <= scans);
            let unseen = earlier.unseen.get(oid).filter(|_| before.is_some()).unwrap_or(&0);
            let gain = (scans - before.unwrap_or(0) - unseen).max(0) - own.get(oid).unwrap_or(&0);
            match gain {
                ..0 => drop(self.unseen.insert(*oid, -gain)),
                0 => {}
                _ => *gains.entry(name.clone()).or_default() += gain,
            }
        }
        gains
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(reset: Option<i64>, inserted: i64, scans: [i64; 2]) -> Counters {
        let moment = |second| chrono::DateTime::from_timestamp(second, 0).unwrap().into();
        let scans = (0..).zip(["a", "b"].map(TableName::from).into_iter().zip(scans)).collect();
        Counters { at: moment(0), reset_at: reset.map(moment), totals: vec![inserted], scans, unseen: BTreeMap::new() }
    }

    #[test]
    fn a_reset_of_everything_is_told_from_that_of_one_table() {
        let gains = |mut now: Counters| {
            now.gains(&reading(None, 50, [5, 9]), &BTreeMap::new()).into_values().collect::<Vec<_>>()
        };
        assert_eq!(gains(reading(None, 50, [6, 11])), [1, 2]);
        assert_eq!(gains(reading(Some(1), 0, [7, 2])), [7, 2]);
        assert_eq!(gains(reading(None, 0, [7, 2])), [7, 2]);
        assert_eq!(gains(reading(Some(1), 60, [7, 2])), [2, 2]);
    }

    #[test]
    fn own_scans_that_are_counted_late_are_left_out_once() {
        let [first, mut second, mut third, mut fourth] = [0, 0, 4, 5].map(|scans| reading(None, 1, [scans, 0]));
        assert_eq!(second.gains(&first, &[(0, 3)].into()), BTreeMap::new());
        assert_eq!(third.gains(&second, &BTreeMap::new())[&"a".into()], 1);
        assert_eq!(fourth.gains(&third, &BTreeMap::new())[&"a".into()], 1);
    }
}
