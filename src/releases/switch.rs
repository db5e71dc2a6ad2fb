//! Carries out a promotion or a rollback: holds the environment, waits for its runs, runs the DDL, and switches.
//!
//! Which DDL a warehouse has had is asked of the warehouse each time, so a move that was cut off anywhere can be
//! followed by one in either direction.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use serde_json::json;
use strum::VariantArray;

use super::create::signer;
use super::document::formats::Format;
use super::document::freezing::freeze;
use super::document::markdown;
use super::document::structure::Document;
use super::overview::frozen;
use super::record::Record;
use super::{migrations, notes};
use crate::context::Context;
use crate::dispatch::ddl::Site;
use crate::dispatch::dispatcher;
use crate::model::ddl::{Description, Inspection, Migration};
use crate::model::error::{Error, Result};
use crate::model::release::{MoveKind, MoveState};
use crate::model::state::RunKind;
use crate::model::version::Version;
use crate::project::contents::Project;
use crate::project::ddl::scripts;
use crate::repository::adoptions::Adoption;
use crate::repository::columns::Json;
use crate::repository::db::Db;
use crate::repository::moves::{ALIVE_FOR, MoveDetails, MoveRow};
use crate::repository::schedules::Pause;

pub const USUAL_PATIENCE: Duration = Duration::from_secs(30 * 60);
const UNCOMMITTED: &str = "Its document is not committed yet; promoting it again commits it.";
const POLL: Duration = Duration::from_millis(200);

/// Whoever is there while a move goes on.
pub struct Onlooker<'a> {
    /// How long to wait for the runs that are running.
    pub patience: Duration,
    pub has_had_enough: &'a dyn Fn() -> bool,
    pub tell: &'a dyn Fn(&str),
}

struct Move<'a> {
    context: &'a Context,
    row: MoveRow,
    onlooker: &'a Onlooker<'a>,
}

impl Onlooker<'static> {
    pub const NOBODY: Self = Self { patience: USUAL_PATIENCE, has_had_enough: &|| false, tell: &|_| {} };
}

/// After a crash this waits until the move has fallen silent. One that shows that it is alive is an error.
pub(super) fn wait_for_silence(context: &Context, environment: &str) -> Result<()> {
    let look = || context.repository.read(|db| Ok((db.open_move(environment)?, db.now()?)));
    let first = look()?.0.map(|open| open.alive_until);
    while let (Some(open), now) = look()?
        && open.alive_until > now
    {
        if Some(open.alive_until) != first {
            return Err(under_way(&open));
        }
        std::thread::sleep(POLL);
    }
    // Its DDL has committed or is fenced before a plan is made. There may be no server to see to that.
    while look()?.0.is_some_and(|open| open.details.0.is_half_done)
        && let Some(run) = context
            .repository
            .read(|db| db.open_runs(environment))?
            .iter()
            .find(|run| RunKind::of_chore(&run.definition) == Some(RunKind::Ddl))
    {
        match dispatcher::take(context, run.id)? {
            Some(lease) => _ = dispatcher::drive(context, &lease)?,
            None => std::thread::sleep(POLL),
        }
    }
    Ok(())
}

fn under_way(open: &MoveRow) -> Error {
    Error::conflict(format!("a {} by {} is under way in `{}`", open.kind, open.actor, open.environment))
}

/// It takes the place of a move that was cut off.
pub(super) fn hold(
    context: &Context,
    db: &mut Db<'_>,
    record: &Record,
    (kind, environment, version): (MoveKind, &str, Option<&Version>),
    details: MoveDetails,
) -> Result<MoveRow> {
    db.ensure_no_standstill()?;
    let (now, cut_off) = (db.now()?, record.open(environment));
    if let Some(open) = cut_off {
        if open.alive_until > now {
            return Err(under_way(open));
        }
        db.save_move(&MoveRow { state: MoveState::Abandoned, finished_at: Some(now), ..open.clone() })?;
    }
    let row = MoveRow {
        id: 0,
        environment: environment.to_owned(),
        kind,
        state: MoveState::Open,
        version: version.cloned(),
        previous: record.live(environment).cloned(),
        actor: context.actor.name.clone(),
        started_at: now,
        finished_at: None,
        alive_until: now.after(ALIVE_FOR),
        details: Json(MoveDetails { is_half_done: cut_off.is_some(), ..details }),
    };
    Ok(MoveRow { id: db.insert_move(&row)?, ..row })
}

