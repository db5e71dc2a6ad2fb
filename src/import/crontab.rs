//! A crontab. Each line becomes a shell job that does as cron did, and a batch with the line's schedule.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use chrono_tz::Tz;

use super::draft::{Draft, Imported, table, text};
use super::passwords::{is_secret, objection_to};
use crate::model::cron::Cron;
use crate::model::error::{Error, Result};
use crate::model::name::check_variable;
use crate::model::wording::excerpt;

const MAX_BYTES: u64 = 4 << 20;

/// What the lines so far have set.
#[derive(Default)]
struct Settings {
    /// None for a secret.
    variables: BTreeMap<String, Option<String>>,
    timezone: Option<String>,
    comments: Vec<String>,
    has_users: bool,
}

/// `has_users` is for a system crontab, whose lines name a user before the command.
pub fn import(folder: &Path, file: &Path, has_users: bool) -> Result<Imported> {
    let (mut draft, mut content) = (Draft::for_project(folder)?, String::new());
    let read = std::fs::File::open(file).and_then(|opened| opened.take(MAX_BYTES + 1).read_to_string(&mut content));
    if read.map_err(|error| Error::invalid(format!("cannot read {}: {error}", file.display())))? as u64 > MAX_BYTES {
        return Err(Error::invalid(format!("{} is over the limit of {} MiB", file.display(), MAX_BYTES >> 20)));
    }
    let is_systems =
        file == Path::new("/etc/crontab") || file.parent().is_some_and(|folder| folder.ends_with("cron.d"));
    let mut settings = Settings { has_users: has_users || is_systems, ..Settings::default() };
    let (mut entries, content) = (0, content.replace("\r\n", "\n").replace('\r', "\n"));
    for (number, line) in (1..).zip(content.trim_start_matches('\u{feff}').lines().map(str::trim)) {
        if let Some(comment) = line.strip_prefix('#') {
            // A line that has been switched off describes nothing.
            match split_schedule(comment.trim()) {
                Ok(_) => settings.comments.clear(),
                Err(_) => settings.comments.push(comment.trim_matches(['#', ' ', '\t']).to_owned()),
            }
            continue;
        }
        if let Some((name, value)) = assignment(line) {
            settings.set(&mut draft, number, name, value);
        } else if !line.is_empty() {
            entries += 1;
            settings.add_entry(&mut draft, number, line).unwrap_or_else(|error| draft.leave(number, error));
        }
        settings.comments.clear();
    }
    if entries == 0 {
        return Err(Error::invalid(format!("{} has no line with a schedule and a command", file.display())));
    }
    draft.write()
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=').map(|(name, value)| (name.trim(), value.trim()))?;
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    is_name.then_some((name, unquoted.unwrap_or(value)))
}

impl Settings {
    fn set(&mut self, draft: &mut Draft, line: u64, name: &str, value: &str) {
        let secret = name.to_lowercase();
        match name {
            "MAILTO" if value.is_empty() => {}
            "MAILTO" => draft.leave(
                line,
                format!("MAILTO: to have failures mailed to {value}, add a [[notify]] with `email` to the environment"),
            ),
            "MAILFROM" | "CONTENT_TYPE" | "CONTENT_TRANSFER_ENCODING" | "RANDOM_DELAY" => {
                draft.leave(line, format!("{name} has no counterpart"))
            }
            "CRON_TZ" => self.timezone = (!value.is_empty()).then(|| value.to_owned()),
            _ if is_secret(name, value) && check_variable("a secret", &secret).is_ok() => {
                draft.leave(
                    line,
                    format!("the value of {name} looks like a secret; store it with `backroom secret set {secret}`"),
                );
                self.variables.insert(name.to_owned(), None);
            }
            _ => {
                if name == "TZ" && self.timezone.is_none() {
                    draft.leave(
                        line,
                        "TZ is given to the commands, but as in cron it does not move the schedules; CRON_TZ does",
                    );
                }
                self.variables.insert(name.to_owned(), Some(value.to_owned()));
            }
        }
    }

