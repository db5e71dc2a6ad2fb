use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use crate::model::error::Result;
use crate::retention::matrix::TableLife;
use crate::retention::policies::TablePolicy;
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "policy_list.html")]
struct PolicyList<'a> {
    frame: Frame<'a>,
    policies: Vec<TablePolicy>,
    pager: Pager,
}

#[derive(Template)]
#[template(path = "policy_matrix.html")]
struct Matrix<'a> {
    frame: Frame<'a>,
    tables: Vec<TableLife>,
    pager: Pager,
}

pub fn show(request: &Request) -> Result<Reply> {
    let (policies, pager) = Pager::read(request, lists::policies)?;
    Reply::page(&PolicyList { frame: Frame::new(request, "Policies")?, policies, pager })
}

pub fn matrix(request: &Request) -> Result<Reply> {
    let (tables, pager) = Pager::read(request, lists::matrix)?;
    Reply::page(&Matrix { frame: Frame::new(request, "Who touches each table")?, tables, pager })
}
