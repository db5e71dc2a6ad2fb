//! Decides which of a query's rows go on: by its mappings, by its checks' answers, and by whether they have their keys.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::{filter_record_batch, is_not_null, is_null};
use arrow::datatypes::Int64Type;

use super::conform::unmapped_column;
use super::query::check_column;
use super::rejects::Rejects;
use crate::model::assay::{CheckKind, CheckResult};
use crate::model::column::as_text;
use crate::model::definition::load::{CheckFailure, Load, Unmapped};
use crate::model::definition::target::TableTarget;
use crate::model::error::{Error, Result};
use crate::model::wording::{count, excerpt};
use crate::warehouse::load::stage::LINE;

const VALUES_QUOTED: usize = 12;
const CODES_KEPT: usize = 100;
const CODES_QUOTED: usize = 5;

pub struct Checks {
    names: Vec<String>,
    tests: Vec<Test>,
}

struct Test {
    /// The batch's column that has its answer.
    column: String,
    on_failure: CheckFailure,
    /// None for a column that must not be NULL.
    result: Option<CheckResult>,
}

impl Checks {
    /// Without a `load`, the rows have passed its checks already.
    pub fn new(load: Option<&Load>, target: Option<&TableTarget>, names: Vec<String>) -> Self {
        let mappings = load.iter().flat_map(|load| &load.conform).enumerate().map(|(index, conform)| Test {
            column: unmapped_column(index),
            on_failure: match conform.missing {
                Unmapped::Reject => CheckFailure::Reject,
                Unmapped::Keep | Unmapped::Unknown => CheckFailure::Warn,
                Unmapped::Fail => CheckFailure::Fail,
            },
            result: Some(CheckResult::new(&format!("{} by {}", conform.column, conform.path()), CheckKind::Conform)),
        });
        let rules = load.iter().flat_map(|load| &load.checks).enumerate().map(|(index, check)| Test {
            column: check_column(index),
            on_failure: check.on_failure,
            result: Some(CheckResult::new(&check.name, CheckKind::Rule)),
        });
        let needed = target
            .into_iter()
            .flat_map(|target| target.key.iter().chain(&target.effective).chain(&target.member).chain(&target.weight));
        let needed = needed.map(ToString::to_string).filter(|name| names.contains(name)).map(|column| Test {
            column,
            on_failure: CheckFailure::Reject,
            result: None,
        });
        Self { tests: mappings.chain(rules).chain(needed).collect(), names }
    }

    pub fn apply(&mut self, batch: RecordBatch, rejects: &Rejects) -> Result<RecordBatch> {
        let column = |name: &str| {
            batch.column_by_name(name).ok_or_else(|| Error::internal(format!("the query has lost `{name}`")))
        };
        let answers = self.tests.iter().map(|test| test.passes(column(&test.column)?)).collect::<Result<Vec<_>>>()?;
        if answers.iter().all(|answers| answers.true_count() == batch.num_rows()) {
            return Ok(batch);
        }
        let (own, lines) = (&batch.columns()[..self.names.len()], column(LINE)?.as_primitive::<Int64Type>());
        let mut kept = vec![true; batch.num_rows()];
        for (row, keep) in kept.iter_mut().enumerate() {
            let (place, mut reason) = (lines.is_valid(row).then(|| lines.value(row)), None);
            for (test, _) in
                self.tests.iter_mut().zip(&answers).filter(|(_, answers)| answers.is_null(row) || !answers.value(row))
            {
                let code = column(&test.column)?
                    .as_string_opt::<i32>()
                    .filter(|codes| codes.is_valid(row))
                    .map(|codes| codes.value(row));
                test.count(code.filter(|_| !rejects.is_confidential()));
                match test.on_failure {
                    CheckFailure::Reject if reason.is_none() => {
                        reason = Some(test.reason(code, &self.names, &values(own, row)?))
                    }
                    CheckFailure::Fail => {
                        return Err(rejects.located(test.reason(code, &self.names, &values(own, row)?), place).0);
                    }
                    CheckFailure::Warn | CheckFailure::Reject => {}
                }
            }
            *keep = reason.is_none();
            reason.map_or(Ok(()), |reason| rejects.add_row(reason, place, &self.names, values(own, row)?))?;
        }
        Ok(filter_record_batch(&batch, &kept.into())?)
    }

    pub fn results(&self) -> impl Iterator<Item = CheckResult> {
        self.tests
            .iter()
            .filter_map(|test| test.result.clone())
            .map(|result| CheckResult { detail: codes_in(&result), ..result })
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning = self
            .tests
            .iter()
            .filter(|test| test.on_failure == CheckFailure::Warn)
            .filter_map(|test| test.result.as_ref());
        let words = |result: &CheckResult| match (result.kind, count(result.failures, "row")) {
            (CheckKind::Conform, rows) => format!(
                "{rows} had no mapping for {}{}",
                result.name,
                codes_in(result).map_or(String::new(), |codes| format!(": {codes}"))
            ),
            (_, rows) => format!("{rows} failed the check `{}`", result.name),
        };
        warning.filter(|result| result.failures > 0).map(words).collect()
    }
}

impl Test {
    fn passes(&self, answers: &ArrayRef) -> Result<BooleanArray> {
        Ok(match self.result.as_ref().map(|result| result.kind) {
            None => is_not_null(answers)?,
            Some(CheckKind::Conform) => is_null(answers)?,
            Some(_) => answers.as_boolean().clone(),
        })
    }

    fn count(&mut self, code: Option<&str>) {
        let Some(CheckResult { failures, unmapped, .. }) = &mut self.result else { return };
        *failures += 1;
        if let Some(code) = code.map(excerpt).filter(|code| unmapped.len() < CODES_KEPT || unmapped.contains_key(code))
        {
            *unmapped.entry(code).or_default() += 1;
        }
    }

    fn reason(&self, code: Option<&str>, names: &[String], values: &[Option<String>]) -> Error {
        let Some(CheckResult { name, .. }) = &self.result else {
            return Error::invalid(format!("`{}` is NULL, but must identify, date or weigh the row", self.column))
                .quoting_nothing();
        };
        if let Some(code) = code {
            return Error::invalid(format!("`{}` is unmapped for {name}", excerpt(code)))
                .or_discreetly(format!("a code is unmapped for {name}"));
        }
        let quote = |(name, value): (&String, &Option<String>)| {
            format!("{name} = {}", value.as_deref().map_or("NULL".into(), excerpt))
        };
        let quoted: Vec<String> = names.iter().zip(values).take(VALUES_QUOTED).map(quote).collect();
        let fails_for = |row: &str| format!("the check `{name}` fails for {row}");
        Error::invalid(fails_for(&quoted.join(", "))).or_discreetly(fails_for("a row"))
    }
}

fn codes_in(result: &CheckResult) -> Option<String> {
    let quoted = result.unmapped.keys().take(CODES_QUOTED).map(|code| format!("`{code}`"));
    quoted
        .chain((result.unmapped.len() > CODES_QUOTED).then(|| "and more".to_owned()))
        .reduce(|all, next| format!("{all}, {next}"))
}

pub fn values(arrays: &[ArrayRef], row: usize) -> Result<Vec<Option<String>>> {
    let value = |array: &ArrayRef| {
        Ok(as_text(&array.slice(row, 1))?.as_string::<i32>().iter().next().flatten().map(str::to_owned))
    };
    arrays.iter().map(value).collect()
}
