//! Leads a load's rows into each of its tables in turn, inside the one transaction.

use std::time::Instant;

use super::admission::{self, Admission};
use super::flow::Flow;
use super::lineage::Inflow;
use super::mending;
use super::reading::{Reading, about_definition, sole_taker};
use super::remarks;
use super::sample::Phase;
use crate::model::backout::{Reversal, Undoing};
use crate::model::column::ColumnType;
use crate::model::dates;
use crate::model::definition::target::{Mode, Severity, TableTarget};
use crate::model::error::{Error, Result};
use crate::model::lineage::observation::Derived;
use crate::model::report::{Changes, Target};
use crate::model::wording::count;
use crate::sql::query::parse_condition;
use crate::sql::script::split;
use crate::warehouse::connection::Connection;
use crate::warehouse::inputs;
use crate::warehouse::load::loader::{Loader, Slice};
use crate::warehouse::load::shape::{Shape, forget_if_gone, missing_input};
use crate::warehouse::load::{aggregate, checks, undo};
use crate::warehouse::writes::{self, Details, Write};

#[derive(Default)]
pub struct Loaded {
    pub targets: Vec<Target>,
    pub derived: Option<Box<Derived>>,
    /// The loads that it has replaced.
    pub reversal: Option<Box<Reversal>>,
}

struct Loading<'a, 'b> {
    reading: &'b mut Reading<'a>,
    admission: Admission,
    inflow: Inflow<'a>,
    /// Whether a member that the rows lack is not in the source either.
    is_whole: bool,
}

/// `checked` is the flow that checks the load's rows.
pub fn load_all(
    warehouse: &mut dyn Connection,
    reading: &mut Reading<'_>,
    checked: &mut Option<Flow>,
) -> Result<Loaded> {
    let (attempt, load) = (reading.attempt, reading.load);
    load.tables().iter().try_for_each(|target| forget_if_gone(warehouse, target))?;
    let (order, admission) = (&attempt.order, admission::decide(warehouse, &attempt.order, load, &reading.sources)?);
    let connection = Some(order.warehouse()?.connection.clone());
    let written =
        |target: &TableTarget, changes| Target { connection: connection.clone(), table: target.table(), changes };
    reading.notes.extend(admission.note.clone());
    reading.warnings.extend(admission.warning.clone());
    if admission.is_nothing_new {
        let details = Details { rests_on: admission.repeats, ..Details::default() };
        for target in load.tables().iter().filter(|target| target.only_adds()) {
            writes::record(warehouse, order, (&target.table(), &target.mode.to_string()), &details, 0)?;
        }
        return Ok(Loaded {
            targets: load.tables().iter().map(|target| written(target, Some(Changes::default()))).collect(),
            ..Loaded::default()
        });
    }
    let is_one_pass = sole_taker(load).is_some();
    if let Some(flow) = checked.as_mut().filter(|_| !is_one_pass) {
        reading.discard(flow)?;
        reading.take_findings(flow);
        *checked = None;
    }
    let is_whole = admission.repeats.is_empty();
    let (mut loading, mut targets) =
        (Loading { inflow: Inflow::new(attempt, &reading.sources), reading, admission, is_whole }, Vec::new());
    for target in load.tables() {
        let mut into_it = || {
            let is_a_part = target.mode.needs_a_source() && !is_one_pass;
            let part = is_a_part
                .then(|| loading.reading.planner().part(target).map_err(about_definition(load)))
                .transpose()?;
            let mut part = part.map(|query| Flow::new(query, None, Some(target)));
            loading.load(warehouse, target, part.as_mut().or(checked.as_mut()).filter(|_| target.mode.needs_a_source()))
        };
        let changes =
            into_it().map_err(|error| if load.tables().len() > 1 { error.within(target.table()) } else { error })?;
        targets.push(written(target, changes));
    }
    mending::ensure_the_same_files(&order.intake.expected, &attempt.found().sources)?;
    let Loading { admission, inflow, reading, .. } = loading;
    let steps: Vec<Undoing> = admission.replaced.values().flatten().map(replacement).collect();
    let ids: std::collections::BTreeSet<String> = steps.iter().map(|step| step.batch_id.to_string()).collect();
    reading
        .notes
        .extend((!ids.is_empty()).then(|| format!("replaced the load of batch {}", Vec::from_iter(ids).join(", "))));
    Ok(Loaded {
        targets,
        derived: inflow.conclude(),
        reversal: (!steps.is_empty()).then(|| Reversal { steps, ..Reversal::default() }.into()),
    })
}

