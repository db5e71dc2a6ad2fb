//! A team's spreadsheet of jobs, times and dependencies, saved as CSV.

use std::collections::BTreeMap;
use std::path::Path;

use arrow::array::{Array, AsArray};
use chrono_tz::Tz;

use super::draft::{Draft, Imported, table, text};
use super::grouping::{self, Task};
use super::headings::{meaning, zone_in};
use super::passwords::objection_to;
use super::times::cron_of;
use crate::files::local;
use crate::files::table_file::{BadRecord, TableFile};
use crate::model::column::heading_key;
use crate::model::decimal;
use crate::model::definition::source::LoadSource;
use crate::model::error::{Error, Result};
use crate::model::name::quoted_list;
use crate::model::wording::excerpt;

const MAX_ROWS: usize = 20_000;

const LINES_ABOVE_THE_HEADER: u32 = 20;
const ON: [&str; 12] =
    ["y", "yes", "true", "1", "x", "on", "enabled", "active", "live", "scheduled", "production", "ok"];
const OFF: [&str; 5] = ["", "n", "no", "false", "0"];

/// By what the columns are called here. Several columns of one meaning are joined.
struct Row {
    line: u64,
    cells: BTreeMap<&'static str, String>,
}

pub fn import(folder: &Path, file: &Path, encoding: Option<String>) -> Result<Imported> {
    let mut draft = Draft::for_project(folder)?;
    let mut tasks: Vec<Task> = Vec::new();
    for row in read(open(file, encoding).map_err(Error::invalid)?, file, &mut draft).map_err(Error::invalid)? {
        let (name, line) = (row.get("name"), row.line);
        match tasks.iter().find(|task| task.key == heading_key(name)) {
            _ if heading_key(name).is_empty() => draft.leave(line, "this row has no name"),
            _ if row.get("command").is_empty() => draft.leave(line, format!("`{}` has no command", excerpt(name))),
            _ if let Some(objection) = objection_to(row.get("command")) => draft.leave(line, objection),
            Some(first) => draft.leave(line, format!("`{}` is already on line {}", excerpt(name), first.line)),
            None => tasks.push(row.task(&mut draft)),
        }
    }
    grouping::add_batches(&mut draft, &tasks);
    draft.write()
}

/// At the first line that heads a name and a command.
fn open(path: &Path, encoding: Option<String>) -> Result<TableFile> {
    let source = LoadSource { file: path.display().to_string(), trim: Some(true), encoding, ..LoadSource::default() };
    let below = |skip_lines| {
        let file = local::open_table(path, &LoadSource { skip_lines, ..source.clone() })?;
        let headings: Vec<&String> = file.schema.fields().iter().map(|field| field.name()).collect();
        let has = |needed: &str| {
            headings.iter().any(|heading| meaning(heading).is_some_and(|(meaning, _)| meaning == needed))
        };
        match ["name", "command"].into_iter().find(|needed| !has(needed)) {
            Some(lacking) => Err(Error::invalid(format!(
                "{} has no column `{lacking}`, only {}",
                path.display(),
                quoted_list(headings)
            ))),
            None => Ok(file),
        }
    };
    below(0).or_else(|error| (1..=LINES_ABOVE_THE_HEADER).find_map(|lines| below(lines).ok()).ok_or(error))
}

/// None for a column that is not used.
fn meanings(headings: &[String]) -> Vec<Option<&'static str>> {
    let ranked: Vec<_> = headings.iter().map(|heading| meaning(heading)).collect();
    let is_outranked = |index: usize, (own, rank): (&str, usize)| {
        let mut rivals =
            ranked.iter().enumerate().filter_map(|(at, other)| Some((other.filter(|other| other.0 == own)?.1, at)));
        matches!(own, "name" | "command") && rivals.any(|rival| rival < (rank, index))
    };
    (0..ranked.len()).map(|index| Some(ranked[index].filter(|own| !is_outranked(index, *own))?.0)).collect()
}

