//! Runs an attempt as a Kubernetes Job.
//!
//! The order goes to the pod's standard input, and the reports come back through its log. So a runner needs no way to
//! a server, and goes on while there is none.

mod attending;
mod cluster;
mod following;
mod standing;

pub use attending::{attend, remove};
