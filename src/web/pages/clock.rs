//! Times as a station board gives them: by the viewer's clock, and with the day only when it is not today.

use chrono::{NaiveDate, Utc};
use chrono_tz::Tz;

use crate::arrivals::board::Arrival;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::web::request::Request;

pub struct Clock {
    pub zone: Tz,
    pub now: Moment,
    pub today: NaiveDate,
}

impl Clock {
    pub fn of(request: &Request) -> Result<Self> {
        let (zone, now) = (request.viewers_zone()?, Moment::from(Utc::now()));
        Ok(Self { zone, now, today: now.date_in(zone) })
    }

    pub fn time(&self, at: &Moment) -> String {
        self.near(*at, self.today, "%H:%M")
    }

    pub fn time_on(&self, at: &Moment, day: &NaiveDate) -> String {
        self.near(*at, *day, "%H:%M")
    }

    pub fn to_the_second(&self, at: &Moment) -> String {
        self.near(*at, self.today, "%H:%M:%S")
    }

    pub fn is_ahead(&self, at: &Moment) -> bool {
        *at > self.now
    }

    pub fn day(&self, date: &NaiveDate) -> String {
        date.format(if (*date - self.today).num_days().abs() < 180 { "%a %-d %b" } else { "%-d %b %Y" }).to_string()
    }

    pub fn zone_name(&self) -> String {
        self.zone.name().replace('_', " ")
    }

    pub fn range(&self, arrival: &Arrival) -> Option<String> {
        let (earliest, latest, day) = (arrival.earliest?, arrival.latest?, arrival.expected_at?.date_in(self.zone));
        let form = if latest.seconds_after(earliest) < 60.0 { "%H:%M:%S" } else { "%H:%M" };
        Some(format!("{} to {}", self.near(earliest, day, form), self.near(latest, day, form)))
    }

    fn near(&self, at: Moment, day: NaiveDate, form: &str) -> String {
        let local = at.in_zone(self.zone);
        match (local.date_naive() - day).num_days().abs() {
            0 => local.format(form).to_string(),
            1..=3 => format!("{} {}", local.format("%a"), local.format(form)),
            _ => format!("{} {}", self.day(&local.date_naive()), local.format(form)),
        }
    }
}
