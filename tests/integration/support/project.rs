//! A project in a temporary folder, with a private repository and warehouse.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::database::{Backend, Database, Scratch};
use super::process::{Ended, Running, eventually};

pub const BINARY: &str = env!("CARGO_BIN_EXE_backroom");
pub const SETTINGS: &str = "name = 'trial'\nenvironments = ['dev', 'prod']\nprotected = ['prod']\n";

pub struct Project {
    folder: TempDir,
    pub postgres: Option<Scratch>,
}

impl Project {
    pub fn new() -> Self {
        Self::on(Backend::Sqlite)
    }

    pub fn on(backend: Backend) -> Self {
        let project = Self { postgres: (backend == Backend::Postgres).then(Scratch::create), ..Self::empty() };
        project.write("backroom.toml", SETTINGS).environments("");
        project
    }

    pub fn empty() -> Self {
        // The space and the letter outside ASCII try every path that the product builds.
        Self { folder: TempDir::with_prefix("bäck room ").unwrap(), postgres: None }
    }

    pub fn backend(&self) -> Backend {
        if self.postgres.is_some() { Backend::Postgres } else { Backend::Sqlite }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, content)).unwrap();
        self
    }

    /// Empty if there is no such file.
    pub fn read(&self, relative: &str) -> String {
        std::fs::read_to_string(self.path(relative)).unwrap_or_default()
    }

    pub fn remove(&self, relative: &str) {
        std::fs::remove_file(self.path(relative)).unwrap();
    }

    pub fn copy_in(&self, from: &Path, to: &str) {
        for entry in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file())
        {
            let relative = Path::new(to).join(entry.path().strip_prefix(from).unwrap());
            self.write(relative.to_str().unwrap(), std::fs::read(entry.path()).unwrap());
        }
    }

    /// Gives `dev` and `prod` this text, and the warehouse.
    pub fn environments(&self, text: &str) -> &Self {
        let text = format!("{text}\n[connections]\nwarehouse = '{}'\n", self.warehouse_address());
        self.write("environments/dev.toml", &text).write("environments/prod.toml", &text)
    }

    pub fn warehouse_address(&self) -> &str {
        self.postgres.as_ref().map_or("sqlite:warehouse.db", |scratch| &scratch.url)
    }

    pub fn job(&self, name: &str, text: &str) -> &Self {
        self.write(&format!("jobs/{name}.toml"), text)
    }

    /// A shell job that runs in the project's folder. `keys` are the job's own.
    pub fn shell(&self, name: &str, keys: &str, command: &str) -> &Self {
        self.job(name, &format!("shell.command = '''\ncd \"$project_dir\"\n{command}\n'''\n{keys}\n"))
    }

    pub fn sql(&self, name: &str, script: &str) -> &Self {
        self.job(name, &format!("sql.script = '''\n{script}\n'''"))
    }

    /// Jobs that each add their name to the file `trail`.
    pub fn markers(&self, names: &[&str]) -> &Self {
        names.iter().fold(self, |project, name| project.shell(name, "", &format!("echo {name} >> trail")))
    }

    pub fn trail(&self) -> Vec<String> {
        self.read("trail").lines().map(str::to_owned).collect()
    }

    /// Each step is what it runs, and then perhaps more keys: `"b, after = 'a'"`.
    pub fn batch(&self, name: &str, keys: &str, steps: &[&str]) -> &Self {
        let step = |step: &&str| {
            let (run, rest) = step.split_at(step.find(',').unwrap_or(step.len()));
            format!("  {{ run = '{run}'{rest} }},\n")
        };
        self.write(
            &format!("batches/{name}.toml"),
            format!("steps = [\n{}]\n{keys}\n", steps.iter().map(step).collect::<String>()),
        )
    }

    pub fn warehouse(&self) -> Database {
        self.database("warehouse.db", "public")
    }

    pub fn repository(&self) -> Database {
        self.database(".backroom/repository.db", "backroom_repository")
    }

    /// The arguments are split at spaces. Add those that hold one to what this gives.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(arguments.split_whitespace()).current_dir(self.path("")).env_remove("BACKROOM_TOKEN");
        command.env("BACKROOM_REPOSITORY", self.postgres.as_ref().map_or("", |scratch| &scratch.url));
        command
    }

    pub fn spawn(&self, arguments: &str) -> Running {
        Running::start(&mut self.command(arguments), "")
    }

    pub fn call(&self, arguments: &str) -> Ended {
        self.spawn(arguments).wait()
    }

    pub fn call_with(&self, arguments: &str, input: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Ended {
        Running::start(adjust(&mut self.command(arguments)), input).wait()
    }

    /// The JSON of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> Value {
        self.call(&format!("{arguments} --json")).exited(0).json()
    }

    /// The JSON of a run that must not succeed.
    #[track_caller]
    pub fn fails(&self, arguments: &str) -> Value {
        self.call(&format!("{arguments} --json")).exited(1).json()
    }

    /// Runs other programs in the project's folder. They must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Running::start(Command::new("sh").args(["-ec", script]).current_dir(self.path("")), "").wait().exited(0).stdout
    }

    /// Writes `server.crt`, which is its own authority, and `server.key`.
    pub fn certify(&self) {
        self.sh("openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout server.key -out server.crt");
    }

    #[track_caller]
    pub fn secret(&self, name: &str, value: &str) -> &Self {
        self.call_with(&format!("secret set {name}"), value, |call| call).exited(0);
        self
    }

    pub fn token(&self, role: &str) -> String {
        self.ok(&format!("user create {role} --role {role}"));
        text(&self.ok(&format!("token create {role}"))["token"]).to_owned()
    }

    /// The outermost runs, oldest first, once they are as wanted.
    #[track_caller]
    pub fn wait_for_runs(&self, are_ready: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        eventually("the runs", || {
            let runs: Vec<Value> = self.ok("history list").as_array().unwrap().iter().rev().cloned().collect();
            are_ready(&runs).then_some(runs)
        })
    }

    #[track_caller]
    pub fn wait_for_lines(&self, relative: &str, count: usize) -> Vec<String> {
        let lines = || {
            Some(self.read(relative))
                .filter(|text| text.ends_with('\n'))
                .map(|text| text.lines().map(str::to_owned).collect::<Vec<_>>())
        };
        eventually(relative, || lines().filter(|lines| lines.len() >= count))
    }

    #[track_caller]
    pub fn wait_for_file(&self, relative: &str) -> String {
        eventually(relative, || Some(self.read(relative)).filter(|content| content.ends_with('\n')))
    }

    #[track_caller]
    pub fn wait_for_run(&self, id: i64, is_ready: impl Fn(&Value) -> bool) -> Value {
        eventually("the run", || {
            let shown = self.call(&format!("history show {id} --json"));
            (shown.status == Some(0)).then(|| shown.json()).filter(&is_ready)
        })
    }

    fn database(&self, file: &str, schema: &'static str) -> Database {
        match &self.postgres {
            Some(scratch) => Database::Postgres { url: scratch.url.clone(), schema },
            None => Database::Sqlite(self.path(file)),
        }
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

#[track_caller]
pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is no list"))
}

/// One field of each item of a list, joined with spaces.
#[track_caller]
pub fn each(list: &Value, field: &str) -> String {
    let spelled = |item: &Value| item[field].as_str().map_or_else(|| item[field].to_string(), str::to_owned);
    list.as_array().unwrap().iter().map(spelled).collect::<Vec<_>>().join(" ")
}

/// A run's tree on one line: `all:failed(a:succeeded b:failed)`.
pub fn states(run: &Value) -> String {
    let children: Vec<String> = run["children"].as_array().unwrap().iter().map(states).collect();
    let inside = if children.is_empty() { String::new() } else { format!("({})", children.join(" ")) };
    format!("{}:{}{inside}", text(&run["name"]), text(&run["state"]))
}
