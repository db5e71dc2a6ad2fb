//! Gives a partitioned PostgreSQL table the partitions that a load's rows need.

use super::shape::Shape;
use super::stage::STAGE;
use crate::crypto::digest::sha256;
use crate::model::column::ColumnType;
use crate::model::definition::target::Partition;
use crate::model::error::{Error, Result};
use crate::model::param::Param;
use crate::warehouse::connection::Connection;
use crate::warehouse::dialect::{literal, quote};

/// More than this is a column of wrong values rather than a long history.
const MOST_NEW: usize = 1000;

pub struct Leaf {
    /// As SQL writes it.
    pub name: String,
    /// `FOR VALUES …`
    pub bounds: String,
    /// True for the rows that belong in it.
    pub condition: String,
}

/// None for a table that is not partitioned.
pub fn leaves(warehouse: &mut dyn Connection, table: &str) -> Result<Option<Vec<Leaf>>> {
    let sql = "select c.oid::regclass::text, pg_get_expr(c.relpartbound, c.oid), coalesce(pg_get_partition_constraintdef(c.oid), 'true')
        from pg_inherits i join pg_class c on c.oid = i.inhrelid where i.inhparent = to_regclass($1::text) order by c.oid";
    let leaf = |row: Vec<Option<String>>| {
        let [name, bounds, condition] = [0, 1, 2].map(|index| row[index].clone().unwrap_or_default());
        Leaf { name, bounds, condition }
    };
    key_of(warehouse, table)?
        .map(|_| Ok(warehouse.rows(sql, &[Param::text(table)])?.into_iter().map(leaf).collect()))
        .transpose()
}

/// Before any row comes. A table that is split by a hash gets all of its partitions at once.
pub fn prepare(warehouse: &mut dyn Connection, shape: &Shape<'_>, partition: &Partition) -> Result<()> {
    let (wanted, found) = (partition.clause(), key_of(warehouse, &shape.quoted)?);
    let plain = |key: &str| key.replace('"', "").to_lowercase();
    if found.as_deref().map(plain) != Some(plain(&wanted)) {
        let found = found.map_or("not partitioned".to_owned(), |key| format!("partitioned by {key}"));
        return Err(Error::invalid(format!(
            "{} is {found}, and `partition` asks for {wanted}; a load never alters a table",
            shape.table
        ))
        .quoting_nothing());
    }
    let has_none = leaves(warehouse, &shape.quoted)?.is_some_and(|leaves| leaves.is_empty());
    let modulus = partition.hash.filter(|_| has_none).unwrap_or(0);
    (0..modulus).try_for_each(|remainder| {
        add(warehouse, shape, &format!("h{remainder}"), &format!("with (modulus {modulus}, remainder {remainder})"))
    })
}

/// For the staged rows that no partition takes.
pub fn add_ranges(warehouse: &mut dyn Connection, shape: &Shape<'_>, partition: &Partition) -> Result<()> {
    let (Some(range), column) = (partition.range.as_deref(), quote(&partition.by)) else { return Ok(()) };
    let (low, high, suffix) = match (shape.own.kind(&partition.by), range.parse::<u64>()) {
        (Some(ColumnType::Int | ColumnType::Decimal { .. }), Ok(width)) => (
            format!("floor(cast({column} as numeric) / {width}) * {width}"),
            format!("low + {width}"),
            "replace(low::text, '-', 'm')".to_owned(),
        ),
        (Some(kind), Err(_)) if kind.is_temporal() => {
            let (declared, clock) =
                (warehouse.dialect().declare(kind), if kind == ColumnType::Date { "::timestamp" } else { "" });
            let (length, name) = match range {
                "year" => ("1 year", "YYYY"),
                "quarter" => ("3 months", "YYYY\"q\"Q"),
                "month" => ("1 month", "YYYY_MM"),
                "week" => ("7 days", "YYYY_MM_DD"),
                _ => ("1 day", "YYYY_MM_DD"),
            };
            let low = format!("cast(date_trunc({}, {column}{clock}) as {declared})", literal(range));
            (low, format!("cast(low + interval '{length}' as {declared})"), format!("to_char(low, '{name}')"))
        }
        _ => {
            return Err(Error::invalid(
                "`partition.range` is a number for a column of numbers, and a period for one of dates or times",
            )
            .quoting_nothing());
        }
    };
    let taken: Vec<String> =
        leaves(warehouse, &shape.quoted)?.into_iter().flatten().map(|leaf| format!(" or {}", leaf.condition)).collect();
    let sql = format!(
        "select low::text as first, ({high})::text, {suffix} from (
            select {low} as low, array[min({column}), max({column})] as ends from {STAGE} where {column} is not null group by 1) as needed
         where exists (select from unnest(ends) as value ({column}) where not (false{})) order by low limit {}",
        taken.concat(),
        MOST_NEW + 1
    );
    let needed = warehouse.rows(&sql, &[])?;
    if needed.len() > MOST_NEW {
        let words = format!(
            "the rows need over {MOST_NEW} new partitions; check the values of `{}`, or take a longer `range`",
            partition.by
        );
        return Err(Error::invalid(words).quoting_nothing());
    }
    needed.into_iter().try_for_each(|row| {
        let [low, high, suffix] = [0, 1, 2].map(|index| row[index].clone().unwrap_or_default());
        add(warehouse, shape, &format!("p{suffix}"), &format!("from ({}) to ({})", literal(&low), literal(&high)))
    })
}

/// Made apart and then attached, which lets readers go on.
fn add(warehouse: &mut dyn Connection, shape: &Shape<'_>, suffix: &str, bounds: &str) -> Result<()> {
    let (bare, parent) = (shape.table.bare(), &shape.quoted);
    let stem = if bare.len() + suffix.len() < 63 {
        bare.to_owned()
    } else {
        format!("{}_{:.8}", &bare[..bare.floor_char_boundary(30)], sha256(bare))
    };
    let schema = warehouse.value(
        "select relnamespace::regnamespace::text from pg_class where oid = to_regclass($1::text)",
        &[Param::text(parent)],
    )?;
    let name = format!("{}.{}", schema.unwrap_or_default(), quote(&format!("{stem}_{suffix}")));
    let like = format!("like {parent} including defaults including constraints including generated including storage");
    let added = warehouse.run(&format!("create table {name} ({like})"));
    let added =
        added.and_then(|_| warehouse.run(&format!("alter table {parent} attach partition {name} for values {bounds}")));
    added.map(drop).map_err(|error| error.within(format!("cannot add the partition {name}")))
}

/// `RANGE (sold_on)`
fn key_of(warehouse: &mut dyn Connection, table: &str) -> Result<Option<String>> {
    warehouse.value("select pg_get_partkeydef(to_regclass($1::text))", &[Param::text(table)])
}
