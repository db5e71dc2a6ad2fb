//! When a schedule starts its batch, for which business date, and with which data window.
//!
//! When the clocks change, a schedule that fires in every hour follows elapsed time: the hour that is skipped has no
//! slots, and the one that is repeated has them twice. Any other keeps each of its times once: a skipped time starts
//! when the gap ends, and a repeated one at its first occurrence.

pub mod catch_up;
#[cfg(test)]
mod properties;

use std::time::Duration;

use chrono::{LocalResult, NaiveDate, NaiveDateTime, TimeDelta, TimeZone};
use chrono_tz::{GapInfo, Tz};

use super::cron::Cron;
use super::definition::calendar::Calendar;
use super::definition::schedule::{Days, Schedule};
use super::error::Result;
use super::moment::Moment;
use super::window::Window;

/// Long enough for the rarest day that cron can name: 29 February on a given weekday.
const HORIZON_DAYS: usize = 41 * 366;

pub struct Timetable<'a> {
    pub schedule: &'a Schedule,
    pub cron: Cron,
    pub zone: Tz,
    /// Windows are given by the project's clock.
    project_zone: Tz,
    calendar: Option<&'a Calendar>,
}

/// One run that a schedule calls for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// When it starts.
    pub at: Moment,
    pub business_date: NaiveDate,
    /// The day and the index of the time that `cron` names, before a calendar or a clock change moves them.
    named: (NaiveDate, usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    First,
    Second,
}

/// Starts with the day itself.
pub fn days_back_from(day: NaiveDate) -> impl Iterator<Item = NaiveDate> {
    std::iter::successors(Some(day), NaiveDate::pred_opt)
}

impl<'a> Timetable<'a> {
    pub fn new(schedule: &'a Schedule, calendar: Option<&'a Calendar>, project_zone: Tz) -> Result<Self> {
        let zone = schedule.timezone.map_or(project_zone, |zone| zone.0);
        Ok(Self { schedule, cron: Cron::parse(&schedule.cron)?, zone, project_zone, calendar })
    }

    /// Each item is the slots of one instant: several when a calendar has moved them onto the same day.
    pub fn starts_after(&self, after: Moment) -> impl Iterator<Item = Vec<Slot>> {
        std::iter::successors(self.next_start(after), |slots| self.next_start(slots[0].at))
    }

    pub fn next_after(&self, after: Moment) -> Option<Moment> {
        Some(self.next_start(after)?[0].at)
    }

    pub fn has_business_date(&self, date: NaiveDate) -> bool {
        self.has_slots(date - self.offset())
    }

    pub fn fires_once_a_day(&self) -> bool {
        self.cron.times_a_day() == 1
    }

    /// The first slot for this business date that is still to come.
    pub fn first_for(&self, date: NaiveDate, now: Moment) -> Option<Slot> {
        let day = Moment::on_the_clock((date - self.offset()).into(), self.zone);
        let later = self.starts_after(now.max(day.before(Duration::from_secs(1)))).flatten();
        self.has_business_date(date)
            .then_some(later)?
            .find(|slot| slot.business_date >= date)
            .filter(|slot| slot.business_date == date)
    }

    /// The first slot for this business date.
    pub fn first_of(&self, date: NaiveDate) -> Option<Slot> {
        self.first_for(date, chrono::DateTime::<chrono::Utc>::MIN_UTC.into())
    }

    /// Whatever the schedule, each window begins where the one before it ends.
    pub fn window(&self, slot: &Slot) -> Window {
        if self.fires_once_a_day() {
            return self.window_for(slot.business_date);
        }
        let (day, index) = slot.named;
        let on = |day, count| (0..count).rev().map(move |index| (day, index));
        let earlier = self.days_before(day).flat_map(|day| on(day, self.cron.times_a_day()));
        let start = on(day, index).chain(earlier).find_map(|named| self.bound(named)).unwrap_or(day.into());
        Window { start, end: self.bound(slot.named).unwrap_or(start) }
    }

    /// For a run by hand. That of a schedule which fires once a day reaches back to its previous business date.
    pub fn window_for(&self, date: NaiveDate) -> Window {
        let is_scheduled = self.fires_once_a_day() && self.has_business_date(date);
        let previous = is_scheduled.then(|| self.days_before(date - self.offset()).next()).flatten();
        let whole_day = Window::of(date);
        Window { start: previous.map_or(whole_day.start, |day| Window::of(day + self.offset()).end), ..whole_day }
    }

    /// What decides its slots. When this changes, the schedule is a new one.
    pub fn identity(&self) -> String {
        let Schedule { cron, calendar, days, business_date_offset, .. } = self.schedule;
        format!(
            "{cron}|{}|{}|{}|{business_date_offset}",
            self.zone,
            calendar.as_deref().unwrap_or_default(),
            days.unwrap_or_default()
        )
    }

