use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use crate::model::definition::settings::DEFAULT_ADDRESS;

#[derive(Args)]
pub struct Serve {
    #[arg(long, value_name = "ADDRESS", default_value = DEFAULT_ADDRESS)]
    pub listen: String,
    /// Speak HTTPS with this certificate and its chain, in PEM
    #[arg(long, value_name = "FILE", env = "BACKROOM_TLS_CERT", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", env = "BACKROOM_TLS_KEY", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// After SIGTERM, how long the jobs that run here may take to finish
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = humantime::parse_duration)]
    pub drain_timeout: Duration,
    /// Never be the one of several servers that owns the working folder
    #[arg(long)]
    pub no_working_folder: bool,
}
