//! `param`, `override`, `watermark` and `secret`.

use serde_json::json;

use super::arguments::assignment;
use super::arguments::parameters::{Override, Param, Secret, Terms, Watermark};
use super::invocation::{Invocation, Verdict};
use super::terminal::{read_secret, table};
use crate::model::error::{Error, Result};
use crate::model::listing::Tabular;
use crate::model::overrides::{Override as Overridden, OverrideKind};
use crate::runs::overrides::{self, OverrideRequest};
use crate::runs::{parameters, watermarks};
use crate::secrets;

pub fn param(call: &Invocation, command: Param) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    match command {
        Param::List => {
            context.live_or_valid(&environment)?;
            let none = format!("No parameters. Declare them under [params] in environments/{environment}.toml.");
            call.answer_with_table(&parameters::list(&context, &environment)?, &none)
        }
        Param::Set { name, value, terms } => {
            let (name, value) = match value {
                Some(value) => (name, value),
                None => {
                    assignment(&name).map_err(|_| Error::invalid(format!("give a value: `param set {name} VALUE`")))?
                }
            };
            overriding(call, Override::Set { kind: OverrideKind::Param, name, value, terms })
        }
        Param::Unset { name } => overriding(call, Override::Unset { kind: OverrideKind::Param, name }),
    }
}

pub fn watermark(call: &Invocation, command: Watermark) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    let standing = match command {
        Watermark::Show { job } => watermarks::list(&context, &environment, job.as_deref())?,
        Watermark::Set { job, value, source, .. } => {
            watermarks::set(&context, &environment, (&job, source.as_deref()), value.as_deref())?
        }
    };
    call.answer_with_table(&standing, "No source has a `watermark`.")
}

pub fn overriding(call: &Invocation, command: Override) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    match command {
        Override::List => call.answer(&overrides::list(&context, &environment)?, |all| {
            let row = |set: &Overridden| {
                [&set.cells()[..5], &[set.expires_at.map_or("never".to_owned(), |at| at.local(context.zone()))]]
                    .concat()
            };
            if all.is_empty() {
                "Nothing is overridden.".to_owned()
            } else {
                table(&["kind", "name", "value", "reason", "set_by", "expires"], all.iter().map(row))
            }
        }),
        Override::Set { kind, name, value, terms: Terms { reason, expires } } => {
            let set = overrides::set(&context, &environment, kind, &name, &OverrideRequest { value, reason, expires })?;
            call.answer(&set, |set| {
                let until = set.expires_at.map_or("it is unset".to_owned(), |at| at.local(context.zone()));
                let scope = if kind == OverrideKind::Route { "notices that are sent" } else { "runs that start" };
                format!("`{name}` is overridden in {environment}, for {scope} from now until {until}.")
            })
        }
        Override::Unset { kind, name } => {
            overrides::remove(&context, &environment, kind, &name)?;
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

fn changed(call: &Invocation, name: &str, environment: &str, how: &str) -> Result<Verdict> {
    call.answer(&json!({ "name": name, "environment": environment }), |_| format!("`{name}` {how} in {environment}."))
}
