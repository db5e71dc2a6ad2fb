//! Starts a runner, gives it an order, and listens to it until it has gone.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::model::ddl::{Description, Inspection};
use crate::model::file_transfer::FileTransfer;
use crate::model::order::{GRACE, INHERITED_VARIABLES, Order};
use crate::model::report::{Body, Outcome, Phases, Preview, Report, Status, Verdict};
use crate::model::state::Stream;
use crate::repository::attempts::Measures;
use crate::runs::orders::Executor;

const TICK: Duration = Duration::from_millis(50);
const MAX_REPORT_BYTES: u64 = 8 << 20;
const SERVERS_VARIABLES: [&str; 4] =
    ["BACKROOM_TOKEN", "BACKROOM_REPOSITORY", "BACKROOM_OIDC_SECRET", "BACKROOM_GIT_TOKEN"];
/// What a runner under another user gets besides the usual ones.
const NETWORK_VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"];

/// Asked once, because the path changes when the file is replaced by an upgrade.
static THIS_PROGRAM: LazyLock<PathBuf> =
    LazyLock::new(|| std::env::current_exe().unwrap_or_else(|_| "backroom".into()));

/// All that a runner said, apart from its log.
#[derive(Default)]
pub struct Heard {
    pub verdict: Option<Verdict>,
    pub outcome: Outcome,
    pub measures: Measures,
    pub preview: Option<Preview>,
    pub phases: Option<Phases>,
    pub inspection: Option<Box<Inspection>>,
    pub descriptions: Vec<Description>,
    /// How it went, for when there is no verdict.
    pub exit: String,
    last_complaint: String,
    last_number: u64,
}

pub trait Listener {
    fn log(&mut self, stream: Stream, text: String);

    fn transfer(&mut self, _position: i32, _transfer: FileTransfer) {}
    /// Called often. True asks the runner to stop.
    fn tick(&mut self, measures: &Measures) -> bool;
}

pub struct Deaf;

impl Listener for Deaf {
    fn log(&mut self, _: Stream, _: String) {}

    fn tick(&mut self, _: &Measures) -> bool {
        false
    }
}

enum Line {
    Output(String),
    Complaint(String),
}

pub fn execute(executor: &Executor, folder: &Path, order: &Order, listener: &mut dyn Listener) -> Heard {
    let who =
        executor.command.as_ref().map_or("the runner".to_owned(), |_| format!("the executor `{}`", executor.name));
    let mut heard = Heard::default();
    heard.exit = match spawn(executor, folder) {
        Err(error) => format!("{who} could not be started: {error}"),
        Ok(mut child) => {
            listen(&mut child, order, listener, &mut heard);
            // Nothing of it may be left when the next attempt starts. Until it is waited for, its number is ours.
            signal(&child, Signal::SIGKILL);
            let status = child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
            let complaint =
                if heard.last_complaint.is_empty() { String::new() } else { format!(": {}", heard.last_complaint) };
            format!("{who} ended without a result ({status}){complaint}")
        }
    };
    heard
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

fn listen(child: &mut Child, order: &Order, listener: &mut dyn Listener, heard: &mut Heard) {
    let (sender, lines) = mpsc::sync_channel(256);
    if let (Some(mut stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    {
        let json = serde_json::to_string(order).unwrap_or_default() + "\n";
        std::thread::spawn(move || stdin.write_all(json.as_bytes()));
        forward(stdout, sender.clone(), Line::Output);
        forward(stderr, sender, Line::Complaint);
    }
    let mask = order.mask();
    let mut give_up_at = None;
    while heard.verdict.is_none() && give_up_at.is_none_or(|deadline| Instant::now() < deadline) {
        match lines.recv_timeout(TICK) {
            Ok(Line::Output(line)) => match serde_json::from_str(&line) {
                Ok(report) => heard.take(report, listener),
                // Such as the banner of a login shell.
                Err(_) => listener.log(Stream::Backroom, format!("not a report: {}", mask.apply_up_to(&line, 500))),
            },
            Ok(Line::Complaint(line)) => {
                heard.last_complaint = mask.apply_up_to(&line, 2000);
                listener.log(Stream::Stderr, heard.last_complaint.clone());
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        if listener.tick(&heard.measures) && give_up_at.is_none() {
            signal(child, Signal::SIGTERM);
            give_up_at = Some(Instant::now() + GRACE + Duration::from_secs(1));
        }
    }
    // A command that wraps the runner may have something left to do after the result.
    let deadline = Instant::now() + GRACE;
    while heard.verdict.is_some() && lines.recv_timeout(deadline.saturating_duration_since(Instant::now())).is_ok() {}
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

impl Heard {
    pub fn status(&self) -> Option<Status> {
        self.verdict.as_ref().map(|verdict| verdict.status)
    }

    pub fn is_done(&self) -> bool {
        matches!(self.status(), Some(Status::Succeeded | Status::Warned))
    }

    /// Why it did not succeed. No repository can store a NUL.
    pub fn error(&self) -> String {
        let given =
            self.verdict.as_ref().map(|verdict| verdict.error.clone().unwrap_or("the runner gave no reason".into()));
        given.unwrap_or(self.exit.clone()).replace('\0', "\u{fffd}")
    }

    fn take(&mut self, Report { number, body }: Report, listener: &mut dyn Listener) {
        if number <= self.last_number {
            return;
        }
        self.last_number = number;
        match body {
            Body::Started { host, pid } => (self.measures.host, self.measures.pid) = (Some(host), Some(pid.into())),
            Body::Log { stream, text } => listener.log(stream, text),
            Body::Progress { counts, usage } => (self.measures.counts, self.measures.usage) = (counts, usage),
            Body::Source(source) => self.outcome.sources.push(source),
            Body::Transfer { position, transfer } => listener.transfer(position, *transfer),
            Body::Lineage { reads, targets } => (self.outcome.reads, self.outcome.targets) = (reads, targets),
            Body::Derived { derived } => self.outcome.derived = Some(derived),
            Body::Outputs { values } => self.outcome.outputs = values,
            Body::Receipt { receipt } => self.outcome.receipt = Some(receipt),
            Body::Assay(assay) => self.outcome.assay = Some(assay),
            Body::Reversal(reversal) => self.outcome.reversal = Some(reversal),
            Body::Preview(preview) => self.preview = Some(preview),
            Body::Inspection(inspection) => self.inspection = Some(inspection),
            Body::Description { load } => self.descriptions.push(load),
            Body::Phases(phases) => self.phases = Some(phases),
            Body::Result(verdict) => {
                (self.measures.counts, self.measures.usage) = (verdict.counts, verdict.usage);
                (self.outcome.counts, self.outcome.note) = (verdict.counts, verdict.note.clone());
                self.outcome.warned = verdict.status == Status::Warned;
                self.verdict = Some(verdict);
            }
        }
    }
}
