//! Brings about one mart that is late and one that is at risk, at any hour, by what their runs really meet.

use std::path::Path;
use std::time::Duration;

use chrono::{Days, NaiveDate, Utc};

use super::extracts::{self, Extract};
use super::running::{Running, ensure_done};
use crate::arrivals::board::{BoardRequest, board};
use crate::dispatch::dispatcher;
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::runs::history;
use crate::service::watch;

/// Enough for a forecast.
const DAYS_OF_HISTORY: Days = Days::new(5);
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(100);

/// The last returns whose promised time has passed fail their check.
pub fn spoil_returns(running: &Running<'_>, data: &Path) -> Result<()> {
    let (context, now) = (running.context, Moment::from(Utc::now()));
    let yesterday = context.today() - Days::new(1);
    let wanted = BoardRequest { date: Some(yesterday.to_string()), mart: Some("returns".to_owned()) };
    let has_passed = board(context, running.environment, &wanted)?.iter().any(|due| due.promised_at < Some(now));
    let last = if has_passed { yesterday } else { yesterday - Days::new(1) };
    for date in running.days_to_load("refunds", last - DAYS_OF_HISTORY, last)? {
        extracts::write(data, date, [Extract::Returns])?;
        if date == last {
            extracts::mistype_a_refund(data, date)?;
            running.run("refunds", date)?;
        } else {
            ensure_done(&running.run("refunds", date)?)?;
        }
    }
    Ok(())
}

/// The carrier's file has always been there, and today it is not. The run is left waiting, for a server to take.
pub fn hold_back_deliveries(running: &Running<'_>, data: &Path) -> Result<()> {
    let (context, today) = (running.context, running.context.today());
    if let Some(waiting) = running.furthest("carrier")?.filter(|run| !run.state.is_finished()) {
        let is_late = deliveries(running)?.is_some_and(|(_, promised_at)| promised_at < Some(Utc::now().into()));
        let Some(lease) = is_late.then(|| dispatcher::take(context, waiting.id)).transpose()?.flatten() else {
            return Ok(());
        };
        send_file(data, waiting.business_date)?;
        running.see_through(&lease)?;
    }
    for date in running.days_to_load("carrier", today - DAYS_OF_HISTORY, today - Days::new(1))? {
        send_file(data, date)?;
        ensure_done(&running.run("carrier", date)?)?;
        watch::once_if_no_server_does(context)?;
    }
    let lease = running.start("carrier", today)?;
    std::thread::scope(|scope| {
        let driver = scope.spawn(|| dispatcher::drive(context, &lease));
        let mut polls = 0..PATIENCE.div_duration_f64(POLL) as u32;
        while !driver.is_finished()
            && polls.next().is_some()
            && deliveries(running).is_ok_and(|due| due.is_some_and(|(is_delayed, _)| !is_delayed))
        {
            std::thread::sleep(POLL);
        }
        dispatcher::let_go(context, lease.run)
    })?;
    history::summary(context, lease.run).map(|run| (running.report)(&run))
}

/// Whether they are delayed, and when they are promised.
fn deliveries(Running { context, environment, .. }: &Running<'_>) -> Result<Option<(bool, Option<Moment>)>> {
    let due = board(context, environment, &BoardRequest { date: None, mart: Some("deliveries".to_owned()) })?.pop();
    Ok(due.map(|due| (due.status.is_delayed(), due.promised_at)))
}

fn send_file(data: &Path, date: NaiveDate) -> Result<()> {
    extracts::write(data, date, [Extract::Deliveries])?;
    let (extract, folder) = (data.join(format!("{date}/{}.csv", Extract::Deliveries)), data.join("carrier"));
    let sent =
        std::fs::create_dir_all(&folder).and_then(|()| std::fs::copy(extract, folder.join(format!("{date}.csv"))));
    sent.map(drop).map_err(Error::file("write", &folder))
}
