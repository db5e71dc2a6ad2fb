//! The rules of schedules, tried with seeded random ones over years of dates in zones with awkward clock changes.

use std::collections::BTreeSet;

use chrono::{Datelike, Timelike, Weekday};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::catch_up::{SkipReason, Standing, decide};
use super::*;
use crate::model::definition::calendar::Day;
use crate::model::definition::schedule::CatchUp;

/// Among them: changes at midnight, of half an hour, of two hours, backwards in summer, and Samoa's lost day.
const ZONES: [&str; 10] = [
    "UTC",
    "Europe/Berlin",
    "America/New_York",
    "America/Sao_Paulo",
    "America/Havana",
    "America/St_Johns",
    "Australia/Lord_Howe",
    "Antarctica/Troll",
    "Africa/Casablanca",
    "Pacific/Apia",
];
const QUARTER: TimeDelta = TimeDelta::minutes(15);

fn schedule(keys: &str) -> Schedule {
    toml::from_str(keys).unwrap()
}

fn moment(text: &str) -> Moment {
    text.parse::<chrono::DateTime<chrono::Utc>>().unwrap().into()
}

fn random_cron(random: &mut ChaCha8Rng) -> String {
    let mut pick = |choices: &[&'static str]| *choices.choose(random).unwrap();
    let (minutes, hours) = (pick(&["0", "30", "15,45", "*/15"]), pick(&["*", "0", "1", "2", "23", "0-3", "*/2"]));
    format!("{minutes} {hours} {}", pick(&["* * *", "* * *", "* * sat,sun", "1-7,25-31 * *", "L * mon"]))
}

fn random_calendar(random: &mut ChaCha8Rng) -> Calendar {
    let first = NaiveDate::from_ymd_opt(2010, 1, 1).unwrap();
    let holidays = first.iter_days().take(4000).filter(|_| random.random_bool(0.08)).map(Day::Once).collect();
    Calendar { holidays, ..Calendar::default() }
}

fn slots_between(timetable: &Timetable<'_>, after: Moment, until: Moment) -> Vec<Slot> {
    timetable.starts_after(after).flatten().take_while(|slot| slot.at <= until).collect()
}

/// Watches a wall clock, a quarter of an hour at a time, as a person who follows the stated rule would.
fn by_watching_the_clock(cron: &Cron, walls: &[(Moment, NaiveDateTime)]) -> Vec<(Moment, NaiveDate)> {
    let times: BTreeSet<_> = (0..cron.times_a_day()).map(|index| cron.time(index)).collect();
    let is_named = |wall: &NaiveDateTime| times.contains(&wall.time()) && cron.fires_on(wall.date());
    let (mut furthest, mut found) = (walls[0].1, BTreeSet::new());
    for &(at, wall) in &walls[1..] {
        let first = if cron.fires_every_hour() { wall } else { furthest + QUARTER };
        let passed = std::iter::successors(Some(first), |time| Some(*time + QUARTER)).take_while(|time| *time <= wall);
        found.extend(passed.filter(is_named).map(|named| (at, named.date())));
        furthest = furthest.max(wall);
    }
    found.into_iter().collect()
}

#[test]
fn slots_agree_with_watching_the_clock() {
    let mut random = ChaCha8Rng::seed_from_u64(11);
    // St John's changed its clocks at 00:01 until 2011, which a quarter of an hour does not resolve.
    for zone in ZONES.map(|name| name.parse::<Tz>().unwrap()) {
        let first = moment(if zone == Tz::America__St_Johns { "2012-01-01T00:00:00Z" } else { "2011-01-01T00:00:00Z" });
        let instants = (0..3 * 366 * 96).map(|step| first.after(Duration::from_secs(900) * step));
        let walls: Vec<_> = instants.map(|at| (at, at.in_zone(zone).naive_local())).collect();
        for _ in 0..3 {
            let schedule = schedule(&format!("cron = '{}'", random_cron(&mut random)));
            let timetable = Timetable::new(&schedule, None, zone).unwrap();
            let slots = slots_between(&timetable, first, walls[walls.len() - 1].0);
            let found: Vec<_> = slots.iter().map(|slot| (slot.at, slot.business_date)).collect();
            let expected = by_watching_the_clock(&timetable.cron, &walls);
            let difference = found.iter().zip(&expected).find(|(found, expected)| found != expected);
            assert_eq!((difference, found.len()), (None, expected.len()), "{} in {zone}", schedule.cron);
        }
    }
}

#[test]
fn windows_leave_no_gap_and_never_overlap() {
    let mut random = ChaCha8Rng::seed_from_u64(12);
    for _ in 0..40 {
        let (zone, project_zone) = (ZONES.choose(&mut random).unwrap(), ZONES[..5].choose(&mut random).unwrap());
        let days = ["working", "first_working", "last_working"].choose(&mut random).unwrap();
        let (cron, offset) = (random_cron(&mut random), random.random_range(-2..2));
        let keys = format!("cron = '{cron}'\ntimezone = '{zone}'\ndays = '{days}'\nbusiness_date_offset = {offset}");
        let (schedule, calendar) = (schedule(&keys), random.random_bool(0.4).then(|| random_calendar(&mut random)));
        let timetable = Timetable::new(&schedule, calendar.as_ref(), project_zone.parse().unwrap()).unwrap();
        let slots = slots_between(&timetable, moment("2014-01-01T00:00:00Z"), moment("2015-03-01T00:00:00Z"));
        let windows: Vec<Window> = slots.iter().map(|slot| timetable.window(slot)).collect();
        for pair in windows.windows(2) {
            assert!(
                pair[0].start <= pair[0].end && pair[0].end == pair[1].start,
                "{pair:?} of {keys}\nin {project_zone}"
            );
        }
    }
}

#[test]
fn calendars_choose_or_move_days() {
    let mut random = ChaCha8Rng::seed_from_u64(13);
    let (after, until) = (moment("2011-01-01T00:00:00Z"), moment("2020-01-01T00:00:00Z"));
    for zone in ZONES[..9].iter().map(|name| name.parse::<Tz>().unwrap()) {
        let (calendar, offset) = (random_calendar(&mut random), random.random_range(-3..1));
        let slots = |days: &str| {
            let schedule = schedule(&format!("cron = '30 2 * * *'\ndays = '{days}'\nbusiness_date_offset = {offset}"));
            slots_between(&Timetable::new(&schedule, Some(&calendar), zone).unwrap(), after, until)
        };
        let dates = |days: &str| -> Vec<NaiveDate> {
            let in_whole_years = |date: &NaiveDate| (2012..2019).contains(&date.year());
            slots(days).iter().map(|slot| slot.business_date).filter(in_whole_years).collect()
        };
        let first = NaiveDate::from_ymd_opt(2012, 1, 1).unwrap();
        let every: Vec<NaiveDate> = first.iter_days().take_while(|date| date.year() < 2019).collect();
        let is_worked = |date: &NaiveDate| {
            ![Weekday::Sat, Weekday::Sun].contains(&date.weekday()) && !calendar.holidays.contains(&Day::Once(*date))
        };
        let working: Vec<NaiveDate> = every.iter().copied().filter(is_worked).collect();
        let months = || working.chunk_by(|a, b| a.month() == b.month());
        assert!(dates("working") == working, "in {zone}");
        assert!(dates("first_working") == months().map(|month| month[0]).collect::<Vec<_>>(), "in {zone}");
        assert!(dates("last_working") == months().map(|month| month[month.len() - 1]).collect::<Vec<_>>(), "in {zone}");
        assert!(dates("next_working") == every, "in {zone}");
        for slot in slots("next_working") {
            let named = slot.business_date - TimeDelta::days(offset);
            assert_eq!(Some(slot.at.in_zone(zone).date_naive()), named.iter_days().find(is_worked));
        }
    }
}

#[test]
fn every_slot_is_run_or_skipped_exactly_once() {
    let mut random = ChaCha8Rng::seed_from_u64(14);
    for round in 0..60 {
        let (policy, zone) = (["none", "latest", "all"][round % 3], ZONES.choose(&mut random).unwrap());
        let schedule =
            schedule(&format!("cron = '{}'\ncatch_up = '{policy}'\nmax_catch_up = 5", random_cron(&mut random)));
        let timetable = Timetable::new(&schedule, None, zone.parse().unwrap()).unwrap();
        let first = moment("2015-02-01T00:00:00Z");
        let mut standing = Standing { through: first, paused_through: None, watched_since: first, is_running: false };
        let (mut now, mut accounted) = (first, 0);
        for _ in 0..300 {
            now = now.after(Duration::from_secs(random.random_range(1..20_000)));
            if random.random_bool(0.03) {
                now = now.after(Duration::from_secs(random.random_range(1..900_000)));
                if random.random_bool(0.5) { standing.watched_since = now } else { standing.paused_through = Some(now) }
            }
            standing.is_running = random.random_bool(0.3);
            let due = decide(&timetable, &standing, now);
            for slot in &due.run {
                assert!(!standing.is_running && slot.at > standing.through && slot.at <= now);
                assert!(Some(slot.at) > standing.paused_through, "a pause was replayed");
                assert!(schedule.catch_up != CatchUp::None || slot.at >= standing.watched_since);
            }
            let left = slots_between(&timetable, due.through, now).len();
            assert!(left + due.run.len() <= schedule.starts_kept());
            assert!(standing.is_running || left == 0 || !due.run.is_empty(), "a slot waits for nothing");
            let for_a_later_one = due.skipped.iter().any(|skipped| skipped.reason != SkipReason::Paused);
            assert!(!for_a_later_one || policy == "none" || left + due.run.len() == schedule.starts_kept());
            accounted += due.run.len() as i64 + due.skipped.iter().map(|skipped| skipped.count).sum::<i64>();
            standing.through = due.through;
        }
        assert_eq!(accounted, slots_between(&timetable, first, standing.through).len() as i64);
    }
}

#[test]
fn a_clock_change_neither_loses_nor_doubles_the_night() {
    let schedule = schedule("cron = '30 2 * * *'");
    let timetable = Timetable::new(&schedule, None, Tz::Europe__Berlin).unwrap();
    let times = |after| -> Vec<(u32, u32, u32)> {
        let starts = timetable.starts_after(moment(after)).take(2).map(|slots| slots[0].at.naive());
        starts.map(|at| (at.day(), at.hour(), at.minute())).collect()
    };
    assert_eq!(times("2024-03-30T12:00:00Z"), [(31, 1, 0), (1, 0, 30)]);
    assert_eq!(times("2024-10-26T12:00:00Z"), [(27, 0, 30), (28, 1, 30)]);
}
