//! Who wants to hear of which mart.

use diesel::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::db::Db;
use super::schema::subscriptions;
use crate::model::error::Result;
use crate::model::listing::Tabular;

#[derive(Clone, Debug, Queryable, Serialize, JsonSchema)]
pub struct Subscription {
    pub environment: String,
    pub mart: String,
    pub user: String,
    /// Leaves out the arrivals that were never in doubt.
    pub only_delays: bool,
}

impl Db<'_> {
    pub fn subscriptions(&mut self, environment: &str) -> Result<Vec<Subscription>> {
        let own = subscriptions::table.filter(subscriptions::environment.eq(environment));
        Ok(own.order((subscriptions::mart, subscriptions::user_name)).load(self.connection)?)
    }

    pub fn save_subscription(
        &mut self,
        Subscription { environment, mart, user, only_delays }: &Subscription,
    ) -> Result<()> {
        self.remove_subscription(environment, mart, user)?;
        let key = (
            subscriptions::environment.eq(environment),
            subscriptions::mart.eq(mart),
            subscriptions::user_name.eq(user),
        );
        diesel::insert_into(subscriptions::table)
            .values((key, subscriptions::only_delays.eq(only_delays)))
            .execute(self.connection)?;
        Ok(())
    }

    /// False if there was none.
    pub fn remove_subscription(&mut self, environment: &str, mart: &str, user: &str) -> Result<bool> {
        Ok(diesel::delete(subscriptions::table.find((environment, mart, user))).execute(self.connection)? > 0)
    }

    pub fn remove_subscriptions_of(&mut self, user: &str) -> Result<()> {
        diesel::delete(subscriptions::table.filter(subscriptions::user_name.eq(user))).execute(self.connection)?;
        Ok(())
    }
}

impl Tabular for Subscription {
    const HEADINGS: &[&str] = &["mart", "user", "only_delays"];

    fn cells(&self) -> Vec<String> {
        vec![self.mart.clone(), self.user.clone(), self.only_delays.to_string()]
    }
}
