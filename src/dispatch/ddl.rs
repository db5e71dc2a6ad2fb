//! Has a runner describe loads, rehearse DDL or apply it. Only the last is a run, with a batch ID.

use std::sync::Arc;

use super::executor::execute;
use super::hearing::{Deaf, Heard};
use crate::context::Context;
use crate::crypto::digest::nonce;
use crate::model::batch_id::BatchId;
use crate::model::ddl::{Description, Inspection, Migration};
use crate::model::definition::load::Load;
use crate::model::error::{Error, Result};
use crate::model::order::{Order, Work};
use crate::model::overrides::Overrides;
use crate::model::param::{Params, Values};
use crate::model::state::RunKind;
use crate::project::contents::Project;
use crate::repository::leases::Request;
use crate::runs::file_access::file_access;
use crate::runs::orders::Prepared;
use crate::runs::start::Proposal;
use crate::runs::surroundings::Surroundings;

/// One connection of one environment.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub context: &'a Context,
    pub project: &'a Arc<Project>,
    pub environment: &'a str,
    pub connection: &'a str,
}

impl Site<'_> {
    /// A release's DDL goes to the warehouse that its document names, whatever is overridden.
    pub fn proposal(&self, migration: Migration) -> Result<Proposal> {
        let Self { context, project, environment, connection } = *self;
        context.ensure_hosted(environment)?;
        let is_first = environment == context.settings.first_environment();
        let overrides =
            if is_first { context.repository.read(|db| db.overrides(environment))? } else { Overrides::default() };
        let request = Request { overrides, migration: Some(migration), ..Request::default() };
        let plan = project.plan(&RunKind::Ddl.chore(connection))?;
        Ok(Proposal {
            project: Arc::clone(project),
            plan,
            environment: environment.to_owned(),
            business_date: context.today(),
            request,
        })
    }

    pub fn rehearse(&self, migration: Migration) -> Result<Inspection> {
        let heard = self.try_out(migration, |order| order)?;
        heard
            .inspection
            .map(|inspection| *inspection)
            .ok_or_else(|| Error::unavailable("the runner reported no inspection"))
    }

    /// One for each load.
    pub fn describe(&self, loads: Vec<(Load, Params)>) -> Result<Vec<Description>> {
        let (work, mut surroundings) =
            (Work::Describe(loads), Surroundings::new(self.context, self.project, self.environment)?);
        let file_access = file_access(self.context, self.environment, &work, &mut surroundings).unwrap_or_default();
        let describe = |order: Order| Order {
            work,
            file_access,
            masked: [order.masked.clone(), surroundings.hidden].concat(),
            ..order
        };
        Ok(self.try_out(Migration::default(), describe)?.descriptions)
    }

    fn try_out(&self, migration: Migration, adjust: impl FnOnce(Order) -> Order) -> Result<Heard> {
        let Prepared { order, executor, .. } =
            self.proposal(migration)?.book(self.context).prepare(0, BatchId(0), &nonce(), &Values::new())?;
        let heard = execute(&executor, &self.context.folder, &adjust(Order { dry_run: true, ..order }), &mut Deaf);
        if heard.is_done() { Ok(heard) } else { Err(Error::unavailable(heard.error())) }
    }
}
