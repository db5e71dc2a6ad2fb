//! Whether the actor may do something, by their roles, their token and this installation.

use super::Context;
use crate::model::error::{Error, Result};
use crate::model::listing::cell;
use crate::model::role::{Right, Role};

impl Context {
    pub fn may(&self, right: Right, environment: Option<&str>) -> bool {
        self.require(right, environment).is_ok()
    }

    pub fn require(&self, right: Right, environment: Option<&str>) -> Result<()> {
        let (actor, environment) = match right {
            // They are about the working folder, and about a log that has all environments in it.
            Right::Edit | Right::Release => (&self.actor, Some(self.settings.first_environment())),
            Right::ReadAudit => (&self.actor, None),
            _ => (&self.actor, environment),
        };
        let place = || cell(environment.map(|name| format!(" in `{name}`")));
        if !actor.holds(right, environment, environment.is_some_and(|name| self.settings.is_protected(name))) {
            let roles: Vec<String> = actor.roles_in(environment).iter().map(Role::to_string).collect();
            let noun = if roles.len() == 1 { "role" } else { "roles" };
            let roles = roles.join(" and ");
            return Err(Error::forbidden(format!(
                "{} has the {noun} {roles}, which may not {right}{}",
                actor.name,
                place()
            )));
        }
        match &actor.reach {
            Some(reach) if !reach.has_the_scope_for(right) => {
                let scope = right.scope().map_or("read".to_owned(), |scope| scope.to_string());
                Err(Error::forbidden(format!("this token lacks the scope `{scope}`, so it may not {right}")))
            }
            Some(reach) if !reach.extends_to(right, environment) => Err(Error::forbidden(format!(
                "this token is for {} only, so it may not {right}{}",
                reach.environments.join(" and "),
                place()
            ))),
            _ if matches!(right, Right::View | Right::ReadLogs | Right::OwnAccount | Right::Administer) => Ok(()),
            _ => environment.map_or(Ok(()), |name| self.ensure_hosted(name)),
        }
    }

    pub fn ensure_hosted(&self, environment: &str) -> Result<()> {
        self.settings.hosts(environment).then_some(()).ok_or_else(|| {
            Error::conflict(format!("`{environment}` is on another installation; `hosted` in backroom.toml says so"))
        })
    }
}
