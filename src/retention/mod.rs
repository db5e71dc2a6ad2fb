//! Looks after what is kept and what is deleted: policies, holds, archives, and the repository's own age.

pub mod archives;
pub mod destruction;
pub mod errands;
pub mod fixity;
pub mod holds;
pub mod matrix;
pub mod places;
pub mod policies;
pub mod pruning;
pub mod refresh;
