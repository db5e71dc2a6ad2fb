//! The corrections that people have made to rejected records. One that is replaced or withdrawn stays on record.

use chrono::NaiveDate;
use diesel::prelude::*;

use super::db::Db;
use super::runs::RunRow;
use super::schema::{corrections, runs};
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::intake::SourceRecord;
use crate::model::moment::Moment;

#[derive(Clone, Debug, Queryable, Selectable)]
#[diesel(table_name = corrections)]
pub struct CorrectionRow {
    pub id: i64,
    pub job: String,
    pub business_date: NaiveDate,
    pub run_id: BatchId,

    pub file: String,
    pub line: i64,
    pub sealed: String,
    pub made_by: String,
    pub made_at: Moment,
    pub withdrawn_by: Option<String>,
}

impl Db<'_> {
    /// Oldest first.
    pub fn corrections(&mut self, environment: &str, job: Option<&str>) -> Result<Vec<CorrectionRow>> {
        let all = corrections::table
            .filter(corrections::environment.eq(environment))
            .order(corrections::id)
            .select(CorrectionRow::as_select());
        Ok(match job {
            Some(job) => all.filter(corrections::job.eq(job)).load(self.connection)?,
            None => all.load(self.connection)?,
        })
    }

    pub fn insert_correction(&mut self, run: &RunRow, record: &SourceRecord, sealed: &str, by: &str) -> Result<()> {
        let row = (
            corrections::environment.eq(&run.environment),
            corrections::job.eq(&run.definition),
            corrections::business_date.eq(run.business_date),
            corrections::run_id.eq(run.id.0),
            corrections::file.eq(&record.file),
            corrections::line.eq(record.line as i64),
            corrections::sealed.eq(sealed),
            corrections::made_by.eq(by),
            corrections::made_at.eq(self.now()?.naive()),
        );
        diesel::insert_into(corrections::table).values(row).execute(self.connection)?;
        Ok(())
    }

    pub fn withdraw_correction(&mut self, id: i64, by: &str) -> Result<()> {
        diesel::update(corrections::table.find(id)).set(corrections::withdrawn_by.eq(by)).execute(self.connection)?;
        Ok(())
    }

    /// Those for the job and date of a load whose rows have been purged.
    pub fn purge_corrections(&mut self, environment: &str, load: BatchId) -> Result<()> {
        let own = runs::table
            .find(load.0)
            .filter(runs::environment.eq(environment))
            .select((runs::definition, runs::business_date));
        for (job, date) in own.load::<(String, NaiveDate)>(self.connection)? {
            let of_it = corrections::environment
                .eq(environment)
                .and(corrections::job.eq(job))
                .and(corrections::business_date.eq(date));
            diesel::delete(corrections::table.filter(of_it)).execute(self.connection)?;
        }
        Ok(())
    }
}
