//! Seeded extracts go into the product and into a simple model, and the two must agree after each.

use std::collections::{BTreeMap, BTreeSet};

use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use crate::support::project::Project;

on_both_databases!(
    snapshots_give_the_models_history,
    dated_changes_give_the_models_history,
    an_aggregate_is_the_rollup_of_all_facts_ever_kept
);

const KEYS: u32 = 30;
/// As a file has them: NULL, empty text, and two words.
const VALUES: [&str; 4] = ["", "\"\"", "x", "y"];

#[derive(Clone, Copy)]
struct Change {
    key: u32,
    day: u32,
    /// Of type 2, and of type 1. None is a deletion.
    values: Option<(&'static str, &'static str)>,
}

#[derive(Clone)]
struct Version {
    values: (&'static str, &'static str),
    from: u32,
    to: Option<u32>,
}

#[derive(Clone, Default)]
struct History(BTreeMap<u32, Vec<Version>>);

fn date(day: u32) -> String {
    (chrono::NaiveDate::from_ymd_opt(2020, 1, 1).unwrap() + chrono::Days::new(day.into())).to_string()
}

impl Change {
    fn random(random: &mut ChaCha8Rng, key: u32, day: u32) -> Self {
        let mut value = || *VALUES.choose(random).unwrap();
        Self { key, day, values: Some((value(), value())).filter(|_| !random.random_ratio(1, 8)) }
    }

    fn line(&self) -> String {
        let (kept, overwritten) = self.values.unwrap_or_default();
        format!("{},{kept},{overwritten},{},{}\n", self.key, date(self.day), self.values.is_none())
    }
}

impl History {
    fn apply(&mut self, Change { key, day, values }: Change) {
        let versions = self.0.entry(key).or_default();
        match (versions.last_mut().filter(|last| last.to.is_none()), values) {
            (Some(current), Some(values)) if current.values.0 == values.0 || current.from == day => {
                current.values = values
            }
            (current, _) => {
                current.into_iter().for_each(|current| current.to = Some(day));
                versions.extend(values.map(|values| Version { values, from: day, to: None }));
            }
        }
        values
            .into_iter()
            .for_each(|(_, everywhere)| versions.iter_mut().for_each(|version| version.values.1 = everywhere));
    }

    fn rows(&self) -> Vec<String> {
        let shown = |value: &str| if value.is_empty() { "NULL".to_owned() } else { value.replace('"', "") };
        let row = |key, Version { values, from, to }: &Version| {
            format!(
                "{key}|{}|{}|{}|{}|{}",
                shown(values.0),
                shown(values.1),
                date(*from),
                to.map_or("NULL".to_owned(), date),
                u8::from(to.is_none())
            )
        };
        self.0.iter().flat_map(|(key, versions)| versions.iter().map(move |version| row(key, version))).collect()
    }
}

/// `extract` gives a load's rows in the file's order, and brings the model up to date. Every third load is backed out.
fn follow(project: &Project, keys: &str, mut extract: impl FnMut(&mut ChaCha8Rng, u32, &mut History) -> Vec<Change>) {
    project.job("members", &format!(
        "load.from.s = {{ file = 'in.csv', columns = ['id int', 'kept', 'overwritten', 'since date', 'gone bool'] }}\n\
         [load.into]\ntable = 't'\nmode = 'dimension'\nkey = 'id'\ntype1 = 'overwritten'\ndeleted_when = 'gone'\n{keys}"
    ));
    let (mut random, mut model, mut day) = (ChaCha8Rng::seed_from_u64(10), History::default(), 10);
    for load in 1..=15 {
        day += random.random_range(0..2) * 10;
        let before = (load % 3 == 0).then(|| (model.clone(), project.dump(&["t"])));
        let lines: String = extract(&mut random, day, &mut model).iter().map(Change::line).collect();
        let run = project
            .write("in.csv", format!("id,kept,overwritten,since,gone\n{lines}"))
            .ok(&format!("run members --date {}", date(day)));
        let found = project.warehouse().rows(
            "select id, kept, overwritten, valid_from, valid_to, is_current from t where t_key > 0 order by id, t_key",
        );
        assert_eq!(found, model.rows(), "after load {load}:\n{lines}");
        if let Some((earlier, dump)) = before {
            project.ok(&format!("backout {} --yes", run["id"]));
            assert_eq!(project.dump(&["t"]), dump, "after the back-out of load {load}");
            model = earlier;
        }
    }
}

