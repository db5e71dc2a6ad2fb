//! The audit log.

use actix_web::http::Method;

use crate::audit::checkpoint::{self, Checkpoint};
use crate::audit::entries::AuditFilter;
use crate::audit::verification::{self, Verification};
use crate::model::error::Result;
use crate::web::lists;
use crate::web::request::Request;
use crate::web::route::Route;

pub fn routes() -> Vec<Route> {
    vec![
        Route::api_list("/audit", "The audit log, newest first", lists::audit).filtered_by::<AuditFilter>(),
        Route::api(Method::POST, "/audit/checkpoint", "Sign the audit log's head", checkpoint).in_an_environment(),
        Route::api(Method::POST, "/audit/verification", "Check the audit log against a checkpoint", verify_checkpoint)
            .taking::<Checkpoint>(),
        Route::api(Method::GET, "/audit/verification", "Check the audit log's chain of hashes", verify_audit),
    ]
}

fn verify_audit(request: &Request) -> Result<Verification> {
    verification::verify(&request.context)
}

fn verify_checkpoint(request: &Request) -> Result<Verification> {
    checkpoint::verify_against(&request.context, &[request.json()?], &[])
}

fn checkpoint(request: &Request) -> Result<Checkpoint> {
    checkpoint::create(&request.context, &request.environment()?)
}
