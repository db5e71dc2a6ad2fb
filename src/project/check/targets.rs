//! Checks the tables under `[load.into]`.

use std::collections::BTreeSet;

use super::findings::{Findings, at};
use crate::model::connection::DEFAULT_CONNECTION;
use crate::model::dates;
use crate::model::definition::load::Load;
use crate::model::definition::target::{Lookup, Missing, Mode, Partition, TableTarget};
use crate::model::name::{hint, nearest};
use crate::model::table::TableName;
use crate::model::template;
use crate::sql::query::parse_condition;
use crate::sql::rollup::{Grouping, Measure};

/// PostgreSQL cuts longer names short without a word.
const MAX_NAME_BYTES: usize = 63;

/// Takes a key of the table, and what is wrong with it.
type Report<'a> = dyn FnMut(&str, String) + 'a;

pub fn check(findings: &mut Findings<'_>, file: &str, load: &Load) {
    let (project, all) = (findings.project, load.tables());
    for (index, (place, target)) in load.keyed_tables().enumerate() {
        let error = &mut |key: &str, message: String| findings.error(at(file, format!("{place}.{key}")), message);
        check_name(error, target);
        check_keys_by_mode(error, target);
        check_values(error, target);
        check_checks(error, target);
        if target
            .connection
            .as_deref()
            .is_some_and(|own| own != all[0].connection.as_deref().unwrap_or(DEFAULT_CONNECTION))
        {
            error(
                "connection",
                "a load's tables are written in one transaction, so they all have the connection of the first".into(),
            );
        }
        if all[..index].iter().any(|other| other.table().may_be(&target.table())) {
            error("table", format!("the load writes {} twice; use one `query` with `union all`", target.table()));
        }
        if let Some(later) = all[index + 1..].iter().find(|later| target.reads().contains(&later.table())) {
            error("table", format!("{} reads {}, so list that one first", target.table(), later.table()));
        }
        if let Some(name) = target.calendar.as_ref().filter(|name| !project.calendars.files.contains_key(*name)) {
            error("calendar", format!("unknown calendar `{name}`{}", hint(name, project.calendars.files.keys())));
        }
        for (index, lookup) in target.lookups.iter().enumerate().filter(|(_, lookup)| lookup.missing == Missing::Infer)
        {
            let is_its_key = |of: &TableTarget| {
                of.mode == Mode::Dimension && BTreeSet::from_iter(&of.key) == lookup.on.values().collect()
            };
            if project.dimension(&lookup.dimension.as_str().into()).is_some_and(|of| !is_its_key(of)) {
                error(
                    &format!("lookups.{index}.missing"),
                    "members can be inferred only in a `dimension`, and only by its `key`".into(),
                );
            }
        }
        check_lookups(findings, (file, &place), target);
    }
}

fn check_name(error: &mut Report<'_>, target: &TableTarget) {
    let table = target.table();
    let misshapen = table.as_str().split('.').count() > 2
        || table.as_str().split('.').any(|part| part.is_empty() || part.len() > MAX_NAME_BYTES);
    if misshapen && !template::is_template(&target.table) {
        error("table", format!("a table is `name` or `schema.name`, each of 1 to {MAX_NAME_BYTES} bytes"));
    } else if table.bare().starts_with("backroom_") {
        error("table", "names that start with `backroom_` are kept for Backroom's own tables".into());
    }
}

