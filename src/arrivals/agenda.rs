//! Which of a mart's promises a board shows.

use std::time::Duration;

use chrono::NaiveDate;

use super::evidence::Evidence;
use crate::model::definition::mart::Mart;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::promise::{Due, Promise, Rhythm};
use crate::project::contents::Project;
use crate::repository::loads::Freshness;

/// The most promises of one mart that are listed for a date.
const MOST_STARTS: usize = 300;
const STARTS_LOOKED_AT: i64 = 20;
const INSTANT: Duration = Duration::from_micros(1);

pub struct Agenda<'a> {
    pub name: &'a str,
    pub mart: &'a Mart,
    pub carrier: Option<&'a str>,
    pub rhythm: Rhythm<'a>,
}

impl<'a> Agenda<'a> {
    pub fn all(project: &'a Project, environment: &str) -> Vec<Self> {
        project.marts.items.iter().map(|(name, mart)| Self::of(project, environment, name, mart)).collect()
    }

    pub fn of(project: &'a Project, environment: &str, name: &'a str, mart: &'a Mart) -> Self {
        let (carrier, promise) = (project.supplies().carrier(name), mart.promised_by.as_ref());
        let (timetable, trigger) =
            (carrier.and_then(|name| project.timetable(name)), carrier.and_then(|name| project.trigger_of(name)));
        // Where no schedule is kept, a delay counts from the runs that people start.
        let goes_by_runs = matches!(promise, Some(Promise::After(_))) && !project.is_scheduled(environment);
        let rhythm = Rhythm {
            promise,
            has_trigger: trigger.is_some(),
            calendar: mart.calendar.as_ref().and_then(|name| project.calendars.items.get(name)),
            offset: project.date_offset(name),
            zone: timetable.as_ref().map_or(project.settings.timezone.0, |timetable| timetable.zone),
            timetable: timetable.filter(|_| !goes_by_runs),
        };
        Self { name, mart, carrier, rhythm }
    }

    pub fn title(&self) -> String {
        self.mart.title.as_deref().unwrap_or(self.name).to_owned()
    }

    /// The least time from a start to its promise, of the next ones. Without a slot, a day starts at midnight.
    pub fn load_window(&self, now: Moment) -> Option<Duration> {
        let start = |due: &Due| {
            due.starts_at
                .or(due.since)
                .unwrap_or(Moment::midnight(due.listed_at.date_in(self.rhythm.zone), self.rhythm.zone))
        };
        self.rhythm.delay().or_else(|| {
            self.rhythm.from(now).take(14).filter_map(|due| Some(due.promised_at?.since(start(&due)))).min()
        })
    }

    /// Today's; the one before them if it is still wanted; and the later ones that have begun, or the next if today has none.
    pub(super) fn current(&self, evidence: &mut Evidence<'_>, always_the_next: bool) -> Result<Vec<Due>> {
        if self.rhythm.is_by_start() {
            return if self.rhythm.timetable.is_some() {
                self.around_last_slot(evidence)
            } else {
                self.around_last_run(evidence)
            };
        }
        let (today, tomorrow, mut dues) = (evidence.midnight(0), evidence.midnight(1), Vec::new());
        if let Some(due) = self.rhythm.last_before(today)
            && evidence.arrived_at(self.name, &self.mart.tables, &due)?.is_none()
            && let is_passed_over =
                evidence.freshness(&self.mart.tables).is_some_and(|latest| latest.business_date > due.business_date)
            && ((!is_passed_over && self.has_begun(evidence, &due)?) || self.is_watched(evidence, &due)?)
        {
            dues.push(due);
        }
        let mut coming = self.rhythm.from(today).peekable();
        let todays: Vec<Due> = std::iter::from_fn(|| coming.next_if(|due| due.listed_at < tomorrow)).collect();
        dues.extend(&todays);
        for (place, next) in coming.enumerate() {
            let is_wanted = place == 0 && (always_the_next || todays.is_empty());
            if !(is_wanted
                || next.starts_at.is_some_and(|start| start < tomorrow)
                || self.has_begun(evidence, &next)?)
            {
                break;
            }
            dues.push(next);
        }
        Ok(dues)
    }

    /// Those of one business date.
    pub(super) fn on(&self, evidence: &Evidence<'_>, date: NaiveDate) -> Result<Vec<Due>> {
        if !self.rhythm.is_by_start() {
            return Ok(self.rhythm.on(date));
        }
        let Some(timetable) = &self.rhythm.timetable else {
            let runs = self.of_runs(evidence, Some(date), MOST_STARTS as i64)?;
            return Ok(if runs.is_empty() { vec![self.before_any_start(date)] } else { runs });
        };
        let slots = timetable
            .first_of(date)
            .into_iter()
            .flat_map(|first| self.rhythm.of_starts_after(first.at.before(INSTANT)));
        Ok(slots.take_while(|due| due.business_date == date).take(MOST_STARTS).collect())
    }

