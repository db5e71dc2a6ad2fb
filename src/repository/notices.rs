//! Notices, and who has acknowledged them.

use diesel::prelude::*;

use super::backend::{end_of_search, on_either};
use super::columns::{Json, contains, lower};
use super::db::Db;
use super::schema::notices;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::listing::{Page, Paging};
use crate::model::moment::Moment;
use crate::model::notice::Notice;

#[derive(Clone, Debug, Queryable, Selectable)]
#[diesel(table_name = notices)]
pub struct NoticeRow {
    pub id: i64,
    pub content: Json<Notice>,
    pub acknowledged_by: Option<String>,
    pub acknowledged_at: Option<Moment>,
}

impl Db<'_> {
    pub fn insert_notice(&mut self, notice: &Notice) -> Result<i64> {
        let row = (
            notices::environment.eq(&notice.environment),
            notices::root_id.eq(notice.details.root.map(|root| root.0)),
            notices::promise.eq(&notice.details.promise),
            notices::subject.eq(&notice.subject),
            notices::content.eq(serde_json::to_string(notice)?),
        );
        Ok(on_either!(self.connection, |inner| diesel::insert_into(notices::table)
            .values(row)
            .returning(notices::id)
            .get_result(inner))?)
    }

    pub fn notice(&mut self, id: i64) -> Result<NoticeRow> {
        let notice = notices::table.find(id).select(NoticeRow::as_select()).first(self.connection).optional()?;
        notice.ok_or_else(|| Error::not_found(format!("there is no notice {id}")))
    }

    /// Newest first.
    pub fn notices(&mut self, environment: &str, paging: &Paging) -> Result<Page<NoticeRow>> {
        let found = contains!(lower(notices::subject), &paging.search().unwrap_or_default());
        let older = notices::id.lt(paging.cursor.unwrap_or(i64::MAX));
        let listed = notices::table.filter(notices::environment.eq(environment).and(older));
        let end = end_of_search!(self, paging.search().is_some(), listed, notices::id, desc);
        let query = listed.filter(found.and(notices::id.ge(end.unwrap_or(0)))).order(notices::id.desc());
        let rows = query.limit(paging.size()? + 1).select(NoticeRow::as_select()).load(self.connection)?;
        Ok(paging.page_of(rows, |notice| notice.id)?.searched_to(end))
    }

    pub fn notices_about(&mut self, root: BatchId) -> Result<Vec<i64>> {
        Ok(notices::table.filter(notices::root_id.eq(root.0)).select(notices::id).load(self.connection)?)
    }

    pub fn notices_about_promise(&mut self, promise: &str) -> Result<Vec<i64>> {
        Ok(notices::table.filter(notices::promise.eq(promise)).select(notices::id).load(self.connection)?)
    }

    /// Stops its escalation. Only the first acknowledgement counts.
    pub fn acknowledge_notice(&mut self, id: i64, by: &str) -> Result<()> {
        let change = (notices::acknowledged_by.eq(by), notices::acknowledged_at.eq(self.now()?.naive()));
        diesel::update(notices::table.find(id).filter(notices::acknowledged_by.is_null()))
            .set(change)
            .execute(self.connection)?;
        self.stop_escalation(id, &format!("not needed: acknowledged by {by}"))
    }
}
