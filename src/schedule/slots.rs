//! Runs or skips the slots that are due.

use std::collections::HashSet;
use std::sync::Arc;

use crate::context::Context;
use crate::model::error::Result;
use crate::model::event::Event;
use crate::model::moment::Moment;
use crate::model::timetable::Timetable;
use crate::model::timetable::catch_up::{Due, SkipReason, Skipped, Standing, decide};
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::leases::Request;
use crate::repository::schedules::ScheduleRow;
use crate::runs::start::Proposal;

const STARTER: &str = "backroom:schedule";

struct Decided<'a> {
    row: ScheduleRow,
    timetable: Timetable<'a>,
    due: Due,
}

/// Runs or skips what is due, and gives each schedule's first slot that is still open.
pub fn handle_due<'a>(
    context: &Context,
    project: &Arc<Project>,
    environment: &str,
    names: impl Iterator<Item = &'a str>,
    watched_since: Moment,
) -> Result<Vec<(Moment, String)>> {
    // Outside the writers' turn, since after a long outage there are very many slots to count.
    let (rows, running, now) = context.repository.read(|db| {
        let rows = names.map(|name| db.schedule(environment, name)).collect::<Result<Vec<_>>>()?;
        Ok((rows, running_batches(db, environment)?, db.now()?))
    })?;
    let decide_on = |row: ScheduleRow| {
        let timetable = project.timetable(&row.name)?;
        let paused_through = if row.pause.0.is_some() { Some(now) } else { row.resumed_at };
        let standing =
            Standing { through: row.through, paused_through, watched_since, is_running: running.contains(&row.name) };
        Some(Decided { due: decide(&timetable, &standing, now), row, timetable })
    };
    let mut decisions: Vec<Decided<'_>> = rows.into_iter().filter_map(decide_on).collect();
    // While the environment is held, its slots stay due.
    if decisions.iter().any(Decided::changes_anything) {
        context.repository.write(|db| decisions.iter_mut().try_for_each(|decided| decided.carry_out(db, project)))?;
        context.bell.ring();
    }
    Ok(decisions
        .into_iter()
        .filter_map(|Decided { row, timetable, .. }| Some((timetable.next_after(row.through)?, row.name)))
        .collect())
}

pub fn running_batches(db: &mut Db<'_>, environment: &str) -> Result<HashSet<String>> {
    Ok(db.open_runs(environment)?.into_iter().map(|run| run.definition).collect())
}

impl Decided<'_> {
    fn changes_anything(&self) -> bool {
        self.due.through != self.row.through
    }

    /// Does nothing if another server, or a pause, has come in between.
    fn carry_out(&mut self, db: &mut Db<'_>, project: &Arc<Project>) -> Result<()> {
        let (environment, name) = (self.row.environment.clone(), self.row.name.clone());
        if !self.changes_anything()
            || db.schedule(&environment, &name)? != self.row
            || db.bar_to_runs(&environment, &project.snapshot.id)?.is_some()
        {
            return Ok(());
        }
        let mut unheard_of = Vec::new();
        for skipped in &self.due.skipped {
            let is_news = db.record_skipped_slots(&environment, &name, skipped)?;
            unheard_of.extend((is_news && skipped.reason != SkipReason::Paused).then_some(skipped));
        }
        if let Some(oldest) = unheard_of.first() {
            db.publish(&Event::SlotsSkipped {
                name: name.clone(),
                environment: environment.clone(),
                business_date: oldest.first.business_date,
                first_at: oldest.first.at,
                count: self
                    .due
                    .skipped
                    .iter()
                    .filter(|skipped| skipped.reason != SkipReason::Paused)
                    .map(|skipped| skipped.count)
                    .sum(),
                reason: oldest.reason,
            })?;
        }
        for slot in &self.due.run {
            if self.timetable.cron.times_a_day() == 1 && db.has_started_slot(&environment, &name, slot.business_date)? {
                db.record_skipped_slots(
                    &environment,
                    &name,
                    &Skipped { first: *slot, last_at: slot.at, count: 1, reason: SkipReason::Repeat },
                )?;
                continue;
            }
            let request =
                Request { window: Some(self.timetable.window(slot)), slot: Some(slot.at), ..Request::default() };
            let lease = Proposal::unattended(db, project, &environment, &name, slot.business_date, request)?
                .start(db, STARTER, None)?;
            db.record_started_slot(&environment, &name, slot, lease.run)?;
        }
        self.row.through = self.due.through;
        db.save_schedule(&self.row)
    }
}
