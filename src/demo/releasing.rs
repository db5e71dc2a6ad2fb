//! Takes the demo's first release to production, and leaves a second one short of it.

use std::path::Path;

use chrono::NaiveDate;

use super::running::{Running, ensure_done};
use crate::context::Context;
use crate::dispatch::dispatcher;
use crate::model::error::{Error, Result};
use crate::model::release::Notes;
use crate::model::role::{Actor, Role};
use crate::releases::create::{self, CreateRequest};
use crate::releases::promotion::{self, PromoteRequest};
use crate::releases::switch::{self, Onlooker};
use crate::releases::{approval, ddl, overview};
use crate::runs::start::{StartRequest, start};

pub const APPROVER: &str = "release_manager";
const FIRST: &str = "1.0.0";
const SECOND: &str = "1.1.0";

/// `date` is one whose files are all there, and good.
pub fn first(dev: &Running<'_>, data: &Path, date: NaiveDate) -> Result<()> {
    let (context, test) = (dev.context, Running { environment: "test", ..*dev });
    if context.has_anything_live("prod") {
        return Ok(());
    }
    try_the_rest(dev, data, date)?;
    release(context, FIRST, "CHG-1001", "The first release of the retail warehouse.")?;
    promote(context, "test", FIRST)?;
    ["nightly", "refunds", "carrier"].into_iter().try_for_each(|batch| ensure_done(&test.run(batch, date)?))?;
    try_the_rest(&test, data, date)?;
    let approver = context.acting_as(Actor::new(APPROVER, Role::ReleaseManager));
    approval::approve(&approver, "prod", &FIRST.parse()?, &Default::default())?;
    promote(context, "prod", FIRST)
}

/// It adds a column. It is live in test, and has not run there, so its scorecard keeps it out of production.
pub fn second(dev: &Running<'_>, date: NaiveDate) -> Result<()> {
    let context = dev.context;
    if overview::releases(context)?.len() > 1
        || !edit(
            context,
            "jobs/stock_levels.toml",
            "as reorder from",
            "as reorder, greatest(:reorder_level - on_hand, 0) as shortfall from",
        )?
    {
        return Ok(());
    }
    edit(context, "environments/prod.toml", "reorder_level = 10", "reorder_level = 15")?;
    ddl::create(context, dev.environment, Some("add shortfall"))?;
    ddl::apply(context, dev.environment)?.iter().try_for_each(|run| ensure_done(run))?;
    ensure_done(&dev.run("store_counts", date)?)?;
    context.git()?.commit_definitions("CHG-1002: Say how much must be ordered\n", &create::signer(context)?)?;
    release(context, SECOND, "", "Buyers asked for the shortfall, so that they need not work it out.")?;
    promote(context, "test", SECOND)
}

/// The batches that no night runs.
fn try_the_rest(running: &Running<'_>, data: &Path, date: NaiveDate) -> Result<()> {
    ensure_done(&running.run("month_end", date)?)?;
    let params = [("signal".to_owned(), data.join(format!("{date}/stock.csv")).display().to_string())].into();
    ensure_done(&running.see_through(&start(
        running.context,
        &StartRequest { params, ..running.request("recount", date) },
        Some(&dispatcher::name()),
    )?)?)
}

fn release(context: &Context, version: &str, change: &str, comment: &str) -> Result<()> {
    let request = CreateRequest {
        version: version.to_owned(),
        changes: vec![change.to_owned()],
        notes: Notes { comments: vec![comment.to_owned()], steps: Vec::new() },
    };
    if overview::release(context, &version.parse()?).is_ok() {
        Ok(())
    } else {
        create::create(context, &request).map(drop)
    }
}

fn promote(context: &Context, target: &str, version: &str) -> Result<()> {
    if overview::promotion(context, target, &version.parse()?)?.is_some() {
        return Ok(());
    }
    let plan = promotion::plan(context, target, &version.parse()?)?;
    switch::carry_out(context, promotion::begin(context, &plan, &PromoteRequest::default())?, &Onlooker::NOBODY)
        .map(drop)
}

/// False if the file no longer has that text.
fn edit(context: &Context, file: &str, old: &str, new: &str) -> Result<bool> {
    let path = context.folder.join(file);
    let text = std::fs::read_to_string(&path).map_err(Error::file("read", &path))?;
    std::fs::write(&path, text.replace(old, new)).map_err(Error::file("write", &path)).map(|()| text.contains(old))
}
