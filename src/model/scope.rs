//! Resolves a job's parameters through the levels that can set them.
//!
//! A declared value may refer to other parameters. When it refers to its own name it gets the value of the
//! next level down, so a step can say `region = "{{ region }}-north"`.

use std::collections::{BTreeMap, BTreeSet};

use super::connection::passwords;
use super::definition::file_server::{CREDENTIALS, FileServer};
use super::definition::signal::SIGNAL_PARAM;
use super::error::{Error, Result};
use super::file_address::{FileAddress, Host};
use super::param::{Param, ParamType, Params, Values};
use super::secret::{Secret, url_encoded};
use super::template;

/// The origins of the values that no definition gives.
pub const SET_BY_HAND: [&str; 2] = ["given at the start", "override"];

/// The `[params]` of one level, with words for where they are.
pub struct Level<'a> {
    pub origin: String,
    pub params: &'a Params,
}

/// What is set from outside the definitions.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub built_in: &'a Params,
    pub given: &'a Values,
    pub overrides: &'a Values,
    pub outputs: &'a Values,
    pub secret: &'a dyn Fn(&str) -> Result<Secret>,
}

pub struct Scope<'a> {
    pub inputs: Inputs<'a>,
    /// The strongest first.
    pub levels: Vec<Level<'a>>,
}

#[derive(Clone)]
pub struct Resolved {
    pub param: Param,
    /// The value with each secret left as `{{ secret.name }}`.
    pub shown: String,
    pub origin: String,
    pub secrets: BTreeMap<String, Secret>,
}

impl Resolved {
    fn plain(param: Param, origin: &str) -> Self {
        Self { shown: param.value.clone(), param, origin: origin.to_owned(), secrets: BTreeMap::new() }
    }
}

/// The declarations being expanded, as a name and the index of its level.
type Trail<'a> = Vec<(&'a str, usize)>;

