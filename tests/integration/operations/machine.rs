//! A project on a small disk of its own, with a PostgreSQL of its own there, so that both can be made to fail.

use std::path::Path;
use std::process::Command;

use crate::support::database::{Backend, Database};
use crate::support::process::{eventually, free_port};
use crate::support::project::Project;

pub struct Machine {
    pub project: Project,
    /// PostgreSQL's, if there is one.
    port: Option<u16>,
}

impl Machine {
    pub fn new(backend: Backend) -> Self {
        let machine = Self { project: Project::empty(), port: (backend == Backend::Postgres).then(free_port) };
        machine.project.sh("mount -t tmpfs -o size=600m,mode=755 tmpfs \"$PWD\"");
        machine.project.sh("mkdir tmp");
        if machine.port.is_some() {
            machine.project.sh("install -d -o postgres pg");
            assert!(machine.postgres(
                "initdb",
                &["--no-sync", "--auth=trust", "--encoding=UTF8", "--locale=C", "--wal-segsize=1"]
            ));
            machine.start_the_database();
            machine.database("postgres").rows("create database test");
        }
        machine
    }

    pub fn address(&self, database: &str) -> String {
        self.port.map_or(format!("sqlite:.backroom/{database}.db"), |port| {
            format!("postgres://postgres@127.0.0.1:{port}/{database}")
        })
    }

    pub fn database(&self, name: &str) -> Database {
        match self.port {
            Some(_) => Database::Postgres { url: self.address(name), schema: "public, backroom_repository" },
            None => Database::Sqlite(self.project.path(&format!(".backroom/{name}.db"))),
        }
    }

    /// With no checkpoint, so that it has to recover. False where there is none to restart.
    pub fn restart_the_database(&self) -> bool {
        self.port
            .inspect(|_| {
                self.postgres("pg_ctl", &["stop", "--mode=immediate"]);
                self.start_the_database();
            })
            .is_some()
    }

    pub fn with_a_full_disk(&self, meanwhile: impl FnOnce()) {
        self.project.sh("cat /dev/zero > filler 2> /dev/null || true");
        meanwhile();
        // A PostgreSQL that could not write its log has stopped, or is about to.
        self.project.remove("filler");
        if self.port.is_some() && !self.postgres("pg_ctl", &["status"]) {
            self.start_the_database();
        }
    }

    fn start_the_database(&self) {
        let options =
            format!("-p {} -h 127.0.0.1 -k '' -c max_wal_size=32MB -c shared_buffers=32MB", self.port.unwrap());
        eventually("PostgreSQL to start", || {
            self.postgres("pg_ctl", &["start", "--wait", "--log=/dev/null", "--options", &options]).then_some(())
        });
    }

    fn postgres(&self, program: &str, arguments: &[&str]) -> bool {
        let program = Path::new(&std::env::var_os("BACKROOM_TEST_POSTGRES_PROGRAMS").unwrap()).join(program);
        let mut command = Command::new("runuser");
        command.args(["-u", "postgres", "--"]).arg(program).args(arguments).env("PGDATA", self.project.path("pg"));
        command.current_dir("/").output().unwrap().status.success()
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.port.inspect(|_| _ = self.postgres("pg_ctl", &["stop", "--mode=immediate"]));
        let _ = Command::new("umount").arg("--lazy").arg(self.project.path("")).status();
    }
}
