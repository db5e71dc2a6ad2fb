//! Tries an executor with an order that does nothing.

use std::time::{Duration, Instant};

use serde_json::json;

use super::executor::execute;
use super::hearing::{Listener, Wish};
use crate::context::Context;
use crate::crypto::digest::nonce;
use crate::model::error::{Error, Result};
use crate::model::order::PROTOCOL_VERSION;
use crate::model::state::Stream;
use crate::repository::attempts::Measures;
use crate::runs::executor::Executor;

const PATIENCE: Duration = Duration::from_secs(60);

struct Impatient {
    began: Instant,
    last_line: String,
}

/// Gives the runner's host.
pub fn probe(context: &Context, environment: &str, executor: Executor) -> Result<String> {
    let order = serde_json::from_value(json!({
        "version": PROTOCOL_VERSION, "batch_id": 0, "attempt": 1, "nonce": nonce(), "job": "doctor",
        "environment": environment, "business_date": context.today(), "timezone": context.zone().name(),
        "snapshot": "", "project_dir": "/", "work": { "shell": { "command": "true" } },
    }))?;
    let mut listener = Impatient { began: Instant::now(), last_line: String::new() };
    let heard = execute(&Executor { timeout: Some(PATIENCE), ..executor }, &context.folder, &order, &mut listener);
    match heard.is_done() {
        true => Ok(heard.measures.host.unwrap_or_default()),
        false if listener.began.elapsed() > PATIENCE => {
            Err(Error::unavailable(format!("no runner has answered in a minute: {}", listener.last_line)))
        }
        false => Err(Error::unavailable(heard.error())),
    }
}

impl Listener for Impatient {
    fn log(&mut self, _: Stream, text: String) {
        self.last_line = text;
    }

    fn tick(&mut self, _: &Measures) -> Wish {
        if self.began.elapsed() > PATIENCE { Wish::Stop } else { Wish::GoOn }
    }
}
