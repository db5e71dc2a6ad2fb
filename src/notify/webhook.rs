//! A notice as JSON, posted to a URL. Slack shows its `text`, and its signature is that of Standard Webhooks.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chrono::Utc;

use crate::crypto::digest::hmac_sha256;
use crate::files::store::web_client::agent;
use crate::model::definition::notify::is_web_address;
use crate::model::error::{Error, Result};
use crate::model::notice::Letter;
use crate::model::wording::excerpt;
use crate::runs::surroundings::Surroundings;

const TIMEOUT: Duration = Duration::from_secs(15);

pub fn post(
    surroundings: &mut Surroundings<'_>,
    url: &str,
    signing_key: Option<&str>,
    letter: &Letter<'_>,
) -> Result<String> {
    let url = surroundings.fill(url)?;
    // Whoever has a chat's URL can post to it.
    surroundings.hide(&url);
    let parsed = url::Url::parse(url.trim()).ok().filter(|_| is_web_address(url.trim()));
    let parsed = parsed.ok_or_else(|| Error::invalid("a webhook is an https:// or http:// URL"))?;

    let mut body = serde_json::to_value(letter)?;
    body["text"] = for_slack(&format!("{}\n{}", letter.subject(), letter.body(surroundings.context.zone()))).into();
    let (body, timestamp) = (body.to_string(), Utc::now().timestamp().to_string());
    let mut request = agent(&parsed, None, TIMEOUT)?
        .post(parsed.as_str())
        .config()
        .timeout_global(Some(TIMEOUT))
        .build()
        .content_type("application/json");
    request = request.header("webhook-id", &letter.delivery).header("webhook-timestamp", &timestamp);
    if let Some(key) = signing_key {
        request = request
            .header("webhook-signature", signature(&surroundings.fill(key)?, &letter.delivery, &timestamp, &body)?);
    }
    let mut answer =
        request.send(&body).map_err(|error| Error::unavailable(format!("cannot reach the webhook: {error}")))?;
    if answer.status().is_success() {
        return Ok(format!("posted to {}", parsed.host_str().unwrap_or_default()));
    }
    let said = answer.body_mut().with_config().limit(64 << 10).read_to_string().unwrap_or_default();
    Err(Error::unavailable(format!(
        "the webhook answered {} {}",
        answer.status(),
        excerpt(surroundings.mask().apply(said.trim()).as_str())
    )))
}

/// With these three escaped, no text from a job can mention a channel or disguise a link.
fn for_slack(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn signature(key: &str, id: &str, timestamp: &str, body: &str) -> Result<String> {
    let key = match key.strip_prefix("whsec_") {
        Some(encoded) => STANDARD
            .decode(encoded)
            .map_err(|_| Error::invalid("a `signing_key` that starts with whsec_ goes on in base64"))?,
        None => key.into(),
    };
    Ok(format!("v1,{}", STANDARD.encode(hmac_sha256(&key, format!("{id}.{timestamp}.{body}"))?)))
}