fn check_keys_by_mode(error: &mut Report<'_>, target: &TableTarget) {
    use Mode::{Aggregate, Append, Bridge, Dates, Dimension, Fact, Hierarchy, Merge, Replace};
    // Each key, whether it is set, the modes that take it, and those that need it.
    let keys: [(&str, bool, &[Mode], &[Mode]); 28] = [
        ("partition", target.partition.is_some(), &[Append, Replace, Merge, Fact], &[]),
        ("swap", target.swap, &[Replace], &[]),
        ("query", target.query.is_some(), &[Append, Replace, Merge, Dimension, Fact, Hierarchy, Bridge], &[]),
        ("ignore", !target.ignore.is_empty(), &[Append, Replace, Merge, Dimension, Fact, Bridge], &[]),
        ("where", target.slice.is_some(), &[Replace], &[]),
        ("key", !target.key.is_empty(), &[Fact], &[Dimension, Merge, Hierarchy, Bridge]),
        ("on_duplicate", target.on_duplicate.is_some(), &[Fact], &[]),
        ("surrogate", target.surrogate.is_some(), &[Dimension, Bridge, Dates], &[]),
        ("type1", !target.type1.is_empty(), &[Dimension], &[]),
        ("type2", !target.type2.is_empty(), &[Dimension], &[]),
        ("effective", target.effective.is_some(), &[Dimension], &[]),
        ("backdate_first", target.backdate_first, &[Dimension], &[]),
        ("deleted_when", target.deleted_when.is_some(), &[Dimension, Merge], &[]),
        ("close_missing", target.close_missing, &[Dimension, Bridge], &[]),
        ("max_closed_share", target.max_closed_share.is_some(), &[Dimension, Bridge], &[]),
        ("parent", target.parent.is_some(), &[], &[Hierarchy]),
        ("member", !target.member.is_empty(), &[], &[Bridge]),
        ("weight", target.weight.is_some(), &[Bridge], &[]),
        ("of", target.of.is_some(), &[], &[Aggregate]),
        ("by", !target.by.is_empty(), &[Aggregate], &[]),
        ("measures", !target.measures.is_empty(), &[], &[Aggregate]),
        ("joins", !target.joins.is_empty(), &[Aggregate], &[]),
        ("first", target.first.is_some(), &[], &[Dates]),
        ("last", target.last.is_some(), &[], &[Dates]),
        ("calendar", target.calendar.is_some(), &[Dates], &[]),
        ("fiscal_year_starts", target.fiscal_year_starts.is_some(), &[Dates], &[]),
        ("own_columns.is_inferred", target.own_columns.is_inferred.is_some(), &[Dimension], &[]),
        ("own_columns.is_deleted", target.own_columns.is_deleted.is_some(), &[Dimension, Merge, Bridge], &[]),
    ];
    for (key, is_set, takes, needs) in keys {
        match (is_set, needs.contains(&target.mode)) {
            (true, false) if !takes.contains(&target.mode) => {
                error(key, format!("`{key}` means nothing in the mode `{}`", target.mode))
            }
            (false, true) if key == "key" => {
                error("mode", format!("a {} needs a `key`: the columns that identify a member", target.mode))
            }
            (false, true) => error("mode", format!("the mode `{}` needs `{key}`", target.mode)),
            _ => {}
        }
    }
}

fn check_values(error: &mut Report<'_>, target: &TableTarget) {
    let (own, partition) = (&target.own_columns, target.partition.as_ref());
    let faults = [
        (
            "on_duplicate",
            target.key.is_empty() && target.mode == Mode::Fact && target.on_duplicate.is_some(),
            "`on_duplicate` needs a `key`",
        ),
        (
            "type2",
            !target.type1.is_empty() && !target.type2.is_empty(),
            "list either `type1` or `type2`; the remaining columns are of the other type",
        ),
        (
            "max_closed_share",
            target.max_closed_share.is_some_and(|share| !(0.0..=1.0).contains(&share)),
            "`max_closed_share` is between 0 and 1",
        ),
        ("key", target.mode == Mode::Hierarchy && target.key.len() > 1, "a hierarchy's `key` is one column"),
        (
            "fiscal_year_starts",
            target.fiscal_year_starts.is_some_and(|month| !(1..=12).contains(&month)),
            "`fiscal_year_starts` is a month, from 1 to 12",
        ),
        (
            "own_columns",
            own.yes.is_some() != own.no.is_some() || (own.yes.is_some() && own.yes == own.no),
            "`yes` and `no` go together, and differ",
        ),
        (
            "rebuild",
            target.swap && !target.rebuild.is_empty(),
            "`swap` builds the indexes and foreign keys anew by itself",
        ),
        (
            "partition",
            partition.is_some_and(|own| own.range.is_some() == own.hash.is_some()),
            "`partition` has exactly one of `range` and `hash`",
        ),
        (
            "partition",
            partition.and_then(|own| own.hash).is_some_and(|count| !(2..=1000).contains(&count)),
            "`hash` is the number of partitions, from 2 to 1000",
        ),
        (
            "partition",
            partition
                .and_then(|own| own.range.as_deref())
                .is_some_and(|range| !Partition::PERIODS.contains(&range) && !matches!(range.parse::<u64>(), Ok(1..))),
            "`range` is day, week, month, quarter, year or a whole number",
        ),
        (
            "partition",
            partition.is_some_and(|own| !target.key.is_empty() && !target.key.contains(&own.by)),
            "PostgreSQL keeps a key unique only if the column of `partition` is in it; add that to `key`",
        ),
        ("days_off", !target.days_off.is_empty(), "days off belong in a `calendar`"),
        ("lookups", target.mode == Mode::Dates && !target.lookups.is_empty(), "a table of dates has no lookups"),
    ];
    faults.into_iter().filter(|(_, is_so, _)| *is_so).for_each(|(key, _, message)| error(key, message.to_owned()));
    if let Some(column) = target
        .type1
        .iter()
        .chain(&target.type2)
        .chain(&target.member)
        .chain(&target.parent)
        .find(|column| target.key.contains(column))
    {
        error("key", format!("`{column}` is part of the key, so it cannot change"));
    }
    if let Some(column) = target
        .key
        .iter()
        .chain(&target.type1)
        .chain(&target.type2)
        .chain(&target.member)
        .find(|column| target.ignore.contains(column))
    {
        error("ignore", format!("`{column}` must be stored, so it cannot be ignored"));
    }
    let conditions = [("where", &target.slice), ("deleted_when", &target.deleted_when)];
    let conditions =
        conditions.into_iter().filter_map(|(key, text)| Some((key, parse_condition(text.as_ref()?).err()?)));
    let groupings = target.by.iter().filter_map(|text| Some(("by", Grouping::parse(text).err()?)));
    let measures = target.measures.iter().filter_map(|text| Some(("measures", Measure::parse(text).err()?)));
    let is_fixed = [&target.first, &target.last]
        .iter()
        .all(|text| text.as_deref().is_some_and(|text| !template::is_template(text)));
    let days = dates::days(target).err().filter(|_| is_fixed).map(|mistake| ("first", mistake));
    conditions.chain(groupings).chain(measures).chain(days).for_each(|(key, mistake)| error(key, mistake.message));
}

