//! A dimension that keeps history.
//!
//! A key has at most one current version, and its versions never overlap. A change to a type 2 column closes the
//! current version and opens another, unless both have the same date, when it corrects it. A change to a type 1
//! column is written to every version of the key. In the SQL, `s` is the source's row and `t` the table's.

use chrono::{Days, NaiveDate, Utc};

use super::shape::{Shape, UNKNOWN_MEMBER, find};
use super::stage::{self, STAGE, assign, differ, list, same};
use super::undo::{self, Action};
use crate::model::batch_id::BatchId;
use crate::model::column::ColumnType;
use crate::model::error::{Error, Result};
use crate::model::param::Param;
use crate::model::report::Changes;
use crate::model::wording::count;
use crate::warehouse::connection::Connection;
use crate::warehouse::dialect::{Dialect, quote, quote_table};

const DEFAULT_MAX_CLOSED_SHARE: f64 = 0.2;
const BEGINNING_OF_TIME: NaiveDate = NaiveDate::from_ymd_opt(1, 1, 1).expect("a valid date");

struct Dimension<'a> {
    shape: &'a Shape<'a>,
    batch_id: BatchId,
    business_date: NaiveDate,
    dialect: Dialect,
    table: String,
    surrogate: String,
    keys: Vec<&'a str>,
    type1: Vec<&'a str>,
    type2: Vec<&'a str>,
}

/// Gives a warning, if members that the extract lacks were left open.
pub fn apply(
    warehouse: &mut dyn Connection,
    shape: &Shape<'_>,
    batch_id: BatchId,
    business_date: NaiveDate,
    had_rejects: bool,
    changes: &mut Changes,
) -> Result<Option<String>> {
    let target = shape.target;
    let is_type1 = |name: &&str| match target.type2.is_empty() {
        true => target.type1.iter().any(|listed| **listed == **name),
        false => !target.type2.iter().any(|listed| **listed == **name),
    };
    let (type1, type2) = shape.attributes().into_iter().partition(is_type1);
    let (table, surrogate) = (quote_table(&shape.table), quote(&target.surrogate()));
    let dimension = Dimension {
        shape,
        batch_id,
        business_date,
        dialect: warehouse.dialect(),
        table,
        surrogate,
        keys: shape.keys(),
        type1,
        type2,
    };

    stage::prepare_for_joins(warehouse, STAGE, &dimension.keys)?;
    if let Some(duplicates) = stage::duplicates(warehouse, &dimension.keys)? {
        return Err(duplicates);
    }
    let differing = dimension.compare(warehouse)?;
    let mut missing = dimension.find_missing(warehouse)?;
    let mut warning = None;
    // A rejected row may not even have a readable key, so any of the missing members could be its own.
    if had_rejects && missing > 0 {
        warehouse.run("delete from backroom_missing")?;
        warning =
            Some(format!("left {} open that the extract lacks, since rows were rejected", count(missing, "member")));
        missing = 0;
    }
    changes.unchanged += warehouse.count(STAGE)? - differing;
    dimension.add_unknown_member(warehouse)?;
    if differing + missing > 0 {
        dimension.refuse_older_extract(warehouse)?;
        dimension.refuse_older_versions(warehouse)?;
        dimension.refuse_short_extract(warehouse, missing)?;
        dimension.change_rows(warehouse, changes)?;
        changes.inserted = dimension.add_versions(warehouse)?;
    }
    Ok(warning)
}

