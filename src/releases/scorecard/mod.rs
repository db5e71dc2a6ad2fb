//! The RAM scorecard: Reliability, Availability and Manageability. No evidence is a failure.

mod availability;
pub mod card;
pub mod live;
mod manageability;
pub(super) mod of_release;
mod reliability;
mod subject;
