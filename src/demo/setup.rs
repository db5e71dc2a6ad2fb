//! Writes the demo project, and loads the days that it has not loaded yet.

use std::path::Path;

use chrono::Days;

use super::extracts::{self, Extract};
use super::releasing::{self, APPROVER};
use super::running::{Running, ensure_done};
use super::{delays, readers};
use crate::access::{sessions, users};
use crate::context::{Context, login_name};
use crate::dispatch::dispatcher;
use crate::model::definition::settings::STATE_FOLDER;
use crate::model::error::{Error, Result};
use crate::model::role::Role;
use crate::model::secret::Secret;
use crate::project::scaffold::{self, Sample};
use crate::runs::history::RunSummary;
use crate::runs::restart::{RestartRequest, restart};
use crate::service::watch;

const PAST_DAYS: u64 = 10;
/// On this day the sales extract is held back until the run has failed for want of it.
const DAYS_SINCE_LATE_EXTRACT: u64 = 3;
const BATCH: &str = "nightly";
const USER: &str = "demo";

/// A folder that the demo wrote before is used again. No other project is touched, nor its repository.
pub fn open(folder: &Path) -> Result<Context> {
    let marker = folder.join(STATE_FOLDER).join("demo");
    let is_new = !marker.exists();
    if is_new {
        scaffold::write(Sample::Retail, folder, &login_name())?;
    }
    let context = Context::open_with(folder, None)?;
    if is_new {
        std::fs::write(&marker, "").map_err(Error::file("write", &marker))?;
    }
    Ok(context)
}

/// Today's extracts are written too, and left for the user to load.
pub fn load_past_days(context: &Context, report: impl Fn(&RunSummary)) -> Result<()> {
    let (data, today, dev) =
        (context.folder.join("data"), context.today(), Running { context, environment: "dev", report: &report });
    for (name, role) in [(USER, Role::Admin), (APPROVER, Role::ReleaseManager)] {
        if users::list(context)?.iter().all(|user| user.name != name) {
            users::create(context, name, role, None, None)?;
        }
    }
    live_through(&dev, &data)?;
    releasing::first(&dev, &data, today - Days::new(DAYS_SINCE_LATE_EXTRACT + 1))?;
    live_through(&Running { environment: "prod", ..dev }, &data)?;
    readers::run_reports(context, "prod")?;
    releasing::second(&dev, today - Days::new(1))?;
    extracts::write(&data, today, Extract::ALL)?;
    // For the trigger to find once the server runs.
    let (stock, recounts) = (data.join(format!("{today}/{}.csv", Extract::Stock)), data.join("recounts"));
    if !recounts.exists() {
        std::fs::create_dir(&recounts)
            .and_then(|()| std::fs::copy(stock, recounts.join("first.csv")))
            .map_err(Error::file("write", &recounts))?;
    }
    watch::once_if_no_server_does(context)
}

/// For the admin, and for the release manager.
pub fn sign_in_links(context: &Context) -> Result<[Secret; 2]> {
    Ok([sessions::create_link(context, USER)?, sessions::create_link(context, APPROVER)?])
}

fn live_through(running: &Running<'_>, data: &Path) -> Result<()> {
    let (context, today) = (running.context, running.context.today());
    for date in running.days_to_load(BATCH, today - Days::new(PAST_DAYS), today - Days::new(1))? {
        let (is_late, sales) =
            (date == today - Days::new(DAYS_SINCE_LATE_EXTRACT), data.join(format!("{date}/{}.csv", Extract::Sales)));
        extracts::write(data, date, Extract::ALL)?;
        if is_late {
            std::fs::remove_file(&sales).map_err(Error::file("remove", &sales))?;
        }
        let mut run = running.run(BATCH, date)?;
        if is_late {
            extracts::write(data, date, [Extract::Sales])?;
            let request = RestartRequest {
                reason: Some("the sales extract has arrived".to_owned()),
                ..RestartRequest::default()
            };
            run = restart(context, run.id, &request, Some(&dispatcher::name()))?
                .map_or(Ok(run), |lease| running.see_through(&lease))?;
        }
        ensure_done(&run)?;
    }
    delays::spoil_returns(running, data)?;
    delays::hold_back_deliveries(running, data)
}