fn replacement(Write { batch_id, job, business_date, table, details, .. }: &Write) -> Undoing {
    let (job, table, removed) = (job.clone(), table.clone(), details.changes.inserted);
    Undoing {
        batch_id: *batch_id,
        job,
        business_date: *business_date,
        table,
        removed,
        reopened: 0,
        restored: 0,
        revived: Vec::new(),
    }
}

impl Loading<'_, '_> {
    /// None for a dry run that cannot try the table.
    fn load(
        &mut self,
        warehouse: &mut dyn Connection,
        target: &TableTarget,
        mut flow: Option<&mut Flow>,
    ) -> Result<Option<Changes>> {
        let (attempt, load, table) = (self.reading.attempt, self.reading.load, target.table());
        if let Some(lacking) = attempt.order.dry_run.then(|| missing_input(warehouse, target)).transpose()?.flatten() {
            flow.as_deref_mut().map(|flow| self.reading.discard(flow)).transpose()?;
            let rows = flow.map_or("rows".to_owned(), |flow| count(flow.offered, "row"));
            self.reading
                .notes
                .push(format!("{lacking} does not exist yet, so the {rows} were not tried against the table"));
            return Ok(None);
        }
        if target.mode == Mode::Replace && !self.is_whole && attempt.order.intake.resubmission.is_none() {
            return Err(Error::invalid("`replace` needs every file, and the pattern has left out those that are appended already; give it a job of its own").quoting_nothing());
        }
        let offered = match &flow {
            Some(flow) => flow.query.columns.clone(),
            None if target.mode == Mode::Dates => dates::columns(target)?,
            None => Vec::new(),
        };
        let shape = Shape::fit(warehouse, target, &offered).map_err(about_definition(load))?;
        let mut loader = Loader::new(warehouse, &shape, &attempt.order);
        loader.slice = target.slice.as_deref().map(|condition| self.slice(condition, &loader)).transpose()?;
        loader.details.resubmits = attempt.order.intake.resubmission.as_ref().map(|resubmission| resubmission.of);
        loader.details.rests_on.extend(loader.details.resubmits.iter().chain(&self.reading.follows));
        loader.details.replaces =
            self.admission.replaced.get(&table).into_iter().flatten().map(|write| write.batch_id).collect();
        match target.mode {
            Mode::Aggregate => self.aggregate(&mut loader)?,
            _ => self.fill(&mut loader, flow.as_deref_mut())?,
        }
        if !loader.changes.balance() {
            return Err(Error::conflict(format!(
                "the rows do not balance ({}), so nothing was loaded; does the table have a trigger or repeated keys?",
                loader.changes
            )));
        }
        self.check(&mut loader, flow.as_deref())?;
        let replaced = self
            .admission
            .replaced
            .get(&table)
            .map(|loads| loads.iter().map(|load| load.details.changes.inserted).sum());
        replaced.map_or(Ok(()), |added| undo::ensure_only_its_own(loader.changes.deleted, added))?;
        if loader.changes.inserted + attempt.found().counts.rows_rejected > 0 || replaced.is_some() {
            self.note_input(&mut loader)?;
        }
        let changes = loader.record()?;
        self.inflow.add_table(warehouse, load, &shape)?;
        attempt.reporter.log(format!("{table}: {changes}"));
        let remarks = remarks::of(changes, attempt.found().counts.rows_read > 0 || flow.is_none());
        self.reading.notes.extend(
            remarks
                .into_iter()
                .map(|remark| if load.tables().len() > 1 { format!("{table}: {remark}") } else { remark }),
        );
        Ok(Some(changes))
    }

