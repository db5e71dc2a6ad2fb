//! A project under git with the environments dev, test and prod, a warehouse for each, and a release manager.

use std::collections::HashMap;
use std::process::Command;

use serde_json::Value;

use super::database::{Database, Scratch};
use super::process::{Ended, Running};
use super::project::{Project, text};

pub const WORDS: &str = "description = 'Part of the shop.'\nowner = 'Trading'\nrecovery = 'Restart the run.'";
const SETTINGS: &str = "name = 'shop'\nenvironments = ['dev', 'test', 'prod']\nprotected = ['prod']\n";
const ENVIRONMENTS: [&str; 3] = ["dev", "test", "prod"];

pub struct Shop<'a> {
    pub project: &'a Project,
    pub manager: String,
    on_postgres: HashMap<&'static str, Scratch>,
}

impl<'a> Shop<'a> {
    /// Its files name each warehouse as `sqlite:.backroom/warehouse-ENV.db`.
    pub fn around(project: &'a Project) -> Self {
        let on_postgres: HashMap<_, _> =
            project.postgres.iter().flat_map(|_| ENVIRONMENTS).map(|name| (name, Scratch::create())).collect();
        let shop = Self { project, manager: project.token("release-manager"), on_postgres };
        for (name, scratch) in &shop.on_postgres {
            shop.edit(
                &format!("environments/{name}.toml"),
                &format!("sqlite:.backroom/warehouse-{name}.db"),
                &scratch.url,
            );
        }
        project.write(".gitignore", ".backroom\nerp\n");
        shop.git(&["init"]);
        shop
    }

    /// A small one whose scorecard can be perfect.
    pub fn sound(project: &'a Project) -> Self {
        project
            .write("backroom.toml", SETTINGS)
            .write("sales.csv", "id,item,amount,till\n1,pen,2.50,7\n2,ink,4.00,8\n");
        for name in ENVIRONMENTS {
            let own = if name == "prod" {
                "scheduled = true\nnotify = [{ on = ['failed', 'late'], command = 'true' }]\n"
            } else {
                ""
            };
            project.write(
                &format!("environments/{name}.toml"),
                format!("{own}params.least = 0\nconnections.warehouse = 'sqlite:.backroom/warehouse-{name}.db'\n"),
            );
        }
        let source =
            "load.from.rows = { file = 'sales.csv', columns = ['id int', 'item', 'amount decimal(8,2)', 'till int'] }";
        project.job("items", &format!("{WORDS}\n{source}\nload.query = 'select distinct item from rows'\nload.into = {{ table = 'items', mode = 'dimension', key = 'item' }}\n"));
        project.job("sales", &format!("{WORDS}\n{source}\nload.query = 'select id, item, amount from rows'\nload.checks = [{{ name = 'positive', rule = 'amount > 0' }}]\n\
            load.into = {{ table = 'sales', mode = 'fact', key = 'id', lookups = [{{ dimension = 'items', on = 'item' }}] }}\n"));
        project.job(
            "totals",
            &format!(
                "{WORDS}\nsql.script = '''\ncreate table if not exists totals (total numeric);\ndelete from totals;\n\
            insert into totals select sum(amount) from sales where id > :least;\n'''\n"
            ),
        );
        project.batch(
            "nightly",
            "description = 'Loads the shop.'\nschedule.cron = '0 2 * * *'",
            &["items", "sales", "totals"],
        );
        project.write("marts/shop.toml", "description = 'Sales.'\nowner = 'Trading'\nsupport = 'Desk'\ntables = ['items', 'sales', 'totals']\nbatch = 'nightly'\npromised_by = '07:00'\n");
        project.write("policies/kept.toml", "tables = ['items', 'sales', 'totals']\nkeep = 'forever'\n");
        Self::around(project)
    }

    pub fn warehouse(&self, environment: &str) -> Database {
        match self.on_postgres.get(environment) {
            Some(scratch) => Database::Postgres { url: scratch.url.clone(), schema: "public" },
            None => Database::Sqlite(self.project.path(&format!(".backroom/warehouse-{environment}.db"))),
        }
    }

    pub fn has_column(&self, environment: &str, table: &str, column: &str) -> bool {
        self.warehouse(environment).has_table(&format!("(select {column} from {table}) own"))
    }

    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) -> &Self {
        let before = self.project.read(file);
        super::assert_has(&before, old);
        self.project.write(file, before.replacen(old, new, 1));
        self
    }

    /// Gives `sales` the column `till`, in dev.
    pub fn add_column(&self) -> &Self {
        self.edit("jobs/sales.toml", "amount from", "amount, till from");
        self.project.ok("ddl create till");
        self.project.ok("ddl apply");
        self
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=developer", "-c", "user.email=developer@example.com"]).args(arguments);
        Running::start(git.current_dir(self.project.path("")).env("GIT_CONFIG_GLOBAL", "/dev/null"), "")
            .wait()
            .exited(0)
            .stdout
    }

    pub fn commit(&self, message: &str) -> &Self {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "--message", message]);
        self
    }

    /// Commits, tries it in dev and releases it.
    #[track_caller]
    pub fn release(&self, version: &str) -> Value {
        self.commit("Change the shop").project.ok("run nightly --date 2024-05-29");
        self.project.ok(&format!("release create {version}"))
    }

    #[track_caller]
    pub fn promote(&self, version: &str, target: &str) -> Value {
        self.project.ok(&format!("release promote {version} --env {target} --yes"))
    }

    /// Releases it, and tries it in test.
    #[track_caller]
    pub fn stage(&self, version: &str) -> &Self {
        self.release(version);
        self.promote(version, "test");
        self.project.ok("run nightly --date 2024-05-29 --env test");
        self
    }

    pub fn approve(&self, version: &str) -> Ended {
        self.as_manager(&format!("release approve {version} --env prod"))
    }

    pub fn as_manager(&self, arguments: &str) -> Ended {
        self.project.call_with(arguments, "", |call| call.env("BACKROOM_TOKEN", &self.manager))
    }

    /// All the way to prod, where it has not run.
    #[track_caller]
    pub fn ship(&self, version: &str) -> &Self {
        self.stage(version).approve(version).exited(0);
        self.promote(version, "prod");
        self
    }

    #[track_caller]
    pub fn document(&self, version: &str, target: &str) -> Value {
        self.project.ok(&format!("release document {version} --env {target}"))
    }

    /// Of each environment, with `-` for none.
    pub fn live(&self) -> String {
        super::project::each(&self.project.ok("release status"), "live").replace("null", "-")
    }

    /// The evidence of the checks that fail, a line each.
    #[track_caller]
    pub fn failing(&self, version: &str, target: &str) -> String {
        let card = self.project.ok(&format!("scorecard {version} --env {target}"));
        let failing: Vec<&Value> =
            card["checks"].as_array().unwrap().iter().filter(|check| check["passed"] == false).collect();
        assert!(
            card["perfect"] == failing.is_empty() && failing.iter().all(|check| !text(&check["remedy"]).is_empty()),
            "{card}"
        );
        failing.iter().map(|check| format!("{}\n", text(&check["evidence"]))).collect()
    }
}
