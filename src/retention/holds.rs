//! Places and lifts legal holds.
//!
//! A hold is not a run: it must not wait in a queue behind the purge that it is to stop.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::places::in_warehouse;
use crate::context::{Action, Context};
use crate::model::error::{Error, Result};
use crate::model::listing::{Tabular, cell};
use crate::model::name::{check_name, hint};
use crate::model::param::check_value;
use crate::model::role::Right;
use crate::model::table::TableName;
use crate::repository::holds::Hold;
use crate::sql::query::{bind, parse_condition};
use crate::warehouse::holds;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HoldRequest {
    pub table: TableName,
    /// A SQL condition on its rows. Without one, all are held.
    #[serde(rename = "where")]
    pub condition: Option<String>,
    pub reason: String,
    /// By default that of the table's policy or load.
    pub connection: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PlacedHold {
    #[serde(flatten)]
    pub hold: Hold,
    /// Those that it holds now.
    pub rows: i64,
}

/// One condition, with no parameters.
pub fn check_condition(text: &str) -> Result<()> {
    check_value(text)
        .and_then(|()| bind(&mut parse_condition(text)?, &BTreeMap::new()))
        .map_err(|error| error.within("the condition"))
}

pub fn list(context: &Context, environment: &str) -> Result<Vec<Hold>> {
    // That there is a lawsuit, and about whom, is not for every viewer.
    context.require(Right::ReadLogs, Some(environment))?;
    context.repository.read(|db| db.holds(environment))
}

/// The warehouse comes first, so that a failure in between leaves the rows held. Asking again completes it.
pub fn place(context: &Context, environment: &str, name: &str, request: &HoldRequest) -> Result<PlacedHold> {
    context.require(Right::Hold, Some(environment))?;
    check_name("hold", name)?;
    let (HoldRequest { table, condition, .. }, reason) = (request, request.reason.trim());
    condition.as_deref().map(check_condition).transpose()?;
    check_value(reason)?;
    if reason.is_empty() {
        return Err(Error::invalid("a hold needs a reason"));
    } else if context.repository.read(|db| db.holds_in_force(environment))?.iter().any(|hold| hold.name == name) {
        return Err(Error::conflict(format!("there is a hold `{name}` in {environment} already")));
    }
    let connection =
        request.connection.clone().unwrap_or(context.shown(environment)?.connection_of_table(table).to_owned());
    let rows = in_warehouse(context, environment, &connection, |warehouse| {
        holds::place(warehouse, name, table, condition.as_deref())
    })?;
    context.change(action("hold.create", name, environment), |change| {
        let hold = Hold {
            name: name.to_owned(),
            connection,
            table: table.clone(),
            condition: condition.clone(),
            reason: reason.to_owned(),
            placed_by: context.actor.name.clone(),
            placed_at: change.db.now()?,
            lifted_by: None,
            lifted_at: None,
        };
        change.detail = json!({ "table": table, "where": condition, "reason": reason, "rows": rows });
        change.db.insert_hold(environment, &hold).map(|()| PlacedHold { hold, rows })
    })
}

/// It is on record before the rows are free. Asking again completes it.
pub fn lift(context: &Context, environment: &str, name: &str, reason: Option<&str>) -> Result<Hold> {
    context.require(Right::Hold, Some(environment))?;
    reason.map(check_value).transpose()?;
    let all = list(context, environment)?;
    let hold = all.iter().find(|hold| hold.name == name).ok_or_else(|| {
        Error::not_found(format!(
            "there is no hold `{name}` in {environment}{}",
            hint(name, all.iter().map(|hold| &hold.name))
        ))
    })?;
    let was_in_force = in_warehouse(context, environment, &hold.connection, |warehouse| {
        if hold.lifted_at.is_none() {
            context.change(action("hold.lift", name, environment), |change| {
                change.detail = json!({ "table": hold.table, "reason": reason });
                change.db.lift_hold(environment, name, &context.actor.name)
            })?;
        }
        Ok(holds::lift(warehouse, name)? || hold.lifted_at.is_none())
    })?;
    let lifted = list(context, environment)?.into_iter().find(|hold| was_in_force && hold.name == name);
    lifted.ok_or_else(|| Error::conflict(format!("the hold `{name}` has been lifted already")))
}

fn action<'a>(name: &'a str, object: &'a str, environment: &'a str) -> Action<'a> {
    Action { right: Right::Hold, name, object, environment: Some(environment) }
}

impl Tabular for Hold {
    const HEADINGS: &[&str] = &["name", "table", "where", "reason", "placed_by", "placed_at", "lifted_by", "lifted_at"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.table.to_string(),
            cell(self.condition.as_ref()),
            self.reason.clone(),
            self.placed_by.clone(),
            self.placed_at.to_string(),
            cell(self.lifted_by.as_ref()),
            cell(self.lifted_at),
        ]
    }
}
