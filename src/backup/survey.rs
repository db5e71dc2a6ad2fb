//! Finds what the warehouses know and a restored repository does not.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use chrono::NaiveDate;
use serde::Serialize;

use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Fault, Result};
use crate::model::moment::Moment;
use crate::model::role::Right;
use crate::model::wording::count;
use crate::repository::db::Db;
use crate::repository::holds::Hold;
use crate::runs::ledgers::{self, Comparison, FoundHold, Ledger};
use crate::warehouse::commits::{self, Commit};
use crate::warehouse::ledger::is_in_use;

/// For an order that was being made as the backup began.
const MARGIN: Duration = Duration::from_secs(300);

#[derive(Serialize)]
pub struct Survey {
    /// The repository knows of nothing later.
    pub as_of: Moment,
    pub ledgers: Vec<Findings>,
    /// The outermost runs that had not ended.
    pub open_runs: Vec<BatchId>,
    pub warnings: Vec<String>,
    /// While there is one, the pause stays.
    pub problems: Vec<String>,
}

#[derive(Serialize)]
pub struct Findings {
    pub environment: String,
    pub connection: String,
    pub highest_batch_id: Option<BatchId>,
    /// What has been committed there without the repository's knowledge.
    pub commits: Vec<FoundCommit>,
    pub found_holds: Vec<FoundHold>,
    /// Those that only the repository has.
    pub lost_holds: Vec<Hold>,
    #[serde(skip)]
    pub(super) location: String,
}

#[derive(Serialize)]
pub struct FoundCommit {
    pub batch_id: BatchId,
    pub job: String,
    pub business_date: NaiveDate,
    #[serde(skip)]
    pub(super) commit: Commit,
}

/// `without` names connections that are not to be asked, each as `NAME` or `ENVIRONMENT/NAME`.
pub fn survey(context: &Context, without: &[String]) -> Result<Survey> {
    context.require(Right::Administer, None)?;
    let standstill = context.repository.read(|db| db.ensure_not_moved().and_then(|()| db.standstill()))?;
    let as_of = standstill.ok_or_else(|| Error::conflict("nothing is paused, so there is nothing to reconcile"))?.as_of;
    let open_runs = context.repository.read(|db| db.open_roots())?;
    let mut survey = Survey { as_of, ledgers: Vec::new(), open_runs, warnings: Vec::new(), problems: Vec::new() };
    for environment in context.settings.hosted_environments() {
        let project = context.shown(environment)?;
        // A job may have moved to a connection since, or have been released since.
        let folder = context.working()?;
        let known = ledgers::connections(&project).into_iter().map(|name| (name, &project));
        let coming = ledgers::connections(&folder).into_iter().map(|name| (name, &folder));
        let mut seen = BTreeSet::new();
        for (connection, of) in known.chain(coming).filter(|(name, _)| seen.insert(*name)) {
            let place = format!("{environment}/{connection}");
            if without.iter().any(|name| *name == place || name == connection) {
                survey.warnings.push(format!("{place} was left out, so what it has had since is not known"));
                continue;
            }
            let looked = survey.look_at(Ledger { context, project: of, environment, connection });
            survey.problems.extend(looked.err().map(|error| format!("{place}: {error}")));
        }
    }
    let unknown = context.repository.read(|db| survey.other_definitions(db))?;
    survey.warnings.extend(unknown);
    Ok(survey)
}

impl Survey {
    fn look_at(&mut self, ledger: Ledger<'_>) -> Result<()> {
        let Ledger { context, environment, connection, .. } = ledger;
        let (identity, open) = context.repository.read(|db| Ok((db.identity()?, db.open_attempts()?)))?;
        let running: Vec<BatchId> = open.iter().map(|attempt| attempt.run).collect();
        let (Comparison { location, head, lacks, lost_holds, found_holds }, commits) = ledger.compare(|warehouse| {
            if is_in_use(warehouse)? {
                return Err(Error::conflict(
                    "a job is still at work there, as a Kubernetes Job can be without a server; wait for it, or end it",
                ));
            }
            commits::since(warehouse, &identity, self.as_of.before(MARGIN), &running)
        })?;
        lacks.map_or(Ok(()), |id| Err(ledger.behind(id)))?;

        let mut findings = Findings {
            environment: environment.to_owned(),
            connection: connection.to_owned(),
            highest_batch_id: head,
            commits: Vec::new(),
            found_holds,
            lost_holds,
            location,
        };
        // Environments and connections may share a warehouse.
        let earlier = || self.ledgers.iter().filter(|other| other.location == findings.location);
        let taken: HashSet<BatchId> = earlier().flat_map(|other| &other.commits).map(|found| found.batch_id).collect();
        if earlier().next().is_some() {
            findings.found_holds.clear();
        }
        context.repository.read(|db| {
            for commit in commits.into_iter().filter(|commit| commit.environment == environment && !taken.contains(&commit.batch_id)) {
                match db.run(commit.batch_id) {
                    Ok(run) if run.nonce != commit.nonce => self.warnings.push(format!(
                        "batch ID {} is `{}` in the ledger of {environment}/{connection}, and another run in the repository",
                        run.id, commit.job
                    )),
                    Ok(run) if run.state.is_done() => {}
                    Err(error) if error.fault != Fault::NotFound => return Err(error),
                    _ => findings.commits.push(FoundCommit { batch_id: commit.batch_id, job: commit.job.clone(), business_date: commit.business_date, commit }),
                }
            }
            Ok(())
        })?;
        self.ledgers.push(findings);
        Ok(())
    }

    /// Where a release has been promoted since, the restored one would run against later tables.
    fn other_definitions(&self, db: &mut Db<'_>) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for Findings { environment, commits, .. } in &self.ledgers {
            let adoption = db.adoption(environment)?;
            let others =
                commits.iter().filter(|found| Some(&found.commit.snapshot) != adoption.snapshot.as_ref()).count();
            if let Some(live) = adoption.release.filter(|_| others > 0) {
                warnings.push(format!(
                    "{} in {environment} ran other definitions than those of release {live}, which is live there again; if a later one was, pause its schedules, and promote that again",
                    count(others as i64, "job")
                ));
            }
        }
        Ok(warnings)
    }
}
