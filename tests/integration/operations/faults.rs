//! Nested batches, promotions and purges on two servers, while processes are killed, the database restarts and the
//! disk fills up. `BACKROOM_TEST_KILLS` and `BACKROOM_TEST_SEED` make it the long form.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

use chrono::{Days, Months, NaiveDate};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use super::machine::Machine;
use crate::support::database::Backend;
use crate::support::process::{Running, eventually};
use crate::support::project::{items, text};

const LOADS: [&str; 3] = ["north", "south", "west"];
const ROWS: u64 = 300;
const MOST_DAYS: u64 = 600;
const DAYS_AT_ONCE: u64 = 4;
const PATIENCE: Duration = Duration::from_secs(300);

#[test]
#[cfg_attr(not(is_root), ignore = "needs root, to mount a small disk")]
fn nothing_is_lost_doubled_or_stuck_on_sqlite() {
    Trial::run(Backend::Sqlite);
}

#[test]
#[cfg_attr(not(all(is_root, has_postgres_programs)), ignore = "needs root and BACKROOM_TEST_POSTGRES_PROGRAMS")]
fn nothing_is_lost_doubled_or_stuck_on_postgres() {
    Trial::run(Backend::Postgres);
}

struct Trial {
    machine: Machine,
    /// Two servers, and the command that promotes, which also runs the DDL.
    servers: [Mutex<Option<Running>>; 2],
    promoter: Mutex<Option<Running>>,
    releases: u64,
}

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().unwrap())
}

fn date(day: u64) -> NaiveDate {
    NaiveDate::from_ymd_opt(2021, 3, 1).unwrap() + Days::new(day)
}

impl Trial {
    fn run(backend: Backend) {
        let (kills, seed) = (setting("BACKROOM_TEST_KILLS", 24), setting("BACKROOM_TEST_SEED", 1));
        let trial = Self {
            machine: Machine::new(backend),
            servers: Default::default(),
            promoter: Mutex::default(),
            releases: 2 + kills / 50,
        };
        trial.write_the_project();
        let (faults, days) = std::thread::scope(|scope| {
            let faults = scope.spawn(|| trial.wreak_havoc(kills, seed));
            let mut rounds = 0;
            while !faults.is_finished() || rounds < trial.releases {
                rounds += 1;
                trial.round(rounds);
            }
            (faults.join().unwrap(), rounds * DAYS_AT_ONCE)
        });
        trial.audit(days);
        let attempts =
            trial.machine.database("postgres").rows("select state, count(*) from attempts group by 1 order by 1");
        println!(
            "seed {seed}: {faults:?}, over {days} business dates and {} releases; attempts {attempts:?}",
            trial.releases
        );
    }

    fn write_the_project(&self) {
        let (project, again) = (&self.machine.project, "retries = 100\nretry_delay = '20ms'");
        project.write(
            "backroom.toml",
            format!(
                "name = 'faults'\nenvironments = ['dev', 'test']\nrepository = '{}'",
                self.machine.address("postgres")
            ),
        );
        project.write("environments/dev.toml", "connections.warehouse = 'sqlite:.backroom/dev.db'");
        project.write(
            "environments/test.toml",
            format!("pools.default = 3\nconnections.warehouse = '{}'", self.machine.address("test")),
        );
        for day in 0..MOST_DAYS {
            project.write(
                &format!("in/{}.csv", date(day)),
                (day * ROWS..(day + 1) * ROWS).fold("id\n".to_owned(), |all, id| format!("{all}{id}\n")),
            );
        }
        for name in LOADS {
            let source = "load.from.s = { file = 'in/{{ business_date }}.csv', columns = ['id int'] }";
            project.job(name, &format!("{again}\n{source}\nload.into = {{ table = '{name}', mode = 'append' }}"));
        }
        // Nothing but the ledger keeps this one from being done twice.
        project
            .job("tally", &format!("{again}\nsql.script = 'insert into tally select :batch_id, count(*) from north'"));
        project.job("pause", &format!("{again}\nshell = {{ command = 'sleep 0.3', idempotent = true }}"));
        project.job("purge", &format!("{again}\npurge.policy = 'old'"));
        project.write(
            "policies/old.toml",
            "tables = 'old'\ndate_column = 'sold_on'\nkeep = '20 years'\narchive.to = 'vault'",
        );
        project.batch("inner", "", &["north", "south"]).batch("middle", "", &["inner", "tally", "pause"]);
        project.batch("nightly", "", &["middle", "west", "purge"]);

        // Five rows fall due on each business date.
        let old = (0..MOST_DAYS * 5).map(|id| format!("({id}, '{}')", date(id / 5) - Months::new(240) - Days::new(1)));
        let tables = format!(
            "create table tally (batch_id bigint, seen bigint); create table old (id int, sold_on date); insert into old values {};",
            old.collect::<Vec<_>>().join(", ")
        );
        project.write(".gitignore", ".backroom\nin\npg\ntmp\nvault\nfiller\n").sh("git init -q");
        for release in 1..=self.releases {
            let up = if release == 1 { tables.clone() } else { format!("create table extra_{release} (n int);") };
            project
                .write(&format!("ddl/warehouse/{release:04}_step.sql"), up)
                .write(&format!("ddl/warehouse/{release:04}_step.down.sql"), "select 1;");
            project
                .sh("git add --all; git -c user.name=developer -c user.email=developer@example.com commit -qm Change");
            project.ok(&format!("release create 1.{release}.0"));
        }
    }