fn read(mut file: TableFile, path: &Path, draft: &mut Draft) -> Result<Vec<Row>> {
    let headings: Vec<String> = file.schema.fields().iter().map(|field| field.name().clone()).collect();
    let meanings = meanings(&headings);
    for (heading, _) in headings.iter().zip(&meanings).filter(|(_, meaning)| meaning.is_none()) {
        draft.leave(file.lines_above, format!("the column `{heading}` has no counterpart"));
    }
    let zone = headings
        .iter()
        .zip(&meanings)
        .filter(|(_, meaning)| **meaning == Some("time"))
        .find_map(|(heading, _)| zone_in(heading));
    let mut rows = Vec::new();
    while let Some(batch) =
        file.next_batch(&mut |BadRecord { line, reason, .. }| match reason.message.split_once(" is not UTF-8") {
            Some((place, _)) => Err(Error::invalid(format!(
                "{place} is not UTF-8; save the file as CSV UTF-8, or give --encoding windows-1252"
            ))),
            None => {
                draft.leave(line, reason.message);
                Ok(())
            }
        })?
    {
        for (index, &line) in file.lines.iter().enumerate() {
            let mut cells = BTreeMap::<_, String>::new();
            for (column, meaning) in
                batch.columns().iter().zip(&meanings).filter_map(|(column, meaning)| Some((column, (*meaning)?)))
            {
                let value = if column.is_null(index) { "" } else { column.as_string::<i32>().value(index).trim() };
                let joined = cells.entry(meaning).or_default();
                *joined = format!("{joined}\n{value}").trim().replace("\r\n", "\n");
            }
            if let Some(zone) = zone.as_ref().filter(|_| cells.get("timezone").is_none_or(String::is_empty)) {
                cells.insert("timezone", zone.clone());
            }
            rows.push(Row { line, cells });
        }
        if rows.len() > MAX_ROWS {
            return Err(Error::invalid(format!("{} is over the limit of {MAX_ROWS} rows", path.display())));
        }
    }
    if rows.is_empty() && file.rows_read == 0 {
        Err(Error::invalid(format!("{} has no rows", path.display())))
    } else {
        Ok(rows)
    }
}

fn whole_number(text: &str) -> Option<u16> {
    decimal::parse(text, 5, 0).ok()?.try_into().ok()
}

impl Row {
    fn get(&self, meaning: &str) -> &str {
        self.cells.get(meaning).map_or("", String::as_str)
    }

    fn when(&self) -> String {
        format!("{} {}", self.get("days"), self.get("time")).replace('\n', " ")
    }

    fn cron(&self, has_zone: bool) -> Result<Option<String>> {
        let (enabled, disabled) = (self.get("enabled").to_lowercase(), self.get("disabled").to_lowercase());
        if !(enabled.is_empty() || ON.contains(&enabled.as_str())) || !OFF.contains(&disabled.as_str()) {
            return Err(Error::invalid("the sheet does not say that it is switched on"));
        }
        match cron_of(&self.when())? {
            Some(_) if !has_zone && !self.get("timezone").is_empty() => {
                Err(Error::invalid("its time zone is not known"))
            }
            cron => Ok(cron),
        }
    }

    /// Adds its job to the draft.
    fn task(&self, draft: &mut Draft) -> Task {
        let (name, line) = (self.get("name"), self.line);
        let mut checked = |meaning: &str, is_good: fn(&str) -> bool, example: &str| {
            let value = self.get(meaning);
            if !value.is_empty() && !is_good(value) {
                draft.leave(line, format!("the {meaning} of `{name}`: `{}` is not like {example}", excerpt(value)));
            }
            Some(value).filter(|value| is_good(value))
        };
        let retries =
            checked("retries", |value| whole_number(value).is_some(), "3").and_then(whole_number).map(i64::from);
        let timeout = checked(
            "timeout",
            |value| humantime::parse_duration(value).is_ok_and(|span| !span.is_zero()),
            "\"30m\" or \"2 hours\"",
        );
        let timezone = checked("timezone", |value| value.parse::<Tz>().is_ok(), "Europe/Berlin").map(str::to_owned);
        let words = ["description", "owner", "recovery"].map(|key| (key, text(self.get(key))));
        let keys =
            table(words.into_iter().chain([("retries", retries.map(Into::into)), ("timeout", timeout.and_then(text))]));
        let job = format!("{keys}\n[shell]\n{}", table([("command", text(self.get("command")))]));

        let cron = self.cron(timezone.is_some());
        let is_unreadable = cron
            .as_ref()
            .inspect_err(|error| draft.leave(line, format!("`{name}` has no schedule, because {error}")))
            .is_err();
        if matches!(cron, Ok(Some(_)))
            && ["business", "working"].iter().any(|word| self.when().to_lowercase().contains(word))
        {
            draft.leave(
                line,
                format!("the holidays of `{name}`: it runs from Monday to Friday until you give it a `calendar`"),
            );
        }
        Task {
            line,
            key: heading_key(name),
            job: draft.add_job(line, name, job.trim_start().to_owned()),
            cron: cron.unwrap_or_default(),
            is_unreadable,
            timezone,
            after: self.get("after").to_owned(),
            batch: self.get("batch").to_owned(),
        }
    }
}
