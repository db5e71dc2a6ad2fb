//! How often each user, and each address that has not signed in, may ask.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use super::request::Request;
use crate::model::definition::settings::Limits;
use crate::model::error::{Error, Fault, Result};
use crate::model::wording::number;

const TIDY_EVERY: u32 = 10_000;

pub struct Rates {
    users: Rate,
    strangers: Rate,
}

struct Rate {
    limiter: DefaultKeyedRateLimiter<String>,
    a_minute: NonZeroU32,
    asked: AtomicU32,
}

impl Rates {
    pub fn new(limits: &Limits) -> Self {
        let [users, strangers] = [limits.requests_per_minute, limits.anonymous_requests_per_minute].map(|a_minute| {
            Rate { limiter: RateLimiter::keyed(Quota::per_minute(a_minute)), a_minute, asked: 0.into() }
        });
        Self { users, strangers }
    }

    /// For a request that the guard has seen.
    pub fn count(&self, request: &Request) -> Result<()> {
        let (rate, who) = match request.context.is_anonymous() {
            true => (&self.strangers, &request.peer),
            false => (&self.users, &request.context.actor.name),
        };
        if rate.asked.fetch_add(1, Ordering::Relaxed) % TIDY_EVERY == 0 {
            rate.limiter.retain_recent();
        }
        rate.limiter.check_key(who).map_err(|_| {
            let limit = number(rate.a_minute.get().into());
            Error::new(Fault::TooOften, format!("{who} is over the limit of {limit} requests a minute"))
        })
    }
}
