//! Where an environment is no longer as its releases left it.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::ddl::{Inspection, Migration};
use crate::model::listing::cell;
use crate::model::overrides::{Override, Overrides};
use crate::model::table::TableName;

/// `left` is what the last move found at its end. `loaded` has the missing tables whose loads have run since.
pub fn find(
    left: &BTreeMap<String, Inspection>,
    found: &BTreeMap<String, Inspection>,
    (migrations, loaded): (&BTreeMap<String, Migration>, &[TableName]),
    overrides: Overrides,
) -> Vec<String> {
    let mut drift = Vec::new();
    for (connection, now) in found {
        let strangers = now.applied.keys().filter(|name| {
            migrations.get(connection).is_none_or(|own| own.apply.iter().all(|script| script.name != **name))
        });
        drift.extend(
            strangers.map(|name| format!("`{connection}` has had {name}.sql, which this release does not have.")),
        );
        let was_reached = now.failure.is_none() || !now.pending.is_empty();
        let wanted =
            migrations.get(connection).into_iter().flat_map(|migration| &migration.tables).filter(|_| was_reached);
        let gone = wanted.filter(|table| {
            !now.before.contains_key(*table)
                && left.get(connection).is_some_and(|then| {
                    then.before.contains_key(*table) || (then.after.contains_key(*table) && loaded.contains(table))
                })
        });
        drift.extend(gone.map(|table| format!("The table or view {table} is gone.")));
        for (table, (then, columns)) in now
            .before
            .iter()
            .filter_map(|(table, columns)| Some((table, (left.get(connection)?.after.get(table)?, columns))))
        {
            for column in then.keys().chain(columns.keys()).collect::<BTreeSet<_>>() {
                drift.extend(match (then.get(column), columns.get(column)) {
                    (None, Some(declared)) => {
                        Some(format!("{table} has a column {column} ({declared}) that no release added."))
                    }
                    (Some(_), None) => Some(format!("{table} has lost its column {column}.")),
                    (Some(was), Some(is)) if was != is => {
                        Some(format!("{table}.{column} is {is}, and was left as {was}."))
                    }
                    _ => None,
                });
            }
        }
    }
    let overridden = overrides.0.into_iter().map(Override::redacted).map(
        |Override { kind, name, value, reason, set_by, .. }| {
            format!(
                "{set_by} has overridden the {} {name} with {}{}. It stays in force.",
                kind.noun(),
                super::hard_coded::shown(&name, &value),
                cell(reason.map(|why| format!(": {why}")))
            )
        },
    );
    drift.extend(overridden);
    drift
}
