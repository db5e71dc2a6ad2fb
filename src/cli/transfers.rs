//! `transfer`, `inbox`, `send` and `key`.

use std::fs::File;
use std::io::Read;

use chrono_tz::Tz;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use super::arguments::transfers::{Inbox, Key, Send, Transfer};
use super::invocation::{Invocation, Verdict};
use super::terminal::{note, read_secret, table};
use crate::crypto::signing;
use crate::model::error::{Error, Result};
use crate::model::file_transfer::TransferState;
use crate::model::listing::cell;
use crate::model::wording::{bytes, count, duration, number};
use crate::secrets::keys;
use crate::transfers::history::{self, RecordedTransfer, TransferFilter};
use crate::transfers::inbox;
use crate::transfers::send::{self, Parcel};

pub fn transfer(call: &Invocation, command: Transfer) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    match command {
        Transfer::List { batch_id, options } => {
            let all = call.gather(options, |paging| {
                history::list(&context, &environment, &TransferFilter { batch_id }, paging)
            })?;
            let row = |one: &RecordedTransfer| {
                let file = &one.file;
                vec![
                    one.id.to_string(),
                    file.state.to_string(),
                    file.started_at.local(context.zone()),
                    one.maker(),
                    file.from.name.clone(),
                    file.to.name.clone(),
                    bytes(file.to.bytes),
                ]
            };
            call.answer(&all[..], |all| match all {
                [] => format!("No transfer is found in {environment}."),
                _ => table(&["id", "state", "started", "by", "from", "to", "size"], all.iter().map(row)),
            })
        }
        Transfer::Show { id } => {
            call.answer(&history::show(&context, id)?, |transfer| in_full(transfer, context.zone()))
        }
    }
}

pub fn inbox(call: &Invocation, command: Inbox) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    match command {
        Inbox::List => call.answer_with_table(
            &inbox::list(&context, &environment)?,
            &format!("No inboxes. Add [inboxes.NAME] to environments/{environment}.toml."),
        ),
        Inbox::Token { name } => {
            let (id, token, inbox) = inbox::create_token(&context, &environment, &name)?;
            note(format!("The token {id} cannot be shown again. It may only write to {}", inbox.url));
            call.answer(&json!({ "id": id, "inbox": name, "url": inbox.url, "token": token.expose() }), |_| {
                token.expose().to_owned()
            })
        }
    }
}

pub fn send(call: &Invocation, Send { file, url, recipient, ca_file }: Send) -> Result<Verdict> {
    let token = std::env::var("BACKROOM_TOKEN").ok().filter(|token| !token.trim().is_empty());
    let token = token.ok_or_else(|| {
        Error::invalid("set BACKROOM_TOKEN to the inbox's token, which `backroom inbox token NAME` makes")
    })?;
    let (content, name, size): (Box<dyn Read + std::marker::Send>, _, _) = match file.to_str() {
        Some("-") => (Box::new(std::io::stdin()), "".into(), None),
        _ => {
            let opened = File::open(&file).map_err(Error::file("read", &file))?;
            let size = opened.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
            (Box::new(opened), file.file_name().unwrap_or_default().to_string_lossy(), size)
        }
    };
    let style = ProgressStyle::with_template("[{bar:30}] {bytes}, {bytes_per_sec}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = size
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style.progress_chars("=> "))
        .with_finish(ProgressFinish::AndClear);
    let parcel = Parcel {
        content,
        name: &name,
        bytes: size,
        url: &url,
        token: token.into(),
        recipient: recipient.as_deref(),
        ca_file: ca_file.as_deref(),
    };
    let record = send::send(parcel, move |sent| bar.set_position(sent))?;
    call.answer(&record, |record| {
        let (file, text) = (&record["from"], |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned());
        let remark = cell(record["note"].as_str().map(|note| format!("\nNothing new: {note}.")));
        format!(
            "Sent {} ({}) as transfer {}.\nSHA-256 {}{remark}",
            text(&file["name"]),
            bytes(file["bytes"].as_i64().unwrap_or(0)),
            record["id"],
            text(&file["sha256"])
        )
    })
}

pub fn key(call: &Invocation, command: Key) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    match command {
        Key::Show => {
            let recipient = keys::recipient(&context, &environment)?;
            call.answer(&json!({ "recipient": recipient, "environment": environment }), |_| recipient.clone())
        }
        Key::Signer => {
            let signer = signing::public_half(&keys::signing_key(&context, &environment)?)?;
            call.answer(
                &json!({ "signer": signer, "principal": signing::PRINCIPAL, "namespace": signing::NAMESPACE }),
                |_| format!("{} {signer}", signing::PRINCIPAL),
            )
        }
        Key::List => call.answer_with_table(&keys::list(&context, &environment)?, ""),
        Key::Rotate => call.answer(&keys::rotate(&context, &environment)?, |rotation| {
            format!(
                "The key of {environment} is now {}.\nIt has {}. Old files still open. Back up .backroom/keys/ anew.",
                rotation.recipient,
                count(rotation.secrets as i64, "secret")
            )
        }),
        Key::Import => {
            let recipients = keys::import(&context, &environment, &read_secret("The age identity: ")?)?;
            call.answer(&json!({ "recipients": recipients, "environment": environment }), |_| {
                format!("{environment} now opens files for {}.", recipients.join(" and "))
            })
        }
    }
}

fn in_full(transfer: &RecordedTransfer, zone: Tz) -> String {
    let file = &transfer.file;
    let took = cell(transfer.duration().map(|took| format!(", and took {}", duration(took))));
    let treatment = (file.state == TransferState::Succeeded).then(|| format!(", {}", file.treatment()));
    let mut lines = vec![
        format!("Transfer {} by {}: {}{}.", transfer.id, transfer.maker(), file.state, cell(treatment)),
        format!("Started at {}{took}.", file.started_at.local(zone)),
    ];
    lines.extend(transfer.inbox.is_some().then(|| format!("Sent by {}.", transfer.by)));
    for (label, end) in [("From", &file.from), ("To", &file.to)] {
        lines.push(format!(
            "{label} {} ({} bytes{}){}",
            end.name,
            number(end.bytes),
            if transfer.is_running() { " so far" } else { "" },
            cell(end.sha256.as_ref().map(|sha256| format!("\n  SHA-256 {sha256}")))
        ));
    }
    lines.extend((file.resumed_at_bytes > 0).then(|| format!("Resumed after {} bytes", number(file.resumed_at_bytes))));
    lines.extend(file.recipients.iter().map(|recipient| format!("Encrypted to {recipient}")));
    lines.extend(file.note.iter().chain(&file.error).cloned());
    lines.join("\n")
}
