//! The web app and the JSON API.
//!
//! A handler is a plain function from a `Request` to a `Reply`, and runs on a blocking thread. It calls the same
//! operations as the command line, and they check the rights.

mod account_routes;
mod api;
mod assets;
mod base_path;
mod custody_api;
mod drawing;
mod editing_routes;
mod export;
mod feed;
mod form;
mod guard;
mod lineage_api;
pub mod links;
mod lists;
mod mending_routes;
mod openapi;
mod pages;
mod rate;
mod release_api;
mod reply;
mod request;
mod route;
pub mod routes;
pub mod server;
pub mod tls;
mod transfer_api;
mod upload;
mod usage_routes;