    fn spawn(&self, arguments: &str) -> Running {
        let project = &self.machine.project;
        Running::start(project.command(arguments).env("TMPDIR", project.path("tmp")), "")
    }

    /// As an operator would, it asks again until it gets an answer.
    fn insist(&self, what: &str, mut is_done: impl FnMut() -> Option<bool>) {
        let began = Instant::now();
        while is_done() != Some(true) {
            let open = "select id, name, state, attempts, note, error from runs where finished_at is null";
            assert!(began.elapsed() < PATIENCE, "{what} is stuck: {:?}", self.machine.database("postgres").rows(open));
            self.revive();
            sleep(Duration::from_millis(300));
        }
    }

    fn ask(&self, arguments: &str) -> Option<Value> {
        serde_json::from_str(&self.spawn(&format!("{arguments} --env test --json")).wait().stdout).ok()
    }

    fn revive(&self) {
        for mut server in self.servers.iter().map(|server| server.lock().unwrap()) {
            if server.as_mut().is_none_or(Running::has_ended) {
                *server = Some(self.spawn("serve --listen 127.0.0.1:0"));
            }
        }
    }

    /// Queues some dates, and promotes the next release while they run.
    fn round(&self, number: u64) {
        let days = (number - 1) * DAYS_AT_ONCE..number * DAYS_AT_ONCE;
        assert!(days.end <= MOST_DAYS);
        if number == 1 {
            self.promote(1);
        }
        for date in days.clone().map(date) {
            self.insist("a start", || {
                let is_there = !items(&self.ask(&format!("history list --date {date} --name nightly"))?).is_empty();
                Some(is_there || self.ask(&format!("backfill nightly {date} {date} --no-wait")).is_some())
            });
        }
        if number < self.releases {
            self.promote(number + 1);
        }
        self.insist("a run", || {
            let runs = self.ask(&format!("history list --name nightly --limit {DAYS_AT_ONCE}"))?;
            assert!(items(&runs).iter().all(|run| run["state"] != "failed"), "a run has failed for good: {runs}");
            Some(items(&runs).iter().all(|run| run["state"] == "succeeded"))
        });
    }

    fn promote(&self, release: u64) {
        let version = format!("1.{release}.0");
        self.insist("a promotion", || {
            if self.promoter.lock().unwrap().as_mut().is_some_and(|promoter| !promoter.has_ended()) {
                return None;
            }
            let is_live =
                self.ask("release status").is_some_and(|all| all[1]["live"] == version && all[1]["hold"].is_null());
            *self.promoter.lock().unwrap() =
                (!is_live).then(|| self.spawn(&format!("release promote {version} --env test --yes")));
            Some(is_live)
        });
    }

