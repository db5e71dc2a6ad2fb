//! Standard input, output and error.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Read, Write};

use comfy_table::{CellAlignment, ContentArrangement, Table, presets};
use serde::Serialize;

use crate::model::error::{Error, Result};
use crate::model::secret::{MAX_SECRET_BYTES, Secret};

/// Columns with these headings may hold numbers.
const RIGHT_ALIGNED: &[&str] = &[
    "rows",
    "starts_after",
    "takes",
    "slack",
    "response",
    "retrieval",
    "transformation",
    "load",
    "total",
    "id",
    "batch_id",
    "attempt",
    "took",
    "read",
    "written",
    "rejected",
    "size",
    "cpu",
    "memory",
    "queries",
    "users",
    "scans",
    "bytes",
    "times",
    "rows_in",
    "rows_out",
    "failures",
    "line",
];

/// A reader that has gone, as `head` does, is no failure.
pub fn print(text: impl AsRef<str>) -> Result<()> {
    write_line(&inert(text.as_ref().trim_end()))
}

pub fn print_json(value: &(impl Serialize + ?Sized)) -> Result<()> {
    write_line(&serde_json::to_string_pretty(value)?)
}

pub fn note(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", inert(&text.to_string()));
}

fn write_line(text: &str) -> Result<()> {
    print_bytes(format!("{text}\n").as_bytes())
}

/// Spells out control characters, so that text from a file or a job cannot steer the terminal.
pub fn inert(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && !matches!(c, '\n' | '\t') {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// On a terminal, long cells wrap to its width.
pub fn table(headings: &[impl AsRef<str>], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    // The terminal that a container or a CI job gets may say that it has no columns.
    if table.width().is_some_and(|width| width > 0) {
        table.set_content_arrangement(ContentArrangement::Dynamic);
    }
    table.set_header(headings.iter().map(|heading| heading.as_ref().to_uppercase()));
    let rows: Vec<Vec<String>> = rows.into_iter().map(|row| row.iter().map(|cell| inert(cell)).collect()).collect();
    table.add_rows(&rows);
    for (place, (column, heading)) in table.column_iter_mut().zip(headings).enumerate() {
        column.set_padding((0, 2));
        let has_a_number = rows.iter().filter_map(|row| row.get(place)?.chars().next()).any(|c| c.is_ascii_digit());
        if has_a_number && RIGHT_ALIGNED.contains(&heading.as_ref()) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// False where there is no terminal to ask at.
pub fn is_confirmed(question: &str, said_yes: bool) -> bool {
    let mut answer = String::new();
    if !said_yes && std::io::stdin().is_terminal() {
        eprint!("{} [y/N] ", inert(question));
        let _ = std::io::stdin().read_line(&mut answer);
    }
    let is_confirmed = said_yes || ["y", "yes"].contains(&answer.trim().to_lowercase().as_str());
    if !is_confirmed {
        note("Nothing was done. Add --yes to go ahead without being asked.");
    }
    is_confirmed
}

/// Text or not, as it is.
pub fn print_bytes(bytes: &[u8]) -> Result<()> {
    match std::io::stdout().write_all(bytes) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::unavailable(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// From a pipe, all of it but the line break that `echo` and editors add. At a terminal, one line that is not shown.
pub fn read_secret(prompt: &str) -> Result<Secret> {
    let unreadable = |error| Error::invalid(format!("cannot read standard input: {error}"));
    if std::io::stdin().is_terminal() {
        return Ok(rpassword::prompt_password(prompt).map_err(unreadable)?.into());
    }
    let mut text = String::new();
    std::io::stdin().take(2 * MAX_SECRET_BYTES as u64).read_to_string(&mut text).map_err(unreadable)?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    Ok(text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text).to_owned().into())
}
