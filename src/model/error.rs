//! The one error type. It says whose fault it is, names the thing and, where it can, what to do.

use std::fmt::{self, Display};
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Fault {
    Invalid,
    NotFound,
    Unauthenticated,
    Forbidden,
    Conflict,
    TooLarge,
    TooOften,
    Unavailable,
    Internal,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub fault: Fault,
    pub message: String,
    /// The same with no value from a user's data in it, where that is known.
    pub discreet: Option<String>,
}

impl Error {
    pub fn new(fault: Fault, message: impl Display) -> Self {
        Self { fault, message: message.to_string(), discreet: None }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(Fault::Invalid, message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new(Fault::NotFound, message)
    }

    pub fn unauthenticated(message: impl Display) -> Self {
        Self::new(Fault::Unauthenticated, message)
    }

    pub fn forbidden(message: impl Display) -> Self {
        Self::new(Fault::Forbidden, message)
    }

    pub fn conflict(message: impl Display) -> Self {
        Self::new(Fault::Conflict, message)
    }

    pub fn unavailable(message: impl Display) -> Self {
        Self::new(Fault::Unavailable, message)
    }

    pub fn internal(message: impl Display) -> Self {
        Self::new(Fault::Internal, message)
    }

    /// Whether it says no to somebody, and so belongs in the audit log.
    pub fn is_refusal(&self) -> bool {
        matches!(self.fault, Fault::Forbidden | Fault::Unauthenticated)
    }

    /// For `map_err`: "cannot {verb} {path}: {cause}".
    pub fn file<E: Display>(verb: &str, path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::unavailable(format!("cannot {verb} {}: {cause}", path.display()))
    }

    /// Puts the place where it happened in front of the message.
    pub fn within(self, place: impl Display) -> Self {
        let discreet = self.discreet.map(|discreet| format!("{place}: {discreet}"));
        Self { discreet, ..Self::new(self.fault, format!("{place}: {}", self.message)) }
    }

    /// Gives it the words to use where the data is confidential.
    pub fn or_discreetly(self, words: impl Display) -> Self {
        Self { discreet: Some(words.to_string()), ..self }
    }

    /// Vouches that the message holds no value from the data.
    pub fn quoting_nothing(self) -> Self {
        Self { discreet: Some(self.message.clone()), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(error)
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::invalid(error)
    }
}
