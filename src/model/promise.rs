//! What a mart is promised by, and when that falls due for each business date.

use std::time::Duration;

use chrono::{Days, NaiveDate, NaiveTime, TimeDelta};
use chrono_tz::Tz;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::definition::calendar::Calendar;
use super::moment::Moment;
use super::timetable::{Timetable, days_back_from};
use super::wording::excerpt;

const LONGEST_DELAY: Duration = Duration::from_secs(31 * 24 * 3600);
/// How far the next or the last promise is looked for.
const HORIZON_DAYS: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Promise {
    At(Vec<NaiveTime>),
    /// After each start.
    After(Duration),
}

/// One time that a mart's data is to come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Due {
    pub business_date: NaiveDate,
    /// Tells apart those of one date: its place among them, which an edit of its time keeps.
    pub part: i64,
    pub starts_at: Option<Moment>,
    pub promised_at: Option<Moment>,
    /// Only loads that were called for at this time or later count.
    pub since: Option<Moment>,
    /// Its place in a timetable: its promise, or else its start, or else its day.
    pub listed_at: Moment,
}

/// All that decides when a mart is due.
pub struct Rhythm<'a> {
    pub promise: Option<&'a Promise>,
    pub timetable: Option<Timetable<'a>>,
    pub has_trigger: bool,
    pub calendar: Option<&'a Calendar>,
    /// The business date, from the day of the load.
    pub offset: TimeDelta,
    pub zone: Tz,
}

impl Due {
    /// Its `part` is then the instant of that start.
    pub fn is_of_a_start(&self) -> bool {
        start_in(self.part).is_some()
    }
}

fn start_in(part: i64) -> Option<Moment> {
    chrono::DateTime::from_timestamp_micros(part).filter(|_| part > i32::MAX.into()).map(Moment::from)
}

