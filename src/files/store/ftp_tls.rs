//! TLS for FTP. Servers want each data connection to resume the control connection's session, as proof that both are
//! the same client's, and native-tls cannot do that.

use std::net::TcpStream;
use std::sync::{Arc, Mutex, PoisonError};

use openssl::ssl::{SslConnector, SslMethod, SslSession, SslSessionCacheMode, SslStream};
use openssl::x509::store::X509StoreBuilder;
use suppaftp::{FtpError, FtpResult, TlsConnector, TlsStream};

use super::server::Server;
use crate::model::error::{Error, Result};

#[derive(Debug)]
pub struct Secured(SslStream<TcpStream>);

pub struct Resuming {
    connector: SslConnector,
    /// As bytes, since OpenSSL uses a session up, and an upload reads no new one.
    latest: Arc<Mutex<Option<Vec<u8>>>>,
}

impl Resuming {
    pub fn new(server: &Server) -> Result<Self> {
        let roots = server
            .settings
            .ca_file
            .as_deref()
            .map(|path| server.local_file(path))
            .or_else(|| openssl_probe::probe().cert_file);
        let roots = roots.ok_or_else(|| Error::invalid("this system has no trusted certificates; name a `ca_file`"))?;
        let mut builder = SslConnector::builder(SslMethod::tls_client()).map_err(Error::internal)?;
        builder.set_cert_store(X509StoreBuilder::new().map_err(Error::internal)?.build());
        builder
            .set_ca_file(&roots)
            .map_err(|_| Error::invalid(format!("cannot read certificates from {}", roots.display())))?;
        let latest = Arc::<Mutex<_>>::default();
        let kept = Arc::clone(&latest);
        builder.set_session_cache_mode(SslSessionCacheMode::CLIENT);
        builder.set_new_session_callback(move |_, session| {
            *kept.lock().unwrap_or_else(PoisonError::into_inner) = session.to_der().ok()
        });
        Ok(Self { connector: builder.build(), latest })
    }
}

impl TlsConnector for Resuming {
    type Stream = Secured;

    fn connect(&self, domain: &str, stream: TcpStream) -> FtpResult<Secured> {
        let refuse = |error: &dyn std::fmt::Display| FtpError::SecureError(error.to_string());
        let mut tls = self.connector.configure().map_err(|error| refuse(&error))?;
        if let Some(bytes) = self.latest.lock().unwrap_or_else(PoisonError::into_inner).as_ref() {
            let session = SslSession::from_der(bytes).map_err(|error| refuse(&error))?;
            // SAFETY: the session must belong to no other context, and this copy belongs to none.
            unsafe { tls.set_session(&session) }.map_err(|error| refuse(&error))?;
        }
        tls.connect(domain, stream).map(Secured).map_err(|error| refuse(&error))
    }
}

impl TlsStream for Secured {
    type InnerStream = SslStream<TcpStream>;

    fn tcp_stream(self) -> FtpResult<TcpStream> {
        self.0.get_ref().try_clone().map_err(FtpError::ConnectionError)
    }

    fn get_ref(&self) -> &TcpStream {
        self.0.get_ref()
    }

    fn mut_ref(&mut self) -> &mut Self::InnerStream {
        &mut self.0
    }
}

/// Without this, a server takes an upload for cut short.
impl Drop for Secured {
    fn drop(&mut self) {
        let _ = self.0.shutdown();
    }
}

impl std::fmt::Debug for Resuming {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.connector.fmt(f)
    }
}
