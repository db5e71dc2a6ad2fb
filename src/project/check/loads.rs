//! Checks a `[load]` as far as that can be done without its files or its warehouse.

use std::collections::BTreeSet;

use super::findings::{Findings, at};
use crate::model::column::{column_name, heading_key};
use crate::model::conversion::ARMOR_ALONE;
use crate::model::definition::load::{FileSource, FileTarget, Load, LoadTarget, Lookup, Mode, TableTarget};
use crate::model::file_address::FileAddress;
use crate::model::layout::{Layout, OTHER_FORMATS, format_ending};
use crate::model::name::{hint, nearest};
use crate::model::table::TableName;
use crate::model::template;
use crate::sql::query::{columns_in, parse_condition, parse_query};
use crate::sql::tables::read_by;

/// PostgreSQL cuts longer names short without a word.
const MAX_NAME_BYTES: usize = 63;
const LEAST_MEMORY_MB: u32 = 32;

pub fn check(findings: &mut Findings<'_>, file: &str, load: &Load) {
    for (name, source) in &load.from {
        check_source(findings, file, &format!("load.from.{name}"), source);
    }
    check_query(findings, file, load);
    for (index, check) in load.checks.iter().enumerate() {
        findings.expect(at(file, format!("load.checks.{index}.rule")), parse_condition(&check.rule));
    }
    if load.memory_mb.is_some_and(|megabytes| megabytes < LEAST_MEMORY_MB) {
        findings.error(at(file, "load.memory_mb"), format!("`memory_mb` is at least {LEAST_MEMORY_MB}"));
    }
    match &load.into {
        LoadTarget::Table(target) => {
            check_target(findings, file, target);
            check_lookups(findings, file, target);
        }
        LoadTarget::File(target) => check_file_target(findings, file, target),
    }
}

fn check_file_target(findings: &mut Findings<'_>, file: &str, target: &FileTarget) {
    let ending = format_ending(&target.file);
    if target.format.is_none() && OTHER_FORMATS.contains(&ending.as_str()) {
        findings
            .error(at(file, "load.into.file"), format!("this version writes only delimited text, not .{ending} files"));
    }
    if target.armor && !target.is_encrypted() && !template::is_template(FileAddress::parse(&target.file).name()) {
        findings.error(at(file, "load.into.armor"), ARMOR_ALONE);
    }
    if target.delimiter.is_some_and(|delimiter| !delimiter.is_ascii() || "\"\r\n".contains(delimiter)) {
        findings.error(at(file, "load.into.delimiter"), "`delimiter` is one ASCII character, and no quote");
    }
}

fn check_source(findings: &mut Findings<'_>, file: &str, key: &str, source: &FileSource) {
    if let Err(mistakes) = Layout::of(source) {
        mistakes
            .into_iter()
            .for_each(|(setting, message)| findings.error(at(file, format!("{key}.{setting}")), message));
    }
    let mut seen = BTreeSet::new();
    for (index, column) in source.columns.iter().enumerate() {
        let place = at(file, format!("{key}.columns.{index}"));
        if heading_key(&column.name).is_empty() {
            findings.error(place, "a column needs a name with a letter or a digit in it");
        } else if !seen.insert(column_name(&column.name)) {
            findings.error(place, format!("the column `{}` is listed twice", column.name));
        }
    }
}

fn check_query(findings: &mut Findings<'_>, file: &str, load: &Load) {
    let sources: Vec<String> = load.from.keys().map(|name| name.to_lowercase()).collect();
    match (&load.query, load.from.values().next()) {
        (_, None) => findings.error(at(file, "load.from"), "a load needs a source, such as [load.from.orders]"),
        (Some(query), _) => {
            let Some(query) = findings.expect(at(file, "load.query"), parse_query(query)) else { return };
            for table in read_by(&query).iter().filter(|table| !sources.iter().any(|source| source == table.as_str())) {
                let message = format!(
                    "the query reads `{table}`, which is not under [load.from]{}",
                    hint(table.as_str(), &sources)
                );
                findings.error(at(file, "load.query").mentioning(table), message);
            }
        }
        (None, _) if sources.len() > 1 => {
            findings.error(at(file, "load"), "a load with several sources needs a `query`")
        }
        (None, Some(source)) if !source.columns.is_empty() => check_columns(findings, file, load, source),
        (None, Some(_)) => {}
    }
}

