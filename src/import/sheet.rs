//! A team's spreadsheet of jobs, times and dependencies, saved as CSV.

use std::collections::BTreeMap;
use std::path::Path;

use arrow::array::{Array, AsArray};
use chrono_tz::Tz;

use super::draft::{Draft, Imported, table, text};
use super::grouping::{self, Task};
use super::times::cron_of;
use crate::files::delimited::{BadRecord, DelimitedFile};
use crate::model::column::heading_key;
use crate::model::definition::load::FileSource;
use crate::model::error::{Error, Result};
use crate::model::name::quoted_list;
use crate::model::wording::excerpt;

const MAX_ROWS: usize = 20_000;

/// What each column may be headed, without case, spaces and punctuation. The first is what it is called here.
const HEADINGS: [&[&str]; 12] = [
    &["name", "job", "jobname", "task", "taskname", "step", "process", "jobid"],
    &["command", "cmd", "script", "commandline", "program", "executable", "scriptpath"],
    &["time", "times", "starttime", "start", "starts", "runtime", "runsat", "runat", "at", "schedule", "cron", "when"],
    &["days", "day", "frequency", "rundays", "weekdays", "calendar"],
    &[
        "after",
        "dependson",
        "depends",
        "dependency",
        "dependencies",
        "predecessor",
        "predecessors",
        "runsafter",
        "runafter",
        "upstream",
        "waitsfor",
        "needs",
        "requires",
    ],
    &["batch", "group", "stream", "workflow", "box"],
    &["timezone", "zone", "tz"],
    &["description", "notes", "note", "comment", "comments", "purpose"],
    &["owner", "contact", "team"],
    &["recovery", "recoveryprocedure", "onfailure", "ifitfails", "runbook"],
    &["retries", "retry"],
    &["timeout"],
];

/// By what the columns are called here. Several columns of one meaning are joined.
struct Row {
    line: u64,
    cells: BTreeMap<&'static str, String>,
}

pub fn import(folder: &Path, file: &Path) -> Result<Imported> {
    let mut draft = Draft::for_project(folder)?;
    let mut tasks: Vec<Task> = Vec::new();
    for row in read(file, &mut draft).map_err(Error::invalid)? {
        let (name, line) = (row.get("name"), row.line);
        match tasks.iter().find(|task| task.key == heading_key(name)) {
            _ if heading_key(name).is_empty() => draft.leave(line, "this row has no name"),
            _ if row.get("command").is_empty() => draft.leave(line, format!("`{}` has no command", excerpt(name))),
            Some(first) => draft.leave(line, format!("`{}` is already on line {}", excerpt(name), first.line)),
            None => tasks.push(row.task(&mut draft)),
        }
    }
    grouping::add_batches(&mut draft, &tasks);
    draft.write()
}

fn read(path: &Path, draft: &mut Draft) -> Result<Vec<Row>> {
    let source = FileSource { file: path.display().to_string(), trim: Some(true), ..FileSource::default() };
    let mut file = DelimitedFile::open(path, &source)?;
    let headings: Vec<String> = file.schema.fields().iter().map(|field| field.name().clone()).collect();
    let meaning = |heading: &String| {
        HEADINGS.into_iter().find(|known| known.contains(&heading_key(heading).as_str())).map(|known| known[0])
    };
    let meanings: Vec<Option<&str>> = headings.iter().map(meaning).collect();
    if let Some(lacking) = ["name", "command"].into_iter().find(|needed| !meanings.contains(&Some(needed))) {
        return Err(Error::invalid(format!(
            "{} has no column `{lacking}`, only {}",
            path.display(),
            quoted_list(headings)
        )));
    }
    for (index, heading) in headings.iter().enumerate() {
        let is_second =
            matches!(meanings[index], Some("name" | "command")) && meanings[..index].contains(&meanings[index]);
        if meanings[index].is_none() || is_second {
            draft.leave(file.titles + 1, format!("the column `{heading}` has no counterpart"));
        }
    }
    let mut rows = Vec::new();
    while let Some(batch) = file.next_batch(&mut |BadRecord { line, reason, .. }| {
        draft.leave(line, reason);
        Ok(())
    })? {
        for (index, &line) in file.lines.iter().enumerate() {
            let mut cells = BTreeMap::<_, String>::new();
            for (column, meaning) in
                batch.columns().iter().zip(&meanings).filter_map(|(column, meaning)| Some((column, (*meaning)?)))
            {
                let value = if column.is_null(index) { "" } else { column.as_string::<i32>().value(index).trim() };
                let joined = cells.entry(meaning).or_default();
                if joined.is_empty() || !matches!(meaning, "name" | "command") {
                    *joined = format!("{joined}\n{value}").trim().replace("\r\n", "\n");
                }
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

impl Row {
    fn get(&self, meaning: &str) -> &str {
        self.cells.get(meaning).map_or("", String::as_str)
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
            checked("retries", |value| value.parse::<u16>().is_ok(), "3").and_then(|value| value.parse::<i64>().ok());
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

        let cron = cron_of(&format!("{} {}", self.get("days"), self.get("time")));
        let is_unreadable = cron
            .as_ref()
            .inspect_err(|error| draft.leave(line, format!("`{name}` has no schedule, because {error}")))
            .is_err();
        let has_zone = timezone.is_some() || self.get("timezone").is_empty();
        Task {
            line,
            key: heading_key(name),
            job: draft.add(line, "jobs", name, job.trim_start().to_owned()),
            cron: cron.unwrap_or_default().filter(|_| has_zone),
            is_unreadable: is_unreadable || !has_zone,
            timezone,
            after: self.get("after").to_owned(),
            batch: self.get("batch").to_owned(),
        }
    }
}
