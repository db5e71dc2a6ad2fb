//! What the record of runs says about jobs: how they perform, what is unusual, and what decides a batch's length.

pub mod critical_path;
pub mod disks;
pub mod measures;
pub mod precedents;
pub mod scene;
pub mod unusual;
