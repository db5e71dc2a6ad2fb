//! The process group of a shell job.
//!
//! Its leader is a watchdog that waits on a pipe from the runner. However the runner dies, even by SIGKILL, the pipe
//! closes and the watchdog kills the marked processes and the group. So a job never outlives its runner.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpgid};

use super::mark::{self, Mark};

const WATCHDOG: &str = r#"trap '' TERM INT HUP; read line
while found=$(grep -lsxzF -e "$0" /proc/[0-9]*/environ); [ -n "$found" ]; do
  for path in $found; do path=${path#/proc/}; kill -s KILL "${path%/environ}"; done
  sleep 0.02
done
kill -s KILL 0"#;

pub struct Group {
    watchdog: Child,
    pub mark: Mark,
}

impl Group {
    /// The watchdog keeps `lock` open for as long as it lives.
    pub fn start(lock: &File, mark: Mark) -> std::io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", WATCHDOG, &mark.entry()])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(lock.try_clone()?)
            .stderr(Stdio::null());
        Ok(Self { watchdog: command.process_group(0).spawn()?, mark })
    }

    pub fn spawn(&self, command: &mut Command) -> std::io::Result<Child> {
        command.env(mark::VARIABLE, &self.mark.value).process_group(self.id().as_raw()).spawn()
    }

    pub fn ask_to_stop(&self) {
        let strays: Vec<Pid> =
            self.mark.processes().into_iter().filter(|process| getpgid(Some(*process)) != Ok(self.id())).collect();
        let _ = killpg(self.id(), Signal::SIGTERM);
        for stray in strays {
            let _ = kill(stray, Signal::SIGTERM);
        }
    }

    /// Until the watchdog has been waited for, no other process can have this number.
    fn id(&self) -> Pid {
        Pid::from_raw(self.watchdog.id() as i32)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = killpg(self.id(), Signal::SIGKILL);
        let _ = self.watchdog.wait();
    }
}
