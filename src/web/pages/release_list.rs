use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use crate::model::error::{Error, Result};
use crate::model::release::MoveKind;
use crate::model::secret::url_encoded;
use crate::model::version::Version;
use crate::releases::import;
use crate::releases::overview::{self, Move, Release, Standing};
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

const RELEASES_LISTED: usize = 50;

#[derive(Template)]
#[template(path = "release_list.html")]
struct ReleaseList<'a> {
    frame: Frame<'a>,
    environments: Vec<Standing>,
    releases: Vec<Release>,
    moves: Vec<Move>,
    pager: Pager,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    page(request, None)
}

pub fn import(request: &Request) -> Result<Reply> {
    import::require_right(&request.context)?;
    let imported = request
        .file()
        .and_then(|(name, content)| import::import(&request.context, &content).map_err(|error| error.within(name)));
    match imported {
        Ok(release) => Ok(Reply::see_other(format!("/releases/{}", release.version))),
        Err(problem) => page(request, Some(&problem)),
    }
}

fn page(request: &Request, problem: Option<&Error>) -> Result<Reply> {
    let ((moves, pager), mut releases) = (Pager::read(request, lists::moves)?, overview::releases(&request.context)?);
    releases.truncate(RELEASES_LISTED);
    let page = ReleaseList {
        frame: Frame::new(request, "Releases")?,
        environments: overview::environments(&request.context)?,
        releases,
        moves,
        pager,
        problem,
    };
    Reply::form(&page, problem)
}

impl ReleaseList<'_> {
    fn link(&self, version: &Version, environment: &str) -> String {
        format!("/releases/{version}?env={}", url_encoded(environment))
    }

    /// Where it is going, or else the furthest that it has been.
    fn home<'a>(&'a self, release: &'a Release) -> &'a str {
        let been = self
            .moves
            .iter()
            .filter(|one| one.version.as_ref() == Some(&release.version))
            .map(|one| one.environment.as_str());
        release
            .next
            .as_deref()
            .or(been.max_by_key(|name| self.environments.iter().position(|own| own.environment == *name)))
            .unwrap_or(&self.frame.environment)
    }

    fn may_import(&self) -> bool {
        let context = &self.frame.request.context;
        !context.settings.releases.trusted_keys.is_empty() && import::require_right(context).is_ok()
    }

    fn may_promote_to(&self, environment: &str) -> bool {
        self.frame.request.context.may(crate::model::role::Right::Promote, Some(environment))
    }
}