fn check_checks(error: &mut Report<'_>, target: &TableTarget) {
    for (index, check) in target.checks.iter().enumerate() {
        let kinds = [!check.unique.is_empty(), check.references.is_some(), check.total.is_some()];
        let fault = match () {
            () if kinds.iter().filter(|is_set| **is_set).count() != 1 => {
                "a table's check has one of `unique`, `references` and `total`"
            }
            () if check.references.is_some() == check.on.is_empty() => "`references` and `on` go together",
            () if check.against.is_some() && check.total.is_none() => "`against` needs `total`",
            () if check.total.is_some() && !target.mode.takes_rows_singly() => {
                "`total` is for a table that takes its rows from the source one by one"
            }
            () => continue,
        };
        error(&format!("checks.{index}"), fault.to_owned());
    }
}

fn check_lookups(findings: &mut Findings<'_>, (file, table): (&str, &str), target: &TableTarget) {
    let project = findings.project;
    for (index, lookup) in target.lookups.iter().enumerate() {
        let place = |key: &str| at(file, format!("{table}.lookups.{index}.{key}"));
        if lookup.on.is_empty() {
            findings.error(place("on"), "`on` needs at least one column");
        }
        let same_column = |other: &Lookup| {
            other.into == lookup.into && (lookup.into.is_some() || other.dimension == lookup.dimension)
        };
        if target.lookups[..index].iter().any(same_column) {
            findings.error(place("into"), "two lookups would fill the same column; give each its own `into`");
        }
        let dimension = TableName::from(lookup.dimension.as_str());
        let written: BTreeSet<&str> =
            project.facts.values().flat_map(|facts| &facts.tables.writes).map(TableName::identity).collect();
        let all_jobs_read = project.jobs.items.len() == project.jobs.files.len();
        if written.contains(dimension.identity())
            || lookup.surrogate.is_some()
            || template::is_template(&lookup.dimension)
            || !all_jobs_read
        {
            continue;
        }
        let slip = nearest(dimension.identity(), &written)
            .filter(|near| strsim::damerau_levenshtein(near, dimension.identity()) <= 2);
        match slip {
            Some(near) => findings.error(place("dimension"), format!("unknown dimension `{dimension}`; did you mean `{near}`? If it is loaded elsewhere, name its `surrogate`")),
            None => findings.warn(place("dimension"), format!("no job loads the dimension `{dimension}`; if it is loaded elsewhere, name its `surrogate`")),
        }
    }
}
