//! Writes the demo project, and loads the days that it has not loaded yet.

use std::path::Path;

use chrono::{Days, NaiveDate};

use super::extracts::{self, Extract};
use crate::access::{sessions, users};
use crate::context::{Context, STATE_FOLDER, login_name};
use crate::dispatch::dispatcher;
use crate::model::error::{Error, Result};
use crate::model::listing::Paging;
use crate::model::role::Role;
use crate::model::secret::Secret;
use crate::notify::courier;
use crate::project::scaffold::{self, Sample};
use crate::repository::leases::Lease;
use crate::runs::history::{self, RunFilter, RunSummary};
use crate::runs::restart::{RestartRequest, restart};
use crate::runs::start::{StartRequest, start};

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
    let data = context.folder.join("data");
    let (today, holder) = (context.today(), dispatcher::name());
    let see_through = |lease: &Lease| {
        dispatcher::drive(context, lease)?;
        courier::deliver_if_no_server_does(context)?;
        history::summary(context, lease.run).inspect(&report)
    };
    for days_ago in (1..=PAST_DAYS).rev() {
        let date = today - Days::new(days_ago);
        if has_run_since(context, date)? {
            continue;
        }
        let on_time = Extract::ALL
            .into_iter()
            .filter(|extract| days_ago != DAYS_SINCE_LATE_EXTRACT || *extract != Extract::Sales);
        extracts::write(&data, date, on_time)?;
        let request = StartRequest { name: BATCH.to_owned(), business_date: Some(date), ..StartRequest::default() };
        let mut run = see_through(&start(context, &request, Some(&holder))?)?;
        if days_ago == DAYS_SINCE_LATE_EXTRACT {
            extracts::write(&data, date, [Extract::Sales])?;
            let request = RestartRequest {
                reason: Some("the sales extract has arrived".to_owned()),
                ..RestartRequest::default()
            };
            run = restart(context, run.id, &request, Some(&holder))?.map_or(Ok(run), |lease| see_through(&lease))?;
        }
        if !run.state.is_done() {
            return Err(Error::conflict(format!("the demo's run {} did not succeed: {}", run.id, run.remark())));
        }
    }
    extracts::write(&data, today, Extract::ALL)?;
    // For the trigger to find once the server runs.
    let (stock, recounts) = (data.join(format!("{today}/{}.csv", Extract::Stock)), data.join("recounts"));
    if !recounts.exists() {
        std::fs::create_dir(&recounts)
            .and_then(|()| std::fs::copy(stock, recounts.join("first.csv")))
            .map_err(Error::file("write", &recounts))?;
    }
    Ok(())
}

pub fn sign_in_link(context: &Context) -> Result<Secret> {
    if users::list(context)?.iter().all(|user| user.name != USER) {
        users::create(context, USER, Role::Admin, None, None)?;
    }
    sessions::create_link(context, USER)
}

/// A dimension keeps its history in order, so a day before one that is loaded stays as it is.
fn has_run_since(context: &Context, date: NaiveDate) -> Result<bool> {
    let filter = RunFilter { name: Some(BATCH.to_owned()), ..RunFilter::default() };
    let runs = history::list(context, context.settings.first_environment(), &filter, &Paging::default())?;
    Ok(runs.items.iter().any(|run| run.business_date >= date))
}
