//! Recent tries at a password that have failed, or are still being checked.

use diesel::prelude::*;

use super::db::Db;
use super::schema::sign_in_tries as tries;
use crate::model::error::Result;
use crate::model::moment::Moment;

#[derive(Queryable)]
pub struct Try {
    pub account: String,
    pub network: String,
    pub at: Moment,
}

impl Db<'_> {
    /// Those at this account or from this network, newest first.
    pub fn sign_in_tries(&mut self, account: &str, network: &str, since: Moment) -> Result<Vec<Try>> {
        let related = tries::account.eq(account).or(tries::network.eq(network));
        let found = tries::table.filter(related).filter(tries::at.gt(since.naive())).order(tries::id.desc());
        Ok(found.select((tries::account, tries::network, tries::at)).load(self.connection)?)
    }

    /// Also clears out those from before `since`.
    pub fn note_sign_in_try(&mut self, account: &str, network: &str, since: Moment) -> Result<()> {
        diesel::delete(tries::table.filter(tries::at.le(since.naive()))).execute(self.connection)?;
        let row = (tries::account.eq(account), tries::network.eq(network), tries::at.eq(self.now()?.naive()));
        diesel::insert_into(tries::table).values(row).execute(self.connection)?;
        Ok(())
    }

    pub fn forget_sign_in_tries(&mut self, account: &str, network: &str) -> Result<()> {
        diesel::delete(tries::table.filter(tries::account.eq(account).and(tries::network.eq(network))))
            .execute(self.connection)?;
        Ok(())
    }
}
