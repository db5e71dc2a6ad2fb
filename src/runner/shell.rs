//! Runs a `shell` job, or a source's command, under `sh -e`, in a copy of the snapshot's files, with only its own parameters and secrets.

use std::collections::VecDeque;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Component, Path};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::attempt::{Attempt, locked};
use super::group::Group;
use super::lineage;
use super::mark::Mark;
use crate::model::error::{Error, Result};
use crate::model::name::{check_variable, quoted_list};
use crate::model::order::{INHERITED_VARIABLES, OrderFile};
use crate::model::param::{BUILT_IN, Values, check_value};
use crate::model::report::{Body, FIRST_LOG_BYTES, FIRST_LOG_LINES, LAST_LOG_LINES, Outcome, Target};
use crate::model::secret::MAX_SECRET_BYTES;
use crate::model::state::Stream;
use crate::model::wording::excerpt;

const MAX_LINE_BYTES: usize = 16 << 10;
const MAX_OUTPUT_BYTES: u64 = 1 << 20;
/// A process that has left the group may keep the job's output open for ever.
pub const LAST_WORDS: Duration = Duration::from_secs(3);

pub fn run(attempt: &Arc<Attempt>, text: &str) -> Result<Outcome> {
    let (order, output) = (&attempt.order, attempt.workspace.folder.join("output"));
    fs::write(&output, "").map_err(Error::file("create", &output))?;
    let mut shell =
        spawn(attempt, command(attempt, text, false)?.env("BACKROOM_OUTPUT", &output).stdout(Stdio::piped()))?;

    let (silent, last_complaint) = mpsc::channel();
    if let Some((stdout, stderr)) = shell.stdout.take().zip(shell.stderr.take()) {
        let attempt = Arc::clone(attempt);
        std::thread::spawn(move || {
            let complaint = std::thread::scope(|scope| {
                scope.spawn(|| relay(&attempt, Stream::Stdout, stdout));
                relay(&attempt, Stream::Stderr, stderr)
            });
            attempt.group_is_silent.store(true, Ordering::Release);
            let _ = silent.send(complaint);
        });
    }
    let status = shell.wait().map_err(Error::internal)?;
    drop(locked(&attempt.group).take());
    let complaint = last_complaint.recv_timeout(LAST_WORDS).ok().flatten();
    if !status.success() {
        return Err(failure(status, complaint));
    }
    let targets = order.writes.iter().map(|table| Target { connection: None, table: table.clone(), changes: None });
    let (outputs, masked) = read_outputs(attempt, &output)?;
    let note =
        (!masked.is_empty()).then(|| format!("later steps get {} with a secret in it masked", quoted_list(masked)));
    Ok(Outcome {
        outputs,
        warned: note.is_some(),
        note,
        derived: lineage::of_command(attempt).filter(|_| !order.datasets.is_empty()),
        reads: order.reads.clone(),
        targets: targets.collect(),
        ..Outcome::default()
    })
}

/// With `is_a_source`, a failure anywhere in a pipeline is the command's, so that half an extract is not taken for a whole one.
pub fn command(attempt: &Attempt, text: &str, is_a_source: bool) -> Result<Command> {
    let (order, folder) = (&attempt.order, attempt.workspace.folder.join("project"));
    if !folder.exists() {
        fs::create_dir(&folder).map_err(Error::file("create", &folder))?;
        order.files.iter().try_for_each(|file| unpack(file, &folder))?;
    }
    let mut command = Command::new(if is_a_source { "bash" } else { "/bin/sh" });
    command.args(if is_a_source { &["-o", "pipefail"][..] } else { &[] });
    command.args(["-e", "-c", text, &order.job]).current_dir(&folder).env_clear();
    command.envs(INHERITED_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    // So that a query log tells its `psql` from the warehouse's users.
    command.env("PGAPPNAME", "backroom shell");
    command.envs(order.params.iter().map(|(name, param)| (name, &param.value)));
    command.envs(order.secrets.iter().map(|(name, secret)| (name, secret.expose())));
    command.stdin(Stdio::null()).stderr(Stdio::piped());
    Ok(command)
}

/// In the attempt's process group.
pub fn spawn(attempt: &Attempt, command: &mut Command) -> Result<Child> {
    let (order, mut group) = (&attempt.order, locked(&attempt.group));
    let started =
        group.take().map_or_else(|| Group::start(&attempt.workspace.lock, Mark::of(order, order.attempt)), Ok);
    let child = started.and_then(|started| group.insert(started).spawn(command));
    child.map_err(|error| {
        Error::unavailable(format!("cannot start the command with {}: {error}", command.get_program().display()))
    })
}

fn unpack(file: &OrderFile, folder: &Path) -> Result<()> {
    if !Path::new(&file.path).components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(Error::invalid(format!("the order's file {} is outside the project", file.path)));
    }
    let (path, content) = (folder.join(&file.path), STANDARD.decode(&file.base64).map_err(Error::invalid)?);
    let write = || {
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(&path, &content)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(if file.executable { 0o755 } else { 0o644 }))
    };
    write().map_err(Error::file("write", &path))
}

