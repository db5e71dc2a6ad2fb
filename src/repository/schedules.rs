//! How far each schedule and trigger has got, and whether it is paused.

use diesel::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::columns::Json;
use super::db::Db;
use super::schema::schedules;
use crate::model::error::Result;
use crate::model::moment::Moment;

#[derive(Clone, Debug, PartialEq, Eq, Queryable)]
pub struct ScheduleRow {
    pub environment: String,
    pub name: String,
    /// The timetable's identity. Empty while there is none in force.
    pub rule: String,
    pub rule_since: Moment,
    /// Every slot up to this instant has been run or skipped.
    pub through: Moment,
    pub pause: Json<Option<Pause>>,
    pub resumed_at: Option<Moment>,
    /// The trigger had consumed every signal that had come by then.
    pub watched_at: Option<Moment>,
    /// Why the trigger cannot look, or has passed something over.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    pub by: String,
    pub at: Moment,
    pub reason: Option<String>,
}

impl Db<'_> {
    pub fn schedules(&mut self, environment: &str) -> Result<Vec<ScheduleRow>> {
        Ok(schedules::table.filter(schedules::environment.eq(environment)).load(self.connection)?)
    }

    /// Those that are paused or have a problem.
    pub fn halted_schedules(&mut self, environment: &str) -> Result<Vec<ScheduleRow>> {
        let is_halted = schedules::pause.ne("null").or(schedules::problem.is_not_null());
        Ok(schedules::table.filter(schedules::environment.eq(environment).and(is_halted)).load(self.connection)?)
    }

    /// A blank one if there is none yet.
    pub fn schedule(&mut self, environment: &str, name: &str) -> Result<ScheduleRow> {
        let stored = schedules::table.find((environment, name)).first(self.connection).optional()?;
        let (rule, pause, resumed_at, watched_at, problem) = Default::default();
        let (environment, name, through) = (environment.to_owned(), name.to_owned(), self.now()?);
        Ok(stored.unwrap_or(ScheduleRow {
            environment,
            name,
            rule,
            rule_since: through,
            through,
            pause,
            resumed_at,
            watched_at,
            problem,
        }))
    }

    pub fn save_schedule(&mut self, row: &ScheduleRow) -> Result<()> {
        let state = (
            schedules::rule.eq(&row.rule),
            schedules::rule_since.eq(row.rule_since.naive()),
            schedules::through.eq(row.through.naive()),
            schedules::pause.eq(serde_json::to_string(&row.pause.0)?),
            schedules::resumed_at.eq(row.resumed_at.map(Moment::naive)),
            schedules::watched_at.eq(row.watched_at.map(Moment::naive)),
            schedules::problem.eq(&row.problem),
        );
        let stored = schedules::table.find((&row.environment, &row.name));
        if diesel::update(stored).set(state.clone()).execute(self.connection)? == 0 {
            let key = (schedules::environment.eq(&row.environment), schedules::name.eq(&row.name));
            diesel::insert_into(schedules::table).values((key, state)).execute(self.connection)?;
        }
        Ok(())
    }
}
