//! Each notice's way along each of its routes. The pending ones are the queue.

use std::collections::HashMap;
use std::time::Duration;

use diesel::prelude::*;

use super::columns::Json;
use super::db::Db;
use super::id_lists::by_ids;
use super::schema::deliveries;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::notice::DeliveryState;

#[derive(Clone, Debug, Queryable, Selectable)]
#[diesel(table_name = deliveries)]
pub struct DeliveryRow {
    pub id: i64,
    #[diesel(column_name = notice_id)]
    pub notice: i64,
    /// A route's name, or the addresses that a support level consists of.
    pub route: String,
    pub purpose: String,
    pub level: Option<String>,
    /// Whether it is only for the case that nobody acknowledges in time.
    pub escalation: bool,
    pub state: DeliveryState,
    /// The next try. Once it is no longer pending, when that happened.
    pub due_at: Moment,
    pub tries: i32,
    /// Hashes of the addresses that have it, and are not written to again.
    pub reached: Json<Vec<String>>,
    pub remark: Option<String>,
}

pub struct NewDelivery {
    pub route: String,
    pub purpose: String,
    pub level: Option<String>,
    pub escalation: bool,
    pub delay: Duration,
}

impl NewDelivery {
    pub fn at_once(route: String, purpose: String) -> Self {
        Self { route, purpose, level: None, escalation: false, delay: Duration::ZERO }
    }
}

/// An environment, and a route there.
pub type Lane = (String, String);

const PENDING: &str = "pending";

impl Db<'_> {
    pub fn insert_delivery(&mut self, notice: i64, environment: &str, delivery: &NewDelivery) -> Result<()> {
        let row = (
            deliveries::notice_id.eq(notice),
            deliveries::environment.eq(environment),
            deliveries::route.eq(&delivery.route),
            deliveries::purpose.eq(&delivery.purpose),
            deliveries::level.eq(&delivery.level),
            deliveries::escalation.eq(delivery.escalation),
            deliveries::state.eq(PENDING),
            deliveries::due_at.eq(self.now()?.after(delivery.delay).naive()),
        );
        diesel::insert_into(deliveries::table).values(row).execute(self.connection)?;
        Ok(())
    }

    pub fn deliveries_of(&mut self, notice: i64) -> Result<Vec<DeliveryRow>> {
        Ok(self.deliveries_of_all([notice].into_iter())?.remove(&notice).unwrap_or_default())
    }

    /// By notice, each one's in order.
    pub fn deliveries_of_all(&mut self, notices: impl Iterator<Item = i64>) -> Result<HashMap<i64, Vec<DeliveryRow>>> {
        let rows: Vec<DeliveryRow> = by_ids!(self, notices, |ids| {
            let own = deliveries::table.filter(deliveries::notice_id.eq_any(ids)).order(deliveries::id);
            own.select(DeliveryRow::as_select())
        })?;
        let mut all: HashMap<i64, Vec<DeliveryRow>> = HashMap::new();
        rows.into_iter().for_each(|row| all.entry(row.notice).or_default().push(row));
        Ok(all)
    }

    pub fn lanes_with_due_deliveries(&mut self) -> Result<Vec<Lane>> {
        let due = deliveries::state.eq(PENDING).and(deliveries::due_at.le(self.now()?.naive()));
        Ok(deliveries::table
            .filter(due)
            .select((deliveries::environment, deliveries::route))
            .distinct()
            .load(self.connection)?)
    }

    /// Those that have been tried in vain, and will be tried again.
    pub fn stuck_deliveries(&mut self, environment: &str) -> Result<i64> {
        let stuck = deliveries::state
            .eq(PENDING)
            .and(deliveries::environment.eq(environment))
            .and(deliveries::remark.is_not_null());
        Ok(deliveries::table.filter(stuck).count().get_result(self.connection)?)
    }

    /// The one that has been due the longest, if it was by that time.
    pub fn next_delivery(&mut self, (environment, route): &Lane, by: Moment) -> Result<Option<DeliveryRow>> {
        let due = deliveries::state.eq(PENDING).and(deliveries::due_at.le(by.naive()));
        let in_lane = deliveries::environment.eq(environment).and(deliveries::route.eq(route));
        let query = deliveries::table.filter(due.and(in_lane)).order((deliveries::due_at, deliveries::id));
        Ok(query.select(DeliveryRow::as_select()).first(self.connection).optional()?)
    }

    /// What has been dropped meanwhile is not made pending again.
    pub fn save_delivery(&mut self, delivery: &DeliveryRow) -> Result<()> {
        let change = (
            deliveries::state.eq(delivery.state.to_string()),
            deliveries::due_at.eq(delivery.due_at.naive()),
            deliveries::tries.eq(delivery.tries),
            deliveries::reached.eq(serde_json::to_string(&delivery.reached.0)?),
            deliveries::remark.eq(&delivery.remark),
        );
        let stored = deliveries::table.find(delivery.id);
        match delivery.state {
            DeliveryState::Sent => diesel::update(stored).set(change).execute(self.connection)?,
            _ => diesel::update(stored.filter(deliveries::state.eq(PENDING))).set(change).execute(self.connection)?,
        };
        Ok(())
    }

    pub fn stop_escalation(&mut self, notice: i64, why: &str) -> Result<()> {
        let waiting = deliveries::notice_id.eq(notice).and(deliveries::escalation).and(deliveries::state.eq(PENDING));
        diesel::update(deliveries::table.filter(waiting)).set(dropped(self.now()?, why)).execute(self.connection)?;
        Ok(())
    }

    pub fn drop_pending_deliveries(&mut self, why: &str) -> Result<()> {
        let pending = deliveries::table.filter(deliveries::state.eq(PENDING));
        diesel::update(pending).set(dropped(self.now()?, why)).execute(self.connection)?;
        Ok(())
    }
}

#[diesel::dsl::auto_type(no_type_alias)]
fn dropped<'a>(at: Moment, why: &'a str) -> _ {
    let (state, at): (String, chrono::NaiveDateTime) = (DeliveryState::Dropped.to_string(), at.naive());
    (deliveries::state.eq(state), deliveries::due_at.eq(at), deliveries::remark.eq(why))
}
