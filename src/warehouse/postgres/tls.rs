//! Gives `sslmode`, `sslrootcert`, `sslcert` and `sslkey` the meanings that they have in libpq.
//! tokio-postgres knows only some of the modes and none of the files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use openssl::ssl::{SslConnector, SslFiletype, SslMethod, SslVerifyMode};
use openssl::x509::store::X509StoreBuilder;
use percent_encoding::percent_decode_str;
use postgres_openssl::MakeTlsConnector;
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

use crate::model::connection::UrlParts;
use crate::model::error::{Error, Result};

pub fn configure(url: &str) -> Result<(Config, MakeTlsConnector)> {
    let (mut tls, mut others) = (BTreeMap::new(), Vec::new());
    for option in UrlParts::of(url).options() {
        match option.split_once('=') {
            Some((key @ ("sslmode" | "sslrootcert" | "sslcert" | "sslkey"), value)) => {
                tls.insert(key, percent_decode_str(value).decode_utf8_lossy().into_owned());
            }
            _ => others.push(option),
        }
    }
    let UrlParts { user, place, .. } = UrlParts::of(url);
    let at = if user.is_empty() { "" } else { "@" };
    let mut config: Config = format!("postgres://{user}{at}{place}?{}", others.join("&")).parse()?;

    let roots = tls.get("sslrootcert").map(String::as_str);
    let mode =
        tls.get("sslmode").map_or(if roots == Some("system") { "verify-full" } else { "prefer" }, String::as_str);
    config.ssl_mode(match mode {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        other => return Err(Error::invalid(format!("unknown sslmode `{other}`"))),
    });

    let mut builder = SslConnector::builder(SslMethod::tls_client()).map_err(Error::internal)?;
    if mode.starts_with("verify") || (mode == "require" && roots.is_some()) {
        let roots =
            roots.filter(|roots| *roots != "system").map(PathBuf::from).or_else(|| openssl_probe::probe().cert_file);
        let roots = roots
            .ok_or_else(|| Error::invalid("this system has no trusted certificates; name a file with `sslrootcert`"))?;
        builder.set_cert_store(X509StoreBuilder::new().map_err(Error::internal)?.build());
        builder
            .set_ca_file(&roots)
            .map_err(|_| Error::invalid(format!("cannot read certificates from {}", roots.display())))?;
    } else {
        builder.set_verify(SslVerifyMode::NONE);
    }
    if let (Some(certificate), Some(key)) = (tls.get("sslcert"), tls.get("sslkey")) {
        builder.set_certificate_chain_file(certificate).map_err(Error::file("read", certificate.as_ref()))?;
        builder.set_private_key_file(key, SslFiletype::PEM).map_err(Error::file("read", key.as_ref()))?;
    }
    let mut connector = MakeTlsConnector::new(builder.build());
    let check_host = mode == "verify-full";
    connector.set_callback(move |connection, _| {
        connection.set_verify_hostname(check_host);
        Ok(())
    });
    Ok((config, connector))
}
