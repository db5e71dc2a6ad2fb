//! Each list, read from a request. Its page, its API route and its CSV export all come here.

use super::request::Request;
use crate::arrivals::announcements::{self, Announcement};
use crate::arrivals::board::{Arrival, board};
use crate::arrivals::marts::{self, MartSummary};
use crate::arrivals::subscriptions::{self, Subscription};
use crate::arrivals::timetable::{Fixture, week};
use crate::audit::entries::{self, AuditEntry};
use crate::lineage::intake::ReceivedEvent;
use crate::model::error::Result;
use crate::model::listing::{Page, Paging};
use crate::model::overrides::Override;
use crate::monitor::disks::{self, Disk};
use crate::monitor::measures::{self, Measure};
use crate::notify::notices::{self, FiledNotice};
use crate::releases::files::File;
use crate::releases::overview::{Move, Release, Standing};
use crate::repository::events::PublishedEvent;
use crate::repository::holds::Hold;
use crate::repository::servers::Server;
use crate::retention::archives::RecordedArchive;
use crate::retention::matrix::TableLife;
use crate::retention::policies::TablePolicy;
use crate::runs::catalog::{self, Definition, Shelf};
use crate::runs::history::{self, RunSummary};
use crate::runs::log::{self, LogLine};
use crate::runs::parameters::{self, Parameter};
use crate::runs::{overrides, watermarks};
use crate::schedule::calendar::{self, Entry};
use crate::schedule::overview::{self, PastSlot, Scheduled};
use crate::secrets::{self, SecretStatus};
use crate::service::status;
use crate::transfers::history::RecordedTransfer;
use crate::transfers::inbox::InboxSummary;
use crate::{lineage, releases, retention, transfers};

pub fn runs(request: &Request, paging: &Paging) -> Result<Page<RunSummary>> {
    history::list(&request.context, &request.environment()?, &request.filter()?, paging)
}

/// A run and everything in it, parents first.
pub fn steps(request: &Request, paging: &Paging) -> Result<Page<RunSummary>> {
    let run = history::show(&request.context, request.batch_id()?)?;
    Ok(paging.slice(run.walk().into_iter().map(|(_, step)| &step.summary))?.cloned())
}

pub fn log(request: &Request, paging: &Paging) -> Result<Page<LogLine>> {
    log::lines(&request.context, request.batch_id()?, paging)
}

pub fn jobs(request: &Request, paging: &Paging) -> Result<Page<Definition>> {
    catalog::list(&request.context, Shelf::Jobs, &request.environment()?, paging)
}

pub fn batches(request: &Request, paging: &Paging) -> Result<Page<Definition>> {
    catalog::list(&request.context, Shelf::Batches, &request.environment()?, paging)
}

pub fn parameters(request: &Request, paging: &Paging) -> Result<Page<Parameter>> {
    paging.slice(parameters::list(&request.context, &request.environment()?)?)
}

pub fn overrides(request: &Request, paging: &Paging) -> Result<Page<Override>> {
    paging.slice(overrides::list(&request.context, &request.environment()?)?)
}

pub fn schedules(request: &Request, paging: &Paging) -> Result<Page<Scheduled>> {
    overview::list(&request.context, &request.environment()?, paging)
}

pub fn slots(request: &Request, paging: &Paging) -> Result<Page<PastSlot>> {
    overview::past_slots(&request.context, &request.environment()?, request.segment("name"), paging)
}

pub fn calendar(request: &Request, paging: &Paging) -> Result<Page<Entry>> {
    Ok(paging.slice(calendar::entries(&request.context, &request.environment()?, &request.filter()?)?.iter())?.cloned())
}

pub fn notices(request: &Request, paging: &Paging) -> Result<Page<FiledNotice>> {
    notices::list(&request.context, &request.environment()?, paging)
}

pub fn secrets(request: &Request, paging: &Paging) -> Result<Page<SecretStatus>> {
    paging.slice(secrets::list(&request.context, &request.environment()?)?)
}

