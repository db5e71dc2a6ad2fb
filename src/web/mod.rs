//! The web app and the JSON API.
//!
//! A handler is a plain function from a `Request` to a `Reply`, and runs on a blocking thread. It calls the same
//! operations as the command line, and they check the rights.

mod api;
mod assets;
mod base_path;
mod drawing;
mod export;
mod feed;
mod form;
mod guard;
pub mod links;
mod lists;
mod openapi;
mod pages;
mod rate;
mod reply;
mod request;
mod route;
pub mod routes;
pub mod server;
pub mod tls;
mod upload;