    pub fn in_words(&self) -> String {
        let days = self.schedule.calendar.as_ref().map(|name| match self.days() {
            Days::Working => format!(", for the working days of {name}"),
            Days::FirstWorking => format!(", for the month's first working day of {name}"),
            Days::LastWorking => format!(", for the month's last working day of {name}"),
            Days::NextWorking => format!(", or else on the next working day of {name}"),
        });
        format!("{} ({}){}", self.cron.in_words(), self.zone, days.unwrap_or_default())
    }

    pub fn offset(&self) -> TimeDelta {
        TimeDelta::days(self.schedule.business_date_offset.into())
    }

    fn days(&self) -> Days {
        self.schedule.days.unwrap_or_default()
    }

    fn has_slots(&self, day: NaiveDate) -> bool {
        let date = day + self.offset();
        self.cron.fires_on(day)
            && self.calendar.is_none_or(|calendar| match self.days() {
                Days::Working => calendar.is_working(date),
                Days::FirstWorking => calendar.is_first_working_day(date),
                Days::LastWorking => calendar.is_last_working_day(date),
                Days::NextWorking => true,
            })
    }

    /// The days that have slots, latest first.
    fn days_before(&self, day: NaiveDate) -> impl Iterator<Item = NaiveDate> {
        days_back_from(day).skip(1).take(HORIZON_DAYS).filter(|day| self.has_slots(*day))
    }

    /// The days whose slots start on this one, oldest first.
    fn days_starting_on(&self, day: NaiveDate) -> Vec<NaiveDate> {
        let mut days = vec![day];
        if let Some(calendar) = self.calendar.filter(|_| self.days() == Days::NextWorking) {
            if !calendar.is_working(day) {
                return Vec::new();
            }
            days.extend(days_back_from(day).skip(1).take(366).take_while(|day| !calendar.is_working(*day)));
        }
        days.into_iter().rev().filter(|day| self.has_slots(*day)).collect()
    }

    fn next_start(&self, after: Moment) -> Option<Vec<Slot>> {
        // A clock change at midnight can carry a time into the next day, or bring one back from it.
        let mut days = after.in_zone(self.zone).date_naive().pred_opt()?.iter_days().take(HORIZON_DAYS);
        let mut slots = days.by_ref().map(|day| self.first_on(day, after)).find(|slots| !slots.is_empty())?;
        slots.extend(self.first_on(days.next()?, after));
        let at = slots.iter().map(|slot| slot.at).min()?;
        slots.retain(|slot| slot.at == at);
        Some(slots)
    }

    fn first_on(&self, day: NaiveDate, after: Moment) -> Vec<Slot> {
        let days = self.days_starting_on(day);
        let passes = if self.cron.fires_every_hour() { &[Pass::First, Pass::Second][..] } else { &[Pass::First] };
        let first = passes.iter().filter(|_| !days.is_empty()).filter_map(|pass| self.search(day, after, *pass)).min();
        let Some((at, index)) = first else { return Vec::new() };
        days.into_iter().map(|day| Slot { at, business_date: day + self.offset(), named: (day, index) }).collect()
    }

    /// Within one pass a later time of day is never an earlier instant, so bisection finds the first.
    fn search(&self, day: NaiveDate, after: Moment, pass: Pass) -> Option<(Moment, usize)> {
        let wall = |index| day.and_time(self.cron.time(index));
        let (mut low, mut high) = (0, self.cron.times_a_day());
        while low < high {
            let middle = low.midpoint(high);
            if self.instant(wall(middle), pass)? <= after { low = middle + 1 } else { high = middle }
        }
        let index = (low..self.cron.times_a_day()).find(|index| !self.is_dropped(wall(*index)))?;
        Some((self.instant(wall(index), pass)?, index))
    }

    fn instant(&self, wall: NaiveDateTime, pass: Pass) -> Option<Moment> {
        let local = self.zone.from_local_datetime(&wall);
        let time = if pass == Pass::First { local.earliest() } else { local.latest() };
        Some(time.or_else(|| GapInfo::new(&wall, &self.zone)?.end)?.to_utc().into())
    }

    fn is_dropped(&self, wall: NaiveDateTime) -> bool {
        self.cron.fires_every_hour() && matches!(self.zone.from_local_datetime(&wall), LocalResult::None)
    }

    /// Where a window ends. None in an hour that occurs twice, when no reading of the clock parts the past from the
    /// future: such a slot has an empty window, and the next one's covers it.
    fn bound(&self, (day, index): (NaiveDate, usize)) -> Option<NaiveDateTime> {
        let wall = day.and_time(self.cron.time(index));
        let repeats = |zone: Tz, wall| matches!(zone.from_local_datetime(&wall), LocalResult::Ambiguous(..));
        let local = self.instant(wall, Pass::First)?.in_zone(self.project_zone).naive_local();
        (!self.is_dropped(wall) && !repeats(self.zone, wall) && !repeats(self.project_zone, local)).then_some(local)
    }
}
