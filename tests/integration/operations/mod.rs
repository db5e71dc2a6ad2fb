//! Production: several servers, Kubernetes, backups, limits, and faults.

mod backups;
mod cluster;
mod compatibility;
mod doctor;
mod faults;
mod kubernetes;
mod limits;
mod machine;
mod servers;

use crate::support::process::Ended;
use crate::support::project::Project;

const PASSPHRASE: &str = "correct horse battery";

impl Project {
    fn backup(&self, arguments: &str) -> Ended {
        self.call_with(&format!("backup {arguments}"), PASSPHRASE, |call| call)
    }
}