pub fn audit(request: &Request, paging: &Paging) -> Result<Page<AuditEntry>> {
    entries::list(&request.context, &request.filter()?, paging)
}

pub fn events(request: &Request, paging: &Paging) -> Result<Page<PublishedEvent>> {
    history::events(&request.context, paging)
}

pub fn arrivals(request: &Request, paging: &Paging) -> Result<Page<Arrival>> {
    paging.slice(board(&request.context, &request.environment()?, &request.filter()?)?)
}

pub fn timetable(request: &Request, paging: &Paging) -> Result<Page<Fixture>> {
    paging.slice(week(&request.context, &request.environment()?, &request.filter()?, request.viewers_zone()?)?.1)
}

pub fn marts(request: &Request, paging: &Paging) -> Result<Page<MartSummary>> {
    paging.slice(marts::list(&request.context, &request.environment()?)?)
}

pub fn subscriptions(request: &Request, paging: &Paging) -> Result<Page<Subscription>> {
    paging.slice(subscriptions::list(&request.context, &request.environment()?)?)
}

pub fn announcements(request: &Request, paging: &Paging) -> Result<Page<Announcement>> {
    paging.slice(announcements::list(&request.context, &request.environment()?)?)
}

pub fn measures(request: &Request, paging: &Paging) -> Result<Page<Measure>> {
    measures::list(&request.context, &request.environment()?, request.segment("name"), paging)
}

pub fn disks(request: &Request, paging: &Paging) -> Result<Page<Disk>> {
    paging.slice(disks::list(&request.context, &request.environment()?)?)
}

pub fn releases(request: &Request, paging: &Paging) -> Result<Page<Release>> {
    paging.slice(releases::overview::releases(&request.context)?)
}

pub fn environments(request: &Request, paging: &Paging) -> Result<Page<Standing>> {
    paging.slice(releases::overview::environments(&request.context)?)
}

pub fn moves(request: &Request, paging: &Paging) -> Result<Page<Move>> {
    paging.slice(releases::overview::history(&request.context)?)
}

pub fn files(request: &Request, paging: &Paging) -> Result<Page<File>> {
    releases::files::list(&request.context, request.segment("snapshot"), paging)
}

pub fn transfers(request: &Request, paging: &Paging) -> Result<Page<RecordedTransfer>> {
    transfers::history::list(&request.context, &request.environment()?, &request.filter()?, paging)
}

pub fn inboxes(request: &Request, paging: &Paging) -> Result<Page<InboxSummary>> {
    paging.slice(transfers::inbox::list(&request.context, &request.environment()?)?)
}

pub fn policies(request: &Request, paging: &Paging) -> Result<Page<TablePolicy>> {
    paging.slice(retention::policies::list(&request.context, &request.environment()?)?)
}

pub fn matrix(request: &Request, paging: &Paging) -> Result<Page<TableLife>> {
    Ok(paging.slice(retention::matrix::list(&request.context, &request.environment()?)?.iter())?.cloned())
}

pub fn holds(request: &Request, paging: &Paging) -> Result<Page<Hold>> {
    paging.slice(retention::holds::list(&request.context, &request.environment()?)?)
}

pub fn archives(request: &Request, paging: &Paging) -> Result<Page<RecordedArchive>> {
    retention::archives::list(&request.context, &request.environment()?, &request.filter()?, paging)
}

pub fn lineage(request: &Request, paging: &Paging) -> Result<Page<lineage::catalog::Entry>> {
    lineage::catalog::search(&request.context, &request.environment()?, &request.filter()?, paging)
}

pub fn lineage_events(request: &Request, paging: &Paging) -> Result<Page<ReceivedEvent>> {
    lineage::intake::received(&request.context, &request.environment()?, paging)
}

pub fn servers(request: &Request, paging: &Paging) -> Result<Page<Server>> {
    paging.slice(status::servers(&request.context)?)
}

pub fn watermarks(request: &Request, paging: &Paging) -> Result<Page<watermarks::Standing>> {
    paging.slice(watermarks::list(&request.context, &request.environment()?, None)?)
}
