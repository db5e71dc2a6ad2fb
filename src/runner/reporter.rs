//! Writes reports to standard output. Everything passes the mask here, so no caller can forget it.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use serde_json::Value;

use crate::model::report::{Body, Report};
use crate::model::secret::Mask;
use crate::model::state::Stream;

/// The fields that hold the protocol's own words and the definitions' names. A short secret must not garble them.
const UNMASKED: &[&str] = &[
    "applied",
    "pending",
    "before",
    "after",
    "type",
    "status",
    "stream",
    "sha256",
    "stored_sha256",
    "transfer",
    "receipt",
    "derived",
    "source",
    "reads",
    "targets",
];

pub struct Reporter {
    pub mask: Mask,
    sent: Mutex<u64>,
}

impl Reporter {
    pub fn new(mask: Mask) -> Self {
        Self { mask, sent: Mutex::new(0) }
    }

    /// False when nobody is listening.
    pub fn send(&self, body: Body) -> bool {
        let mut sent = self.sent.lock().unwrap_or_else(PoisonError::into_inner);
        *sent += 1;
        let Ok(mut report) = serde_json::to_value(Report { number: *sent, body }) else { return false };
        for (_, value) in
            report.as_object_mut().into_iter().flatten().filter(|(key, _)| !UNMASKED.contains(&key.as_str()))
        {
            self.hide(value);
        }
        let mut out = std::io::stdout().lock();
        out.write_all(format!("{report}\n").as_bytes()).and_then(|()| out.flush()).is_ok()
    }

    pub fn log(&self, text: impl Into<String>) {
        self.send(Body::Log { stream: Stream::Backroom, text: text.into() });
    }

    pub fn hide(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.mask.apply(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.hide(field)),
            _ => {}
        }
    }
}