impl Dimension<'_> {
    fn period(&self) -> Option<ColumnType> {
        find(&self.shape.existing, "valid_from").and_then(|column| column.kind)
    }

    /// A date, in the type of `valid_from`.
    fn date(&self, date: NaiveDate) -> String {
        self.dialect.time_as(self.dialect.date(date), ColumnType::Date, self.period())
    }

    /// Makes `backroom_changes`: the source's rows that differ from the table, each with what to do about it.
    fn compare(&self, warehouse: &mut dyn Connection) -> Result<i64> {
        let Self { table, surrogate, .. } = self;
        let effective = self.shape.target.effective.as_ref().and_then(|name| find(&self.shape.incoming, name));
        let effective = match effective.and_then(|column| Some((&column.name, column.kind?))) {
            Some((name, kind)) => self.dialect.time_as(format!("s.{}", quote(name)), kind, self.period()),
            None => self.date(self.business_date),
        };
        warehouse.run(&format!(
            "create temp table backroom_changes as
             select s.*, {effective} as backroom_from, t.{surrogate} as backroom_current,
                case when t.{surrogate} is null then 'add' when not {changed} then 'overwrite'
                     when t.valid_from = {effective} then 'correct' else 'succeed' end as backroom_action
             from {STAGE} s left join {table} t on {same} and t.is_current
             where t.{surrogate} is null or {differs}",
            changed = differ(&self.type2),
            same = same(&self.keys),
            differs = differ(&self.shape.attributes()),
        ))?;
        stage::prepare_for_joins(warehouse, "backroom_changes", &self.keys)?;
        warehouse.count("backroom_changes")
    }

    /// Makes `backroom_missing`: the current versions to close because the source no longer has their key.
    fn find_missing(&self, warehouse: &mut dyn Connection) -> Result<i64> {
        let Self { table, surrogate, .. } = self;
        warehouse.run(&format!(
            "create temp table backroom_missing as select t.{surrogate} as backroom_current, t.valid_from from {table} t
             where {} and t.is_current and t.{surrogate} <> {UNKNOWN_MEMBER} and not exists (select 1 from {STAGE} s where {})",
            self.shape.target.close_missing,
            same(&self.keys),
        ))?;
        stage::prepare_for_joins(warehouse, "backroom_missing", &[])?;
        warehouse.count("backroom_missing")
    }

    fn refuse_older_extract(&self, warehouse: &mut dyn Connection) -> Result<()> {
        let Self { table, business_date, shape, .. } = self;
        // Loads from before the oldest row went into an earlier table of this name. One for a mistyped date in the
        // future that changed nothing must not lock the table until then.
        let loads = format!(
            "select cast(max(business_date) as text) from backroom_ledger
             where target_table = $1 and batch_id >= (select min(batch_id) from {table})
               and (rows_written > 0 or business_date <= {})",
            self.dialect.date(Utc::now().date_naive() + Days::new(1))
        );
        let latest = warehouse.value(&loads, &[Param::text(shape.table.identity())])?;
        match latest.filter(|latest| *latest > business_date.to_string()) {
            Some(latest) => Err(Error::invalid(format!(
                "{} was already loaded for {latest}, and this older extract, for {business_date}, differs from it; run it for {latest} or later", shape.table)).quoting_nothing()),
            None => Ok(()),
        }
    }

    fn refuse_older_versions(&self, warehouse: &mut dyn Connection) -> Result<()> {
        let Self { table, business_date, shape, .. } = self;
        let later = format!(
            "backroom_changes s where exists (select 1 from {table} t where {} and coalesce(t.valid_to, t.valid_from) > s.backroom_from)",
            same(&self.keys)
        );
        if let Some(keys) = stage::examples(warehouse, &self.keys, &later)? {
            return Err(Error::invalid(format!(
                "{} already has later versions than this extract, for {keys}; give these changes a later date",
                shape.table
            ))
            .or_discreetly(format!("{} already has later versions than this extract", shape.table)));
        }
        if warehouse.count(&format!("backroom_missing where valid_from > {}", self.date(*business_date)))? > 0 {
            return Err(Error::invalid(format!(
                "{} has versions that began after {business_date}, which this extract would close; run it for a later date", shape.table)).quoting_nothing());
        }
        Ok(())
    }

    fn refuse_short_extract(&self, warehouse: &mut dyn Connection, missing: i64) -> Result<()> {
        let limit = self.shape.target.max_closed_share.unwrap_or(DEFAULT_MAX_CLOSED_SHARE);
        let current =
            warehouse.count(&format!("{} where is_current and {} <> {UNKNOWN_MEMBER}", self.table, self.surrogate))?;
        if missing == 0 || missing as f64 / current as f64 <= limit {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the extract lacks {missing} of the {current} current members of {}, over the `max_closed_share` of {limit}; \
             if it is really complete, raise that", self.shape.table)).quoting_nothing())
    }

    fn change_rows(&self, warehouse: &mut dyn Connection, changes: &mut Changes) -> Result<()> {
        let Self { table, surrogate, batch_id, .. } = self;
        let overwritten = format!("{} and {}", same(&self.keys), differ(&self.type1));
        let touched = format!(
            "r.{surrogate} in (select backroom_current from backroom_changes union all select backroom_current from backroom_missing
                               union all select t.{surrogate} from backroom_changes s join {table} t on {overwritten})"
        );
        undo::save(warehouse, self.shape, *batch_id, Action::Updated, "r", (&touched, &[]))?;

        let current = |action: &str| format!("t.{surrogate} = s.backroom_current and s.backroom_action = '{action}'");
        for (columns, condition) in [(&self.type1, overwritten), (&self.type2, current("correct"))] {
            if !columns.is_empty() {
                warehouse.run(&format!(
                    "update {table} as t set {} from backroom_changes s where {condition}",
                    assign(columns, *batch_id)
                ))?;
            }
        }
        changes.updated = warehouse.count("backroom_changes where backroom_action in ('overwrite', 'correct')")?;

        let close = |at: &str| {
            format!("update {table} as t set valid_to = {at}, is_current = false, updated_batch_id = {batch_id}")
        };
        changes.closed = warehouse.run(&format!(
            "{} from backroom_changes s where {}",
            close("s.backroom_from"),
            current("succeed")
        ))?;
        let missing = format!("t.{surrogate} in (select backroom_current from backroom_missing)");
        changes.closed += warehouse.run(&format!("{} where {missing}", close(&self.date(self.business_date))))?;
        Ok(())
    }

    fn add_versions(&self, warehouse: &mut dyn Connection) -> Result<i64> {
        let Self { table, surrogate, batch_id, shape, .. } = self;
        let highest = warehouse
            .number(&format!("select cast(max({surrogate}) as bigint) from {table}"), &[])?
            .unwrap_or(0)
            .max(0);
        let valid_from = match shape.target.backdate_first {
            true => format!(
                "case when exists (select 1 from {table} t where {}) then s.backroom_from else {} end",
                same(&self.keys),
                self.date(BEGINNING_OF_TIME)
            ),
            false => "s.backroom_from".to_owned(),
        };
        warehouse.run(&format!(
            "insert into {table} ({surrogate}, {}, valid_from, is_current, batch_id)
             select {highest} + row_number() over (order by {}), {}, {valid_from}, true, {batch_id}
             from backroom_changes s where s.backroom_action in ('add', 'succeed')",
            list("", &shape.stored),
            list("s.", &self.keys),
            list("s.", &shape.stored),
        ))
    }

    fn add_unknown_member(&self, warehouse: &mut dyn Connection) -> Result<()> {
        let Self { table, surrogate, batch_id, .. } = self;
        let added = warehouse.run(&format!(
            "insert into {table} ({surrogate}, valid_from, is_current, batch_id) select {UNKNOWN_MEMBER}, {}, true, {batch_id}
             where not exists (select 1 from {table} where {surrogate} = {UNKNOWN_MEMBER})",
            self.date(BEGINNING_OF_TIME),
        ));
        added.map(drop).map_err(|error| {
            error.within(format!(
                "cannot add the unknown member; add a row whose {surrogate} is {UNKNOWN_MEMBER} yourself"
            ))
        })
    }
}
