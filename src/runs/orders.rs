//! Makes the order for one job of a run: its definition with every parameter, secret and connection filled in.

use std::collections::BTreeMap;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chrono::NaiveDate;

use super::executor::Executor;
use super::file_access::{Connections, file_access};
use super::retention::Keeper;
use super::surroundings::connection_in_force;
use super::{corrections, reject_files};
use crate::context::Context;
use crate::crypto::digest::sha256;
use crate::crypto::key;
use crate::model::batch_id::BatchId;
use crate::model::connection::{Address, passwords, redacted};
use crate::model::ddl::RECORD;
use crate::model::definition::file_server::FileServer;
use crate::model::definition::job::{Job, Task};
use crate::model::definition::signal::SIGNAL_PARAM;
use crate::model::error::{Error, Result};
use crate::model::intake::{Intake, Resubmission};
use crate::model::lineage::name::Name;
use crate::model::order::{Order, OrderFile, PROTOCOL_VERSION, Warehouse, Work};
use crate::model::overrides::{Override, OverrideKind};
use crate::model::param::{Params, RecordedParam, RecordedParams, Values, built_in};
use crate::model::plan::Plan;
use crate::model::rejects::RejectFiles;
use crate::model::retention::Errand;
use crate::model::scope::{Inputs, Resolved, Scope};
use crate::model::secret::Secret;
use crate::model::table::TableName;
use crate::model::window::Window;
use crate::project::contents::Project;
use crate::project::facts::{Facts, sql_text};
use crate::project::snapshot::{ASSET_FOLDERS, SETTINGS_FILE};
use crate::repository::attempts::Slot;
use crate::repository::db::Db;
use crate::repository::leases::Request;
use crate::repository::runs::RunRow;
use crate::secrets;

/// What the orders of one run are made from.
#[derive(Clone, Copy)]
pub struct OrderBook<'a> {
    pub context: &'a Context,
    pub project: &'a Project,
    pub plan: &'a Plan,
    pub environment: &'a str,
    pub business_date: NaiveDate,
    pub request: &'a Request,
}

/// An order that lacks only its attempt's number and what is expected of the ledger.
pub struct Prepared {
    pub order: Order,
    pub recorded: RecordedParams,
    pub overrides: Vec<Override>,
    pub slot: Slot,
    pub executor: Executor,
    /// Tells one warehouse from another.
    pub location: Option<String>,
}

/// The values that no step can change.
struct Fixed {
    built_in: Params,
    overrides: Values,
}

/// Fills in templates, and remembers the secrets that went into them.
struct Filler<'a> {
    scope: Scope<'a>,
    masked: Vec<Secret>,
}

/// A hash, since even the host of a connection may come from a secret. Each user may have a schema, and so a
/// ledger, of their own.
pub fn location_of(address: &Address) -> String {
    sha256(format!("{} {}", address.user(), address.location()))
}

impl Prepared {
    /// Makes it the order of the run's latest attempt.
    pub fn complete(&mut self, db: &mut Db<'_>, run: &RunRow) -> Result<()> {
        self.order.attempt = run.attempts;
        if run.attempts > 1 {
            self.order.transferred = db.transfers_of(&[run.id])?.into_iter().map(|row| row.content.0).collect();
        }
        if let Some((warehouse, location)) = self.order.warehouse.as_mut().zip(self.location.as_ref()) {
            let mut expected = db.expected_ledger(location)?;
            if run.overrides.0.iter().all(|set| set.kind != OverrideKind::Connection) {
                expected.holds = db
                    .holds_in(&run.environment, &warehouse.connection)?
                    .into_iter()
                    .map(|hold| (hold.name.clone(), hold.rows()))
                    .collect();
            }
            warehouse.expected = Some(expected);
        }
        Ok(())
    }
}

