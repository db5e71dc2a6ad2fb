//! Adds dimensions' surrogate keys to the staged rows.

use chrono::NaiveDate;

use super::shape::{Join, Shape, UNKNOWN_MEMBER, find};
use super::stage::{self, Reject, STAGE};
use crate::model::column::ColumnType;
use crate::model::definition::load::Missing;
use crate::model::error::{Error, Result};
use crate::warehouse::connection::{Connection, Row};
use crate::warehouse::dialect::{Dialect, quote, quote_table};

/// Gives the number of rows that were rejected for want of a member.
pub fn resolve(
    warehouse: &mut dyn Connection,
    shape: &Shape<'_>,
    business_date: NaiveDate,
    reject: &mut Reject<'_>,
) -> Result<i64> {
    if shape.joins.is_empty() {
        return Ok(0);
    }
    let dialect = warehouse.dialect();
    let (mut keys, mut joins) = (String::new(), Vec::new());
    for (index, join) in shape.joins.iter().enumerate() {
        let alias = format!("d{index}");
        let found = format!("{alias}.{}", quote(&join.surrogate));
        let key = if join.lookup.missing == Missing::Unknown {
            format!("coalesce({found}, {UNKNOWN_MEMBER})")
        } else {
            found
        };
        keys += &format!(", {key} as {}", quote(&join.into));
        joins.push(format!(
            "left join {} {alias} on {}",
            quote_table(&join.table),
            condition(dialect, shape, join, &alias, business_date)
        ));
    }

    stage::prepare_for_joins(warehouse, STAGE, &[])?;
    let before = warehouse.count(STAGE)?;
    if stage::replace(warehouse, &format!("select s.*{keys} from {STAGE} s {}", joins.join(" ")))? != before {
        let tables: Vec<&str> = shape.joins.iter().map(|join| join.table.as_str()).collect();
        return Err(Error::invalid(format!(
            "a row matches more than one member of {}; `on` must cover the dimension's whole key",
            tables.join(" or ")
        ))
        .quoting_nothing());
    }

    let mut rejected = 0;
    for join in shape.joins.iter().filter(|join| join.lookup.missing == Missing::Reject) {
        let sought = |name: &str| join.lookup.on.keys().chain(&join.lookup.as_of).any(|used| **used == *name);
        let reason = |names: &[String], row: &Row| {
            let values = names.iter().map(String::as_str).zip(row).filter(|(name, _)| sought(name));
            Error::invalid(format!("{} has no member for {}", join.table, stage::describe(values)))
                .or_discreetly(format!("{} has no member for a row", join.table))
        };
        rejected += stage::reject_where(warehouse, &format!("{} is null", quote(&join.into)), &reason, reject)?;
    }
    Ok(rejected)
}

fn condition(dialect: Dialect, shape: &Shape<'_>, join: &Join<'_>, alias: &str, business_date: NaiveDate) -> String {
    let mut terms: Vec<String> =
        join.lookup.on.iter().map(|(ours, theirs)| format!("{alias}.{} = s.{}", quote(theirs), quote(ours))).collect();
    if let Some(as_of) = &join.lookup.as_of {
        let (time, kind) = match find(&shape.incoming, as_of).and_then(|column| column.kind) {
            Some(kind) => (format!("s.{}", quote(as_of)), kind),
            None => (dialect.date(business_date), ColumnType::Date),
        };
        let time = dialect.time_as(time, kind, find(&join.columns, "valid_from").and_then(|column| column.kind));
        terms.push(format!("{alias}.valid_from <= {time} and ({alias}.valid_to is null or {time} < {alias}.valid_to)"));
    } else if find(&join.columns, "is_current").is_some() {
        terms.push(format!("{alias}.is_current"));
    }
    terms.join(" and ")
}