/// Without a query, the rows have the source's columns.
fn check_columns(findings: &mut Findings<'_>, file: &str, load: &Load, source: &FileSource) {
    let own: Vec<String> = source.columns.iter().map(|column| column_name(&column.name)).collect();
    let filled_by = |lookup: &Lookup| {
        let of_its_job = || Some(findings.project.dimension(&lookup.dimension.as_str().into())?.surrogate());
        Some(lookup.into.clone().or(lookup.surrogate.clone()).or_else(of_its_job)?.to_string())
    };
    let looked_up: Option<Vec<String>> =
        load.table().iter().flat_map(|target| &target.lookups).map(filled_by).collect();
    let mut expect = |key: String, column: &str| {
        if !own.iter().any(|name| name == column) {
            findings.error(at(file, key), format!("unknown column `{column}`{}", hint(column, &own)));
        }
    };
    for (key, column) in load.table().iter().flat_map(|target| target.column_references()) {
        let may_be_looked_up = !key.starts_with("lookups")
            && key != "effective"
            && looked_up.as_ref().is_none_or(|names| names.iter().any(|name| *name == **column));
        let is_date = **column == *"business_date" && key.ends_with("as_of");
        if !may_be_looked_up && !is_date {
            expect(format!("load.into.{key}"), column);
        }
    }
    for (index, check) in load.checks.iter().enumerate() {
        for column in parse_condition(&check.rule).iter().flat_map(columns_in) {
            expect(format!("load.checks.{index}.rule"), &column);
        }
    }
}

fn check_target(findings: &mut Findings<'_>, file: &str, target: &TableTarget) {
    let mut error = |key: &str, message: String| findings.error(at(file, format!("load.into.{key}")), message);
    let table = target.table();
    let misshapen = table.as_str().split('.').count() > 2
        || table.as_str().split('.').any(|part| part.is_empty() || part.len() > MAX_NAME_BYTES);
    if misshapen && !template::is_template(&target.table) {
        error("table", format!("a table is `name` or `schema.name`, each of 1 to {MAX_NAME_BYTES} bytes"));
    } else if table.bare().starts_with("backroom_") {
        error("table", "names that start with `backroom_` are kept for Backroom's own tables".into());
    }

    let dimension = &[Mode::Dimension][..];
    let keys_by_mode = [
        ("where", target.slice.is_some(), &[Mode::Replace][..]),
        ("key", !target.key.is_empty(), &[Mode::Dimension, Mode::Fact]),
        ("on_duplicate", target.on_duplicate.is_some(), &[Mode::Fact]),
        ("surrogate", target.surrogate.is_some(), dimension),
        ("type1", !target.type1.is_empty(), dimension),
        ("type2", !target.type2.is_empty(), dimension),
        ("effective", target.effective.is_some(), dimension),
        ("backdate_first", target.backdate_first, dimension),
        ("close_missing", target.close_missing, dimension),
        ("max_closed_share", target.max_closed_share.is_some(), dimension),
    ];
    for (key, _, _) in keys_by_mode.iter().filter(|(_, set, modes)| *set && !modes.contains(&target.mode)) {
        error(key, format!("`{key}` means nothing in the mode `{}`", target.mode));
    }
    if target.key.is_empty() && target.mode == Mode::Dimension {
        error("mode", "a dimension needs a `key`: the columns that identify a member".into());
    }
    if target.key.is_empty() && target.mode == Mode::Fact && target.on_duplicate.is_some() {
        error("on_duplicate", "`on_duplicate` needs a `key`".into());
    }
    if !target.type1.is_empty() && !target.type2.is_empty() {
        error("type2", "list either `type1` or `type2`; the remaining columns are of the other type".into());
    }
    if let Some(column) = target.type1.iter().chain(&target.type2).find(|column| target.key.contains(column)) {
        error("key", format!("`{column}` is part of the key, so it cannot change"));
    }
    if target.max_closed_share.is_some_and(|share| !(0.0..=1.0).contains(&share)) {
        error("max_closed_share", "`max_closed_share` is between 0 and 1".into());
    }
    if let Some(Err(mistake)) = target.slice.as_deref().map(parse_condition) {
        error("where", mistake.message);
    }
}

fn check_lookups(findings: &mut Findings<'_>, file: &str, target: &TableTarget) {
    let project = findings.project;
    for (index, lookup) in target.lookups.iter().enumerate() {
        let place = |key: &str| at(file, format!("load.into.lookups.{index}.{key}"));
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
