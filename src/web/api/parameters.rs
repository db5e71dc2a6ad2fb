//! Parameters, overrides, watermarks and the names of secrets.

use actix_web::http::Method;

use crate::model::error::Result;
use crate::model::overrides::{Override, OverrideKind};
use crate::runs::overrides::{self, OverrideRequest};
use crate::runs::parameters::{self, Parameter};
use crate::web::lists;
use crate::web::request::Request;
use crate::web::route::Route;

pub fn routes() -> Vec<Route> {
    vec![
        Route::api_list("/parameters", "Parameters", lists::parameters).in_an_environment(),
        Route::api(Method::PUT, "/parameters/{name}", "Override a parameter", set_parameter)
            .in_an_environment()
            .taking::<OverrideRequest>(),
        Route::api(Method::DELETE, "/parameters/{name}", "Take a parameter's override away", unset_parameter)
            .in_an_environment(),
        Route::api_list("/watermarks", "Where incremental extracts have got to", lists::watermarks).in_an_environment(),
        Route::api_list("/overrides", "The overrides in force", lists::overrides).in_an_environment(),
        Route::api(
            Method::PUT,
            "/overrides/{kind}/{name}",
            "Override a `param`, a `connection` or a `route`",
            set_override,
        )
        .in_an_environment()
        .taking::<OverrideRequest>(),
        Route::api(Method::DELETE, "/overrides/{kind}/{name}", "Take an override away", remove_override)
            .in_an_environment(),
        Route::api_list("/secrets", "The names of secrets", lists::secrets).in_an_environment(),
    ]
}

fn set_parameter(request: &Request) -> Result<Vec<Parameter>> {
    overrides::set(
        &request.context,
        &request.environment()?,
        OverrideKind::Param,
        request.segment("name"),
        &request.json()?,
    )?;
    declarations(request)
}

fn unset_parameter(request: &Request) -> Result<Vec<Parameter>> {
    overrides::remove(&request.context, &request.environment()?, OverrideKind::Param, request.segment("name"))?;
    declarations(request)
}

fn set_override(request: &Request) -> Result<Override> {
    let kind = OverrideKind::named(request.segment("kind"))?;
    overrides::set(&request.context, &request.environment()?, kind, request.segment("name"), &request.json()?)
}

fn remove_override(request: &Request) -> Result<Override> {
    let (kind, environment) = (OverrideKind::named(request.segment("kind"))?, request.environment()?);
    overrides::remove(&request.context, &environment, kind, request.segment("name"))
}

fn declarations(request: &Request) -> Result<Vec<Parameter>> {
    let all = parameters::list(&request.context, &request.environment()?)?;
    Ok(all.into_iter().filter(|parameter| parameter.name == request.segment("name")).collect())
}
