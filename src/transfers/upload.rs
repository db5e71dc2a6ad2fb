//! Takes a file into an inbox.
//!
//! One that comes encrypted is opened in memory and encrypted anew, like any other. So whatever is stored is whole and
//! opens with the environment's key, and no sender can get clear text onto the disk by giving it a name in `.age`.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use chrono::Utc;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::history::RecordedTransfer;
use super::inbox::{OpenInbox, too_large};
use crate::context::{Action, Context};
use crate::crypto::digest::nonce;
use crate::crypto::recipients::Recipients;
use crate::files::file_path::{FilePath, Locator};
use crate::files::meter::Meter;
use crate::files::pending::{PendingFile, clear_leftovers};
use crate::files::store::operations::Stream;
use crate::files::wrapping::{pour, put_on, refuse_if_encrypted, take_off};
use crate::model::conversion::Wrapping;
use crate::model::definition::transfer::{OWN_KEY, Verify};
use crate::model::error::{Error, Fault, Result};
use crate::model::file_address::{FileAddress, check_file_name, has_wildcard};
use crate::model::file_transfer::{FileTransfer, TransferState};
use crate::model::role::Right;
use crate::repository::transfers::{NewTransfer, TransferRow};
use crate::runs::surroundings::Surroundings;
use crate::secrets::keys;

const PROGRESS_EVERY: Duration = Duration::from_secs(1);
/// The same file within this time is a sender that has not heard the answer, and not the next delivery.
const REPEAT_WITHIN: Duration = Duration::from_secs(3600);

pub struct Upload<'a> {
    pub name: &'a str,
    /// As the sender has announced it.
    pub length: Option<i64>,
    pub claims: Claims,
    /// The sender's network address.
    pub peer: &'a str,
    pub body: Stream,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Claims {
    /// The SHA-256 of the file's clear content. A file with another is refused.
    pub sha256: Option<String>,
}

struct Reception<'a> {
    context: &'a Context,
    inbox: &'a OpenInbox,
    id: i64,
    transfer: FileTransfer,
}

/// The stream's error, in place of any byte past the limit.
struct Limited(Stream, i64, i64);

pub fn receive(context: &Context, environment: &str, inbox: &str, upload: Upload<'_>) -> Result<RecordedTransfer> {
    let inbox = &OpenInbox::find(context, environment, inbox)?;
    if upload.name.is_empty() {
        return Err(Error::invalid(
            "the file needs a name: add it to the URL, or end that with a slash so that `curl -T` does",
        ));
    }
    check_file_name(upload.name)?;
    if upload.name.starts_with(['.', '~']) || has_wildcard(upload.name) {
        return Err(Error::invalid(
            "for the sake of patterns, a file's name cannot start with `.` or `~`, or hold `*` or `?`",
        ));
    }
    let (is_encrypted, max_bytes) = (Wrapping::of(upload.name).0.is_encrypted, inbox.settings.max_bytes());
    // Armour makes an encrypted file a good third longer than its content.
    let allowance = if is_encrypted { max_bytes / 2 + (64 << 10) } else { 0 };
    if upload.length > Some(max_bytes.saturating_add(allowance)) {
        return Err(too_large(max_bytes));
    }
    if let Some(busy) = context.repository.read(|db| inbox.why_busy(db))? {
        return Err(busy);
    }
    let name = if is_encrypted { &upload.name[..upload.name.len() - ".age".len()] } else { upload.name };
    let mut surroundings = Surroundings::new(context, &inbox.project, &inbox.environment)?;
    let (target, recipients) =
        destination(&mut surroundings, inbox, name).map_err(|error| surroundings.masked(error))?;
    let transfer = FileTransfer {
        bytes_to_read: upload.length,
        decrypted: is_encrypted,
        recipients: recipients.0.clone(),
        ..FileTransfer::begin(name, surroundings.mask().apply(&target.to_string()), Utc::now().into())
    };
    let carrier = format!("{} from {}", context.actor.name, upload.peer);
    let id = context.repository.write(|db| {
        inbox.why_busy(db)?.map_or(Ok(()), Err)?;
        if inbox.running(db)?.contains(&transfer.to.name) {
            return Err(Error::conflict(format!("{name} is being sent by somebody else")));
        }
        db.insert_transfer(
            &NewTransfer { environment: &inbox.environment, run: None, inbox: Some(&inbox.name), carrier: &carrier },
            &transfer,
        )
    })?;
    let mut reception = Reception { context, inbox, id, transfer };
    let outcome = reception.store(upload, &target, &recipients).map_err(|error| surroundings.masked(error));
    reception.conclude(outcome)
}

fn destination(surroundings: &mut Surroundings<'_>, inbox: &OpenInbox, name: &str) -> Result<(FilePath, Recipients)> {
    let (context, folder) = (surroundings.context, surroundings.fill(&inbox.settings.to)?);
    let mut servers = BTreeMap::new();
    if let Some(connection) = FileAddress::parse(&folder).connection() {
        servers.extend(surroundings.file_server(connection)?.map(|server| (connection.to_owned(), server)));
    }
    let named = inbox.settings.recipients.iter().map(|text| surroundings.fill(text));
    let all = [Ok(OWN_KEY.to_owned())].into_iter().chain(named).collect::<Result<Vec<_>>>()?;
    let recipients = Recipients::parse(&all, Some(&keys::recipient(context, &inbox.environment)?))?;
    Ok((Locator::new(&servers, &context.folder).locate(&folder)?.file(&format!("{name}.age"))?, recipients))
}