    fn wreak_havoc(&self, kills: u64, seed: u64) -> BTreeMap<&'static str, u64> {
        let (mut random, mut done, mut killed) = (ChaCha8Rng::seed_from_u64(seed), BTreeMap::new(), 0);
        while killed < kills {
            // The victim is drawn first, and then waited for.
            let (pause, lot) = (random.random_range(50..700), random.random_range(0..100));
            sleep(Duration::from_millis(pause));
            let (which, mut among) = (random.random_range(0..2), u64::from(random.random::<u32>()));
            let victim = match lot {
                0..8 if self.promoter.lock().unwrap().take_if(|promoter| !promoter.has_ended()).is_some() => {
                    "promoting commands"
                }
                0..22 => eventually("a server", || self.servers[which].lock().unwrap().take().map(|_| "servers")),
                // Seldom a promotion's: those are often the only runners, and would never live long enough.
                _ => eventually("a runner", || {
                    among += 97;
                    self.kill_a_runner(among, lot >= 90).then_some("runners")
                }),
            };
            *done.entry(victim).or_default() += 1;
            killed += 1;
            if killed % 20 == 7 {
                *done.entry("database restarts").or_default() += u64::from(self.machine.restart_the_database());
            } else if killed % 20 == 17 {
                self.machine.with_a_full_disk(|| sleep(Duration::from_millis(random.random_range(1000..4000))));
                *done.entry("full disks").or_default() += 1;
            }
        }
        done
    }

    /// One of the children of this test's own processes.
    fn kill_a_runner(&self, among: u64, may_be_a_promotions: bool) -> bool {
        let parents: Vec<String> = self
            .servers
            .iter()
            .chain(may_be_a_promotions.then_some(&self.promoter))
            .filter_map(|one| Some(one.lock().unwrap().as_ref()?.id().to_string()))
            .collect();
        let runner = |entry: std::fs::DirEntry| {
            let status = std::fs::read_to_string(entry.path().join("stat")).ok()?;
            let parent = status.rsplit_once(") ")?.1.split(' ').nth(1)?;
            let is_one = parents.iter().any(|own| own == parent)
                && std::fs::read(entry.path().join("cmdline")).ok()?.ends_with(b"runner\0");
            entry.file_name().to_str()?.parse().ok().filter(|_| is_one).map(Pid::from_raw)
        };
        let runners: Vec<Pid> = std::fs::read_dir("/proc").unwrap().flatten().filter_map(runner).collect();
        // At any moment of its life, or too late: a lone job that never got through would double its delay for ever.
        sleep(Duration::from_millis(if runners.is_empty() { 0 } else { among % 600 }));
        let chosen = runners.choose(&mut ChaCha8Rng::seed_from_u64(among));
        chosen.is_some_and(|pid| {
            std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.ends_with(b"runner\0"))
                && kill(*pid, Signal::SIGKILL).is_ok()
        })
    }

    fn audit(&self, days: u64) {
        let (project, repository, warehouse) =
            (&self.machine.project, self.machine.database("postgres"), self.machine.database("test"));
        let done = |job: &str| {
            repository
                .rows(&format!("select id from runs where definition = '{job}' and state = 'succeeded' order by 1"))
        };
        for table in LOADS {
            assert_eq!(
                warehouse.value(&format!("select count(*), count(distinct id), max(id) + 1 from {table}")),
                vec![(days * ROWS).to_string(); 3].join("|")
            );
            assert_eq!(warehouse.rows(&format!("select distinct batch_id from {table} order by 1")), done(table));
        }
        assert!(
            warehouse.rows("select batch_id from tally order by 1") == done("tally")
                && done("tally").len() as u64 == days
        );
        let committed = "select id from runs where state = 'succeeded' and kind not in ('batch', 'shell') order by 1";
        assert_eq!(warehouse.rows("select batch_id from backroom_ledger order by 1"), repository.rows(committed));
        assert_eq!(warehouse.value("select count(*) from backroom_ddl"), self.releases.to_string());

        let mut ids: Vec<u64> = warehouse.rows("select id from old").iter().map(|id| id.parse().unwrap()).collect();
        assert_eq!(ids.len() as u64, (MOST_DAYS - days) * 5);
        for archive in items(&project.ok("archive list --env test")) {
            let path = text(&archive["copies"][0]["path"]);
            project.call_with("archive verify", "", |call| call.arg(path)).exited(0);
            let rows = std::fs::read_to_string(format!("{path}/data/rows/old.csv")).unwrap();
            ids.extend(rows.lines().skip(1).map(|row| row.split(',').next().unwrap().parse::<u64>().unwrap()));
        }
        ids.sort_unstable();
        assert!(ids.into_iter().eq(0..MOST_DAYS * 5), "a purged row is in no archive, or in two");

        for open in [
            "runs where finished_at is null",
            "attempts where finished_at is null",
            "leases where held_until is not null",
            "moves where state = 'open'",
        ] {
            assert_eq!(repository.value(&format!("select count(*) from {open}")), "0", "{open}");
        }
        assert_eq!(project.ok("audit verify")["intact"], true);
    }
}
