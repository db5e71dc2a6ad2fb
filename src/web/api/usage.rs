//! Each usage report has a page, a CSV export and a list in the API.

use actix_web::http::Method;

use crate::model::error::Result;
use crate::usage::collect::{self, Collected};
use crate::usage::picture::Filter;
use crate::usage::reports::line::Line;
use crate::usage::reports::{advice, dormancy, structures, tables, times, volumes};
use crate::web::pages::usage::{list, show};
use crate::web::request::Request;
use crate::web::route::Route;

pub fn routes() -> Vec<Route> {
    let own =
        [Route::api(Method::POST, "/usage/collect", "Measure the warehouses, and read their statistics", collect)
            .in_an_environment()];
    let reports = [
        of::<tables::TableUsage>(),
        of::<times::Day>(),
        of::<times::Hour>(),
        of::<tables::Reader>(),
        of::<structures::IndexUsage>(),
        of::<structures::AggregateUsage>(),
        of::<dormancy::DormantTable>(),
        of::<dormancy::DormantColumn>(),
        of::<volumes::Volume>(),
        of::<advice::Advice>(),
        of::<tables::Unparsed>(),
    ];
    own.into_iter().chain(reports.into_iter().flatten()).collect()
}

fn of<T: Line>() -> [Route; 2] {
    let path = format!("/usage/{}", T::NAME);
    [
        Route::get(&path, show::<T>).exporting(list::<T>),
        Route::api_list(&path, T::ABOUT, list::<T>).in_an_environment().filtered_by::<Filter>(),
    ]
}

fn collect(request: &Request) -> Result<Vec<Collected>> {
    collect::collect(&request.context, &request.environment()?, None)
}
