//! Secrets: encrypted with each environment's age key, or taken from the process's environment.

pub mod keys;

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::{Action, Context};
use crate::crypto::decrypting::decrypt;
use crate::model::error::{Error, Result};
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;
use crate::model::name::check_variable;
use crate::model::role::Right;
use crate::model::secret::{MAX_SECRET_BYTES, Secret};
use crate::model::words::words;
use crate::project::contents::Project;

/// A secret by its name. Nothing gives its value back.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SecretStatus {
    pub name: String,
    pub source: SecretSource,
    pub set_by: Option<String>,
    pub set_at: Option<Moment>,
}

words! {
    pub enum SecretSource {
        Stored,
        /// A variable in the environment of this process.
        Variable,
        /// The project needs it, and it has no value.
        Missing,
    }
}

pub fn set(context: &Context, environment: &str, name: &str, value: &Secret) -> Result<()> {
    context.require(Right::SetSecrets, Some(environment))?;
    check_variable("a secret", name)?;
    let text = value.expose();
    if text.is_empty() || text.len() > MAX_SECRET_BYTES || text.contains('\0') {
        return Err(Error::invalid(format!(
            "a secret is text of 1 byte to {} KiB, with no NUL character",
            MAX_SECRET_BYTES / 1024
        )));
    }
    let ciphertext = keys::seal(text.as_bytes(), &keys::recipient(context, environment)?)?;
    context.change(action("secret.set", name, environment), |change| {
        change.db.set_secret(environment, name, &ciphertext, &context.actor.name)
    })
}

pub fn unset(context: &Context, environment: &str, name: &str) -> Result<()> {
    context.change(action("secret.unset", name, environment), |change| {
        match change.db.remove_secret(environment, name)? {
            true => Ok(()),
            false => Err(Error::not_found(format!("`{environment}` has no stored secret `{name}`"))),
        }
    })
}

/// Those that are stored, and those that the live release or the working folder needs.
pub fn list(context: &Context, environment: &str) -> Result<Vec<SecretStatus>> {
    let mut all = BTreeMap::new();
    let needed = |project: Arc<Project>| {
        context.lately(format!("the secrets of {} in {environment}", project.snapshot.id), || {
            Ok(project.secrets_needed(environment))
        })
    };
    for name in needed(context.shown(environment)?)?.into_iter().chain(needed(context.working()?)?) {
        let source =
            if from_process(environment, &name).is_some() { SecretSource::Variable } else { SecretSource::Missing };
        all.insert(name.clone(), SecretStatus { name, source, set_by: None, set_at: None });
    }
    for row in context.repository.read(|db| db.secrets(environment))? {
        all.insert(
            row.name.clone(),
            SecretStatus {
                name: row.name,
                source: SecretSource::Stored,
                set_by: Some(row.set_by),
                set_at: Some(row.set_at),
            },
        );
    }
    Ok(all.into_values().collect())
}

/// For orders only. A stored secret wins over a variable, so that a stray variable cannot replace it.
pub fn reveal(context: &Context, environment: &str, name: &str) -> Result<Secret> {
    let stored = context.repository.read(|db| db.secrets(environment))?.into_iter().find(|row| row.name == name);
    let Some(stored) = stored else {
        return from_process(environment, name).ok_or_else(|| {
            let [_, variable] = variables(environment, name);
            Error::invalid(format!("the secret `{name}` has no value in `{environment}`; run `backroom secret set {name} --env {environment}`, or set {variable}"))
        });
    };
    let clear = keys::own(context, environment).and_then(|ring| decrypt(stored.ciphertext.as_bytes(), &ring));
    let clear = clear
        .map_err(|error| error.within(format!("cannot decrypt the secret `{name}` with the key of `{environment}`")))?;
    Ok(String::from_utf8_lossy(&clear).into())
}

fn variables(environment: &str, name: &str) -> [String; 2] {
    [format!("{environment}__{name}"), name.to_owned()]
        .map(|ending| format!("BACKROOM_SECRET_{}", ending.to_uppercase().replace(['-', '.'], "_")))
}

fn from_process(environment: &str, name: &str) -> Option<Secret> {
    // Under a name such as `prod__password`, the general variable would be another environment's own.
    variables(environment, name)
        .iter()
        .take(if name.contains("__") { 1 } else { 2 })
        .find_map(|variable| std::env::var(variable).ok().filter(|value| !value.is_empty()))
        .map(Secret::from)
}

fn action<'a>(name: &'a str, secret: &'a str, environment: &'a str) -> Action<'a> {
    Action { right: Right::SetSecrets, name, object: secret, environment: Some(environment) }
}

impl Tabular for SecretStatus {
    const HEADINGS: &[&str] = &["name", "source", "set_by", "set_at"];

    fn cells(&self) -> Vec<String> {
        vec![self.name.clone(), self.source.to_string(), cell(self.set_by.as_ref()), cell(self.set_at)]
    }
}