    /// Those that were listed after one instant, up to now.
    pub(super) fn since(&self, evidence: &Evidence<'_>, after: Moment) -> Result<Vec<Due>> {
        let has_passed = |due: &Due| due.listed_at <= evidence.now;
        let dues: Vec<Due> = match (self.rhythm.delay().filter(|_| self.rhythm.is_by_start()), &self.rhythm.timetable) {
            (None, _) => self.rhythm.from(after).take_while(has_passed).collect(),
            (Some(delay), Some(_)) => {
                self.rhythm.of_starts_after(after.before(delay)).take_while(has_passed).take(MOST_STARTS).collect()
            }
            (Some(_), None) => self.of_runs(evidence, None, STARTS_LOOKED_AT)?,
        };
        let since = self.schedule_since(evidence)?;
        let had_slot = |due: &Due| due.starts_at.zip(since).is_none_or(|(start, since)| start > since);
        Ok(dues.into_iter().filter(|due| due.listed_at > after && has_passed(due) && had_slot(due)).collect())
    }

    pub(super) fn is_watched(&self, evidence: &Evidence<'_>, due: &Due) -> Result<bool> {
        Ok(evidence.ask(|db, environment| db.promise(environment, self.name, due.business_date, due.part))?.is_some())
    }

    /// A schedule that is new or changed had no slots before.
    fn schedule_since(&self, evidence: &Evidence<'_>) -> Result<Option<Moment>> {
        let Some((timetable, carrier)) = self.rhythm.timetable.as_ref().zip(self.carrier) else { return Ok(None) };
        let unchanged = evidence.schedule(carrier)?.filter(|row| row.rule == timetable.identity());
        Ok(Some(unchanged.map_or(evidence.now, |row| row.rule_since)))
    }

    fn has_begun(&self, evidence: &mut Evidence<'_>, due: &Due) -> Result<bool> {
        for table in &self.mart.tables {
            if !evidence.runs_for(table, due)?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The last start that has been met, and the first that has not.
    fn around_last_slot(&self, evidence: &Evidence<'_>) -> Result<Vec<Due>> {
        let Some(Freshness { business_date, asked_at: met, .. }) =
            evidence.freshness_by(&self.mart.tables, self.rhythm.date_at(evidence.now))?
        else {
            let open = evidence.ask(|db, environment| db.open_promises(environment, evidence.midnight(-7)))?;
            let own = open
                .iter()
                .filter(|row| row.mart == self.name)
                .filter_map(|row| self.rhythm.find(row.business_date, row.part));
            return Ok(own
                .chain(self.rhythm.of_starts_after(evidence.now).next())
                .min_by_key(|due| due.listed_at)
                .into_iter()
                .collect());
        };
        // A run by hand for an old date meets no slot.
        let last = self.rhythm.of_last_start(met).filter(|due| due.business_date <= business_date);
        Ok(last
            .into_iter()
            .chain(
                self.rhythm.of_starts_after(self.schedule_since(evidence)?.map_or(met, |since| since.max(met))).next(),
            )
            .collect())
    }

    /// The first start that has not been met, or else the last.
    fn around_last_run(&self, evidence: &mut Evidence<'_>) -> Result<Vec<Due>> {
        let (mut met, mut outstanding) = (None, None);
        for due in self.of_runs(evidence, None, STARTS_LOOKED_AT)? {
            match evidence.arrived_at(self.name, &self.mart.tables, &due)? {
                Some(_) => met = Some(due),
                None => outstanding = outstanding.or(Some(due)),
            }
        }
        Ok(vec![outstanding.or(met).unwrap_or_else(|| self.before_any_start(self.rhythm.date_at(evidence.now)))])
    }

    /// Oldest first.
    fn of_runs(&self, evidence: &Evidence<'_>, date: Option<NaiveDate>, most: i64) -> Result<Vec<Due>> {
        let starts =
            evidence.ask(|db, environment| db.starts(environment, self.carrier.unwrap_or_default(), date, most))?;
        Ok(starts.into_iter().rev().map(|(date, at)| self.rhythm.of_start(date, at)).collect())
    }

    fn before_any_start(&self, business_date: NaiveDate) -> Due {
        let listed_at = Moment::midnight(business_date - self.rhythm.offset, self.rhythm.zone);
        Due { business_date, part: 0, starts_at: None, promised_at: None, since: None, listed_at }
    }
}
