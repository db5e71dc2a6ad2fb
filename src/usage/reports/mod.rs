//! The reports. Each row says what it rests on.

pub mod advice;
pub mod dormancy;
pub mod line;
pub mod structures;
pub mod tables;
pub mod times;
pub mod volumes;
