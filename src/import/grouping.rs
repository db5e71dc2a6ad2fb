//! Gathers a spreadsheet's jobs into batches.
//!
//! Jobs that depend on each other, or that the sheet puts in one batch, belong together, unless they run on different
//! days or a different number of times. A batch starts at the latest time of those of its jobs that wait for none.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::has_path_connecting;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::unionfind::UnionFind;

use super::draft::{Draft, table, text};
use crate::model::column::heading_key;
use crate::model::cron::Cron;
use crate::model::wording::excerpt;

pub struct Task {
    pub line: u64,
    /// Its name in the sheet, as others are matched against it.
    pub key: String,
    pub job: String,
    pub cron: Option<String>,
    /// It has a schedule of its own, but nobody knows which.
    pub is_unreadable: bool,
    pub timezone: Option<String>,
    pub after: String,
    pub batch: String,
}

struct Groups {
    sets: UnionFind<usize>,
    /// By each set's representative.
    rhythms: Vec<Option<String>>,
}

pub fn add_batches(draft: &mut Draft, tasks: &[Task]) {
    let mut blocked = BTreeSet::new();
    let mut groups = Groups { sets: UnionFind::new(tasks.len()), rhythms: tasks.iter().map(Task::rhythm).collect() };
    let by_key: BTreeMap<&str, usize> =
        tasks.iter().enumerate().map(|(index, task)| (task.key.as_str(), index)).collect();
    let mut needs = DiGraph::<(), ()>::new();
    tasks.iter().for_each(|_| _ = needs.add_node(()));
    let mut named: BTreeMap<(String, Option<String>), usize> = BTreeMap::new();
    for (index, task) in tasks.iter().enumerate() {
        for name in names_in(&task.after, &by_key) {
            let lost = |why: &str| format!("`{}` does not wait for `{}`, {why}", task.job, excerpt(name));
            match by_key.get(heading_key(name).as_str()).map(|needed| (*needed, NodeIndex::new(*needed))) {
                None => {
                    draft.leave(task.line, lost("which is not among the jobs; so its batch has no schedule"));
                    blocked.insert(index);
                }
                Some((_, node)) if has_path_connecting(&needs, node, NodeIndex::new(index), None) => {
                    draft.leave(task.line, lost("since that would close a cycle"))
                }
                Some((needed, node)) if groups.join(index, needed) => {
                    _ = needs.update_edge(NodeIndex::new(index), node, ())
                }
                Some(_) => draft.leave(task.line, lost("which has another schedule; a [wait] can do that")),
            }
        }
    }
    for (index, task) in tasks.iter().enumerate().filter(|(_, task)| !task.batch.is_empty()) {
        let first = *named.entry((heading_key(&task.batch), None)).or_insert(index);
        if !groups.join(first, index) {
            draft.leave(
                task.line,
                format!("`{}` has other days than the rest of `{}`, so it is in another batch", task.job, task.batch),
            );
            let like_it = *named.entry((heading_key(&task.batch), task.rhythm())).or_insert(index);
            groups.join(like_it, index);
        }
    }
    let mut members: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    (0..tasks.len()).for_each(|index| members.entry(groups.sets.find(index)).or_default().push(index));
    let mut batches: Vec<Vec<usize>> = members.into_values().collect();
    batches.sort();
    for members in batches.iter() {
        let may_start = members.iter().all(|index| !blocked.contains(index));
        if members.len() > 1 || (may_start && tasks[members[0]].cron.is_some()) {
            add_batch(draft, tasks, members, &needs, may_start);
        }
    }
}

