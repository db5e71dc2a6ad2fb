//! `ddl`.

use super::arguments::ddl::Ddl;
use super::invocation::{Invocation, Verdict};
use super::terminal::note;
use crate::model::error::Result;
use crate::releases::ddl;
use crate::runs::history::Run;

pub fn ddl(call: &Invocation, command: Ddl) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    let conclude = |runs: &[Run]| {
        let line = |run: &Run| format!("Run {}, {}: {}\n", run.id, run.name, run.remark());
        call.answer(runs, |runs| {
            if runs.is_empty() { "No DDL is pending.".to_owned() } else { runs.iter().map(line).collect() }
        })?;
        let failed = runs.iter().find(|run| !run.state.is_done());
        failed.iter().for_each(|run| note(format!("error: nothing of {} was applied: {}", run.name, run.remark())));
        Ok(Verdict::done_if(failed.is_none()))
    };
    match command {
        Ddl::Status => call.answer_with_table(&ddl::status(&context, &environment)?, "There is no DDL."),
        Ddl::Apply { .. } => conclude(&ddl::apply(&context, &environment)?),
        Ddl::Create { name } => {
            let written = ddl::create(&context, &environment, name.as_deref())?;
            call.answer(&written, |written| match written.files.is_empty() {
                true if written.left_out.is_empty() => {
                    format!("No DDL is needed: every load fits its table in {environment}.")
                }
                true => "Nothing was written.".to_owned(),
                false => format!(
                    "{};\n\nWrote {}.\n`backroom ddl apply` runs it.",
                    written.statements.join(";\n"),
                    written.files.join(" and ")
                ),
            })?;
            written.left_out.iter().for_each(|why| note(format!("error: no DDL could be found for {why}")));
            written.failures.iter().for_each(|why| note(format!("error: it does not run as it is, so edit it: {why}")));
            Ok(Verdict::done_if(written.left_out.is_empty() && written.failures.is_empty()))
        }
        Ddl::Undo { connection, yes } => {
            let plan = ddl::plan_undo(&context, &environment, &connection)?;
            let drops = String::from_iter(plan.drops.iter().map(|what| format!("\nIt drops {what}.")));
            if !call.agrees_to(
                &plan,
                &format!("This takes back {} in {environment}.{drops}", plan.name),
                "Take it back?",
                yes,
            )? {
                return Ok(Verdict::Failed);
            }
            conclude(&[ddl::undo(&context, &environment, plan)?])
        }
    }
}
