//! Prometheus's text format. Every figure is read from the repository, so all servers give the same, disks apart.

use std::collections::{BTreeMap, HashSet};

use strum::VariantArray;

use crate::arrivals::board::{BoardRequest, board};
use crate::context::Context;
use crate::model::arrival::ArrivalStatus;
use crate::model::definition::environment::DEFAULT_POOL;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::state::RunState;
use crate::monitor::disks;
use crate::project::contents::Project;
use crate::repository::db::Db;

/// Gauges, each with its help and its samples.
#[derive(Default)]
struct Gauges<'a> {
    environment: &'a str,
    families: BTreeMap<(&'static str, &'static str), String>,
}

pub fn text(context: &Context) -> Result<String> {
    context.lately("the metrics".to_owned(), || gather(context))
}

fn gather(context: &Context) -> Result<String> {
    let mut gauges = Gauges::default();
    for environment in &context.settings.environments {
        gauges.environment = environment;
        if let Some(project) = context.in_force(environment)? {
            context.repository.read(|db| gauges.runs(db, &project).and_then(|()| gauges.jobs(db, &project)))?;
            gauges.marts(context)?;
            for disk in disks::of(context, &project, environment)? {
                gauges.add(
                    ("disk_free_bytes", "Free space on a watched disk."),
                    &[("path", &disk.path)],
                    disk.free_bytes as f64,
                );
                gauges.add(
                    ("disk_size_bytes", "The size of a watched disk."),
                    &[("path", &disk.path)],
                    disk.total_bytes as f64,
                );
            }
        }
    }
    let family = |((name, help), samples): (&(&str, &str), &String)| {
        format!("# HELP backroom_{name} {help}\n# TYPE backroom_{name} gauge\n{samples}")
    };
    Ok(gauges.families.iter().map(family).collect())
}

fn unix_seconds(at: Moment) -> f64 {
    at.seconds_after(chrono::DateTime::UNIX_EPOCH.into())
}

impl Gauges<'_> {
    fn add(&mut self, family: (&'static str, &'static str), labels: &[(&str, &str)], value: f64) {
        let label = |(name, text): &(&str, &str)| {
            format!("{name}=\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
        };
        let labels: Vec<String> = [("environment", self.environment)].iter().chain(labels).map(label).collect();
        *self.families.entry(family).or_default() +=
            &format!("backroom_{}{{{}}} {value}\n", family.0, labels.join(","));
    }

    fn runs(&mut self, db: &mut Db<'_>, project: &Project) -> Result<()> {
        let (environment, counts, taken) =
            (self.environment, db.runs_by_state(self.environment)?, db.taken_slots(true)?);
        for state in RunState::VARIANTS {
            let count = counts.iter().find(|(other, _)| other == state).map_or(0, |(_, count)| *count);
            self.add(("runs", "Outermost runs of all time, by state."), &[("state", state.into())], count as f64);
        }
        let own = project.environment(environment)?;
        for pool in own.pools.keys().map(String::as_str).filter(|pool| *pool != DEFAULT_POOL).chain([DEFAULT_POOL]) {
            let used = taken.iter().filter(|slot| slot.environment == environment && slot.pool == pool).count();
            self.add(("pool_slots", "The size of a pool."), &[("pool", pool)], own.slots(pool).unwrap_or(0).into());
            self.add(("pool_slots_taken", "The jobs that are running in a pool."), &[("pool", pool)], used as f64);
        }
        self.add(
            ("stuck_deliveries", "Notices that could not be delivered yet."),
            &[],
            db.stuck_deliveries(environment)? as f64,
        );
        self.add(
            ("invalid_project", "1 while the working folder cannot be adopted."),
            &[],
            db.adoption(environment)?.problem.is_some().into(),
        );
        Ok(())
    }

    fn jobs(&mut self, db: &mut Db<'_>, project: &Project) -> Result<()> {
        let names: Vec<&str> = project.jobs.items.keys().map(String::as_str).collect();
        let latest: BTreeMap<_, _> = db.last_done(self.environment, &names)?.into_iter().collect();
        let attempts = db.attempts_by_run(latest.values().copied())?;
        for (name, last) in latest.iter().filter_map(|(name, run)| Some((name, attempts.get(run)?.last()?))) {
            let ended = last.finished_at.unwrap_or(last.started_at);
            let figures = [
                ("job_last_success_timestamp_seconds", "When a job was last done.", unix_seconds(ended)),
                ("job_last_duration_seconds", "How long that took.", last.seconds(ended)),
                ("job_last_rows_read", "The rows that it read.", last.rows_read as f64),
                ("job_last_rows_written", "The rows that it wrote.", last.rows_written as f64),
                ("job_last_rows_rejected", "The rows that it rejected.", last.rows_rejected as f64),
                ("job_last_cpu_seconds", "Its CPU time.", last.cpu_ms as f64 / 1000.0),
                ("job_last_peak_memory_bytes", "Its peak memory.", last.peak_memory_bytes as f64),
            ];
            // Prometheus keeps the label `job` for itself.
            figures.into_iter().for_each(|(family, help, value)| self.add((family, help), &[("name", name)], value));
        }
        Ok(())
    }

    /// Of each mart, the most pressing of its promises on the board.
    fn marts(&mut self, context: &Context) -> Result<()> {
        let (mut arrivals, mut seen) = (board(context, self.environment, &BoardRequest::default())?, HashSet::new());
        arrivals.sort_by_key(|arrival| arrival.status == ArrivalStatus::Arrived);
        for arrival in arrivals.iter().filter(|arrival| seen.insert(&arrival.mart)) {
            let mart = ("mart", arrival.mart.as_str());
            for status in ArrivalStatus::VARIANTS {
                self.add(
                    ("mart_status", "1 for the status of a mart's most pressing promise."),
                    &[mart, ("status", &status.to_string())],
                    (*status == arrival.status).into(),
                );
            }
            let times = [
                ("mart_promised_timestamp_seconds", "When that promise is due.", arrival.promised_at),
                ("mart_expected_timestamp_seconds", "When its data is expected, or came.", arrival.expected_at),
                ("mart_loaded_timestamp_seconds", "When the mart's latest data came.", arrival.data_loaded_at),
            ];
            for (family, help, at) in times {
                at.into_iter().for_each(|at| self.add((family, help), &[mart], unix_seconds(at)));
            }
        }
        Ok(())
    }
}
