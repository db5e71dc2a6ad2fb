//! An environment's settings, filled in for what belongs to no run.

use super::file_access::Connections;
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::connection::{Address, passwords};
use crate::model::definition::file_server::FileServer;
use crate::model::error::{Error, Result};
use crate::model::overrides::{OverrideKind, Overrides};
use crate::model::param::{Values, built_in};
use crate::model::scope::{Inputs, Level, Resolved, Scope};
use crate::model::secret::{Mask, Secret};
use crate::model::window::Window;
use crate::project::contents::Project;
use crate::secrets;
use crate::warehouse::connection::Connection;
use crate::warehouse::open::{Session, open};

pub struct Surroundings<'a> {
    pub context: &'a Context,
    pub project: &'a Project,
    pub environment: &'a str,
    pub overrides: Overrides,
    /// Every secret that has been given out.
    pub hidden: Vec<Secret>,
}

/// The connection's text, with its templates still in it.
pub fn connection_in_force<'a>(
    project: &'a Project,
    environment: &str,
    overrides: &'a Overrides,
    name: &str,
) -> Result<&'a str> {
    overrides
        .get(OverrideKind::Connection, name)
        .map_or_else(|| project.connection(environment, name), |set| Ok(&set.value))
}

impl<'a> Surroundings<'a> {
    pub fn new(context: &'a Context, project: &'a Project, environment: &'a str) -> Result<Self> {
        let overrides = context.repository.read(|db| db.overrides(environment))?;
        Ok(Self { context, project, environment, overrides, hidden: Vec::new() })
    }

    pub fn fill(&mut self, text: &str) -> Result<String> {
        self.resolve(|scope| scope.render(text))
    }

    pub fn connection(&mut self, name: &str) -> Result<String> {
        let text = connection_in_force(self.project, self.environment, &self.overrides, name)?.to_owned();
        let url = self.resolve(|scope| scope.render_connection(&text))?;
        self.hidden.extend(passwords(&url).into_iter().map(Secret::from));
        Ok(url)
    }

    /// For what needs no runner. It makes no database that is missing.
    pub fn in_warehouse<T>(
        &mut self,
        connection: &str,
        work: impl FnOnce(&mut dyn Connection, &Address) -> Result<T>,
    ) -> Result<T> {
        let address = Address::parse(&self.connection(connection)?, &self.context.folder)?;
        let session = Session { label: "backroom", timezone: self.context.zone().name(), create: false };
        let _guise = self.context.as_job_user(self.environment)?;
        open(&address, &session)
            .and_then(|mut warehouse| work(&mut *warehouse, &address))
            .map_err(|error| self.masked(error))
    }

    pub fn file_server(&mut self, name: &str) -> Result<Option<FileServer>> {
        let Some(server) = self.project.environment(self.environment)?.connections.file_servers.get(name) else {
            return Ok(None);
        };
        let (filled, hidden) = self.with_scope(|scope| scope.render_file_server(server))?;
        self.hidden.extend(hidden);
        Ok(Some(filled))
    }

    /// The environment's parameters, without those that hold a secret.
    pub fn params(&mut self) -> Result<Values> {
        let mut values = Values::new();
        for name in self
            .project
            .environment(self.environment)?
            .params
            .keys()
            .map(String::as_str)
            .chain(["environment", "project_dir"])
        {
            let plain =
                self.with_scope(|scope| scope.resolve(name)).ok().filter(|resolved| resolved.secrets.is_empty());
            values.extend(plain.map(|resolved| (name.to_owned(), resolved.param.value)));
        }
        Ok(values)
    }

    pub fn secret(&mut self, name: &str) -> Result<Secret> {
        secrets::reveal(self.context, self.environment, name).inspect(|secret| self.hidden.push(secret.clone()))
    }

    pub fn hide(&mut self, value: &str) {
        self.hidden.push(value.into());
    }

    pub fn mask(&self) -> Mask {
        Mask::new(&self.hidden)
    }

    pub fn masked(&self, error: Error) -> Error {
        Error::new(error.fault, self.mask().apply(&error.message))
    }

    fn resolve(&mut self, work: impl FnOnce(&Scope<'_>) -> Result<Resolved>) -> Result<String> {
        let Resolved { param, secrets, .. } = self.with_scope(work)?;
        self.hidden.extend(secrets.into_values());
        Ok(param.value)
    }

    fn with_scope<T>(&self, work: impl FnOnce(&Scope<'_>) -> Result<T>) -> Result<T> {
        let (none, overrides, today) = (Values::new(), self.overrides.params(), self.context.today());
        let built_in = built_in(self.environment, today, Window::of(today), BatchId(0), &self.context.folder);
        let secret = |name: &str| secrets::reveal(self.context, self.environment, name);
        let inputs =
            Inputs { built_in: &built_in, given: &none, overrides: &overrides, outputs: &none, secret: &secret };
        let levels = vec![Level { origin: String::new(), params: &self.project.environment(self.environment)?.params }];
        work(&Scope { inputs, levels })
    }
}

/// A load that cannot reach its source says so in its own description.
impl Connections for Surroundings<'_> {
    fn file_server(&mut self, name: &str) -> Result<Option<FileServer>> {
        Ok(Self::file_server(self, name).ok().flatten())
    }

    fn database(&mut self, name: &str) -> Result<Option<Secret>> {
        Ok(self.connection(name).ok().map(Secret::from))
    }
}