fn snapshots_give_the_models_history(project: &Project) {
    follow(
        project,
        "ignore = ['since', 'gone']\nclose_missing = true\nmax_closed_share = 1.0",
        |random, day, model| {
            let mut all: Vec<Change> = (0..KEYS).map(|key| Change::random(random, key, day)).collect();
            all.iter().for_each(|change| model.apply(*change));
            all.shuffle(random);
            all.retain(|change| change.values.is_some() || random.random());
            all
        },
    );
}

fn dated_changes_give_the_models_history(project: &Project) {
    follow(project, "ignore = 'gone'\neffective = 'since'", |random, today, model| {
        let mut all = Vec::new();
        for _ in 0..2 * KEYS {
            let (key, day) = (random.random_range(0..KEYS), today + random.random_range(0..4));
            let last =
                model.0.get(&key).and_then(|versions| versions.last()).map_or(0, |last| last.to.unwrap_or(last.from));
            all.push(Change::random(random, key, day.max(last)));
        }
        // Of one date's changes, the last in the file counts.
        let last_of_each: BTreeMap<_, _> = all.iter().map(|change| ((change.day, change.key), *change)).collect();
        last_of_each.into_values().for_each(|change| model.apply(change));
        all
    });
}

fn an_aggregate_is_the_rollup_of_all_facts_ever_kept(project: &Project) {
    project
        .with_a_star("", "unknown")
        .write("policies/old.toml", "tables = 'sales'\ndate_column = 'sold_on'\nkeep = '1 year'");
    let (mut random, mut families) = (ChaCha8Rng::seed_from_u64(11), ["a"; 6]);
    // By load: the year, the item and the cents. Once purged, a fact stays with the family that it had.
    let (mut facts, mut purged) = (BTreeMap::<String, Vec<(u32, usize, i64)>>::new(), Vec::new());
    let mut frozen = BTreeSet::new();
    for night in 1..=12 {
        if night % 3 == 1 {
            families[random.random_range(0..6)] = ["a", "b", "c"].choose(&mut random).unwrap();
        }
        let years = if night > 6 { 2003..2005 } else { 2001..2005 };
        let new: Vec<_> = (0..8)
            .map(|_| {
                (random.random_range(years.clone()), random.random_range(0..7), random.random_range(-999..99_999_i64))
            })
            .collect();
        let items: Vec<String> =
            families.iter().enumerate().map(|(item, family)| format!("{item},{family},red")).collect();
        let sales: Vec<String> =
            new.iter().map(|(year, item, cents)| format!("{item},{year}-06-01,{:.2}", *cents as f64 / 100.0)).collect();
        let run =
            project.extracts(&items.join("\n"), &sales.join("\n")).ok(&format!("run night --date 2005-01-{night:02}"));
        facts.insert(super::step(&run, "sales").to_string(), new);
        let family = |item: usize| families.get(item).copied().unwrap_or("");
        if night == 6 {
            project.ok("purge old --yes --date 2004-01-01");
            for (id, rows) in &mut facts {
                let old = Vec::from_iter(
                    rows.extract_if(.., |(year, ..)| *year < 2003)
                        .map(|(year, item, cents)| (year, family(item), cents)),
                );
                frozen.extend((!old.is_empty()).then(|| id.clone()));
                purged.extend(old);
            }
        } else if night % 4 == 0 {
            let id = Vec::from_iter(facts.keys().filter(|id| !frozen.contains(*id)))
                .choose(&mut random)
                .unwrap()
                .to_string();
            project.ok(&format!("backout {id} --yes"));
            facts.remove(&id);
        }
        let mut groups = BTreeMap::<_, (i64, i64)>::new();
        for (year, family, cents) in facts
            .values()
            .flatten()
            .map(|(year, item, cents)| (*year, family(*item), *cents))
            .chain(purged.iter().copied())
        {
            let (sum, lines) = groups.entry((year, family)).or_default();
            (*sum, *lines) = (*sum + cents, *lines + 1);
        }
        let row = |((year, family), (cents, lines)): ((u32, &str), (i64, i64))| {
            format!("{year}-01-01|{}|{}|{lines}", if family.is_empty() { "NULL" } else { family }, cents as f64 / 100.0)
        };
        assert_eq!(project.totals(), Vec::from_iter(groups.into_iter().map(row)), "after night {night}");
    }
    let refused = project.call(&format!("backout {} --yes", frozen.first().unwrap())).exited(1);
    crate::support::assert_has(&refused.stderr, "has purged some of its rows");
}
