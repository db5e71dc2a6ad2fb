//! Prunes the repository's own logs and detail, and the kept extracts that have expired.

use serde::Serialize;

use crate::context::{Action, Context};
use crate::files::extracts;
use crate::model::error::Result;
use crate::model::extract::shelf_of;
use crate::model::moment::Moment;
use crate::model::period::Period;
use crate::model::role::Right;
use crate::repository::db::Db;

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Pruned {
    pub log_lines: i64,
    pub events: i64,
    pub notices: i64,
    pub usage: i64,
    pub extracts: i64,
}

pub fn prune(context: &Context) -> Result<Pruned> {
    context.require(Right::Administer, None)?;
    context.repository.read(|db| db.ensure_no_standstill())?;
    let (rules, today) = (&context.settings.housekeeping, context.today());
    let all = |keep: Period, some: fn(&mut Db<'_>, Moment) -> Result<usize>| {
        let (Some(day), mut total) = (keep.before(today), 0) else { return Ok(0) };
        while let pruned @ 1.. = context.repository.write(|db| some(db, Moment::midnight(day, context.zone())))? {
            total += pruned as i64;
        }
        Result::<i64>::Ok(total)
    };
    let pruned = Pruned {
        log_lines: all(rules.keep_logs, |db, before| db.prune_logs(before))?,
        events: all(rules.keep_detail, |db, before| db.prune_events(before))?,
        notices: all(rules.keep_detail, |db, before| db.prune_notices(before))?,
        usage: all(rules.keep_detail, |db, before| db.prune_usage(before))?,
        extracts: context
            .settings
            .environments
            .iter()
            .map(|environment| {
                let _guise = context.as_job_user(environment)?;
                Ok(extracts::remove_expired(&shelf_of(&context.folder, environment), today))
            })
            .sum::<Result<_>>()?,
    };
    if pruned != Pruned::default() {
        context.change(
            Action { right: Right::Administer, name: "repository.prune", object: "repository", environment: None },
            |change| {
                change.detail = serde_json::to_value(&pruned)?;
                Ok(())
            },
        )?;
    }
    Ok(pruned)
}
