//! The process group of a shell job.
//!
//! Its leader is a watchdog that waits on a pipe from the runner. However the runner dies, even by SIGKILL, the pipe
//! closes and the watchdog kills the group. So a job never outlives its runner.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

const WATCHDOG: &str = "trap '' TERM INT HUP; read line; kill -s KILL 0";

pub struct Group {
    watchdog: Child,
}

impl Group {
    /// The watchdog keeps `lock` open for as long as it lives.
    pub fn start(lock: &File) -> std::io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", WATCHDOG])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(lock.try_clone()?)
            .stderr(Stdio::null());
        Ok(Self { watchdog: command.process_group(0).spawn()? })
    }

    pub fn spawn(&self, command: &mut Command) -> std::io::Result<Child> {
        command.process_group(self.id().as_raw()).spawn()
    }

    pub fn ask_to_stop(&self) {
        let _ = killpg(self.id(), Signal::SIGTERM);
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