/// The project whose connections to use, and what each of them needs.
type Work = (Option<Arc<Project>>, BTreeMap<String, Migration>);

/// The DDL of `to`; or for a rollback, unless it keeps the DDL, the taking back of what only the undone release has.
pub(super) fn work_of(
    context: &Context,
    record: &Record,
    environment: &str,
    to: Option<&Version>,
    rollback: Option<(&Version, bool)>,
) -> Result<Work> {
    let undone = rollback.filter(|(_, keeps_ddl)| !keeps_ddl).map(|(undone, _)| undone);
    let project_of = |version: Option<&Version>| {
        version.map(|version| context.stored(&record.release(version)?.snapshot)).transpose()
    };
    let (coming, going, mut all) = (project_of(to)?, project_of(undone)?, BTreeMap::new());
    if let Some((project, version)) = coming.as_ref().zip(to) {
        let mut loads = context.repository.read(|db| db.loads_of_release(version))?;
        // A load without `columns` goes by its file's header, which no rollback takes back.
        let mut sources = project.jobs.items.values().flat_map(|job| &job.load).flat_map(|load| load.from.values());
        if undone.is_some() && sources.any(|source| source.columns.is_empty()) {
            let today = migrations::describe(context, project).unwrap_or_default();
            loads.extend(today.into_iter().filter(|(_, found)| matches!(found, Description::Columns(_))));
        }
        all = migrations::of(context, project, environment, &loads)?;
    }
    if let Some((going, version)) = going.as_ref().zip(undone) {
        let mut known =
            migrations::of(context, going, environment, &context.repository.read(|db| db.loads_of_release(version))?)?;
        for (connection, its_own) in scripts(&going.snapshot) {
            let migration: &mut Migration = all.entry(connection.clone()).or_default();
            migration.undo = its_own
                .into_iter()
                .filter(|script| migration.apply.iter().all(|kept| kept.name != script.name))
                .collect();
            migration.tables.extend(known.remove(&connection).into_iter().flat_map(|known| known.tables));
        }
        all.retain(|connection, _| going.connection(environment, connection).is_ok());
    }
    all.values_mut().filter(|_| rollback.is_some()).for_each(|migration| migration.apply.clear());
    Ok((going.or(coming), all))
}

/// Gives the move as it has ended. If it fails having changed nothing, the hold is lifted.
pub fn carry_out(context: &Context, row: MoveRow, onlooker: &Onlooker<'_>) -> Result<MoveRow> {
    let (id, mut work) = (row.id, Move { context, row, onlooker });
    let outcome = context.repository.keeping_alive(
        ALIVE_FOR / 4,
        |db| db.keep_move_alive(id),
        || work.wait_for_runs().and_then(|()| work.run_ddl()).and_then(|found| work.switch(&found)),
    );
    match outcome {
        Ok(document) => work.file(document.as_ref()).map(|()| work.row),
        Err(error) => Err(work.give_up(error)),
    }
}

/// For a server. It waits a moment, so that a quick move has ended by the time that it answers.
pub fn carry_out_in_the_background(context: &Context, row: MoveRow) {
    let (context, (busy, ended)) = (context.clone(), mpsc::channel::<()>());
    let undrained = context.station.busy();
    std::thread::spawn(move || {
        let _until_the_end = (busy, undrained);
        let onlooker = Onlooker { has_had_enough: &|| context.station.is_draining(), ..Onlooker::NOBODY };
        if let Err(error) = carry_out(&context, row, &onlooker) {
            tracing::warn!("{error}");
        }
    });
    let _ = ended.recv_timeout(Duration::from_secs(2));
}

