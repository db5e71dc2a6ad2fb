//! Jobs, datasets and what ties them, the same for our own jobs and for other tools'.

pub mod name;
pub mod observation;
pub mod wiring;