    fn add_entry(&self, draft: &mut Draft, line: u64, entry: &str) -> Result<()> {
        let (cron, mut rest) = split_schedule(entry)?;
        let (first, after_first) = first_word(rest);
        if self.has_users || (first == "root" && !after_first.is_empty()) {
            draft.leave(line, format!("it ran as the user `{first}`; jobs run as the runner's user"));
            rest = after_first;
        }
        if rest.is_empty() {
            return Err(Error::invalid(format!("`{}` has no command", excerpt(entry))));
        }
        objection_to(rest).map_or(Ok(()), |objection| Err(Error::invalid(objection)))?;
        if let Some(zone) = self.timezone.as_ref().filter(|zone| zone.parse::<Tz>().is_err()) {
            return Err(Error::invalid(format!("its CRON_TZ, `{zone}`, is not a time zone")));
        }

        let (description, name) = (self.comments.join(" "), name_for(rest));
        let secrets: Vec<String> =
            self.variables.iter().filter(|(_, value)| value.is_none()).map(|(name, _)| name.to_lowercase()).collect();
        let shell =
            table([("command", text(&self.script(rest))), ("secrets", (!secrets.is_empty()).then(|| secrets.into()))]);
        let described = table([("description", text(description.trim()))]);
        let job = draft.add_job(line, &name, format!("{described}\n[shell]\n{shell}").trim_start().to_owned());
        let schedule = table([
            ("cron", text(&cron)),
            ("timezone", self.timezone.as_deref().and_then(text)),
            ("catch_up", text("none")),
        ]);
        let batch = format!("{described}\n[schedule]\n{schedule}\n[[steps]]\n{}", table([("run", text(&job))]));
        draft.add_batch(line, &format!("{job}_schedule"), batch.trim_start().to_owned(), &[&job]);
        Ok(())
    }

    /// Cron starts a command in the home folder, and goes on after a part of it fails.
    fn script(&self, written: &str) -> String {
        let mut lines = vec!["set +e".to_owned()];
        for (name, value) in self.variables.iter().filter(|(name, _)| *name != "SHELL") {
            lines.push(format!(
                "export {name}={}",
                value.as_deref().map_or(format!("\"${}\"", name.to_lowercase()), quoted)
            ));
        }
        lines.push("cd".to_owned());
        let (command, input) = at_percent_signs(written);
        let shell = self.variables.get("SHELL").cloned().flatten().filter(|shell| !shell.ends_with("/sh"));
        lines.push(match (input, shell) {
            (None, None) => command,
            (input, shell) => {
                let feed = input
                    .map(|input| format!("printf '%s\\n' {} | ", quoted(input.trim_end_matches('\n'))))
                    .unwrap_or_default();
                format!("{feed}{} -c {}", quoted(shell.as_deref().unwrap_or("/bin/sh")), quoted(&command))
            }
        });
        lines.join("\n") + "\n"
    }
}

/// Gives the schedule in this product's cron, and the rest of the line.
fn split_schedule(entry: &str) -> Result<(String, &str)> {
    let (first, mut rest) = first_word(entry);
    if first.eq_ignore_ascii_case("@reboot") {
        return Err(Error::invalid(format!("@reboot is no time of day, so `{}` was left out", excerpt(rest))));
    }
    let mut fields = vec![first.replace("@midnight", "@daily")];
    if !first.starts_with('@') {
        for _ in 1..5 {
            let (field, after) = first_word(rest);
            fields.push(field.to_owned());
            rest = after;
        }
        // A step from a star restricts the day, yet makes cron want both the day and the weekday, not either.
        let (day, weekday) = (&fields[2], &fields[4]);
        if day != "*" && weekday != "*" && (day.starts_with('*') || weekday.starts_with('*')) {
            fields[4].insert(0, '+');
        }
    }
    let cron = fields.join(" ");
    Cron::parse(&cron).map(|_| (cron, rest))
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// In a crontab, `%` ends the command and starts a line of its input, unless a backslash goes before it.
fn at_percent_signs(written: &str) -> (String, Option<String>) {
    let lines = written.split("\\%").map(|part| part.replace('%', "\n")).collect::<Vec<_>>().join("%");
    lines
        .split_once('\n')
        .map_or((lines.clone(), None), |(command, input)| (command.to_owned(), Some(input.to_owned())))
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// After the script that it runs, or else after its program.
fn name_for(command: &str) -> String {
    const SCRIPT_ENDINGS: [&str; 9] = ["sh", "ksh", "bash", "py", "pl", "rb", "php", "sql", "jar"];
    let steps = command.split(['&', ';', '|']).map(|step| step.split(['>', '<']).next().unwrap_or_default().trim());
    let steps =
        steps.filter(|step| !["cd ", ". ", "source ", "test ", "[ "].iter().any(|preamble| step.starts_with(preamble)));
    let words: Vec<&Path> = steps
        .flat_map(str::split_whitespace)
        .filter(|word| !word.contains('='))
        .map(|word| Path::new(word.trim_matches(['"', '\'', '(', ')'])))
        .collect();
    let script = words
        .iter()
        .find(|word| word.extension().is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known)));
    script.or(words.first()).and_then(|word| word.file_stem()).unwrap_or_default().to_string_lossy().into_owned()
}
