//! Checks a `[load]` as far as that can be done without its files or its warehouse.

use super::findings::{Findings, at};
use super::{sources, targets};
use crate::model::column::{ColumnType, column_name};
use crate::model::conversion::{ARMOR_ALONE, format_ending};
use crate::model::definition::load::{FileTarget, Load};
use crate::model::definition::source::{Column, Format, LoadSource};
use crate::model::definition::target::Lookup;
use crate::model::file_address::FileAddress;
use crate::model::layout::{IMPLIED, mistakes_in};
use crate::model::name::hint;
use crate::model::template;
use crate::project::mappings;
use crate::sql::query::{columns_in, parse_condition, parse_query};
use crate::sql::tables::read_by;

const LEAST_MEMORY_MB: u32 = 32;

pub fn check(findings: &mut Findings<'_>, file: &str, load: &Load) {
    for (name, source) in &load.from {
        sources::check(findings, (file, &format!("load.from.{name}")), source, load);
    }
    check_query(findings, file, load);
    for (index, check) in load.checks.iter().enumerate() {
        findings.expect(at(file, format!("load.checks.{index}.rule")), parse_condition(&check.rule));
    }
    if load.memory_mb.is_some_and(|megabytes| megabytes < LEAST_MEMORY_MB) {
        findings.error(at(file, "load.memory_mb"), format!("`memory_mb` is at least {LEAST_MEMORY_MB}"));
    }
    for (index, conform) in load.conform.iter().enumerate() {
        findings.expect(
            at(file, format!("load.conform.{index}.mapping")),
            mappings::read(&findings.project.snapshot, &conform.path()),
        );
        if !conform.codes.is_empty() {
            findings.error(
                at(file, format!("load.conform.{index}.codes")),
                format!("the codes belong in {}", conform.path()),
            );
        }
    }
    targets::check(findings, file, load);
    load.file().into_iter().for_each(|target| check_file_target(findings, file, target));
}

fn check_file_target(findings: &mut Findings<'_>, file: &str, target: &FileTarget) {
    let (format, is_plain) = (target.format(), !template::is_template(FileAddress::parse(&target.file).name()));
    if !matches!(format, Format::Csv | Format::Fixed | Format::Parquet)
        || (is_plain && ["zip", "xls"].contains(&format_ending(&target.file).as_str()))
    {
        findings.error(at(file, "load.into.file"), FileTarget::FORMATS);
    } else if (format == Format::Fixed) == target.columns.is_empty() {
        findings.error(
            at(file, "load.into.format"),
            "`format = \"fixed\"` and `columns`, each with its `width`, go together",
        );
    }
    // Their types are the query's.
    let typed = |column: &Column| {
        let kind = if column.format.as_deref() == Some(IMPLIED) { ColumnType::Int } else { ColumnType::Timestamptz };
        Column { kind, ..column.clone() }
    };
    for (key, message) in mistakes_in(&Vec::from_iter(target.columns.iter().map(typed)), format, None) {
        findings.error(at(file, format!("load.into.{key}")), message);
    }
    if target.armor && !target.is_encrypted() && !template::is_template(FileAddress::parse(&target.file).name()) {
        findings.error(at(file, "load.into.armor"), ARMOR_ALONE);
    }
    if target.delimiter.is_some_and(|delimiter| !delimiter.is_ascii() || "\"\r\n".contains(delimiter)) {
        findings.error(at(file, "load.into.delimiter"), "`delimiter` is one ASCII character, and no quote");
    }
}

fn check_query(findings: &mut Findings<'_>, file: &str, load: &Load) {
    let sources: Vec<String> = load.from.keys().map(|name| name.to_lowercase()).collect();
    let mut check_reads = |key: String, text: &str, known: &[String]| {
        let query = findings.expect(at(file, &key), parse_query(text));
        for table in query
            .iter()
            .flat_map(|query| read_by(query))
            .filter(|table| !known.iter().any(|source| source == table.as_str()))
        {
            let place = if known == ["rows"] { "`rows`, the load's rows" } else { "under [load.from]" };
            findings.error(
                at(file, &key).mentioning(&table),
                format!("the query reads `{table}`, which is not {place}{}", hint(table.as_str(), known)),
            );
        }
    };
    load.query.iter().for_each(|text| check_reads("load.query".to_owned(), text, &sources));
    for (key, target) in load.keyed_tables() {
        target.query.iter().for_each(|text| check_reads(format!("{key}.query"), text, &["rows".to_owned()]));
        for (index, check) in target.checks.iter().enumerate() {
            check.against.iter().for_each(|text| check_reads(format!("{key}.checks.{index}.against"), text, &sources));
        }
    }
    let needs_a_source = load.file().is_some() || load.tables().iter().any(|target| target.mode.needs_a_source());
    match (&load.query, load.from.values().next()) {
        (_, None) if needs_a_source => {
            findings.error(at(file, "load.from"), "a load needs a source, such as [load.from.orders]")
        }
        (None, None) if load.checks.is_empty() && load.conform.is_empty() => {}
        _ if !needs_a_source => {
            findings.error(at(file, "load"), "an aggregate or a table of dates is made in the warehouse, so its load has no source, query, `conform` or row checks");
        }
        (None, _) if sources.len() > 1 => {
            findings.error(at(file, "load"), "a load with several sources needs a `query`")
        }
        (None, Some(source)) if !source.columns.is_empty() => check_columns(findings, file, load, source),
        _ => {}
    }
}

/// Without a query, the rows have the source's columns.
fn check_columns(findings: &mut Findings<'_>, file: &str, load: &Load, source: &LoadSource) {
    let own: Vec<String> = source.columns.iter().map(|column| column_name(&column.name)).collect();
    let project = findings.project;
    let filled_by = |lookup: &Lookup| Some(lookup.into.as_ref().or(lookup.surrogate.as_ref())?.to_string());
    let mut expect = |key: String, column: &str| {
        if !own.iter().any(|name| name == column) {
            findings.error(at(file, key), format!("unknown column `{column}`{}", hint(column, &own)));
        }
    };
    for (place, target) in
        load.keyed_tables().filter(|(_, target)| target.query.is_none() && target.mode.needs_a_source())
    {
        let looked_up: Option<Vec<String>> = project.completed(target).lookups.iter().map(filled_by).collect();
        for (key, column) in target.column_references() {
            let may_be_looked_up = !key.starts_with("lookups")
                && key != "effective"
                && looked_up.as_ref().is_none_or(|names| names.iter().any(|name| *name == **column));
            let is_date = **column == *"business_date" && key.ends_with("as_of");
            if !may_be_looked_up && !is_date {
                expect(format!("{place}.{key}"), column);
            }
        }
        for column in
            target.deleted_when.iter().flat_map(|text| parse_condition(text)).flat_map(|rule| columns_in(&rule))
        {
            expect(format!("{place}.deleted_when"), &column);
        }
    }
    for (index, check) in load.checks.iter().enumerate() {
        for column in parse_condition(&check.rule).iter().flat_map(columns_in) {
            expect(format!("load.checks.{index}.rule"), &column);
        }
    }
    for (index, conform) in load.conform.iter().enumerate() {
        expect(format!("load.conform.{index}.column"), &conform.column);
    }
}
