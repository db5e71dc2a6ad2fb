//! `usage`.

use super::arguments::ListOptions;
use super::arguments::usage::{Import, Kind, Report, Usage};
use super::invocation::{Invocation, Verdict};
use super::run_text::paragraphs;
use super::terminal::{note, print_bytes, table};
use crate::context::Context;
use crate::model::definition::settings::Zone;
use crate::model::error::Result;
use crate::model::spreadsheet;
use crate::model::wording::{count, number};
use crate::usage::collect::{self, Collected};
use crate::usage::import::{self, DamagedLine, ImportRequest, Imported};
use crate::usage::picture::Filter;
use crate::usage::reports::line::{self, Line, readable};
use crate::usage::reports::{advice, dormancy, structures, tables, times, volumes};

pub fn usage(call: &Invocation, command: Usage) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    match command {
        Usage::Collect { connection } => {
            call.answer(&collect::collect(&context, &environment, connection.as_deref())?[..], |all| match all {
                [] => format!("`{environment}` has no warehouse to collect from."),
                _ => all.iter().map(collected).collect::<Vec<_>>().join("\n"),
            })
        }
        Usage::Import(Import { files, connection, database, zone, time_format }) => {
            let zone = zone.map(|name| Zone::named(&name)).transpose()?.map(|zone| zone.0);
            let found = import::import(
                &context,
                &environment,
                &files,
                ImportRequest { connection, database, zone, time_format },
            )?;
            found
                .damaged_lines
                .iter()
                .for_each(|DamagedLine { file, line, reason }| note(format!("warning: {file}, line {line}: {reason}")));
            call.answer(&found, imported)
        }
        Usage::Report(asked) => {
            let print = match asked.kind {
                Kind::Tables => report::<tables::TableUsage>,
                Kind::Days => report::<times::Day>,
                Kind::Hours => report::<times::Hour>,
                Kind::Readers => report::<tables::Reader>,
                Kind::Indexes => report::<structures::IndexUsage>,
                Kind::Aggregates => report::<structures::AggregateUsage>,
                Kind::Dormant => report::<dormancy::DormantTable>,
                Kind::Columns => report::<dormancy::DormantColumn>,
                Kind::Volumes => report::<volumes::Volume>,
                Kind::Advice => report::<advice::Advice>,
                Kind::Unparsed => report::<tables::Unparsed>,
            };
            print(call, &context, &environment, asked)
        }
    }
}

fn collected(Collected { connection, tables, indexes, has_statistics, scans }: &Collected) -> String {
    let reads = match scans {
        Some(scans) => {
            format!("Its tables have had {} since the last reading, without Backroom's own.", count(*scans, "scan"))
        }
        None if *has_statistics => {
            "This is the first reading of its statistics; scans are counted from now on.".to_owned()
        }
        None => "It counts no scans; `backroom usage import` reads a query log.".to_owned(),
    };
    format!(
        "{connection}: measured {} and {} of their indexes. {reads}",
        count(*tables as i64, "table"),
        number(*indexes as i64)
    )
}

fn imported(found: &Imported) -> String {
    let Imported { statements, counted, repeated, left_out, of_other_databases, unparsed, damaged, .. } = *found;
    let parts = [
        (repeated, "counted before"),
        (left_out, "by Backroom itself, a backup or an ignored user"),
        (of_other_databases, "of other databases"),
        (statements - counted - repeated - left_out - of_other_databases, "reading no table"),
        (unparsed, "of the counted could not be parsed: see `backroom usage report unparsed`"),
    ];
    let lines: String = parts
        .iter()
        .filter(|(amount, _)| *amount > 0)
        .map(|(amount, what)| format!("\n  {} {what}", number(*amount)))
        .collect();
    let damage = (damaged > 0).then(|| format!("Passed over {}.", count(damaged, "damaged line")));
    paragraphs(
        [format!("Read {}, and counted {}.{lines}", count(statements, "statement"), number(counted))]
            .into_iter()
            .chain(damage),
    )
}

fn report<T: Line>(
    call: &Invocation,
    context: &Context,
    environment: &str,
    Report { table: only, since, format, options, .. }: Report,
) -> Result<Verdict> {
    let found = line::report::<T>(context, environment, &Filter { since, table: only.map(Into::into) })?;
    let limit = options.limit.or(format.as_ref().map(|_| usize::MAX));
    let lines = call.gather(ListOptions { limit, ..options }, |paging| paging.slice(&found.lines))?;
    if format.is_some() {
        return print_bytes(
            &[spreadsheet::heading(T::HEADINGS)?, spreadsheet::records(lines.iter().map(|line| line.cells()))?]
                .concat(),
        )
        .map(|()| Verdict::Done);
    }
    call.answer(&lines, |lines| {
        let shown = found.shown();
        let rows = lines
            .iter()
            .map(|line| line.cells())
            .map(|cells| shown.iter().map(|at| readable(T::HEADINGS[*at], &cells[*at], context.zone())).collect());
        let body = if lines.is_empty() {
            "None.".to_owned()
        } else {
            table(&shown.iter().map(|at| T::HEADINGS[*at]).collect::<Vec<_>>(), rows)
        };
        paragraphs([body, found.observed.in_words(context.zone())])
    })
}
