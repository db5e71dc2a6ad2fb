//! The format of archives: BagIt 1.0 bags (RFC 8493) that hold a table's rows, and explain themselves.

pub mod bag;
pub mod columnar;
pub mod guide;
pub mod package;
pub mod reading;
mod tags;
pub mod tally;
pub mod verify;
pub mod writing;
