//! Starts a runner as a child process, gives it an order, and listens to it until it has gone.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::hearing::{Heard, Hearing, MAX_REPORT_BYTES, Wish};
use crate::model::order::{GRACE, INHERITED_VARIABLES, Order};
use crate::runs::executor::Executor;

const TICK: Duration = Duration::from_millis(50);
const SERVERS_VARIABLES: [&str; 5] = [
    "BACKROOM_TOKEN",
    "BACKROOM_REPOSITORY",
    "BACKROOM_OIDC_SECRET",
    "BACKROOM_GIT_TOKEN",
    "BACKROOM_BACKUP_PASSPHRASE",
];
/// What a runner under another user gets besides the usual ones.
const NETWORK_VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"];

/// Asked once, because the path changes when the file is replaced by an upgrade.
static THIS_PROGRAM: LazyLock<PathBuf> =
    LazyLock::new(|| std::env::current_exe().unwrap_or_else(|_| "backroom".into()));

enum Line {
    Output(String),
    Complaint(String),
}

pub fn execute(executor: &Executor, folder: &Path, order: &Order, mut hearing: Hearing<'_>) -> Heard {
    let who =
        executor.command.as_ref().map_or("the runner".to_owned(), |_| format!("the executor `{}`", executor.name));
    match spawn(executor, folder) {
        Err(error) => hearing.end(format!("{who} could not be started: {error}")),
        Ok(mut child) => {
            listen(&mut child, order, &mut hearing);
            // Nothing of it may be left when the next attempt starts. Until it is waited for, its number is ours.
            signal(&child, Signal::SIGKILL);
            let status = child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
            hearing.end(format!("{who} ended without a result ({status})"))
        }
    }
}

fn spawn(executor: &Executor, folder: &Path) -> std::io::Result<Child> {
    let mut command = Command::new(match (&executor.command, &executor.user) {
        (Some(_), _) => Path::new("/bin/sh"),
        // Another user may have no way to the folder that this program is in.
        (None, Some(_)) => Path::new("/proc/self/exe"),
        (None, None) => THIS_PROGRAM.as_path(),
    });
    match &executor.command {
        Some(text) => command.args(["-c", text]).current_dir(folder),
        None => command.arg0(THIS_PROGRAM.as_path()).arg("runner"),
    };
    let is_withheld = |name: &str| match executor.user {
        Some(_) => !INHERITED_VARIABLES.contains(&name) && !NETWORK_VARIABLES.contains(&name.to_uppercase().as_str()),
        None => name.starts_with("BACKROOM_SECRET_") || SERVERS_VARIABLES.contains(&name),
    };
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_withheld(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    // A group of its own, so that Ctrl-C at a terminal reaches only the dispatcher, which then cancels in order.
    match &executor.user {
        Some(user) => user.take_over(&mut command),
        None => command.process_group(0),
    };
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
}

fn listen(child: &mut Child, order: &Order, hearing: &mut Hearing<'_>) {
    let (sender, lines) = mpsc::sync_channel(256);
    if let (Some(mut stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    {
        let json = serde_json::to_string(order).unwrap_or_default() + "\n";
        std::thread::spawn(move || stdin.write_all(json.as_bytes()));
        forward(stdout, sender.clone(), Line::Output);
        forward(stderr, sender, Line::Complaint);
    }
    let mut give_up_at = None;
    while hearing.heard.verdict.is_none() && give_up_at.is_none_or(|deadline| Instant::now() < deadline) {
        match lines.recv_timeout(TICK) {
            Ok(Line::Output(line)) => hearing.output(&line),
            Ok(Line::Complaint(line)) => hearing.complaint(&line),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        if hearing.tick() != Wish::GoOn && give_up_at.is_none() {
            signal(child, Signal::SIGTERM);
            give_up_at = Some(Instant::now() + GRACE + Duration::from_secs(1));
        }
    }
    // A command that wraps the runner may have something left to do after the result.
    let deadline = Instant::now() + GRACE;
    while hearing.heard.verdict.is_some()
        && lines.recv_timeout(deadline.saturating_duration_since(Instant::now())).is_ok()
    {}
}

fn forward(pipe: impl Read + Send + 'static, sender: SyncSender<Line>, wrap: fn(String) -> Line) {
    std::thread::spawn(move || {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while pipe.by_ref().take(MAX_REPORT_BYTES).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
            let text = String::from_utf8_lossy(&line).trim_end().to_owned();
            if !text.is_empty() && sender.send(wrap(text)).is_err() {
                break;
            }
            line.clear();
        }
    });
}

fn signal(child: &Child, signal: Signal) {
    let _ = killpg(Pid::from_raw(child.id() as i32), signal);
}