impl Rhythm<'_> {
    /// None if the definitions no longer have it.
    pub fn find(&self, business_date: NaiveDate, part: i64) -> Option<Due> {
        match self.is_by_start() {
            true => Some(self.of_start(business_date, start_in(part)?)),
            false => self.on(business_date).into_iter().find(|due| due.part == part),
        }
    }

    /// Whether each start has a promise of its own, and not each date.
    pub fn is_by_start(&self) -> bool {
        self.delay().is_some() && self.timetable.as_ref().is_none_or(|timetable| timetable.cron.times_a_day() > 1)
    }

    pub fn of_start(&self, business_date: NaiveDate, start: Moment) -> Due {
        let promised_at = start.after(self.delay().unwrap_or_default());
        let part = start.naive().and_utc().timestamp_micros();
        Due {
            business_date,
            part,
            starts_at: Some(start),
            promised_at: Some(promised_at),
            since: Some(start),
            listed_at: promised_at,
        }
    }

    /// Those of the slots after this instant.
    pub fn of_starts_after(&self, after: Moment) -> impl Iterator<Item = Due> {
        let slots = self.timetable.iter().flat_map(move |timetable| timetable.starts_after(after)).flatten();
        let horizon = after.after(Duration::from_secs(HORIZON_DAYS as u64 * 24 * 3600));
        slots
            .take_while(move |slot| slot.at < horizon)
            .filter(|slot| self.is_kept(slot.business_date))
            .map(|slot| self.of_start(slot.business_date, slot.at))
    }

    /// That of the last slot up to this instant. Schedules only look ahead, so it is sought from ever further back.
    pub fn of_last_start(&self, by: Moment) -> Option<Due> {
        let last_within = |seconds| {
            self.of_starts_after(by.before(Duration::from_secs(seconds))).take_while(|due| due.since <= Some(by)).last()
        };
        (0..12).find_map(|power| last_within(4_u64.pow(power)))
    }

    /// Earliest first. For a promise by start, use the starts.
    pub fn on(&self, business_date: NaiveDate) -> Vec<Due> {
        let first = self.timetable.as_ref().map(|timetable| timetable.first_of(business_date));
        if !self.is_kept(business_date) || first == Some(None) {
            return Vec::new();
        }
        let starts_at = first.flatten().map(|slot| slot.at);
        let day = starts_at.map_or(business_date - self.offset, |start| start.date_in(self.zone));
        let listed_at = starts_at.unwrap_or_else(|| Moment::midnight(day, self.zone));
        let mut due = Due { business_date, part: 0, starts_at, promised_at: None, since: None, listed_at };
        let mut times = match self.promise {
            None => return vec![due],
            Some(Promise::After(delay)) => vec![listed_at.after(*delay)],
            Some(Promise::At(times)) => times.iter().map(|time| self.instant(day, *time, starts_at)).collect(),
        };
        times.sort();
        let each = times.into_iter().map(|promised_at| {
            if let Some(previous) = due.promised_at {
                due = self.following(due, previous, promised_at);
            }
            due = Due { promised_at: Some(promised_at), listed_at: promised_at, ..due };
            due
        });
        each.collect()
    }

    /// Those that are listed at this instant or later.
    pub fn from(&self, instant: Moment) -> impl Iterator<Item = Due> {
        let own = self.date_at(instant);
        let earlier =
            self.dates_back(own).take_while(|date| self.on(*date).last().is_none_or(|due| due.listed_at >= instant));
        let first = earlier.take(45).last().unwrap_or(own);
        first.iter_days().take(HORIZON_DAYS).flat_map(|date| self.on(date)).filter(move |due| due.listed_at >= instant)
    }

    pub fn last_before(&self, instant: Moment) -> Option<Due> {
        self.dates_back(self.date_at(instant))
            .find_map(|date| self.on(date).into_iter().rfind(|due| due.listed_at < instant))
    }

    pub fn delay(&self) -> Option<Duration> {
        match self.promise? {
            Promise::After(delay) => Some(*delay),
            Promise::At(_) => None,
        }
    }

    pub fn date_at(&self, instant: Moment) -> NaiveDate {
        instant.date_in(self.zone) + self.offset
    }

    fn dates_back(&self, last: NaiveDate) -> impl Iterator<Item = NaiveDate> {
        days_back_from(last).take(HORIZON_DAYS)
    }

    fn is_kept(&self, date: NaiveDate) -> bool {
        self.calendar.is_none_or(|calendar| calendar.is_working(date))
    }

    /// A time of day that is not after the start is on the next day.
    fn instant(&self, day: NaiveDate, time: NaiveTime, start: Option<Moment>) -> Moment {
        let on = |day: NaiveDate| Moment::on_the_clock(day.and_time(time), self.zone);
        if start >= Some(on(day)) { on(day + Days::new(1)) } else { on(day) }
    }

    /// A later promise of the day wants a later load, if anything is there to start one.
    fn following(&self, due: Due, previous: Moment, own: Moment) -> Due {
        let due = Due { part: due.part + 1, ..due };
        let next = self
            .timetable
            .as_ref()
            .and_then(|timetable| timetable.first_for(due.business_date, previous.before(Duration::from_micros(1))));
        match next.map(|slot| slot.at).filter(|start| *start < own) {
            Some(start) => {
                Due { starts_at: Some(start), since: Some(if self.has_trigger { previous } else { start }), ..due }
            }
            None if self.timetable.is_none() || self.has_trigger => {
                Due { starts_at: None, since: Some(previous), ..due }
            }
            None => due,
        }
    }
}

