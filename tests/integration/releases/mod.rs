//! Releases: making them, their documents and scorecards, approval, DDL and promotion.

mod approval;
mod creating;
mod ddl;
mod documents;
mod promotion;
mod scorecards;
