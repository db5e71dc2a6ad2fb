//! `serve` and `demo`.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use super::arguments::serve::Serve;
use super::invocation::{Invocation, Verdict};
use super::run_text::ending;
use super::runs::catch_interrupts;
use super::terminal::note;
use crate::access::invitations;
use crate::context::Context;
use crate::demo;
use crate::model::definition::settings::DEFAULT_ADDRESS;
use crate::model::error::{Error, Fault, Result};
use crate::service::boundaries;
use crate::service::duties::Duties;
use crate::web::tls::Tls;
use crate::web::{links, server};

const A_DEMOS_DRAIN: Duration = Duration::from_secs(5);

pub fn serve(
    call: &Invocation,
    Serve { listen: address, tls_cert, tls_key, drain_timeout, no_working_folder }: Serve,
) -> Result<Verdict> {
    let context = Context::open(call.folder())?;
    context.settings.environment(call.0.env.as_deref())?;
    let tls = tls_cert.zip(tls_key).map(|(chain, key)| Tls::read(&chain, &key)).transpose()?;
    let (listener, url) = listen(&address, tls.is_some())?;
    boundaries::warnings(&context)?.into_iter().for_each(|warning| note(format!("warning: {warning}")));
    let (interrupted, duties) = (catch_interrupts()?, Duties::start(context, &url, !no_working_folder)?);
    let context = &duties.context;
    let base = context.settings.base_path();
    let public = context.settings.url.as_deref().map_or(url.as_str(), |public| public.trim_end_matches('/'));
    let link = invitations::invite_first_admin(context)?.map(|link| format!("{public}{}", links::invitation(&link)));
    call.answer(&json!({ "url": url, "link": link }), |_| {
        let first = link.as_ref().map(|link| format!("There is no admin yet. This link creates one, once:\n{link}"));
        format!("Serving {} at {url}{base}\n{}", context.settings.name, first.unwrap_or_default())
    })?;
    run_server(&duties, (listener, tls), interrupted, drain_timeout)
}

pub fn demo(call: &Invocation, folder: Option<PathBuf>, no_serve: bool, address: Option<String>) -> Result<Verdict> {
    let folder = folder.or(call.0.project.clone()).unwrap_or("backroom-demo".into());
    // Before the loads, so that a wrong address costs no time.
    let listening = (!no_serve).then(|| match address {
        Some(address) => listen(&address, false),
        None => listen(DEFAULT_ADDRESS, false).or_else(|_| listen("127.0.0.1:0", false)),
    });
    let listening = listening.transpose()?;
    let context = demo::setup::open(&folder)?;
    note(format!("The demo project is in {}.", folder.display()));
    demo::setup::load_past_days(&context, |run| {
        let why = run.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
        note(format!(
            "  Run {}: {} for {} in {} {}{why}",
            run.id,
            run.name,
            run.business_date,
            run.environment,
            ending(run.state)
        ));
    })?;
    let project = context.folder.display().to_string();
    let Some((listener, url)) = listening else {
        return call.answer(&json!({ "project": project }), |_| {
            format!("The demo is loaded. `backroom demo {}` serves it.", folder.display())
        });
    };
    let (interrupted, duties) = (catch_interrupts()?, Duties::start(context, &url, true)?);
    let [link, approver_link] =
        demo::setup::sign_in_links(&duties.context)?.map(|link| format!("{url}{}", links::entry(&link)));
    call.answer(&json!({ "project": project, "url": url, "link": link, "approver_link": approver_link }), |_| {
        format!(
            "This link signs you in. Ctrl-C stops the demo.
{link}
This one signs you in as a release manager, who can approve a release:
{approver_link}"
        )
    })?;
    run_server(&duties, (listener, None), interrupted, A_DEMOS_DRAIN)
}

fn run_server(
    duties: &Duties,
    (listener, tls): (TcpListener, Option<Tls>),
    interrupted: Arc<AtomicBool>,
    drain_timeout: Duration,
) -> Result<Verdict> {
    let draining = duties.clone();
    server::serve(duties.context.clone(), listener, tls, move || {
        while !interrupted.load(Ordering::Relaxed) {
            std::thread::sleep(Duration::from_millis(100));
        }
        draining.drain(drain_timeout);
    })?;
    duties.take_leave().map(|()| Verdict::Done)
}

/// A bare port is on loopback.
fn listen(address: &str, has_tls: bool) -> Result<(TcpListener, String)> {
    let full =
        address.trim_start_matches(':').parse::<u16>().map_or(address.to_owned(), |port| format!("127.0.0.1:{port}"));
    let cannot = |error: std::io::Error| {
        let fault = if error.kind() == std::io::ErrorKind::InvalidInput { Fault::Invalid } else { Fault::Unavailable };
        Error::new(fault, format!("cannot listen on `{address}`: {error}; give another with --listen HOST:PORT"))
    };
    let listener = TcpListener::bind(full).map_err(cannot)?;
    let bound: SocketAddr = listener.local_addr().map_err(cannot)?;
    if !bound.ip().is_loopback() && !has_tls {
        note(
            "warning: this address is open to the network, in plain HTTP; give --tls-cert and --tls-key, or put a TLS proxy in front",
        );
    }
    Ok((listener, format!("{}://{bound}", if has_tls { "https" } else { "http" })))
}
