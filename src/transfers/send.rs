//! Sends a file to an inbox, encrypting it on the way out. It needs no project.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use url::Url;

use super::inbox::{ROUTE, Terms, too_large};
use crate::crypto::encrypting::Encrypting;
use crate::crypto::recipients::Recipients;
use crate::files::meter::Meter;
use crate::files::store::operations::Stream;
use crate::files::store::web_client::{Answer, Client, is_loopback, text_of};
use crate::files::wrapping::{copy_all, refuse_if_encrypted};
use crate::model::conversion::Wrapping;
use crate::model::error::{Error, Fault, Result};
use crate::model::file_address::check_file_name;
use crate::model::secret::{Secret, url_encoded};
use crate::model::wording::excerpt;

/// After the last byte, the server reads back what it has stored.
const TIMEOUT: Duration = Duration::from_secs(600);

pub struct Parcel<'a> {
    pub content: Stream,
    pub name: &'a str,
    pub bytes: Option<u64>,
    pub url: &'a str,
    pub token: Secret,
    /// Without it, the inbox is asked for its key.
    pub recipient: Option<&'a str>,
    pub ca_file: Option<&'a Path>,
}

/// Gives the inbox's record of the transfer.
pub fn send(parcel: Parcel<'_>, mut progress: impl FnMut(u64)) -> Result<Value> {
    let (inbox, named) = inbox_in(parcel.url)?;
    let name = named.as_deref().unwrap_or(parcel.name);
    if name.is_empty() {
        return Err(Error::invalid("the file needs a name: add /NAME to the URL"));
    }
    check_file_name(name)?;
    if inbox.scheme() == "http" && !is_loopback(&inbox) && parcel.recipient.is_none() {
        return Err(Error::invalid(
            "over plain HTTP, anybody on the way could answer with their own key; use https://, or give --recipient",
        ));
    }
    let client =
        Client::new(&inbox, parcel.ca_file, TIMEOUT, Some(format!("Bearer {}", parcel.token.expose().trim()).into()))?;
    let unreachable = |error: Error| error.within(format!("cannot reach {}", inbox.origin().ascii_serialization()));
    let terms: Terms =
        serde_json::from_value(understood(client.get(&inbox).map_err(unreachable)?)?).map_err(|_| not_an_inbox())?;
    if let Some(busy) = terms.busy {
        return Err(Error::new(Fault::TooOften, busy));
    }
    let is_encrypted = Wrapping::of(parcel.name).0.is_encrypted;
    if !is_encrypted && parcel.bytes > Some(terms.max_bytes as u64) {
        return Err(too_large(terms.max_bytes));
    }
    let recipients = Recipients::parse(&[parcel.recipient.unwrap_or(&terms.recipient)], None)?;
    let ending = if Wrapping::of(name).0.is_encrypted { "" } else { ".age" };
    let url = Url::parse(&format!(
        "{}/{}{ending}?{}",
        &inbox[..url::Position::AfterPath],
        url_encoded(name),
        inbox.query().unwrap_or_default()
    ))
    .map_err(Error::invalid)?;

    let (read, own_name) = (Meter::default(), parcel.name);
    let content = read.reading(if is_encrypted {
        parcel.content
    } else {
        refuse_if_encrypted(parcel.content).map_err(|error| error.within(format!("cannot read {own_name}")))?
    });
    let (mut upload, report) = (client.put(&url)?, || progress(read.bytes() as u64));
    let blame = (
        |error: Error| error.within(format!("cannot read {own_name}")),
        |error: Error| error.within("the upload has failed"),
    );
    if is_encrypted {
        copy_all(content, &mut upload, &blame, report)?;
    } else {
        let mut encrypting = Encrypting::new(&mut upload, &recipients, false)?;
        copy_all(content, &mut encrypting, &blame, report)?;
        encrypting.finish().map_err(Error::unavailable).map_err(blame.1)?;
    }
    let record = understood(upload.answer()?)?;
    if !is_encrypted && record["from"]["sha256"] != read.sha256() {
        return Err(Error::unavailable("the inbox has recorded another hash than that of what was sent"));
    }
    Ok(record)
}

/// The inbox's own URL, and the file's name if the URL goes on to one.
fn inbox_in(text: &str) -> Result<(Url, Option<String>)> {
    let mut url = Url::parse(text.trim())
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()))
        .ok_or_else(not_an_inbox)?;
    let path = url.path().to_owned();
    let (start, rest) = path.split_once(ROUTE).filter(|(_, rest)| !rest.is_empty()).ok_or_else(not_an_inbox)?;
    let (inbox, file) = rest.split_once('/').unwrap_or((rest, ""));
    url.set_path(&format!("{start}{ROUTE}{inbox}"));
    Ok((url, (!file.is_empty()).then(|| percent_encoding::percent_decode_str(file).decode_utf8_lossy().into_owned())))
}

fn understood(answer: Answer) -> Result<Value> {
    let (status, text) = (answer.status(), text_of(answer)?);
    match serde_json::from_str::<Value>(&text) {
        Ok(json) if status.is_success() => Ok(json),
        Ok(ref json) if let Some(why) = json["error"].as_str() => {
            Err(Error::conflict(format!("the inbox refuses: {why}")))
        }
        _ => Err(Error::unavailable(format!(
            "the server answered {status}, and not as an inbox does: {}",
            excerpt(text.trim())
        ))),
    }
}

fn not_an_inbox() -> Error {
    Error::invalid(format!(
        "the URL is not an inbox's, such as https://etl.example.com{ROUTE}NAME; `backroom inbox list` shows them"
    ))
}