impl Scope<'_> {
    /// Every name that has a value here. `--param` and overrides change values, but bring no name into scope.
    pub fn names(&self) -> BTreeSet<&str> {
        let declared = self.levels.iter().flat_map(|level| level.params.keys());
        declared.chain(self.inputs.built_in.keys()).chain(self.inputs.outputs.keys()).map(String::as_str).collect()
    }

    pub fn resolve(&self, name: &str) -> Result<Resolved> {
        self.resolve_along(name, &Trail::new())
    }

    pub fn render(&self, text: &str) -> Result<Resolved> {
        self.expand(text, &Trail::new(), str::to_owned)
    }

    /// Inside a URL, a secret is percent-encoded, so a password may hold any character.
    pub fn render_connection(&self, text: &str) -> Result<Resolved> {
        let in_url = super::connection::is_postgres(text);
        self.expand(text, &Trail::new(), if in_url { url_encoded } else { str::to_owned })
    }

    /// A secret before the `@` of a URL is percent-encoded. In a path it is as it is.
    pub fn render_file_address(&self, text: &str) -> Result<Resolved> {
        let has_login = matches!(FileAddress::parse(text).host, Host::Url(origin) if origin.contains('@') && origin.contains("secret."));
        self.expand(text, &Trail::new(), if has_login { url_encoded } else { str::to_owned })
    }

    /// Also gives the values that must not be seen.
    pub fn render_file_server(&self, server: &FileServer) -> Result<(FileServer, Vec<Secret>)> {
        let mut hidden = Vec::new();
        let filled = server.filled(|key, text| {
            let Resolved { param, secrets, .. } = self.render_file_address(text)?;
            hidden.extend(secrets.into_values().chain(passwords(&param.value).into_iter().map(Secret::from)));
            hidden.extend(CREDENTIALS.contains(&key).then(|| param.value.as_str().into()));
            Ok(param.value)
        })?;
        Ok((filled, hidden))
    }

    fn resolve_along(&self, name: &str, trail: &Trail<'_>) -> Result<Resolved> {
        if let Some(param) = self.inputs.built_in.get(name) {
            return Ok(Resolved::plain(param.clone(), "built in"));
        }
        let first_level = trail.iter().rfind(|(open, _)| *open == name).map_or(0, |(_, level)| level + 1);
        let mut levels = self.levels.iter().enumerate().skip(first_level);
        let declared = levels.find_map(|(index, level)| Some((index, level, level.params.get(name)?)));

        let Inputs { given, overrides, outputs, .. } = self.inputs;
        for (origin, values) in [
            (SET_BY_HAND[0], given),
            (SET_BY_HAND[1], overrides),
            (if name == SIGNAL_PARAM { "the signal" } else { "output" }, outputs),
        ] {
            if let Some(value) = values.get(name) {
                let param = match declared {
                    Some((_, _, param)) => Param::parse(param.kind, value),
                    None => Ok(Param::undeclared(value)),
                };
                return Ok(Resolved::plain(param.map_err(|e| e.within(format!("the parameter `{name}`")))?, origin));
            }
        }

        let Some((index, level, param)) = declared else {
            let through: Vec<&str> = trail.iter().map(|(open, _)| *open).collect();
            return Err(Error::invalid(match through.last() {
                None => format!("the parameter `{name}` has no value"),
                Some(_) if first_level > 0 => {
                    format!("parameters refer to each other: {} → {name}", through.join(" → "))
                }
                Some(user) => format!("the parameter `{name}`, which `{user}` refers to, has no value"),
            }));
        };
        if param.kind != ParamType::Text {
            return Ok(Resolved::plain(param.clone(), &level.origin));
        }
        let trail = [trail.as_slice(), &[(name, index)]].concat();
        Ok(Resolved { origin: level.origin.clone(), ..self.expand(&param.value, &trail, str::to_owned)? })
    }

    fn expand(&self, text: &str, trail: &Trail<'_>, encode: fn(&str) -> String) -> Result<Resolved> {
        if !template::is_template(text) {
            return Ok(Resolved::plain(Param::text(text), ""));
        }
        let references = template::references(text)?;
        let (mut real, mut shown, mut secrets) = (Params::new(), Params::new(), BTreeMap::new());
        for name in references.params {
            let resolved = self.resolve_along(&name, trail)?;
            secrets.extend(resolved.secrets);
            shown.insert(name.clone(), Param::new(resolved.param.kind, resolved.shown));
            real.insert(name, resolved.param);
        }
        for name in references.secrets {
            let secret = (self.inputs.secret)(&name)?;
            secrets.insert(name, secret);
        }
        let exposed = secrets.iter().map(|(name, secret)| (name.clone(), encode(secret.expose())));
        let value = template::render(text, &real, exposed.collect())?;
        let by_name = secrets.keys().map(|name| (name.clone(), format!("{{{{ secret.{name} }}}}")));
        let shown = match secrets.is_empty() {
            true => value.clone(),
            false => template::render(text, &shown, by_name.collect()).unwrap_or_else(|_| text.to_owned()),
        };
        // A value that only passes another on keeps that one's type.
        let passed_on = real.values().find(|param| real.len() == 1 && param.value == value);
        let kind = passed_on.map_or(ParamType::Text, |param| param.kind);
        Ok(Resolved { param: Param::new(kind, value), shown, origin: String::new(), secrets })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn params(pairs: &[(&str, &str)]) -> Params {
        pairs.iter().map(|(name, value)| ((*name).to_owned(), Param::text(value))).collect()
    }

    fn resolve(name: &str, given: &[(&str, &str)], levels: &[Params]) -> Result<Resolved> {
        let given = given.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
        let none = Values::new();
        let secret = |_: &str| Ok("hunter2".into());
        let inputs =
            Inputs { built_in: &Params::new(), given: &given, overrides: &none, outputs: &none, secret: &secret };
        let levels = levels.iter().map(|params| Level { origin: String::new(), params }).collect();
        Scope { inputs, levels }.resolve(name)
    }

    #[test]
    fn a_value_can_build_on_the_one_it_hides() -> Result<()> {
        let levels = [params(&[("region", "{{ region }}-north")]), params(&[("region", "eu")])];
        assert_eq!(resolve("region", &[], &levels)?.param.value, "eu-north");
        Ok(())
    }

    #[test]
    fn a_circle_is_named() {
        let error = resolve("a", &[], &[params(&[("a", "{{ b }}"), ("b", "{{ a }}")])]).err();
        assert_eq!(error.map(|e| e.message).as_deref(), Some("parameters refer to each other: a → b → a"));
    }

    #[test]
    fn a_given_value_is_never_a_template_and_a_secret_is_never_shown() -> Result<()> {
        let levels = [params(&[("who", "x"), ("login", "{{ who }}:{{ secret.password }}")])];
        let login = resolve("login", &[("who", "{{ secret.other }}")], &levels)?;
        assert_eq!(login.param.value, "{{ secret.other }}:hunter2");
        assert_eq!(login.shown, "{{ secret.other }}:{{ secret.password }}");
        Ok(())
    }
}
