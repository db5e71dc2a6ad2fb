//! The places that hold files, each behind the same few operations.

mod ftp;
mod ftp_tls;
mod host_key;
mod http;
pub mod local;
pub mod operations;
pub mod pool;
mod s3;
mod s3_client;
mod server;
mod sftp;
pub mod web_client;
