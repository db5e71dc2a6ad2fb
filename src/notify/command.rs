//! A notice as one line of JSON, on a command's standard input.

use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::model::error::{Error, Result};
use crate::model::notice::Letter;
use crate::model::order::INHERITED_VARIABLES;
use crate::runs::surroundings::Surroundings;

const TIMEOUT: Duration = Duration::from_secs(30);

pub fn run(surroundings: &mut Surroundings<'_>, text: &str, secrets: &[String], letter: &Letter<'_>) -> Result<String> {
    let mut command = Command::new("/bin/sh");
    command.args(["-e", "-c", &text.replace("\r\n", "\n")]).current_dir(&surroundings.context.folder).env_clear();
    command.envs(INHERITED_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    match surroundings.context.job_user(surroundings.environment)? {
        Some(user) => user.take_over(&mut command),
        None => command.process_group(0),
    };
    command.envs(surroundings.params()?);
    for name in secrets {
        command.env(name, surroundings.secret(name)?.expose());
    }
    match execute(&mut command, &serde_json::to_string(letter)?)
        .map_err(|error| Error::unavailable(format!("cannot run the command: {error}")))?
    {
        (Some(status), _) if status.success() => Ok("given to the command".to_owned()),
        (Some(status), complaints) => {
            let complaints = surroundings.mask().apply(&complaints);
            let last: String = complaints.trim().lines().last().unwrap_or_default().chars().take(500).collect();
            Err(Error::unavailable(format!("the command ended with {status}: {last}").trim_end_matches([':', ' '])))
        }
        (None, _) => Err(Error::unavailable(format!("the command did not end within {TIMEOUT:?}"))),
    }
}

/// Gives no status if it had to be killed. Files stand in for pipes, which a command need not read or close.
fn execute(command: &mut Command, line: &str) -> std::io::Result<(Option<ExitStatus>, String)> {
    let (mut input, mut complaints) = (tempfile::tempfile()?, tempfile::tempfile()?);
    writeln!(input, "{line}").and_then(|()| input.rewind())?;
    let status = wait(command.stdin(input).stdout(Stdio::null()).stderr(complaints.try_clone()?).spawn()?)?;
    let mut said = Vec::new();
    complaints.rewind().and_then(|()| complaints.take(1 << 20).read_to_end(&mut said))?;
    Ok((status, String::from_utf8_lossy(&said).into_owned()))
}

fn wait(mut child: Child) -> std::io::Result<Option<ExitStatus>> {
    let deadline = Instant::now() + TIMEOUT;
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    let _ = killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL);
    child.wait().map(|_| None)
}