impl OrderBook<'_> {
    /// `outputs` are those of the steps that came before this one.
    pub fn prepare(&self, node: usize, batch_id: BatchId, nonce: &str, outputs: &Values) -> Result<Prepared> {
        let Self { context, project, environment, .. } = *self;
        let name = &self.plan.nodes[node].step.run;
        let (job, facts) = project.job(name)?;
        let named = context.settings.executor_for(environment, job.pool());
        let project_dir =
            named.and_then(|(_, executor)| executor.project_dir.clone()).unwrap_or(context.folder.clone());
        let secret = |name: &str| secrets::reveal(context, environment, name);
        let fixed = self.fixed(batch_id, &project_dir);
        let mut filler = Filler { scope: self.scope(node, &fixed, outputs, &secret), masked: Vec::new() };
        let params = filler.params(job, facts)?;
        let recorded = record(params.clone());
        let warehouse = project
            .connection_of(job)
            .map(|connection| filler.warehouse(connection, self.connection(connection)?))
            .transpose()?;
        let listed = job.secrets();
        let fill_all = |filler: &mut Filler<'_>, tables: &[TableName]| {
            tables.iter().map(|table| Ok(filler.fill(table.as_str())?.into())).collect::<Result<_>>()
        };

        let work = self.work(name, job, &mut filler)?;
        let mut file_access = file_access(context, environment, &work, &mut (self, &mut filler))?;
        if let Some(Errand::Restore { identities, .. }) = &self.request.errand {
            file_access.identities.extend(identities.iter().map(|path| key::read(path)).collect::<Result<Vec<_>>>()?);
        }
        let mut order = Order {
            version: PROTOCOL_VERSION,
            batch_id,
            attempt: 1,
            nonce: nonce.to_owned(),
            job: name.clone(),
            environment: environment.to_owned(),
            business_date: self.business_date,
            timezone: project.settings.timezone.0.name().to_owned(),
            snapshot: project.snapshot.id.clone(),
            project_dir,
            params: params.iter().map(|(name, resolved)| (name.clone(), resolved.param.clone())).collect(),
            secrets: listed.map(|name| Ok((name.clone(), secret(name)?))).collect::<Result<_>>()?,
            warehouse,
            files: if job.commands().next().is_some() { self.files() } else { Vec::new() },
            reads: match &work {
                Work::Backout(backout) => backout.agreed.reads.clone(),
                _ => fill_all(&mut filler, &facts.tables.reads)?,
            },
            writes: match &work {
                // Its lock keeps two runs of DDL apart.
                Work::Ddl(_) => vec![RECORD.into()],
                Work::Purge(purge) => purge.tables.clone(),
                Work::Backout(backout) => backout.agreed.tables(),
                Work::Restore(restore) => vec![restore.table.clone()],
                _ => fill_all(&mut filler, &facts.tables.writes)?,
            },
            datasets: BTreeMap::new(),
            from_extract: self.request.from_extract,
            intake: if job.load.is_some() { self.intake((name, job), &recorded)? } else { Intake::default() },
            dry_run: false,
            sample_rows: None,
            work,
            file_access,
            transferred: Vec::new(),
            masked: filler.masked,
        };
        for table in order.reads.iter().chain(&order.writes).filter(|_| job.shell.is_some()) {
            let connection = project.connection_of_table(table);
            let url = self.connection(connection).and_then(|text| filler.scope.render_connection(text));
            // The project need not have a connection to what a command touches.
            let address = url.and_then(|url| Address::parse(&url.param.value, &order.project_dir));
            let name = address.map_or_else(
                |_| Name::new(connection, table.identity()),
                |address| Name::of_table(&address, table, &order.project_dir),
            );
            order.datasets.insert(table.clone(), (connection.to_owned(), name));
        }
        let address = order.warehouse.as_ref().map(|warehouse| {
            order.address().map_err(|error| error.within(format!("the connection `{}`", warehouse.connection)))
        });
        let address = address.transpose()?;
        let sole_writer_of = address.as_ref().filter(|address| matches!(address, Address::Sqlite(_))).map(location_of);
        let is_used = |set: &&Override| match set.kind {
            OverrideKind::Param => params.contains_key(&set.name) && !self.request.given.contains_key(&set.name),
            OverrideKind::Connection => {
                project.connection_of(job) == Some(&set.name) || order.file_access.databases.contains_key(&set.name)
            }
            OverrideKind::Route => false,
        };
        Ok(Prepared {
            overrides: self.request.overrides.0.iter().filter(is_used).cloned().map(Override::redacted).collect(),
            recorded,
            slot: Slot { environment: environment.to_owned(), pool: job.pool().to_owned(), sole_writer_of },
            executor: Executor {
                timeout: job.timeout.map(|timeout| timeout.0),
                ..Executor::of(context, environment, named)?
            },
            location: address.as_ref().map(location_of),
            order,
        })
    }

    /// What a batch passes to its steps, or a job would get, without opening any secret.
    pub fn params_of(&self, node: usize, batch_id: BatchId) -> RecordedParams {
        let (fixed, outputs, secret) =
            (self.fixed(batch_id, &self.context.folder), Values::new(), |_: &str| Ok("".into()));
        let scope = self.scope(node, &fixed, &outputs, &secret);
        let given = self.request.given.keys().map(String::as_str).filter(|_| node == 0);
        record(
            scope
                .names()
                .into_iter()
                .chain(given)
                .filter_map(|name| Some((name.to_owned(), scope.resolve(name).ok()?)))
                .collect(),
        )
    }

    /// For what the dispatcher does itself, on its own machine.
    pub fn with_scope<T>(
        &self,
        node: usize,
        batch_id: BatchId,
        outputs: &Values,
        work: impl FnOnce(&Scope<'_>) -> T,
    ) -> T {
        let secret = |name: &str| secrets::reveal(self.context, self.environment, name);
        work(&self.scope(node, &self.fixed(batch_id, &self.context.folder), outputs, &secret))
    }

    pub fn connection(&self, name: &str) -> Result<&str> {
        connection_in_force(self.project, self.environment, &self.request.overrides, name)
    }

    fn fixed(&self, batch_id: BatchId, project_dir: &Path) -> Fixed {
        let window = self.request.window.unwrap_or(Window::of(self.business_date));
        Fixed {
            built_in: built_in(self.environment, self.business_date, window, batch_id, project_dir),
            overrides: self.request.overrides.params(),
        }
    }

    fn scope<'a>(
        &'a self,
        node: usize,
        fixed: &'a Fixed,
        outputs: &'a Values,
        secret: &'a dyn Fn(&str) -> Result<Secret>,
    ) -> Scope<'a> {
        let inputs = Inputs {
            built_in: &fixed.built_in,
            given: &self.request.given,
            overrides: &fixed.overrides,
            outputs,
            secret,
        };
        Scope { inputs, levels: self.project.levels(self.environment, self.plan, node) }
    }

    fn work(&self, name: &str, job: &Job, filler: &mut Filler<'_>) -> Result<Work> {
        if let Some(migration) = &self.request.migration {
            return Ok(Work::Ddl(migration.clone().into()));
        }
        let Self { context, project, environment, .. } = *self;
        let keeper = Keeper {
            context,
            project,
            environment,
            scope: &filler.scope,
            job: name,
            connection: project.connection_of(job).unwrap_or_default(),
        };
        if let Some(errand) = &self.request.errand {
            return keeper.errand(errand);
        }
        Ok(match job.task() {
            // A file from Windows would leave a carriage return at the end of every line of the command.
            Some(Task::Shell(shell)) => Work::Shell { command: shell.command.replace("\r\n", "\n") },
            Some(Task::Sql(sql)) => Work::Sql {
                script: sql_text(sql, &self.project.snapshot).unwrap_or_default().to_owned(),
                transaction: sql.has_transaction(),
            },
            Some(Task::Load(load)) => Work::Load(self.project.filled_load(load, |text| filler.fill(text))?.into()),
            Some(Task::Transfer(transfer)) => {
                let mut transfer = transfer.clone();
                for (_, text) in transfer.templates() {
                    *text = filler.fill(text)?;
                }
                Work::Transfer(transfer.into())
            }
            Some(Task::Purge(purge)) => keeper.purge(&purge.policy)?,
            None => return Err(Error::invalid(format!("the job `{name}` has nothing to do"))),
        })
    }

    fn intake(&self, job: (&str, &Job), params: &RecordedParams) -> Result<Intake> {
        let Self { context, project, environment, request, .. } = *self;
        let corrections = corrections::in_force(context, environment, job, self.business_date)?;
        let resubmission = |of| {
            let mut records = reject_files::records(context, environment, of)?;
            for record in &mut records {
                corrections.get(&record.fingerprint).into_iter().for_each(|fields| record.correct(fields));
            }
            let is_confidential = RejectFiles::of(&context.folder, environment, of).encrypted_records.exists();
            let gone = || Error::not_found(format!("the rejects of run {of} are no longer on this machine"));
            (!records.is_empty()).then_some(Resubmission { of, records, is_confidential }).ok_or_else(gone)
        };
        let repeated = request.repeats.map(|id| {
            context.repository.read(|db| {
                db.run(id).and_then(|run| Ok((db.run(run.root)?.definition, db.lease(run.root)?.request.0.slot)))
            })
        });
        let (batch, slot) = repeated.transpose()?.unwrap_or((self.plan.nodes[0].step.run.clone(), request.slot));
        let read_then = request
            .repeats
            .filter(|_| request.resubmits.is_none())
            .map(|id| context.repository.read(|db| db.lineage(id)));
        let has_slots = project.timetable(&batch).is_some_and(|timetable| !timetable.fires_once_a_day());
        Ok(Intake {
            reload: request.reload,
            parts: params
                .iter()
                .filter(|(name, param)| param.is_of_its_place() || *name == SIGNAL_PARAM)
                .map(|(name, _)| name.clone())
                .collect(),
            given: params
                .iter()
                .filter(|(name, param)| {
                    request.given.contains_key(*name)
                        || !(param.is_the_jobs_own() || request.overrides.params().contains_key(*name))
                })
                .map(|(name, _)| name.clone())
                .collect(),
            mends: request.repeats,
            expected: read_then
                .transpose()?
                .into_iter()
                .flat_map(|lineage| lineage.sources)
                .map(|source| source.sha256)
                .collect(),
            scheduled_at: slot.filter(|_| has_slots).map(|slot| slot.to_string()),
            resubmission: request.resubmits.map(resubmission).transpose()?,
            corrections,
        })
    }

    fn files(&self) -> Vec<OrderFile> {
        let is_asset = |path: &str| {
            path == SETTINGS_FILE || ASSET_FOLDERS.iter().any(|folder| Path::new(path).starts_with(folder))
        };
        let assets = self.project.snapshot.files.iter().filter(|(path, _)| is_asset(path));
        assets
            .map(|(path, file)| OrderFile {
                path: path.clone(),
                executable: file.executable,
                base64: STANDARD.encode(&file.content),
            })
            .collect()
    }
}

