//! Acts on the answers of a load's row checks.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;

use super::rejects::Rejects;
use crate::model::column::as_text;
use crate::model::definition::load::{Check, CheckFailure};
use crate::model::error::{Error, Result};
use crate::model::wording::{count, excerpt};

const VALUES_QUOTED: usize = 12;

pub struct Checks<'a> {
    checks: &'a [Check],
    names: Vec<String>,
    /// For each check that only warns, the rows that failed it.
    warnings: Vec<i64>,
}

impl<'a> Checks<'a> {
    pub fn new(checks: &'a [Check], names: Vec<String>) -> Self {
        Self { checks, names, warnings: vec![0; checks.len()] }
    }

    /// Takes a batch of the query, and gives the rows that go on, without the checks' answers.
    pub fn apply(&mut self, batch: &RecordBatch, rejects: &Rejects) -> Result<RecordBatch> {
        let rows = batch.project(&(0..self.names.len()).collect::<Vec<_>>())?;
        let answers: Vec<&BooleanArray> = batch.columns()[self.names.len()..].iter().map(AsArray::as_boolean).collect();
        if answers.iter().all(|answers| answers.true_count() == rows.num_rows()) {
            return Ok(rows);
        }
        let mut kept = vec![true; rows.num_rows()];
        for (row, keep) in kept.iter_mut().enumerate() {
            let failed = |index: &usize| answers[*index].is_null(row) || !answers[*index].value(row);
            let mut rejected_by = None;
            for index in (0..answers.len()).filter(failed) {
                let check = &self.checks[index];
                match check.on_failure {
                    CheckFailure::Warn => self.warnings[index] += 1,
                    CheckFailure::Reject => rejected_by = rejected_by.or(Some(check)),
                    CheckFailure::Fail => {
                        return Err(self.reason(check, &values(rows.columns(), row)?));
                    }
                }
            }
            if let Some(check) = rejected_by {
                let values = values(rows.columns(), row)?;
                rejects.add_row(self.reason(check, &values), &self.names, values)?;
                *keep = false;
            }
        }
        Ok(filter_record_batch(&rows, &kept.into())?)
    }

    pub fn warnings(&self) -> Vec<String> {
        let failed = self.checks.iter().zip(&self.warnings).filter(|(_, rows)| **rows > 0);
        failed.map(|(check, rows)| format!("{} failed the check `{}`", count(*rows, "row"), check.name)).collect()
    }

    fn reason(&self, check: &Check, values: &[Option<String>]) -> Error {
        let quote = |(name, value): (&String, &Option<String>)| {
            format!("{name} = {}", value.as_deref().map_or("NULL".into(), excerpt))
        };
        let quoted: Vec<String> = self.names.iter().zip(values).take(VALUES_QUOTED).map(quote).collect();
        let fails_for = |row: &str| format!("the check `{}` fails for {row}", check.name);
        Error::invalid(fails_for(&quoted.join(", "))).or_discreetly(fails_for("a row"))
    }
}

pub fn values(arrays: &[ArrayRef], row: usize) -> Result<Vec<Option<String>>> {
    let value = |array: &ArrayRef| {
        Ok(as_text(&array.slice(row, 1))?.as_string::<i32>().iter().next().flatten().map(str::to_owned))
    };
    arrays.iter().map(value).collect()
}
