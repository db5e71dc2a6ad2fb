//! The server's own certificate.

use std::path::Path;

use openssl::error::ErrorStack;
use openssl::ssl::{SslAcceptor, SslAcceptorBuilder, SslFiletype, SslMethod};

use crate::model::error::{Error, Result};

pub struct Tls(pub(super) SslAcceptorBuilder);

impl Tls {
    /// Both files are PEM. The first has the certificate, and then those that vouch for it.
    pub fn read(chain: &Path, key: &Path) -> Result<Self> {
        let unusable = |what: &str, path: &Path, errors: ErrorStack| {
            let unreadable = std::fs::File::open(path).err().map(|error| error.to_string());
            let reason = errors.errors().first().and_then(|error| error.reason()).unwrap_or("it is not PEM");
            Error::invalid(format!(
                "cannot use {} as {what}: {}",
                path.display(),
                unreadable.as_deref().unwrap_or(reason)
            ))
        };
        let mut builder = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server()).map_err(Error::internal)?;
        builder.set_certificate_chain_file(chain).map_err(|errors| unusable("a certificate in PEM", chain, errors))?;
        let keyed = builder.set_private_key_file(key, SslFiletype::PEM).and_then(|()| builder.check_private_key());
        keyed.map_err(|errors| unusable("the certificate's key", key, errors))?;
        Ok(Self(builder))
    }
}
