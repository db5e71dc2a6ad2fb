//! Starts the demo's runs, and sees them through.

use chrono::NaiveDate;

use crate::context::Context;
use crate::dispatch::dispatcher;
use crate::model::error::{Error, Result};
use crate::model::listing::Paging;
use crate::notify::courier;
use crate::repository::leases::Lease;
use crate::runs::history::{self, RunFilter, RunSummary};
use crate::runs::start::{StartRequest, start};

#[derive(Clone, Copy)]
pub struct Running<'a> {
    pub context: &'a Context,
    pub environment: &'a str,
    pub report: &'a dyn Fn(&RunSummary),
}

impl Running<'_> {
    pub fn start(&self, batch: &str, date: NaiveDate) -> Result<Lease> {
        let request = self.request(batch, date);
        start(self.context, &request, Some(&dispatcher::name()))
    }

    pub fn request(&self, batch: &str, date: NaiveDate) -> StartRequest {
        StartRequest {
            name: batch.to_owned(),
            environment: Some(self.environment.to_owned()),
            business_date: Some(date),
            ..StartRequest::default()
        }
    }

    pub fn see_through(&self, lease: &Lease) -> Result<RunSummary> {
        dispatcher::drive(self.context, lease)?;
        courier::deliver_if_no_server_does(self.context)?;
        history::summary(self.context, lease.run).inspect(self.report)
    }

    pub fn run(&self, batch: &str, date: NaiveDate) -> Result<RunSummary> {
        self.see_through(&self.start(batch, date)?)
    }

    /// The run with the latest business date.
    pub fn furthest(&self, batch: &str) -> Result<Option<RunSummary>> {
        let filter = RunFilter { name: Some(batch.to_owned()), ..RunFilter::default() };
        let runs = history::list(self.context, self.environment, &filter, &Paging::default())?;
        Ok(runs.items.into_iter().max_by_key(|run| (run.business_date, run.id)))
    }

    /// Those after the furthest run: a dimension keeps its history in order, so an earlier day stays as it is.
    pub fn days_to_load(&self, batch: &str, first: NaiveDate, last: NaiveDate) -> Result<Vec<NaiveDate>> {
        let loaded = self.furthest(batch)?.map(|run| run.business_date);
        Ok(first.iter_days().take_while(|date| *date <= last).filter(|date| Some(*date) > loaded).collect())
    }
}

pub fn ensure_done(run: &RunSummary) -> Result<()> {
    if run.state.is_done() {
        Ok(())
    } else {
        Err(Error::conflict(format!("the demo's run {} did not succeed: {}", run.id, run.remark())))
    }
}
