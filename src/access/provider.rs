//! Asks an OpenID provider who somebody is, by the authorization code flow with PKCE.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::context::Context;
use crate::crypto::digest::sha256;
use crate::crypto::id_token::{self, Expected};
use crate::crypto::key;
use crate::files::store::web_client::{accepted, agent, is_loopback, text_of};
use crate::model::definition::sign_on::SignOn;
use crate::model::error::{Error, Result};
use crate::model::secret::{Secret, url_encoded};
use crate::model::wording::excerpt;

const SECRET_VARIABLE: &str = "BACKROOM_OIDC_SECRET";
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Provider<'a> {
    context: &'a Context,
    pub settings: &'a SignOn,
    metadata: Metadata,
}

/// One sign-in. All that must be checked at its end comes of a random text that only its browser has, so any server
/// can end it.
pub struct Flow<'a> {
    pub seed: &'a Secret,
    /// Where the provider sends the browser back to.
    pub callback: String,
}

#[derive(Default, Deserialize)]
struct Metadata {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

impl Flow<'_> {
    fn derived(&self, purpose: &str) -> String {
        sha256(format!("{purpose} {}", self.seed.expose()))
    }

    pub fn has_the_state(&self, state: &str) -> bool {
        sha256(state) == sha256(self.derived("state"))
    }
}

impl<'a> Provider<'a> {
    pub fn discover(context: &'a Context) -> Result<Self> {
        let settings = context.settings.oidc.as_ref();
        let settings =
            settings.ok_or_else(|| Error::not_found("backroom.toml has no [oidc], so sign in by password"))?;
        let (provider, issuer) =
            (Self { context, settings, metadata: Metadata::default() }, settings.issuer.trim_end_matches('/'));
        let found = provider.ask(&format!("{issuer}/.well-known/openid-configuration"), None, None)?;
        let metadata: Metadata = serde_json::from_value(found)
            .map_err(|error| Error::unavailable(format!("{issuer} is no OpenID provider: {error}")))?;
        if metadata.issuer.trim_end_matches('/') != issuer {
            let own = excerpt(&metadata.issuer);
            return Err(Error::unavailable(format!("the provider calls itself `{own}`; make that the `issuer`")));
        }
        Ok(Self { metadata, ..provider })
    }

    /// Where to send the browser.
    pub fn entrance(&self, flow: &Flow<'_>) -> Result<String> {
        let mut url = private_url(&self.metadata.authorization_endpoint)?;
        let scopes = ["openid", "profile", "email"].into_iter().chain(self.settings.scopes.iter().map(String::as_str));
        let challenge = hex::decode(sha256(flow.derived("verifier"))).map_err(Error::internal)?;
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &self.settings.client_id),
            ("redirect_uri", &flow.callback),
            ("scope", &scopes.collect::<Vec<_>>().join(" ")),
            ("state", &flow.derived("state")),
            ("nonce", &flow.derived("nonce")),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(challenge)),
            ("code_challenge_method", "S256"),
        ]);
        Ok(url.into())
    }

    /// Those of the ID token, and any others that the provider gives when it is asked.
    pub fn claims(&self, flow: &Flow<'_>, code: &str) -> Result<Value> {
        let (Metadata { issuer, jwks_uri, userinfo_endpoint, .. }, tokens) = (&self.metadata, self.redeem(flow, code)?);
        let token = |name: &str| {
            tokens[name].as_str().ok_or_else(|| Error::unavailable(format!("the provider has given no `{name}`")))
        };
        let expected = Expected { issuer, client_id: &self.settings.client_id, nonce: &flow.derived("nonce") };
        let mut claims = id_token::verify(token("id_token")?, &self.ask(jwks_uri, None, None)?, &expected)?;
        let lacks = |name: &str| claim(&claims, name).is_null();
        let needs_more = lacks(self.settings.groups_claim()) || self.settings.name_claim.as_deref().is_some_and(lacks);
        if let Some(endpoint) = userinfo_endpoint.as_ref().filter(|_| needs_more || lacks("email")) {
            let more = match token("access_token")
                .and_then(|token| self.ask(endpoint, Some(format!("Bearer {token}")), None))
            {
                Err(_) if !needs_more => return Ok(claims),
                more => more?,
            };
            if more["sub"] != claims["sub"] {
                return Err(Error::unauthenticated("the provider has described somebody else than it signed in"));
            }
            for (name, value) in more.as_object().into_iter().flatten() {
                if claims[name].is_null() {
                    claims[name] = value.clone();
                }
            }
        }
        Ok(claims)
    }

    fn redeem(&self, flow: &Flow<'_>, code: &str) -> Result<Value> {
        let (id, verifier, secret) = (&self.settings.client_id, flow.derived("verifier"), self.client_secret()?);
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &flow.callback),
            ("code_verifier", &verifier),
        ];
        let methods = &self.metadata.token_endpoint_auth_methods_supported;
        let takes_basic = methods.is_empty() || methods.iter().any(|method| method == "client_secret_basic");
        let basic = secret.as_ref().filter(|_| takes_basic).map(|secret| {
            format!("Basic {}", STANDARD.encode(format!("{}:{}", url_encoded(id), url_encoded(secret.expose().trim()))))
        });
        if basic.is_none() {
            form.push(("client_id", id));
            form.extend(secret.as_ref().map(|secret| ("client_secret", secret.expose().trim())));
        }
        self.ask(&self.metadata.token_endpoint, basic, Some(form))
    }

    fn client_secret(&self) -> Result<Option<Secret>> {
        match &self.settings.client_secret_file {
            Some(path) => key::read(&self.context.folder.join(path)).map(Some),
            None => Ok(std::env::var(SECRET_VARIABLE).ok().filter(|text| !text.is_empty()).map(Secret::from)),
        }
    }

    fn ask(&self, address: &str, authorization: Option<String>, form: Option<Vec<(&str, &str)>>) -> Result<Value> {
        let (url, ca_file) =
            (private_url(address)?, self.settings.ca_file.as_ref().map(|path| self.context.folder.join(path)));
        let (agent, headers) = (agent(&url, ca_file.as_deref(), TIMEOUT)?, authorization.iter());
        let sent = match form {
            Some(form) => headers
                .fold(agent.post(address), |request, value| request.header("authorization", value))
                .send_form(form),
            None => headers.fold(agent.get(address), |request, value| request.header("authorization", value)).call(),
        };
        let text = sent.map_err(Error::from).and_then(accepted).and_then(text_of);
        let answer =
            text.and_then(|text| serde_json::from_str(&text).map_err(|_| Error::invalid("the answer is not JSON")));
        answer.map_err(|error| Error::unavailable(format!("cannot ask the OpenID provider at {address}: {error}")))
    }
}

/// A name with dots may be a path into the claims, as `realm_access.roles` is.
pub fn claim<'a>(claims: &'a Value, name: &str) -> &'a Value {
    claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |within, part| &within[part]))
}

fn private_url(text: &str) -> Result<Url> {
    let url =
        Url::parse(text).ok().filter(|url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url)));
    url.ok_or_else(|| Error::unavailable(format!("the OpenID provider's `{}` is no https:// URL", excerpt(text))))
}
