//! The files of `static/`, compiled in.

use actix_web::http::{StatusCode, header};
use rust_embed::Embed;

use super::reply::Reply;
use super::request::Request;
use crate::model::error::{Error, Result};

#[derive(Embed)]
#[folder = "static/"]
struct Assets;

pub fn serve(request: &Request) -> Result<Reply> {
    let file = Assets::get(request.segment("file")).ok_or_else(|| Error::not_found("there is no such file"))?;
    let version = format!("\"{}\"", hex::encode(file.metadata.sha256_hash()));
    let reply = match request.header("if-none-match") == Some(&version) {
        true => Reply::bytes(file.metadata.mimetype(), "").with_status(StatusCode::NOT_MODIFIED),
        false => Reply::bytes(file.metadata.mimetype(), file.data),
    };
    Ok(reply.with_header(header::ETAG, version).with_header(header::CACHE_CONTROL, "no-cache"))
}
