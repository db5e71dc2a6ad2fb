//! The signals that each wait and trigger has consumed.

use diesel::prelude::*;

use super::db::Db;
use super::schema::signals;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;

impl Db<'_> {
    pub fn consumed_by(&mut self, environment: &str, consumer: &str, identity: &str) -> Result<Option<BatchId>> {
        let signal = signals::table.find((environment, consumer, identity));
        Ok(signal.select(signals::run_id).first(self.connection).optional()?)
    }

    pub fn consume_signal(&mut self, environment: &str, consumer: &str, identity: &str, run: BatchId) -> Result<()> {
        let key =
            (signals::environment.eq(environment), signals::consumer.eq(consumer), signals::identity.eq(identity));
        let row = (key, signals::run_id.eq(run.0), signals::at.eq(self.now()?.naive()));
        diesel::insert_into(signals::table).values(row).execute(self.connection)?;
        Ok(())
    }
}
