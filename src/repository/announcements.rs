//! What operators have posted on the arrival board.

use diesel::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::backend::on_either;
use super::db::Db;
use super::schema::announcements;
use crate::model::error::Result;
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;

#[derive(Clone, Debug, Queryable, Serialize, JsonSchema)]
pub struct Announcement {
    pub id: i64,
    pub environment: String,
    /// None is for all.
    pub mart: Option<String>,
    pub text: String,
    pub posted_by: String,
    pub posted_at: Moment,
    pub expires_at: Moment,
}

impl Db<'_> {
    /// Gives its ID.
    pub fn insert_announcement(&mut self, new: &Announcement) -> Result<i64> {
        let row = (
            announcements::environment.eq(&new.environment),
            announcements::mart.eq(&new.mart),
            announcements::text.eq(&new.text),
            announcements::posted_by.eq(&new.posted_by),
            announcements::posted_at.eq(new.posted_at.naive()),
            announcements::expires_at.eq(new.expires_at.naive()),
        );
        Ok(on_either!(self.connection, |inner| diesel::insert_into(announcements::table)
            .values(row)
            .returning(announcements::id)
            .get_result(inner))?)
    }

    /// Those that have not expired, newest first.
    pub fn announcements(&mut self, environment: &str) -> Result<Vec<Announcement>> {
        let current = announcements::environment.eq(environment).and(announcements::expires_at.gt(self.now()?.naive()));
        Ok(announcements::table.filter(current).order(announcements::id.desc()).load(self.connection)?)
    }

    pub fn end_announcement(&mut self, id: i64) -> Result<()> {
        diesel::update(announcements::table.find(id))
            .set(announcements::expires_at.eq(self.now()?.naive()))
            .execute(self.connection)?;
        Ok(())
    }
}

impl Tabular for Announcement {
    const HEADINGS: &[&str] = &["id", "mart", "text", "posted_by", "expires_at"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.id.to_string(),
            cell(self.mart.as_ref()),
            self.text.clone(),
            self.posted_by.clone(),
            self.expires_at.to_string(),
        ]
    }
}
