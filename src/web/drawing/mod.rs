//! The geometry of drawings. Templates turn it into SVG.

pub mod charts;
pub mod graph;
mod layers;
pub mod lineage;
pub mod timeline;
pub mod usage;