/// Writes a frozen document under `releases/`, and commits it.
pub fn commit_document(context: &Context, document: &Document) -> Result<()> {
    context.ensure_the_folder_is_here()?;
    let files = Format::VARIANTS
        .iter()
        .map(|format| Ok((format!("{}/release.{format}", document.folder()), format.write(document)?)))
        .collect::<Result<Vec<_>>>()?;
    let folder = context.folder.join(document.folder());
    let written = std::fs::create_dir_all(&folder)
        .and_then(|()| files.iter().try_for_each(|(path, content)| std::fs::write(context.folder.join(path), content)));
    written.map_err(Error::file("write to", &folder))?;
    let git = match context.git() {
        // An installation that only imports needs no git.
        Err(_) if !context.settings.has_a_working_folder() => return Ok(()),
        git => git?,
    };
    let (_turn, paths) = (git.take_turn()?, Vec::from_iter(files.iter().map(|(path, _)| path.as_str())));
    git.commit(&paths, &format!("Record release {} in {}\n", document.version, document.target), &signer(context)?)
        .map(drop)
}

impl Move<'_> {
    /// Fails if another move has taken this one's place.
    fn save<T>(&mut self, work: impl FnOnce(&mut Db<'_>, &mut MoveRow) -> Result<T>) -> Result<T> {
        let mut row = self.row.clone();
        let value = self.context.repository.write(|db| {
            if db.open_move(&row.environment)?.is_none_or(|open| open.id != row.id) {
                return Err(Error::conflict(format!(
                    "another promotion or rollback has taken over in `{}`",
                    row.environment
                )));
            }
            row.alive_until = db.now()?.after(ALIVE_FOR);
            let value = work(db, &mut row)?;
            db.save_move(&row).map(|()| value)
        })?;
        self.row = row;
        Ok(value)
    }

    fn say(&mut self, remark: String) -> Result<()> {
        if self.row.details.0.remark.as_ref() == Some(&remark) {
            return Ok(());
        }
        (self.onlooker.tell)(&remark);
        self.row.details.0.remark = Some(remark);
        self.save(|_, _| Ok(()))
    }

    fn wait_for_runs(&mut self) -> Result<()> {
        let began = Instant::now();
        loop {
            let mut open = self.context.repository.read(|db| db.open_runs(&self.row.environment))?;
            open.sort_by_key(|run| run.id);
            if open.is_empty() {
                return Ok(());
            }
            let runs =
                open.iter().map(|run| format!("run {} ({})", run.id, run.definition)).collect::<Vec<_>>().join(", ");
            if began.elapsed() > self.onlooker.patience || (self.onlooker.has_had_enough)() {
                return Err(Error::conflict(format!("it has stopped waiting for {runs}; let that end, or cancel it")));
            }
            self.say(format!("Waiting for {runs}. Cancel what need not end."))?;
            std::thread::sleep(POLL);
        }
    }

    /// Gives the warehouses as they then are.
    fn run_ddl(&mut self) -> Result<BTreeMap<String, Inspection>> {
        let (context, MoveRow { environment, version, details: Json(details), .. }) = (self.context, self.row.clone());
        let (project, all) = work_of(
            context,
            &Record::read(context)?,
            &self.row.environment,
            version.as_ref(),
            details.undoes.as_ref().map(|undone| (undone, details.keeps_ddl)),
        )?;
        let Some(project) = project else { return Ok(BTreeMap::new()) };
        let mut found = migrations::rehearse_all(context, &project, &environment, &all);
        // Every warehouse is rehearsed before any is changed.
        for (connection, _) in
            all.iter().filter(|(_, migration)| !migration.apply.is_empty() || !migration.undo.is_empty())
        {
            found[connection]
                .failure
                .as_ref()
                .map_or(Ok(()), |failure| Err(Error::conflict(failure).within(format!("the DDL of `{connection}`"))))?;
        }
        for (connection, before) in found.iter_mut().filter(|(_, found)| !found.pending.is_empty()) {
            let site = Site { context, project: &project, environment: &environment, connection };
            let (mut proposal, was_half_done) =
                (site.proposal(migrations::to_apply(&all[connection], before))?, self.row.details.0.is_half_done);
            proposal.request.release = details.undoes.clone().or(version.clone());
            self.say(format!("Running the DDL of `{connection}`."))?;
            let lease = self.save(|db, row| {
                let lease = proposal.start(db, &row.actor, Some(&dispatcher::name()))?;
                row.details.0.runs.push(lease.run);
                row.details.0.is_half_done = true;
                Ok(lease)
            })?;
            dispatcher::drive(context, &lease)?;
            let (run, after) =
                (context.repository.read(|db| db.run(lease.run))?, site.rehearse(all[connection].clone())?);
            if !run.state.is_done() {
                self.row.details.0.is_half_done = was_half_done || after.applied != before.applied;
                return Err(Error::conflict(format!(
                    "the DDL of `{connection}` did not succeed in run {}: {}",
                    run.id,
                    run.error.or(run.note).unwrap_or_default()
                )));
            }
            *before = after;
        }
        Ok(found)
    }

    /// Gives the document that it has frozen.
    fn switch(&mut self, found: &BTreeMap<String, Inspection>) -> Result<Option<Document>> {
        let (context, is_new) =
            (self.context, self.row.kind == MoveKind::Promotion && self.row.version != self.row.previous);
        let mut document = is_new.then(|| frozen(context, &self.row)).transpose()?;
        self.save(|db, row| {
            let (record, now, environment) = (Record::of(db)?, db.now()?, row.environment.clone());
            let snapshot = row
                .version
                .as_ref()
                .map(|version| Ok::<_, Error>(record.release(version)?.snapshot.clone()))
                .transpose()?;
            db.save_adoption(&Adoption {
                environment: environment.clone(),
                snapshot,
                problem: None,
                release: row.version.clone(),
            })?;
            if let Some(mut undone) =
                row.details.0.undoes.as_ref().and_then(|version| record.promotion_of(version, &environment)).cloned()
            {
                notes::let_schedules_go(db, &mut undone).and_then(|()| db.save_move(&undone))?;
            }
            for (name, version) in
                row.details.0.paused.iter().flat_map(|name| row.version.iter().map(move |version| (name, version)))
            {
                let mut schedule = db.schedule(&environment, name)?;
                schedule.pause.0.get_or_insert(Pause {
                    by: notes::pauser(version),
                    at: now,
                    reason: Some("until its one-time steps are ticked off".to_owned()),
                });
                db.save_schedule(&schedule)?;
            }
            (row.state, row.finished_at, row.details.0.remark, row.details.0.is_half_done) =
                (MoveState::Done, Some(now), is_new.then(|| UNCOMMITTED.to_owned()), false);
            if let Some(document) = &mut document {
                freeze(document, row, now, context.zone());
                db.set_document_of_move(row.id, &serde_json::to_string(document)?)?;
                db.set_markdown_of_move(row.id, &markdown::write(document))?;
            }
            db.set_warehouses_of_move(row.id, found)?;
            let object = row.version.as_ref().map_or("no release".to_owned(), |version| format!("release {version}"));
            db.append_audit(
                &row.actor,
                "release.live",
                &object,
                Some(&environment),
                &json!({ "replaces": row.previous, "runs": row.details.0.runs }),
            )
        })?;
        Ok(document)
    }

    /// The release is live whether or not this works, and the repository has its document.
    fn file(&mut self, document: Option<&Document>) -> Result<()> {
        let failure = document.and_then(|document| commit_document(self.context, document).err());
        self.row.details.0.remark = failure.map(|error| format!("{UNCOMMITTED} ({error})"));
        self.context.repository.write(|db| db.set_remark_of_move(self.row.id, self.row.details.0.remark.clone()))
    }

    fn give_up(&mut self, error: Error) -> Error {
        let given_up = self.save(|db, row| {
            (row.alive_until, row.details.0.remark) = (db.now()?, Some(error.message.clone()));
            if !row.details.0.is_half_done {
                (row.state, row.finished_at) = (MoveState::Abandoned, Some(db.now()?));
                db.append_audit(
                    &row.actor,
                    "release.abandon",
                    &format!("{} {}", row.kind, row.id),
                    Some(&row.environment),
                    &json!({ "error": error.message }),
                )?;
            }
            Ok(row.state)
        });
        let environment = &self.row.environment;
        Error::new(
            error.fault,
            match given_up {
                Ok(MoveState::Abandoned) => format!("{error}. Nothing has changed in `{environment}`"),
                _ => format!(
                    "{error}. `{environment}` stays held until `backroom release promote` rolls it forward, or `backroom release rollback` back"
                ),
            },
        )
    }
}
