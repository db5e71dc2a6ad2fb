//! The API's handlers for transfers and inboxes.

use super::request::Request;
use crate::model::error::{Error, Result};
use crate::transfers::history::{self, RecordedTransfer};
use crate::transfers::inbox::{self, Terms};
use crate::transfers::upload::{self, Upload};

pub fn transfer(request: &Request) -> Result<RecordedTransfer> {
    history::show(&request.context, request.id()?)
}

pub fn terms(request: &Request) -> Result<Terms> {
    inbox::terms(&request.context, &request.environment()?, request.segment("name"))
}

pub fn receive(request: &Request) -> Result<RecordedTransfer> {
    let is_a_form = request.header("content-type").is_some_and(|kind| kind.to_lowercase().starts_with("multipart/"));
    if is_a_form || request.header("content-encoding").is_some_and(|encoding| encoding != "identity") {
        return Err(Error::invalid("send the file's own bytes as the body, as `curl -T FILE` does"));
    }
    let name = request.segment("file");
    let length = request.header("content-length").and_then(|length| length.parse().ok());
    let upload =
        Upload { name, length, claims: request.filter()?, peer: &request.peer, body: request.incoming.take()? };
    upload::receive(&request.context, &request.environment()?, request.segment("name"), upload)
}
