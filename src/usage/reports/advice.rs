//! What to change because of what is read, each with its evidence and the load time that it would save.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::line::Line;
use super::structures::IndexUsage;
use crate::model::definition::target::Mode;
use crate::model::error::Result;
use crate::model::forecast::statistics::median;
use crate::model::listing::{Tabular, cell};
use crate::model::table::TableName;
use crate::model::usage::record::Observed;
use crate::model::wording::{bytes, count, number, seconds};
use crate::model::words::words;
use crate::repository::runs::RunRow;
use crate::usage::picture::{Picture, Status};
use crate::usage::workload::{MONTH_DAYS, Workload};

/// Less than this can miss a month's end.
const DAYS_FOR_CERTAINTY: f64 = 28.0;
const DAILY_RUNS_A_MONTH: f64 = 20.0;
const MONTHLY_READ_DAYS: f64 = 3.0;
const HOURS_OF_A_WHOLE_DAY: usize = 8;
const DAYS_FOR_A_HABIT: usize = 3;

words! {
    #[schemars(rename = "AdviceKind")]
    pub enum Kind { LoadLessOften, StopJob, DropAggregate, DropIndex, LoadEarlier, SwapIn, PurgePolicy }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Advice {
    pub kind: Kind,
    pub table: TableName,
    pub connection: String,
    /// Those that would change.
    pub jobs: Vec<String>,
    pub advice: String,
    pub evidence: String,
    /// Of load time. Null where the jobs have not run, or how often they do is not known.
    pub saves_seconds_a_run: Option<f64>,
    pub saves_seconds_a_month: Option<f64>,
    /// Whether it rests on less than four weeks.
    pub is_tentative: bool,
    #[serde(flatten)]
    pub observed: Observed,
}

/// When a table has been read of late.
struct Habit {
    days: usize,
    /// In how many hours of a usual day.
    hours: usize,
    /// The usual hour of a day's first read.
    first_hour: Option<f64>,
}

struct Adviser<'a, 'b> {
    picture: &'a Picture<'b>,
    habits: BTreeMap<&'a TableName, Habit>,
    all: Vec<Advice>,
}

impl Line for Advice {
    const NAME: &str = "advice";
    const TITLE: &str = "Advice";
    const ABOUT: &str = "What to change, with the load time that it would save";

    fn of(picture: &Picture<'_>) -> Result<Vec<Self>> {
        let loaded: BTreeSet<&TableName> =
            picture.feeds.values().flat_map(|feed| &feed.outputs).filter(|table| !picture.is_view(table)).collect();
        let used = loaded.iter().filter(|table| picture.status(table) == Status::Used);
        let habits = used.map(|table| Ok((*table, Habit::of(picture, table)?))).collect::<Result<_>>()?;
        let mut adviser = Adviser { picture, habits, all: Vec::new() };
        adviser.stop_jobs()?;
        adviser.drop_indexes()?;
        adviser.load_earlier()?;
        for table in picture
            .tables()
            .filter(|table| picture.record.inventory.tables.get(*table).is_some_and(|listed| !listed.is_view))
        {
            adviser.load_less_often(table)?;
            adviser.swap_in(table)?;
            adviser.purge(table)?;
        }
        adviser.all.retain(|advice| picture.is_asked_about(&advice.table));
        adviser.all.sort_by(|a, b| b.worth().total_cmp(&a.worth()));
        Ok(adviser.all)
    }
}

impl Advice {
    fn worth(&self) -> f64 {
        self.saves_seconds_a_month.or(self.saves_seconds_a_run).unwrap_or(0.0)
    }
}

impl Habit {
    fn of(picture: &Picture<'_>, table: &TableName) -> Result<Self> {
        let days = picture.days(table, picture.lately)?;
        let firsts: Vec<f64> =
            days.iter().filter_map(|day| day.hours.0.keys().next()).map(|hour| f64::from(*hour)).collect();
        let hours = if days.is_empty() { 0 } else { median(days.iter().map(|day| day.hours.0.len() as f64)) as usize };
        Ok(Self {
            days: days.len(),
            hours,
            first_hour: (firsts.len() >= DAYS_FOR_A_HABIT).then(|| median(firsts).round()),
        })
    }
}

impl<'a> Adviser<'a, '_> {
    /// `share` is that of the jobs' time which it saves. Gives the jobs' workload to `words`, for the advice and its evidence.
    fn add(
        &mut self,
        (kind, table): (Kind, &TableName),
        jobs: &[&String],
        share: f64,
        observed: Observed,
        words: impl FnOnce(&Workload) -> [String; 2],
    ) -> Result<()> {
        let workload = self.picture.workload(jobs)?;
        let ([advice, evidence], is_tentative) = (words(&workload), observed.observed_days < DAYS_FOR_CERTAINTY);
        let saved = |seconds: Option<f64>| {
            if share == 0.0 { Some(0.0) } else { seconds.map(|seconds| (seconds * share * 1000.0).round() / 1000.0) }
        };
        self.all.push(Advice {
            kind,
            table: table.clone(),
            connection: self.picture.connection.clone(),
            jobs: jobs.iter().map(|job| (*job).clone()).collect(),
            advice,
            evidence: if is_tentative { format!("{evidence} That is too short to be sure.") } else { evidence },
            saves_seconds_a_run: saved(workload.seconds_a_run),
            saves_seconds_a_month: saved(workload.seconds_a_month),
            is_tentative,
            observed,
        });
        Ok(())
    }

    fn stop_jobs(&mut self) -> Result<()> {
        let picture = self.picture;
        for (job, feed) in picture.feeds.iter().filter(|(_, feed)| !feed.is_a_view && !picture.is_needed(feed)) {
            let tables: Vec<&TableName> = feed.outputs.iter().filter(|table| !picture.is_view(table)).collect();
            let Some(&first) = tables.iter().find(|table| picture.is_asked_about(table)) else { continue };
            let (names, observed) = (listed(tables.iter()), picture.observed_lately(first));
            let (kind, advice) = match tables.iter().all(|table| feed.summed.contains(table)) {
                true => (Kind::DropAggregate, format!("Drop the aggregate {names}, and stop the job {job}.")),
                false => (Kind::StopJob, format!("Stop the job {job}.")),
            };
            let evidence = format!(
                "It writes only {names}, which feeds nothing that is needed, and which nobody has read in {}.",
                observed.length()
            );
            self.add((kind, first), &[job], 1.0, observed, |_| [advice, evidence])?;
        }
        let materialized =
            picture.record.inventory.tables.iter().filter(|(_, listed)| !listed.is_view && listed.definition.is_some());
        for (view, _) in
            materialized.filter(|(view, _)| picture.status(view) == Status::Dormant && picture.writers(view).is_empty())
        {
            let observed = picture.observed_lately(view);
            let words = [
                format!("Drop the materialized view {view}."),
                format!("Nobody has read it in {}.", observed.length()),
            ];
            self.add((Kind::DropAggregate, view), &[], 1.0, observed, |_| words)?;
        }
        Ok(())
    }

    /// An index is taken to cost a load its share of the table's bytes.
    fn drop_indexes(&mut self) -> Result<()> {
        let indexes = IndexUsage::of(self.picture)?;
        for line in indexes.iter().filter(|line| line.status == Status::Dormant && !line.is_constraint) {
            let beside: i64 =
                indexes.iter().filter(|other| other.table == line.table).filter_map(|other| other.bytes).sum();
            let (own, whole) = (
                line.bytes.unwrap_or(0),
                beside + self.picture.record.sizes.get(&line.table).map_or(0, |size| size.bytes),
            );
            let (share, observed) = (
                own as f64 / whole.max(1) as f64,
                self.picture.observed(&line.index, IndexUsage::SOURCES, self.picture.lately),
            );
            let earlier = line
                .scans_since_reset
                .filter(|scans| *scans > 0)
                .map(|scans| format!("It had {} before. ", count(scans, "scan")));
            let evidence = format!(
                "It holds {}, which is {:.0}% of what a load of {} writes. {}Nothing has scanned it in {}.",
                bytes(own),
                share * 100.0,
                line.table,
                cell(earlier),
                observed.length()
            );
            let jobs = self.picture.writers(&line.table);
            self.add((Kind::DropIndex, &line.table), &jobs, share, observed, |_| {
                [format!("Drop the index {}.", line.index), evidence]
            })?;
        }
        Ok(())
    }

    fn load_less_often(&mut self, table: &TableName) -> Result<()> {
        let picture = self.picture;
        let (Some(habit), observed) =
            (self.habits.get(table), picture.observed(table, picture.measure_of(table).1, picture.lately))
        else {
            return Ok(());
        };
        let (days, read_days) = (habit.days, habit.days as f64 * MONTH_DAYS / observed.observed_days);
        let is_its_only_use = |job: &&String| {
            let feed = &picture.feeds[*job];
            !feed.leaves && feed.outputs.iter().all(|other| other == table || picture.status(other) == Status::Dormant)
        };
        let jobs: Vec<&String> = picture.writers(table).into_iter().filter(is_its_only_use).collect();
        if observed.observed_days < DAYS_FOR_CERTAINTY
            || read_days > MONTHLY_READ_DAYS
            || !picture.fed_by(table).is_empty()
        {
            return Ok(());
        }
        let Some(runs) = picture.workload(&jobs)?.runs_a_month.filter(|runs| *runs >= DAILY_RUNS_A_MONTH) else {
            return Ok(());
        };
        let evidence = format!(
            "It is loaded {} times a month, and was read on {} of {}.",
            number(runs.round() as i64),
            days,
            observed.length()
        );
        let advice = format!("Load {table} monthly, or just before it is read.");
        self.add((Kind::LoadLessOften, table), &jobs, 1.0 - read_days.max(1.0) / runs, observed, |_| [advice, evidence])
    }

    /// In each batch's last run, the table that is read first may have waited for tables that are read later.
    fn load_earlier(&mut self) -> Result<()> {
        let (picture, mut batches) =
            (self.picture, BTreeMap::<_, Vec<(&String, RunRow, Option<(f64, &TableName)>)>>::new());
        if self.habits.values().all(|habit| habit.first_hour.is_none()) {
            return Ok(());
        }
        let writers = || picture.feeds.iter().filter(|(_, feed)| !feed.outputs.is_empty());
        let names: Vec<&str> = writers().map(|(job, _)| job.as_str()).collect();
        let latest = picture.ask(|db| db.latest_runs(picture.environment, &names))?;
        let mut latest: BTreeMap<_, _> = latest.into_iter().map(|run| (run.definition.clone(), run)).collect();
        for (job, feed) in writers() {
            let Some(run) = latest.remove(job).filter(|run| run.state.is_done()) else { continue };
            let hours = feed.outputs.iter().filter_map(|table| Some((self.habits.get(table)?.first_hour?, table)));
            batches.entry(run.root).or_default().push((job, run, hours.min_by(|a, b| a.0.total_cmp(&b.0))));
        }
        for steps in batches.values() {
            let earliest = steps
                .iter()
                .filter_map(|(job, run, first)| Some((*job, run, (*first)?)))
                .min_by(|a, b| a.2.0.total_cmp(&b.2.0));
            let Some((job, run, (hour, table))) = earliest else { continue };
            let needed = self.behind(job);
            let can_wait = |other: &String, first: &Option<(f64, &TableName)>| match first {
                Some((later, _)) => *later > hour,
                None => !picture.is_needed(&picture.feeds[other]),
            };
            let before: Vec<_> = steps
                .iter()
                .filter(|(other, own, first)| {
                    own.finished_at <= run.started_at && !needed.contains(other) && can_wait(other, first)
                })
                .collect();
            let waited: f64 =
                before.iter().filter_map(|(_, own, _)| Some(own.finished_at?.seconds_after(own.started_at?))).sum();
            if !before.is_empty() {
                let (others, observed) =
                    (listed(before.iter().map(|(other, ..)| other)), picture.observed_lately(table));
                let evidence = format!(
                    "It is the first of its batch's tables to be read, from {hour:02}:00, and would be there up to {} sooner: in run {} it waited for {others}, whose tables are read later or never. Observed for {}.",
                    seconds(waited),
                    run.root,
                    observed.length()
                );
                self.add((Kind::LoadEarlier, table), &[job], 0.0, observed, |_| {
                    [format!("Load {table} earlier, before {others}."), evidence]
                })?;
            }
        }
        Ok(())
    }

    /// The jobs whose tables it reads, and those behind them.
    fn behind(&self, job: &'a String) -> BTreeSet<&'a String> {
        let (mut found, mut open) = (BTreeSet::new(), vec![job]);
        while let Some(job) = open.pop() {
            open.extend(
                self.picture.feeds[job]
                    .inputs
                    .keys()
                    .flat_map(|input| self.picture.writers(input))
                    .filter(|writer| found.insert(*writer)),
            );
        }
        found
    }

    fn swap_in(&mut self, table: &TableName) -> Result<()> {
        let picture = self.picture;
        let jobs: Vec<&String> =
            picture.writers(table).into_iter().filter(|job| picture.feeds[*job].replaced.contains(table)).collect();
        let Some(hours) = self
            .habits
            .get(table)
            .map(|habit| habit.hours)
            .filter(|hours| *hours >= HOURS_OF_A_WHOLE_DAY && !jobs.is_empty())
        else {
            return Ok(());
        };
        let observed = picture.observed_lately(table);
        let length = observed.length();
        self.add((Kind::SwapIn, table), &jobs, 0.0, observed, |workload| {
            let took = cell(workload.seconds_a_run.map(|took| format!(", which takes {}", seconds(took))));
            [format!("Load {table} aside, and swap it in."), format!("It is emptied and filled in place{took}, and was read in {hours} hours of a usual day during {length}.")]
        })
    }

    fn purge(&mut self, table: &TableName) -> Result<()> {
        let (picture, jobs) = (self.picture, self.picture.writers(table));
        let size = picture.record.sizes.get(table);
        let adds_only = |job: &&String| {
            let targets = picture.project.jobs.items.get(*job).map_or(&[][..], |job| job.tables());
            targets.iter().any(|target| {
                matches!(target.mode, Mode::Append | Mode::Fact) && (targets.len() == 1 || target.table().may_be(table))
            })
        };
        let is_replaced = jobs.iter().any(|job| picture.feeds[*job].replaced.contains(table));
        let observed = picture.observed_lately(table);
        let reason = match size.map(|size| size.bytes - size.first.1) {
            _ if picture.project.policy_of(table).is_some()
                || is_replaced
                || picture.project.dimension(table).is_some()
                || !observed.is_some() =>
            {
                return Ok(());
            }
            _ if picture.status(table) == Status::Dormant && size.is_none_or(|size| size.rows != Some(0)) => {
                "nobody has read it".to_owned()
            }
            Some(grown @ 1..) => format!("it has grown by {}", bytes(grown)),
            _ if jobs.iter().any(adds_only) => "loads have only added to it".to_owned(),
            _ => return Ok(()),
        };
        let holds = cell(size.map(|size| format!("It holds {}. ", bytes(size.bytes))));
        let words = [
            format!("Give {table} a purge policy."),
            format!("{holds}Nothing purges it, and {reason} in {}.", observed.length()),
        ];
        self.add((Kind::PurgePolicy, table), &[], 0.0, observed, |_| words)
    }
}

fn listed(names: impl Iterator<Item = impl ToString>) -> String {
    names.map(|name| name.to_string()).collect::<Vec<_>>().join(", ")
}

impl Tabular for Advice {
    const HEADINGS: &[&str] = &[
        "advice",
        "table",
        "connection",
        "evidence",
        "saves_seconds_a_run",
        "saves_seconds_a_month",
        "source",
        "observed_from",
        "observed_to",
    ];

    fn cells(&self) -> Vec<String> {
        self.observed.after([
            self.advice.clone(),
            self.table.to_string(),
            self.connection.clone(),
            self.evidence.clone(),
            cell(self.saves_seconds_a_run),
            cell(self.saves_seconds_a_month),
        ])
    }
}