/// Reports the lines that a log will keep, and gives the last one that was not empty.
pub fn relay(attempt: &Attempt, stream: Stream, pipe: impl Read) -> Option<String> {
    // Enough is read past the limit to recognise, in any of its encodings, a secret that the cut would split.
    let window = (MAX_LINE_BYTES + 6 * MAX_SECRET_BYTES) as u64;
    let (mut pipe, mut line, mut last) = (BufReader::new(pipe), Vec::new(), None);
    let (mut lines, mut bytes, mut held_back, mut left_out) = (0, 0, VecDeque::new(), 0);
    while pipe.by_ref().take(window).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        if !line.ends_with(b"\n") {
            let _ = pipe.skip_until(b'\n');
        }
        let whole = String::from_utf8_lossy(&line);
        let whole = whole.trim_end_matches(['\n', '\r']);
        let cut = if whole.len() > MAX_LINE_BYTES { " [line cut short]" } else { "" };
        let text = attempt.reporter.mask.apply_up_to(whole, MAX_LINE_BYTES) + cut;
        if stream == Stream::Stderr && !text.trim().is_empty() {
            last = Some(text.chars().take(500).collect());
        }
        (lines, bytes) = (lines + 1, bytes + text.len());
        if lines <= FIRST_LOG_LINES && bytes <= FIRST_LOG_BYTES {
            attempt.reporter.send(Body::Log { stream, text });
        } else {
            held_back.push_back(text);
            left_out += u64::from(held_back.len() > LAST_LOG_LINES && held_back.pop_front().is_some());
        }
        line.clear();
    }
    if left_out > 0 {
        attempt.reporter.send(Body::LeftOut { lines: left_out });
    }
    held_back.into_iter().for_each(|text| _ = attempt.reporter.send(Body::Log { stream, text }));
    last
}

pub fn failure(status: ExitStatus, complaint: Option<String>) -> Error {
    let how = match (status.code(), status.signal()) {
        (Some(code), _) => format!("the command exited with status {code}"),
        (None, signal) => format!("the command was ended by signal {}", signal.unwrap_or_default()),
    };
    Error::invalid(complaint.map_or(how.clone(), |complaint| format!("{how}: {complaint}")))
}

/// Also gives the names of those that held a secret.
fn read_outputs(attempt: &Attempt, path: &Path) -> Result<(Values, Vec<String>)> {
    if fs::metadata(path).is_ok_and(|file| file.len() > MAX_OUTPUT_BYTES) {
        return Err(Error::invalid(format!("$BACKROOM_OUTPUT is over the limit of {} MiB", MAX_OUTPUT_BYTES >> 20)));
    }
    let text =
        fs::read_to_string(path).map_err(|error| Error::invalid(format!("cannot read $BACKROOM_OUTPUT: {error}")))?;
    let (mut outputs, mut masked) = (Values::new(), Vec::new());
    for (number, written) in (1_u32..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        // Before the line is split or cut short, after which the mask would not know a secret.
        let line = attempt.reporter.mask.apply(written);
        let (name, value) =
            output(&line).map_err(|error| error.within(format!("line {number} of $BACKROOM_OUTPUT")))?;
        masked.extend((line != written).then(|| name.to_owned()));
        outputs.insert(name.to_owned(), value.to_owned());
    }
    Ok((outputs, masked))
}

fn output(line: &str) -> Result<(&str, &str)> {
    let (name, value) =
        line.split_once('=').ok_or_else(|| Error::invalid(format!("`{}` is not `name=value`", excerpt(line))))?;
    let name = name.trim();
    check_variable("an output", name)?;
    check_value(value)?;
    if BUILT_IN.contains(&name) {
        return Err(Error::invalid(format!("`{name}` is built in, and cannot be set")));
    }
    Ok((name, value))
}
