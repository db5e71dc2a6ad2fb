//! `param`, `secret` and `key`.

use serde_json::json;

use super::arguments::{Key, Param, Secret, assignment};
use super::invocation::{Invocation, Verdict};
use super::terminal::read_secret;
use crate::model::error::{Error, Result};
use crate::runs::parameters::{self, OverrideRequest};
use crate::secrets;

pub fn param(call: &Invocation, command: Param) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    match command {
        Param::List => {
            context.working()?.ensure_valid()?;
            let none = format!("No parameters. Declare them under [params] in environments/{environment}.toml.");
            call.answer_with_table(&parameters::list(&context, &environment)?, &none)
        }
        Param::Set { name, value, reason } => {
            let (name, value) = match value {
                Some(value) => (name, value),
                None => {
                    assignment(&name).map_err(|_| Error::invalid(format!("give a value: `param set {name} VALUE`")))?
                }
            };
            parameters::set_override(&context, &environment, &name, &OverrideRequest { value: value.clone(), reason })?;
            call.answer(&json!({ "name": name, "value": value, "environment": environment }), |_| {
                format!("`{name}` is overridden in {environment}, for runs that start from now on.")
            })
        }
        Param::Unset { name } => {
            parameters::remove_override(&context, &environment, &name)?;
            changed(call, &name, &environment, "has its declared value again")
        }
    }
}

pub fn secret(call: &Invocation, command: Secret) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    match command {
        Secret::List => {
            call.answer_with_table(&secrets::list(&context, &environment)?, "No secrets are stored or needed.")
        }
        Secret::Set { name } => {
            secrets::set(&context, &environment, &name, &read_secret(&format!("The value of {name}: "))?)?;
            changed(call, &name, &environment, "is stored, encrypted,")
        }
        Secret::Unset { name } => {
            secrets::unset(&context, &environment, &name)?;
            changed(call, &name, &environment, "is no longer stored")
        }
    }
}

pub fn key(call: &Invocation, Key::Show: Key) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    let recipient = secrets::recipient(&context, &environment)?;
    call.answer(&json!({ "recipient": recipient, "environment": environment }), |_| recipient.clone())
}

fn changed(call: &Invocation, name: &str, environment: &str, how: &str) -> Result<Verdict> {
    call.answer(&json!({ "name": name, "environment": environment }), |_| format!("`{name}` {how} in {environment}."))
}
