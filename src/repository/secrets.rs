//! Secrets, as age ciphertext. The keys are never in the repository.

use diesel::prelude::*;

use super::db::Db;
use super::schema::secrets;
use crate::model::error::Result;
use crate::model::moment::Moment;

#[derive(Clone, Debug, Queryable)]
pub struct SecretRow {
    pub name: String,
    pub ciphertext: String,
    pub set_by: String,
    pub set_at: Moment,
}

impl Db<'_> {
    pub fn secrets(&mut self, environment: &str) -> Result<Vec<SecretRow>> {
        let columns = (secrets::name, secrets::ciphertext, secrets::set_by, secrets::set_at);
        Ok(secrets::table
            .filter(secrets::environment.eq(environment))
            .order(secrets::name)
            .select(columns)
            .load(self.connection)?)
    }

    pub fn set_secret(&mut self, environment: &str, name: &str, ciphertext: &str, by: &str) -> Result<()> {
        self.remove_secret(environment, name)?;
        let what = (secrets::environment.eq(environment), secrets::name.eq(name), secrets::ciphertext.eq(ciphertext));
        let row = (what, secrets::set_by.eq(by), secrets::set_at.eq(self.now()?.naive()));
        diesel::insert_into(secrets::table).values(row).execute(self.connection)?;
        Ok(())
    }

    /// It stays the value that was set, by whoever set it.
    pub fn reseal_secret(&mut self, environment: &str, name: &str, ciphertext: &str) -> Result<()> {
        diesel::update(secrets::table.find((environment, name)))
            .set(secrets::ciphertext.eq(ciphertext))
            .execute(self.connection)?;
        Ok(())
    }

    /// False if there was none.
    pub fn remove_secret(&mut self, environment: &str, name: &str) -> Result<bool> {
        Ok(diesel::delete(secrets::table.find((environment, name))).execute(self.connection)? > 0)
    }
}