impl Promise {
    pub fn in_words(&self, zone: Tz) -> String {
        match self {
            Self::After(delay) => format!("{} after each start", humantime::format_duration(*delay)),
            Self::At(times) => {
                let spelled = times
                    .iter()
                    .map(|time| time.to_string())
                    .map(|time| time.strip_suffix(":00").map_or(time.clone(), str::to_owned));
                format!("{} ({zone})", spelled.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl<'de> Deserialize<'de> for Promise {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = match toml::Value::deserialize(deserializer)? {
            toml::Value::Array(items) => items,
            single => vec![single],
        };
        let texts: Vec<String> = items
            .iter()
            .map(|item| item.as_str().map_or_else(|| item.to_string(), |text| text.trim().to_owned()))
            .collect();
        let delay = |text: &str| humantime::parse_duration(text).ok().filter(|delay| !delay.is_zero());
        if let [text] = &texts[..]
            && let Some(delay) = delay(text)
        {
            return (delay <= LONGEST_DELAY)
                .then_some(Self::After(delay))
                .ok_or_else(|| D::Error::custom("a delay is at most 31 days"));
        }
        let time = |text: &String| {
            let forms = ["%H:%M", "%H:%M:%S", "%I:%M %p"];
            forms.into_iter().find_map(|form| NaiveTime::parse_from_str(text, form).ok()).ok_or_else(|| {
                match delay(text) {
                    Some(_) => D::Error::custom("a delay stands alone; a list holds times of day"),
                    None => D::Error::custom(format!(
                        "`{}` is neither a time of day from \"00:00\" to \"23:59\" nor a delay such as \"30m\"",
                        excerpt(text)
                    )),
                }
            })
        };
        let times = texts.iter().map(time).collect::<Result<std::collections::BTreeSet<_>, _>>()?;
        (!times.is_empty())
            .then(|| Self::At(times.into_iter().collect()))
            .ok_or_else(|| D::Error::custom("list at least one time of day"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::definition::schedule::Schedule;

    const ZONE: Tz = chrono_tz::Europe::Berlin;

    fn with_rhythm<T>(schedule: &str, promise: &str, look: impl FnOnce(&Rhythm<'_>) -> T) -> T {
        let schedule: Option<Schedule> = toml::from_str(schedule).ok();
        let promise = Promise::deserialize(promise.parse::<toml::Value>().expect("TOML")).expect("a promise");
        let calendar = Calendar::default();
        let timetable = schedule
            .as_ref()
            .and_then(|schedule| Timetable::new(schedule, schedule.calendar.as_ref().map(|_| &calendar), ZONE).ok());
        let offset = TimeDelta::days(schedule.as_ref().map_or(0, |schedule| schedule.business_date_offset.into()));
        look(&Rhythm { promise: Some(&promise), timetable, has_trigger: false, calendar: None, offset, zone: ZONE })
    }

    fn spelled(dues: impl IntoIterator<Item = Due>) -> String {
        let time = |moment: Moment| moment.in_zone(ZONE).format("%d %H:%M").to_string();
        let each = dues.into_iter().map(|due| {
            format!(
                "{}{}",
                time(due.listed_at),
                due.since.map_or(String::new(), |since| format!(" since {}", time(since)))
            )
        });
        each.collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn a_promise_falls_on_the_day_of_the_start_or_else_the_next() {
        let cases = [
            ("cron = '0 2 * * *'\nbusiness_date_offset = -1", "'7:00'", "2024-05-29", "30 07:00"),
            ("cron = '0 22 * * *'", "02:00:00", "2024-05-29", "30 02:00"),
            ("cron = '0 22 * * *'", "'3h'", "2024-05-29", "30 01:00"),
            ("cron = '0 22 * * *'", "['01:00', '11:30 pm']", "2024-05-29", "29 23:30, 30 01:00"),
            ("cron = '0 8,12 * * *'", "['13:00', '09:00']", "2024-05-29", "29 09:00, 29 13:00 since 29 12:00"),
            ("", "['09:00', '13:00']", "2024-05-29", "29 09:00, 29 13:00 since 29 09:00"),
            ("cron = '0 1 * * *'", "'02:30'", "2024-03-31", "31 03:00"),
            ("cron = '0 2 * * mon-fri'", "'07:00'", "2024-06-01", ""),
            ("cron = '0 2 * * *'\ncalendar = 'c'\ndays = 'next_working'", "'07:00'", "2024-06-01", "03 07:00"),
        ];
        for (schedule, promise, date, expected) in cases {
            assert_eq!(
                with_rhythm(schedule, promise, |rhythm| spelled(rhythm.on(date.parse().expect("a date")))),
                expected,
                "{schedule} {promise}"
            );
        }
    }

    #[test]
    fn dues_are_found_from_any_instant() {
        let monday = Moment::parse("2024-06-03 00:00", ZONE).expect("a time");
        with_rhythm("cron = '0 2 * * *'\ncalendar = 'c'\ndays = 'next_working'", "'07:00'", |rhythm| {
            assert_eq!(spelled(rhythm.from(monday).take(4)), "03 07:00, 03 07:00, 03 07:00, 04 07:00");
            assert_eq!(spelled(rhythm.last_before(monday)), "31 07:00");
        });
        with_rhythm("cron = '15,45 9-17 * * mon-fri'", "'10m'", |rhythm| {
            assert_eq!(spelled(rhythm.of_last_start(monday)), "31 17:55 since 31 17:45");
            assert_eq!(spelled(rhythm.of_starts_after(monday).next()), "03 09:25 since 03 09:15");
        });
    }
}