/// Names are parted by commas, semicolons, bars or lines; or by "and" or spaces, if that gives jobs.
fn names_in<'a>(cell: &'a str, known: &BTreeMap<&str, usize>) -> Vec<&'a str> {
    let is_known = |name: &str| known.contains_key(heading_key(name).as_str());
    let parts = if is_known(cell) { vec![cell] } else { cell.split([',', ';', '|', '\n']).collect() };
    let words = |part: &'a str| {
        let splits: [Vec<&str>; 2] = [
            part.split(" and ").flat_map(|part| part.split(['+', '&'])).collect(),
            part.split([' ', '+', '&']).filter(|word| !word.is_empty() && *word != "and").collect(),
        ];
        splits
            .into_iter()
            .find(|names| !is_known(part) && names.iter().all(|name| is_known(name)))
            .unwrap_or(vec![part.trim()])
    };
    parts
        .into_iter()
        .flat_map(words)
        .filter(|name| is_known(name) || !["", "none", "na"].contains(&heading_key(name).as_str()))
        .collect()
}

fn add_batch(draft: &mut Draft, tasks: &[Task], members: &[usize], needs: &DiGraph<(), ()>, may_start: bool) {
    let needed_by = |index: usize| needs.neighbors(NodeIndex::new(index)).map(NodeIndex::index);
    let timed =
        || members.iter().map(|index| (*index, &tasks[*index])).filter(|(_, task)| may_start && task.cron.is_some());
    let first_to_start = timed().filter(|(index, _)| needed_by(*index).next().is_none());
    let latest = first_to_start.max_by_key(|(_, task)| task.first_time()).or(timed().next()).map(|(_, task)| task);
    for (_, task) in timed().filter(|(_, task)| task.first_time() != latest.and_then(Task::first_time)) {
        let own = task.first_time().unwrap_or_default().format("%H:%M");
        draft.leave(
            task.line,
            format!(
                "the time of `{}`, {own}: it starts when its batch does and the jobs that it waits for are done",
                task.job
            ),
        );
    }
    let schedule = latest.map(|task| {
        format!(
            "[schedule]\n{}",
            table([
                ("cron", task.cron.as_deref().and_then(text)),
                ("timezone", task.timezone.as_deref().and_then(text))
            ])
        )
    });
    let step = |index: &usize| {
        let mut after: Vec<&str> = needed_by(*index).map(|needed| tasks[needed].job.as_str()).collect();
        after.reverse();
        format!(
            "[[steps]]\n{}",
            table([("run", text(&tasks[*index].job)), ("after", (!after.is_empty()).then(|| after.into()))])
        )
    };
    let first = &tasks[members[0]];
    let given = members.iter().map(|index| &tasks[*index].batch).find(|name| !name.is_empty());
    let name = given.cloned().unwrap_or_else(|| format!("{}_batch", first.job));
    let content = schedule.into_iter().chain(members.iter().map(step)).collect::<Vec<_>>().join("\n");
    draft.add_batch(first.line, &name, content, &members.iter().map(|index| &tasks[*index].job).collect::<Vec<_>>());
}

impl Task {
    /// Its schedule, apart from the time of a job that runs once a day.
    fn rhythm(&self) -> Option<String> {
        if self.is_unreadable {
            return Some(format!("that of line {}", self.line));
        }
        let cron = self.cron.as_ref()?;
        let fields: Vec<&str> = cron.split_whitespace().collect();
        let is_daily = Cron::parse(cron).is_ok_and(|cron| cron.times_a_day() == 1);
        Some(format!("{:?} {:?}", &fields[if is_daily { fields.len().saturating_sub(3) } else { 0 }..], self.timezone))
    }

    fn first_time(&self) -> Option<chrono::NaiveTime> {
        Some(Cron::parse(self.cron.as_ref()?).ok()?.time(0))
    }
}

impl Groups {
    /// False if they cannot share a schedule.
    fn join(&mut self, a: usize, b: usize) -> bool {
        let (own, other) = (self.rhythms[self.sets.find(a)].clone(), self.rhythms[self.sets.find(b)].clone());
        if own.is_some() && other.is_some() && own != other {
            return false;
        }
        self.sets.union(a, b);
        self.rhythms[self.sets.find(a)] = own.or(other);
        true
    }
}
