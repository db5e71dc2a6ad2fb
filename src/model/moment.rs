use std::fmt::{self, Display};
use std::time::Duration;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, SecondsFormat, SubsecRound, Utc};
use chrono_tz::{GapInfo, Tz};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::param::parse_timestamp;
use super::wording::excerpt;

/// A point in time, in UTC. It is cut to microseconds, which every database keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Moment(DateTime<Utc>);

impl Moment {
    /// An instant with its offset, or a date or a time by the clock of this zone.
    pub fn parse(text: &str, zone: Tz) -> Result<Self> {
        let to_the_minute = |_| DateTime::parse_from_str(text.trim(), "%FT%R%#z").map(|time| time.to_utc());
        let with_offset = text.trim().parse::<DateTime<Utc>>().or_else(to_the_minute).ok().map(Self::from);
        let moment = with_offset.or_else(|| Some(Self::on_the_clock(parse_timestamp(text)?, zone)));
        moment.filter(|moment| (1000..9000).contains(&moment.0.year())).ok_or_else(|| {
            Error::invalid(format!(
                "`{}` is not a time such as 2024-05-29T14:30:00Z or \"2024-05-29 14:30\"",
                excerpt(text)
            ))
        })
    }

    /// The same, but a date alone is its last instant.
    pub fn parse_end(text: &str, zone: Tz) -> Result<Self> {
        let start = Self::parse(text, zone)?;
        let next_day = start.date_in(zone).succ_opt().filter(|_| !text.contains(':'));
        Ok(next_day.map_or(start, |day| Self::midnight(day, zone).before(Duration::from_micros(1))))
    }

    /// A length of time from this moment, or a later date and time.
    pub fn expiry(self, text: &str, zone: Tz) -> Result<Self> {
        const LONGEST_SECONDS: u64 = 100 * 366 * 24 * 3600;
        let span = humantime::parse_duration(text).ok().filter(|span| span.as_secs() < LONGEST_SECONDS);
        match span.map_or_else(|| Self::parse(text, zone), |span| Ok(self.after(span))) {
            Ok(at) if at > self => Ok(at),
            Ok(at) => Err(Error::invalid(format!("the expiry, {}, is not in the future", at.local(zone)))),
            Err(_) => Err(Error::invalid(format!(
                "`{}` is not an expiry such as \"4h\", \"2 days\" or \"2024-05-29 14:30\"",
                excerpt(text)
            ))),
        }
    }

    pub fn midnight(day: NaiveDate, zone: Tz) -> Self {
        Self::on_the_clock(day.into(), zone)
    }

    /// The first instant at which the clock shows this, or has passed it.
    pub fn on_the_clock(wall: NaiveDateTime, zone: Tz) -> Self {
        let time = wall.and_local_timezone(zone).earliest().or_else(|| GapInfo::new(&wall, &zone)?.end);
        time.map_or(wall.and_utc(), |time| time.to_utc()).into()
    }

    pub fn before(self, span: Duration) -> Self {
        Self(self.0 - span)
    }

    pub fn date_in(self, zone: Tz) -> NaiveDate {
        self.in_zone(zone).date_naive()
    }

    pub fn naive(self) -> NaiveDateTime {
        self.0.naive_utc()
    }

    pub fn after(self, delay: Duration) -> Self {
        Self(self.0 + delay)
    }

    /// Zero when `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        (self.0 - earlier.0).to_std().unwrap_or_default()
    }

    /// Negative when `other` is later.
    pub fn seconds_after(self, other: Self) -> f64 {
        (self.0 - other.0).as_seconds_f64()
    }

    /// By at most a century either way.
    pub fn shifted(self, seconds: f64) -> Self {
        Self(self.0 + chrono::TimeDelta::microseconds((seconds.clamp(-3e9, 3e9) * 1e6) as i64))
    }

    pub fn in_zone(self, zone: Tz) -> DateTime<Tz> {
        self.0.with_timezone(&zone)
    }

    /// As people read it: to the second, with its zone.
    pub fn local(self, zone: Tz) -> String {
        self.in_zone(zone).format("%Y-%m-%d %H:%M:%S %Z").to_string()
    }
}

impl From<DateTime<Utc>> for Moment {
    fn from(time: DateTime<Utc>) -> Self {
        Self(time.trunc_subsecs(6))
    }
}

impl Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.to_rfc3339_opts(SecondsFormat::Micros, true))
    }
}

/// A time as a warehouse writes it. One without an offset is taken as it stands.
pub fn in_utc(text: &str) -> Option<NaiveDateTime> {
    let text = text.replacen('T', " ", 1);
    // Before standard time, a zone's offset has seconds, which chrono does not read.
    if let Some((rest, seconds)) = text.rsplit_once(':').filter(|_| text.matches(':').count() == 4) {
        let seconds = chrono::TimeDelta::seconds(seconds.parse::<u8>().ok()?.into());
        return in_utc(rest)?.checked_sub_signed(if rest.contains('+') { seconds } else { -seconds });
    }
    let with_offset = DateTime::parse_from_str(&text, "%F %T%.f%#z").map(|time| time.naive_utc());
    let plain = |format| NaiveDateTime::parse_from_str(&text, format);
    with_offset
        .or_else(|_| plain("%F %T%.f"))
        .or_else(|_| plain("%F %R"))
        .ok()
        .or_else(|| text.parse::<NaiveDate>().ok()?.and_hms_opt(0, 0, 0))
}
