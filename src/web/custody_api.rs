//! The API's handlers for holds, archives and receipts.

use super::request::Request;
use crate::custody::archives::{self, ArchiveInFull, RecordedArchive};
use crate::custody::errands::{self, Statement};
use crate::custody::holds::{self, PlacedHold};
use crate::custody::{destruction, fixity};
use crate::model::error::Result;
use crate::repository::holds::Hold;

pub fn place_hold(request: &Request) -> Result<PlacedHold> {
    holds::place(&request.context, &request.environment()?, request.segment("name"), &request.json()?)
}

pub fn lift_hold(request: &Request) -> Result<Hold> {
    holds::lift(&request.context, &request.environment()?, request.segment("name"), None)
}

pub fn receipt(request: &Request) -> Result<Statement> {
    errands::statement(&request.context, request.batch_id()?)
}

pub fn archive(request: &Request) -> Result<ArchiveInFull> {
    archives::show(&request.context, request.id()?)
}

pub fn check(request: &Request) -> Result<RecordedArchive> {
    fixity::check(&request.context, request.id()?)
}

pub fn approve(request: &Request) -> Result<RecordedArchive> {
    destruction::approve(&request.context, request.id()?)
}

pub fn destroy(request: &Request) -> Result<RecordedArchive> {
    destruction::destroy(&request.context, request.id()?)
}
