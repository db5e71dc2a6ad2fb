//! `rejects`.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};

use serde_json::json;

use super::arguments::rejects::{Rejects, RejectsFormat};
use super::invocation::{Invocation, Verdict};
use super::runs::{catch_interrupts, conclude, run_proposed};
use super::terminal::{note, print, print_bytes};
use crate::model::column::column_name;
use crate::model::error::{Error, Result};
use crate::model::name::quoted_list;
use crate::model::wording::count;
use crate::runs::corrections::{self, CorrectionRequest};
use crate::runs::{again, rejects};

pub fn rejects(call: &Invocation, command: Rejects) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    let (id, requests) = match command {
        Rejects::List { id, format: Some(RejectsFormat::Jsonl) } => {
            for line in rejects::read(&context, id)?.into_iter().flat_map(|file| BufReader::new(file).lines()) {
                print(line.map_err(Error::unavailable)?)?;
            }
            return Ok(Verdict::Done);
        }
        Rejects::List { id, format: Some(RejectsFormat::Csv) } => {
            return print_bytes(&rejects::as_csv(&rejects::list(&context, id)?)?).map(|()| Verdict::Done);
        }
        Rejects::List { id, format: None } => {
            return call.answer_with_table(&rejects::list(&context, id)?, "No row was rejected.");
        }
        Rejects::Corrections { job } => {
            return call.answer_with_table(
                &corrections::log(&context, &environment, job.as_deref())?,
                "No record has been corrected.",
            );
        }
        Rejects::Resubmit { id } => {
            let proposal = again::resubmission(&context, id)?;
            if proposal.request.resubmits.is_none() {
                note(format!(
                    "The rejects of run {id} cannot be loaded by themselves, so its files are read again, with the corrections."
                ));
            }
            return conclude(call, &context, run_proposed(&context, &proposal, &*catch_interrupts()?)?.id);
        }
        Rejects::Correct { id, from: Some(path), .. } => {
            let file = std::fs::File::open(&path).map_err(|error| Error::invalid(Error::file("read", &path)(error)))?;
            (id, corrections::read_mended(&context, id, &path, Box::new(file))?)
        }
        Rejects::Correct { id, line, values, file, from: None } => {
            let values = values
                .into_iter()
                .map(|(name, value)| (column_name(&name), Some(value).filter(|value| !value.is_empty())));
            (id, vec![CorrectionRequest { line: line.unwrap_or_default(), file, values: Some(values.collect()) }])
        }
        Rejects::Uncorrect { id, line, file } => (id, vec![CorrectionRequest { line, file, values: None }]),
    };
    let changed = corrections::correct(&context, id, &requests)?;
    // A spreadsheet can change a column that nobody has touched.
    let columns: BTreeSet<&String> =
        requests.iter().flat_map(|request| &request.values).flat_map(|values| values.keys()).collect();
    let columns = if columns.is_empty() { String::new() } else { format!(", in {}", quoted_list(columns)) };
    call.answer(&json!({ "batch_id": id, "changed": changed }), |_| match changed {
        0 => "That changes nothing.".to_owned(),
        _ => format!(
            "Changed the corrections of {}{columns}. `backroom rejects resubmit {id}` loads the rejects.",
            count(changed as i64, "record")
        ),
    })
}