impl Reception<'_> {
    fn store(&mut self, upload: Upload<'_>, target: &FilePath, recipients: &Recipients) -> Result<()> {
        let _guise = self.context.as_job_user(&self.inbox.environment)?;
        let (read, mut pending) = (Meter::default(), PendingFile::new(target, &nonce(), Verify::Hash, None)?);
        let (written, (alive, ended)) = (pending.meter.clone(), mpsc::channel::<()>());
        let (context, id, mut shown) = (self.context, self.id, self.transfer.clone());
        std::thread::scope(|scope| {
            let (read, written) = (&read, &written);
            // By the clock, so that a slow upload keeps its place and its name.
            scope.spawn(move || {
                while ended.recv_timeout(PROGRESS_EVERY) == Err(RecvTimeoutError::Timeout) {
                    (shown.from.bytes, shown.to.bytes) = (read.bytes(), written.bytes());
                    let _ = context.repository.write(|db| db.update_transfer(id, &shown));
                }
            });
            let _alive = alive;
            self.take_in(upload, read, &mut pending, recipients)
        })?;
        self.transfer.from.sha256 = Some(read.sha256());
        if let Some(earlier) = self.repeated(target)? {
            (self.transfer.to.bytes, self.transfer.note) =
                (0, Some(format!("the inbox has had this very file in transfer {earlier}")));
            return Ok(());
        }
        // Should the server stop between the next two steps, the sender's retry is then known for what it is.
        self.transfer.to.sha256 = Some(written.sha256());
        context.repository.write(|db| db.update_transfer(id, &self.transfer))?;
        pending.put_in_place().inspect_err(|_| self.transfer.to.sha256 = None)?;
        clear_leftovers(std::slice::from_ref(target));
        Ok(())
    }

    fn take_in(
        &mut self,
        upload: Upload<'_>,
        read: &Meter,
        pending: &mut PendingFile,
        recipients: &Recipients,
    ) -> Result<()> {
        let Self { context, inbox, transfer, .. } = self;
        let senders_fault =
            |error: Error| if error.fault == Fault::Unavailable { Error::invalid(error) } else { error };
        let (wrapping, keyring) =
            (Wrapping { is_encrypted: transfer.decrypted, compression: None }, keys::all(context, &inbox.environment)?);
        let content = take_off(wrapping, upload.body, &keyring).and_then(refuse_if_encrypted).map_err(senders_fault)?;
        let sink = put_on(None, recipients, false, pending.sink()?)?;
        let poured = pour(
            read.reading(Limited(content, 0, inbox.settings.max_bytes())),
            sink,
            (senders_fault, pending.target.failure("write")),
            || {},
        );
        (transfer.from.bytes, transfer.to.bytes) = (read.bytes(), pending.meter.bytes());
        poured?;
        if upload.claims.sha256.is_some_and(|claimed| !claimed.trim().eq_ignore_ascii_case(&read.sha256())) {
            return Err(Error::invalid(format!(
                "what has arrived has the SHA-256 {}, and not the one that was given",
                read.sha256()
            )));
        }
        pending.is_intact()?.then_some(()).ok_or_else(|| pending.damaged())
    }

    /// The earlier transfer of the same file, which must not start a batch again. An error if the name is another's.
    fn repeated(&self, target: &FilePath) -> Result<Option<i64>> {
        let Self { context, inbox, transfer, .. } = self;
        let (there, earlier) =
            (target.entry()?, context.repository.read(|db| db.upload_to(&inbox.environment, &transfer.to.name))?);
        let is_repeated = |earlier: &TransferRow| {
            let file = &earlier.content.0;
            let is_there = there.as_ref().is_some_and(|entry| entry.bytes == Some(file.to.bytes as u64));
            let is_recent = transfer.started_at.since(earlier.heard_at) < REPEAT_WITHIN;
            let has_arrived = is_there || (there.is_none() && file.state == TransferState::Succeeded);
            file.from.sha256 == transfer.from.sha256
                && has_arrived
                && (is_recent || (is_there && !inbox.settings.replace))
        };
        match earlier.filter(is_repeated) {
            None if there.is_some() && !inbox.settings.replace => Err(Error::conflict(format!(
                "the inbox has a different {} already; send it under another name",
                transfer.from.name
            ))),
            earlier => Ok(earlier.map(|earlier| earlier.id)),
        }
    }

    fn conclude(mut self, outcome: Result<()>) -> Result<RecordedTransfer> {
        let Self { context, inbox, id, .. } = self;
        self.transfer.end(Utc::now().into(), outcome.as_ref().err().map(|error| error.message.clone()));
        if let Err(error) = outcome {
            return context.repository.write(|db| db.update_transfer(id, &self.transfer)).and(Err(error));
        }
        // Opening the inbox has checked the right.
        context.change(
            Action {
                right: Right::View,
                name: "inbox.receive",
                object: &inbox.name,
                environment: Some(&inbox.environment),
            },
            |change| {
                change.detail =
                    json!({ "transfer": id, "file": self.transfer.from.name, "sha256": self.transfer.from.sha256 });
                change.db.update_transfer(id, &self.transfer)?;
                Ok(RecordedTransfer::shown_to(context, change.db.transfer(id)?))
            },
        )
    }
}

impl Read for Limited {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(stream, so_far, limit) = self;
        let length = stream.read(buffer)?;
        *so_far += length as i64;
        if so_far > limit { Err(io::Error::other(too_large(*limit))) } else { Ok(length) }
    }
}
