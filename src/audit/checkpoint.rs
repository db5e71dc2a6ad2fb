//! A signed record of the chain, to keep where whoever holds the database cannot reach it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::verification::{Verification, verify};
use crate::context::{Action, Context};
use crate::crypto::signing::{self, AUDIT_NAMESPACE};
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::role::Right;
use crate::repository::audit::GENESIS;
use crate::secrets::keys;

const FORMAT: i64 = 1;
/// Of the hashes on the way, which narrow down where a recomputed chain begins to differ.
const MOST_MARKS: i64 = 500;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Checkpoint {
    pub format: i64,
    /// The repository's random identity.
    pub repository: String,
    /// Whose key has signed it.
    pub environment: String,
    pub at: Moment,
    pub entries: i64,
    pub head: String,
    /// Some entries' hashes, by their numbers.
    pub marks: BTreeMap<i64, String>,
    pub signer: String,
    pub signature: String,
}

pub fn create(context: &Context, environment: &str) -> Result<Checkpoint> {
    if let Some(problem) = verify(context)?.problem {
        return Err(Error::conflict(format!("no checkpoint is made of a log that has been tampered with: {problem}")));
    }
    let key = keys::signing_key(context, environment)?;
    let signer = signing::public_half(&key)?;
    context.change(
        Action { right: Right::ReadAudit, name: "audit.checkpoint", object: "audit log", environment: None },
        |change| {
            change.detail = serde_json::json!({ "signer": signer });
            Ok(())
        },
    )?;
    let mut checkpoint = context.repository.read(|db| {
        let (entries, head) = db.audit_head()?.unwrap_or_default();
        let marks = db.audit_hashes((1..entries).rev().step_by((entries / MOST_MARKS + 1) as usize))?;
        let (repository, environment) = (db.identity()?, environment.to_owned());
        Ok(Checkpoint {
            format: FORMAT,
            repository,
            environment,
            at: db.now()?,
            entries,
            head,
            marks,
            signer,
            signature: String::new(),
        })
    })?;
    checkpoint.signature = signing::sign(AUDIT_NAMESPACE, &key, checkpoint.statement().as_bytes())?;
    Ok(checkpoint)
}

/// With no `signers`, a checkpoint must be signed by the key that its environment has now.
pub fn verify_against(context: &Context, checkpoints: &[Checkpoint], signers: &[String]) -> Result<Verification> {
    let (found, mut marks) = (verify(context)?, Vec::new());
    for checkpoint in checkpoints {
        checkpoint.authenticate(context, signers)?;
        marks.extend(checkpoint.marks.iter().chain([(&checkpoint.entries, &checkpoint.head)]));
    }
    marks.sort();
    let (stored, mut sound) = (context.repository.read(|db| db.audit_hashes(marks.iter().map(|(id, _)| **id)))?, 0);
    for (&id, hash) in marks.into_iter().filter(|(id, _)| found.first_bad_entry.is_none_or(|bad| **id < bad)) {
        let (first, problem) = match stored.get(&id) {
            Some(own) if own == hash => {
                sound = id;
                continue;
            }
            None => (found.entries + 1, format!("entry {} has been removed, as a checkpoint shows", found.entries + 1)),
            Some(_) if id == sound + 1 => (
                id,
                format!("entry {id} is not the one that a checkpoint has, so the chain has been recomputed from there"),
            ),
            Some(_) => {
                (sound + 1, format!("the chain has been recomputed, from one of the entries {} to {id}", sound + 1))
            }
        };
        let head = stored.get(&sound).map_or(GENESIS.to_owned(), String::clone);
        return Ok(Verification { entries: sound, head, ..found }.broken(first, problem));
    }
    Ok(Verification { checkpoint: Some(sound).filter(|_| !checkpoints.is_empty()), ..found })
}

impl Checkpoint {
    pub fn parse(text: &str) -> Result<Self> {
        let checkpoint: Self = serde_json::from_str(text)
            .map_err(|error| Error::invalid(format!("it is not what `backroom audit checkpoint` prints: {error}")))?;
        if checkpoint.format == FORMAT {
            Ok(checkpoint)
        } else {
            Err(Error::invalid(format!("its format is {}, and this version reads {FORMAT}", checkpoint.format)))
        }
    }

    /// What is signed.
    fn statement(&self) -> String {
        let Self { format, repository, environment, at, entries, head, marks, .. } = self;
        let marks: String = marks.iter().chain([(entries, head)]).map(|(id, hash)| format!("{id} {hash}\n")).collect();
        format!("backroom audit checkpoint {format}\n{repository}\n{environment}\n{at}\n{marks}")
    }

    fn authenticate(&self, context: &Context, signers: &[String]) -> Result<()> {
        let refusal = |why: &str| {
            Err(Error::conflict(format!("the checkpoint of {} proves nothing: {why}", self.at.local(context.zone()))))
        };
        if signing::signer(AUDIT_NAMESPACE, self.signature.as_bytes(), self.statement().as_bytes()).as_ref()
            != Some(&self.signer)
        {
            return refusal("it has been altered since it was signed");
        }
        let own = context
            .settings
            .environments
            .contains(&self.environment)
            .then(|| keys::signer(context, &self.environment))
            .transpose()?
            .flatten();
        match signers {
            [] if own.as_ref() != Some(&self.signer) => {
                refusal("it is not signed by this project's key; name a key that you trust with --signers")
            }
            [_, ..] if !signers.contains(&self.signer) => refusal("it is signed by none of the keys that were given"),
            _ if context.repository.read(|db| db.identity())? != self.repository => {
                refusal("it is of another repository, or this one has been replaced")
            }
            _ => Ok(()),
        }
    }
}