impl Connections for (&OrderBook<'_>, &mut Filler<'_>) {
    fn file_server(&mut self, name: &str) -> Result<Option<FileServer>> {
        let servers = &self.0.project.environment(self.0.environment)?.connections.file_servers;
        servers.get(name).map(|server| self.1.file_server(name, server)).transpose()
    }

    fn database(&mut self, name: &str) -> Result<Option<Secret>> {
        Ok(Some(self.1.warehouse(name, self.0.connection(name)?)?.url))
    }
}

impl Filler<'_> {
    /// Everything in scope, except that a value made from a secret goes only to a job that asks for it.
    fn params(&mut self, job: &Job, facts: &Facts) -> Result<BTreeMap<String, Resolved>> {
        let listed = |secret: &String| job.secrets().any(|own| own == secret);
        let mut params = BTreeMap::new();
        for name in self.scope.names().into_iter().chain(facts.uses.iter().map(|used| used.name.as_str())) {
            let own =
                facts.uses_param(name) || self.scope.levels.iter().take(2).any(|level| level.params.contains_key(name));
            match self.scope.resolve(name) {
                Ok(resolved) if own || resolved.secrets.keys().all(listed) => {
                    drop(params.insert(name.to_owned(), resolved))
                }
                Err(error) if own => return Err(error),
                Ok(_) | Err(_) => {}
            }
        }
        self.masked.extend(params.values().flat_map(|resolved| passwords(&resolved.param.value)).map(Secret::from));
        for resolved in params.values().filter(|resolved| !resolved.secrets.is_empty()) {
            // A filter may have turned the secret into something that its own mask would miss.
            let plainly = resolved.secrets.values().all(|secret| resolved.param.value.contains(secret.expose()));
            self.masked.extend(
                resolved.secrets.values().cloned().chain((!plainly).then(|| resolved.param.value.as_str().into())),
            );
        }
        Ok(params)
    }

    fn fill(&mut self, text: &str) -> Result<String> {
        let resolved = self.scope.render_file_address(text)?;
        self.masked.extend(
            resolved.secrets.into_values().chain(passwords(&resolved.param.value).into_iter().map(Secret::from)),
        );
        Ok(resolved.param.value)
    }

    fn file_server(&mut self, name: &str, server: &FileServer) -> Result<FileServer> {
        let (filled, hidden) =
            self.scope.render_file_server(server).map_err(|error| error.within(format!("the connection `{name}`")))?;
        self.masked.extend(hidden);
        Ok(filled)
    }

    fn warehouse(&mut self, connection: &str, text: &str) -> Result<Warehouse> {
        let Resolved { param, secrets, .. } = self.scope.render_connection(text)?;
        self.masked.extend(secrets.into_values().chain(passwords(&param.value).into_iter().map(Secret::from)));
        Ok(Warehouse { connection: connection.to_owned(), url: param.value.into(), expected: None })
    }
}

fn record(params: BTreeMap<String, Resolved>) -> RecordedParams {
    params
        .into_iter()
        .map(|(name, resolved)| (name, RecordedParam { value: redacted(&resolved.shown), origin: resolved.origin }))
        .collect()
}