    fn fill(&mut self, loader: &mut Loader<'_>, flow: Option<&mut Flow>) -> Result<()> {
        let (reading, shape) = (&mut *self.reading, loader.shape);
        let (rejects, outlook) = (reading.rejects, reading.outlook());
        let kinds: Vec<ColumnType> = shape.incoming.iter().map(|column| column.kind.unwrap_or_default()).collect();
        if let Some(flow) = flow {
            loader.is_in_order = flow.query.has_lines;
            loader.receive(&mut || reading.next(flow, &kinds), outlook)?;
            reading.finish_pass()?;
            (loader.changes.offered, loader.changes.rejected) = (flow.offered, flow.rejected);
        } else {
            let days = dates::days(shape.target)?;
            let mut rows = Some(super::exact::convert_all(&dates::rows(shape.target, &days)?, &kinds)?);
            loader.receive(&mut || Ok(rows.take()), outlook)?;
            loader.changes.offered = days.len() as i64;
        }
        reading.tally.sent += loader.changes.offered - loader.changes.rejected;
        reading.stopwatch.enter(Phase::Applying);
        loader.resolve(&mut |reason, place, names, row| rejects.add_row(reason, place, names, row))?;
        rejects.verdict()?;
        let is_whole = self.is_whole && reading.attempt.found().counts.rows_rejected == 0;
        reading.warnings.extend(loader.apply(is_whole)?);
        reading.tally.written += loader.changes.written();
        Ok(())
    }

    fn aggregate(&mut self, loader: &mut Loader<'_>) -> Result<()> {
        let (reading, began) = (&mut *self.reading, Instant::now());
        let (rejects, in_full) = (reading.rejects, reading.attempt.order.intake.reload);
        reading.stopwatch.enter(Phase::Applying);
        let summary = aggregate::apply(loader, in_full, &mut |reason, place, names, row| {
            rejects.add_row(reason, place, names, row)
        })?;
        reading.warnings.extend(summary.note);
        reading.tally.facts += summary.facts;
        reading.tally.groups += loader.changes.written();
        reading.tally.aggregating += began.elapsed();
        rejects.verdict()
    }

    fn check(&mut self, loader: &mut Loader<'_>, flow: Option<&Flow>) -> Result<()> {
        let reading = &mut *self.reading;
        // A sample has not all the rows that the checks speak of.
        for check in loader.shape.target.checks.iter().filter(|_| reading.attempt.order.sample_rows.is_none()) {
            let against = check
                .against
                .as_deref()
                .map(|query| reading.planner().value(query).and_then(|total| reading.finish_pass().map(|()| total)));
            let against = against.transpose().map_err(|error| error.within(format!("the check `{}`", check.name)))?;
            let expected = against.unwrap_or_else(|| flow?.total(check.total.as_deref()?));
            let (mut result, fault) = checks::run(loader, check, expected.as_deref())?;
            let shown = |fault: &Error| {
                fault.discreet.clone().filter(|_| reading.rejects.is_confidential()).unwrap_or(fault.message.clone())
            };
            result.detail = fault.as_ref().map(shown);
            reading.checks.push(result.clone());
            match fault {
                Some(fault) if check.on_failure == Severity::Fail => {
                    return Err(fault.within(format!("the check `{}` fails", check.name)));
                }
                _ => reading
                    .warnings
                    .extend(result.detail.map(|detail| format!("the check `{}` fails: {detail}", check.name))),
            }
        }
        Ok(())
    }

    fn note_input(&self, loader: &mut Loader<'_>) -> Result<()> {
        let (terms, target) = (&self.admission.terms, loader.shape.target);
        loader.details.terms = terms.clone();
        let files = admission::deciding(&self.reading.sources)
            .filter(|_| target.only_adds() && !self.reading.load.has_a_watermark())
            .flat_map(|source| source.progress().files);
        let whose = [self.reading.attempt.order.job.as_str(), &terms.definition, &terms.parameters];
        files.into_iter().try_for_each(|file| inputs::record(loader.warehouse, &target.table(), whose, &file))
    }

    fn slice(&self, condition: &str, loader: &Loader<'_>) -> Result<Slice> {
        parse_condition(condition)?;
        let statements = split(condition).map_err(|(_, reason)| Error::invalid(reason))?;
        let (text, params) = statements
            .first()
            .ok_or_else(|| Error::invalid("`where` is empty"))?
            .bind(&self.reading.attempt.order.params, loader.warehouse.dialect().keeps_times_as_text())?;
        Ok((format!("({text})"), params))
    }
}
