//! Lends the rights of an environment's operating-system user to a process, or for a while to one thread.

use std::ffi::CString;
use std::io;
use std::marker::PhantomData;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::Errno;
use nix::libc::{self, c_long};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{Gid, Uid, User, getgrouplist, getgroups, setgid, setgroups, setsid, setuid};

use crate::model::error::{Error, Result};

/// Leaves a user or a group as it is.
const SAME: c_long = -1;

#[derive(Debug)]
pub struct JobUser {
    pub account: User,
    groups: Vec<Gid>,
}

/// Gives the thread its earlier rights back when it is dropped.
#[must_use]
pub struct Guise {
    earlier: Identity,
    stays_on_its_thread: PhantomData<*const ()>,
}

struct Identity(Uid, Gid, Vec<Gid>);

impl JobUser {
    pub fn named(name: &str) -> Result<Self> {
        let missing = || Error::invalid(format!("this machine has no user `{name}`"));
        let account = User::from_name(name).ok().flatten().ok_or_else(missing)?;
        let groups =
            getgrouplist(&CString::new(name).map_err(Error::invalid)?, account.gid).map_err(Error::unavailable)?;
        Ok(Self { account, groups })
    }

    /// Threads that this one starts meanwhile keep these rights.
    pub fn impersonate(&self) -> Result<Guise> {
        let guise = Identity(self.account.uid, self.account.gid, self.groups.clone()).put_on();
        guise.map_err(|error| Error::unavailable(format!("cannot act as the user `{}`: {error}", self.account.name)))
    }

    /// In a session of its own, so that it cannot type into root's terminal.
    pub fn take_over<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let (User { name, uid, gid, dir, .. }, groups) = (self.account.clone(), self.groups.clone());
        let become_them = move || {
            umask(Mode::from_bits_truncate(0o027));
            setsid().and_then(|_| setgroups(&groups)).and_then(|()| setgid(gid)).and_then(|()| setuid(uid))?;
            io::Result::Ok(())
        };
        command.env("HOME", dir).env("USER", &name).env("LOGNAME", &name).env_remove("TMPDIR");
        // SAFETY: between fork and exec it only makes system calls, and allocates nothing.
        unsafe { command.pre_exec(become_them) }
    }
}

pub fn is_in_a_guise() -> bool {
    Uid::current().is_root() && !Uid::effective().is_root()
}

/// For what is Backroom's own, such as its keys, in the middle of an impersonation. Otherwise it does nothing.
pub fn regain() -> Option<Guise> {
    is_in_a_guise().then(|| Identity(Uid::current(), Gid::current(), Vec::new()).put_on().ok())?
}

impl Identity {
    fn put_on(&self) -> nix::Result<Guise> {
        let earlier = Self(Uid::effective(), Gid::effective(), getgroups()?);
        let guise = Guise { earlier, stays_on_its_thread: PhantomData };
        self.assume().map(|()| guise)
    }

    /// The C library's functions would change every thread. The real user stays root, so that no job can signal
    /// or trace this process.
    fn assume(&self) -> nix::Result<()> {
        let (user, group) = (c_long::from(self.0.as_raw()), c_long::from(self.1.as_raw()));
        let groups: Vec<libc::gid_t> = self.2.iter().map(|group| group.as_raw()).collect();
        // SAFETY: the one pointer is to as many groups as the call is told, and they outlive it.
        unsafe {
            Errno::result(libc::syscall(libc::SYS_setresuid, SAME, c_long::from(0), SAME))?;
            Errno::result(libc::syscall(libc::SYS_setgroups, groups.len(), groups.as_ptr()))?;
            Errno::result(libc::syscall(libc::SYS_setresgid, SAME, group, SAME))?;
            Errno::result(libc::syscall(libc::SYS_setresuid, SAME, user, SAME)).map(drop)
        }
    }
}

impl Drop for Guise {
    fn drop(&mut self) {
        // With unknown rights, nothing that the thread went on to do could be trusted.
        if self.earlier.assume().is_err() {
            std::process::abort();
        }
    }
}
