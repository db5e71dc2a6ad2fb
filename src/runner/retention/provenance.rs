//! Adds to an archive where its rows came from: the ledger's rows, the source files, the definitions and the releases.

use std::collections::BTreeSet;

use crate::archive::writing::{BagWriter, plain_name};
use crate::model::batch_id::BatchId;
use crate::model::copy_csv::record_of;
use crate::model::error::Result;
use crate::model::report::Outcome;
use crate::model::retention::Paper;
use crate::runner::attempt::Attempt;
use crate::warehouse::connection::Connection;
use crate::warehouse::ledger::LEDGER;

const COLUMNS: [&str; 12] = [
    "batch_id",
    "environment",
    "job",
    "snapshot",
    "business_date",
    "mode",
    "target_table",
    "committed_at",
    "rows_read",
    "rows_written",
    "rows_rejected",
    "result",
];
const SOURCE_COLUMNS: [&str; 7] = ["batch_id", "source", "file", "sha256", "bytes", "rows_read", "rows_rejected"];

pub fn add(
    writer: &mut BagWriter,
    warehouse: &mut dyn Connection,
    attempt: &Attempt,
    papers: &[Paper],
    batch_ids: &BTreeSet<BatchId>,
) -> Result<()> {
    let (mut ledger, mut sources, order) = (record_of(COLUMNS), record_of(SOURCE_COLUMNS), &attempt.order);
    let mut ran = BTreeSet::from([(order.snapshot.clone(), order.job.clone())]);
    if !batch_ids.is_empty() && warehouse.has(&LEDGER.into())? {
        let rest = format!(
            "from {LEDGER} where batch_id in ({}) order by 1",
            batch_ids.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
        );
        warehouse.export(&format!("select {} {rest}", COLUMNS.join(", ")), &mut |record| {
            ledger.extend(record);
            Ok(())
        })?;
        for row in warehouse.rows(&format!("select batch_id, snapshot, job, result {rest}"), &[])? {
            let [id, snapshot, job, result] = [0, 1, 2, 3].map(|index| row[index].clone().unwrap_or_default());
            for file in serde_json::from_str::<Outcome>(&result).unwrap_or_default().sources {
                let counts = [file.bytes, file.rows_read, file.rows_rejected].map(|number| number.to_string());
                sources.extend(record_of([id.clone(), file.source, file.name, file.sha256].into_iter().chain(counts)));
            }
            ran.insert((snapshot, job));
        }
    }
    writer.add_text("provenance/ledger.csv", &ledger)?;
    writer.add_text("provenance/sources.csv", &sources)?;
    let has_run = |paper: &&Paper| {
        ran.iter().any(|(snapshot, job)| *snapshot == paper.snapshot && paper.job.as_ref().is_none_or(|own| own == job))
    };
    for paper in papers.iter().filter(has_run) {
        let path: Vec<String> = paper.path.split('/').map(plain_name).collect();
        writer.add_text(
            &format!("provenance/{:.12}/{}", paper.snapshot, path.join("/")),
            attempt.reporter.mask.apply(&paper.text).as_bytes(),
        )?;
    }
    Ok(())
}
