//! A notice by SMTP.

use std::time::Duration;

use lettre::address::Envelope;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Mailbox, Message};
use lettre::transport::smtp::client::{Certificate, CertificateStore, Tls, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use lettre::{SmtpTransport, Transport};

use crate::crypto::digest::sha256;
use crate::model::definition::notify::{Smtp, SmtpTls, mailboxes};
use crate::model::error::{Error, Result};
use crate::model::notice::Letter;
use crate::runs::surroundings::Surroundings;

const TIMEOUT: Duration = Duration::from_secs(15);

/// `to` is a route's addresses, which may hold templates.
pub fn send(
    surroundings: &mut Surroundings<'_>,
    to: &[String],
    letter: &Letter<'_>,
    reached: &mut Vec<String>,
) -> Result<String> {
    let recipients = to.iter().map(|text| mailboxes(&surroundings.fill(text)?)).collect::<Result<Vec<_>>>()?;
    send_to(surroundings, &recipients.concat(), letter, reached)
}

/// Each recipient gets their own envelope, so that one bad address keeps the notice from nobody else. Those who have
/// it are added to `reached`.
pub fn send_to(
    surroundings: &mut Surroundings<'_>,
    recipients: &[Mailbox],
    letter: &Letter<'_>,
    reached: &mut Vec<String>,
) -> Result<String> {
    let Surroundings { project, environment, context, .. } = *surroundings;
    let smtp = project.environment(environment)?.smtp.as_ref();
    let smtp = smtp.ok_or_else(|| Error::invalid(format!("environments/{environment}.toml has no [smtp]")))?;
    let from = mailboxes(&surroundings.fill(&smtp.from)?)?.remove(0);

    let message = recipients.iter().fold(Message::builder(), |message, recipient| message.to(recipient.clone()));
    let message = message
        .from(from.clone())
        .subject(letter.subject())
        .message_id(Some(format!("<{}@{}>", letter.delivery, from.email.domain())))
        .raw_header(HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".into()))
        .header(ContentType::TEXT_PLAIN)
        .body(letter.body(context.zone()));
    let message = message.map_err(Error::invalid)?.formatted();

    let server = transport(surroundings, smtp)?;
    let mut refusals = Vec::new();
    for Mailbox { email, .. } in recipients {
        // A hash, since an address may be a secret.
        let mark = sha256(format!("{} {email}", letter.delivery));
        if reached.contains(&mark) {
            continue;
        }
        let envelope = Envelope::new(Some(from.email.clone()), vec![email.clone()]).map_err(Error::invalid)?;
        match server.send_raw(&envelope, &message) {
            Ok(_) => reached.push(mark),
            Err(error) if error.status().is_some() => refusals.push(format!("{email}: {error}")),
            Err(error) => return Err(Error::unavailable(format!("cannot talk to the mail server: {error}"))),
        }
    }
    match refusals.is_empty() {
        true => Ok(format!(
            "mailed to {}",
            recipients.iter().map(|recipient| recipient.email.to_string()).collect::<Vec<_>>().join(", ")
        )),
        false => Err(Error::unavailable(format!("the mail server refused {}", refusals.join("; ")))),
    }
}

fn transport(surroundings: &mut Surroundings<'_>, smtp: &Smtp) -> Result<SmtpTransport> {
    let host = surroundings.fill(&smtp.host)?;
    let mut trust = TlsParameters::builder(host.clone());
    if let Some(path) = smtp.ca_file.as_ref().map(|path| surroundings.context.folder.join(path)) {
        let pem = std::fs::read(&path).map_err(Error::file("read", &path))?;
        trust = trust
            .certificate_store(CertificateStore::None)
            .add_root_certificate(Certificate::from_pem(&pem).map_err(Error::file("read a certificate from", &path))?);
    }
    let tls = match smtp.tls {
        SmtpTls::Starttls => Tls::Required(trust.build().map_err(Error::invalid)?),
        SmtpTls::Implicit => Tls::Wrapper(trust.build().map_err(Error::invalid)?),
        SmtpTls::None => Tls::None,
    };
    let own_name = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    let mut server = SmtpTransport::builder_dangerous(host)
        .port(smtp.port())
        .tls(tls)
        .timeout(Some(TIMEOUT))
        .hello_name(ClientId::Domain(own_name));
    if let Some((user, password)) = smtp.user.as_ref().zip(smtp.password.as_ref()) {
        let password = surroundings.fill(password)?;
        surroundings.hide(&password);
        server = server.credentials((surroundings.fill(user)?, password).into());
    }
    Ok(server.build())
}
