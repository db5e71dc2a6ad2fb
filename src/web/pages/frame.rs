//! What surrounds every page, and the wording that its templates share.

use std::time::Duration;

use super::sections::{Audience, Place, SECTIONS};
use crate::access::sessions::csrf_token;
use crate::access::users;
use crate::arrivals::board::is_public;
use crate::editing::following;
use crate::model::error::Result;
use crate::model::listing::cell;
use crate::model::moment::Moment;
use crate::model::role::Right;
use crate::model::secret::url_encoded;
use crate::model::state::RunKind;
use crate::model::wording;
use crate::releases::overview::{self, Move};
use crate::service::status::{Status, status};
use crate::web::links;
use crate::web::request::Request;

pub struct Frame<'a> {
    pub request: &'a Request,
    pub title: String,
    pub environment: String,
    /// Whether the page is about something that exists in this environment only.
    is_bound: bool,
}

pub struct Tab {
    pub label: String,
    pub href: String,
    pub is_current: bool,
}

impl<'a> Frame<'a> {
    pub fn new(request: &'a Request, title: impl Into<String>) -> Result<Self> {
        Ok(Self { is_bound: false, ..Self::bound(request, title, &request.environment()?) })
    }

    pub fn bound(request: &'a Request, title: impl Into<String>, environment: &str) -> Self {
        Self { request, title: title.into(), environment: environment.to_owned(), is_bound: true }
    }

    /// For pages that must show whatever the query says.
    pub fn plain(request: &'a Request, title: &str) -> Self {
        let first = request.context.settings.first_environment();
        Self::bound(request, title, &request.environment().unwrap_or(first.to_owned()))
    }

    /// The sections, and the pages of the open one.
    pub fn navigation(&self) -> (Vec<Tab>, Vec<Tab>) {
        let is_offered = |place: &&Place| match (place.audience, self.request.is_signed_in) {
            (Audience::Public, is_signed_in) => is_signed_in || is_public(&self.request.context, &self.environment),
            (Audience::Holders(right), is_signed_in) => is_signed_in && self.may(right),
            (Audience::AccountReaders, is_signed_in) => is_signed_in && self.may_see_accounts(),
        };
        let tab = |place: &Place| Tab {
            label: place.label.to_owned(),
            href: self.link(place.path),
            is_current: place.has(&self.request.path),
        };
        let (mut sections, mut pages) = (Vec::new(), Vec::new());
        for (label, places) in SECTIONS {
            let own: Vec<Tab> = places.iter().filter(is_offered).map(tab).collect();
            let is_current = own.iter().any(|page| page.is_current);
            sections.extend(own.first().map(|first| Tab {
                label: label.to_owned(),
                href: first.href.clone(),
                is_current,
            }));
            if is_current && own.len() > 1 {
                pages = own;
            }
        }
        (sections, pages)
    }

    pub fn environments(&self) -> Vec<Tab> {
        let mut places = SECTIONS.iter().flat_map(|(_, places)| *places);
        let list = places
            .find(|place| place.has(&self.request.path) && place.path != "/edit")
            .map_or("/runs", |place| place.path);
        let href = |name: &str| match self.is_bound || !self.request.method.is_safe() {
            true => format!("{list}?env={}", url_encoded(name)),
            false => self.request.address_with(&[("env", name), ("cursor", "")]),
        };
        let tab = |name: &String| Tab { label: name.clone(), href: href(name), is_current: *name == self.environment };
        self.request.context.settings.hosted_environments().map(tab).collect()
    }

    /// For the warnings above every page.
    pub fn status(&self) -> Option<Status> {
        self.request.is_signed_in.then(|| status(&self.request.context, &self.environment).ok())?
    }

    pub fn is_first_environment(&self) -> bool {
        self.environment == self.request.context.settings.first_environment()
    }

    pub fn is_live(&self) -> bool {
        self.request.context.has_anything_live(&self.environment)
    }

    /// The promotion or rollback that holds this environment.
    pub fn hold(&self) -> Option<Move> {
        overview::hold(&self.request.context, &self.environment).ok().flatten().filter(|_| self.request.is_signed_in)
    }

    pub fn may_release(&self) -> bool {
        self.may(Right::Release)
    }

    pub fn may_promote(&self) -> bool {
        self.may(Right::Promote)
    }

    pub fn is_protected(&self) -> bool {
        self.request.context.settings.is_protected(&self.environment)
    }

    pub fn may(&self, right: Right) -> bool {
        self.request.context.may(right, Some(&self.environment))
    }

    pub fn may_edit(&self) -> bool {
        self.may(Right::Edit)
    }

    pub fn may_manage_accounts(&self) -> bool {
        self.request.context.may(Right::Administer, None)
    }

    pub fn may_see_accounts(&self) -> bool {
        users::require_reading(&self.request.context).is_ok()
    }

    pub fn roles(&self) -> String {
        let roles = self.request.context.actor.roles_in(Some(&self.environment));
        roles.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    }

    pub fn user(&self, name: &str) -> String {
        self.link(&format!("/users/{}", url_encoded(name)))
    }

    /// `page` is `edit` or `revisions`.
    pub fn of_file(&self, page: &str, path: &str) -> String {
        links::of_file(&self.request.context, page, path)
    }

    /// Where the working folder has a mart, a policy or an environment.
    pub fn file_of(&self, folder: &str, name: &str) -> Option<String> {
        let project = self.has_a_working_folder().then(|| self.request.context.working().ok())??;
        let files = [&project.marts.files, &project.policies.files, &project.environments.files];
        files.into_iter().filter_map(|files| files.get(name)).find(|file| file.starts_with(folder)).cloned()
    }

    /// A path, in the first environment.
    pub fn in_the_folder(&self, path: &str) -> String {
        format!("{path}?env={}", url_encoded(self.request.context.settings.first_environment()))
    }

    pub fn has_a_working_folder(&self) -> bool {
        self.request.is_signed_in && self.request.context.settings.has_a_working_folder()
    }

    /// Why the working folder is not following its branch, for those who edit.
    pub fn git_trouble(&self) -> Option<String> {
        let is_wanted = self.request.is_signed_in && self.request.path != "/git" && self.may_edit();
        is_wanted.then(|| following::status(&self.request.context).ok())??.headline()
    }

    pub fn may_run(&self) -> bool {
        self.may(Right::Run)
    }

    pub fn may_read_logs(&self) -> bool {
        self.may(Right::ReadLogs)
    }

    pub fn may_read_rows(&self) -> bool {
        self.may(Right::ReadRows)
    }

    pub fn may_announce(&self) -> bool {
        self.may(Right::Announce)
    }

    pub fn is_on_a_wall(&self) -> bool {
        self.request.path == "/arrivals" && !self.request.asked("wall").is_empty()
    }

    /// A mart's page, or with `action` the address that changes something there.
    pub fn mart(&self, name: &str, action: &str) -> String {
        let kept =
            ["key", "tz"].map(|key| (key, self.request.asked(key))).into_iter().filter(|(_, value)| !value.is_empty());
        kept.fold(self.link(&format!("/marts/{}{action}", url_encoded(name))), |link, (key, value)| {
            format!("{link}&{key}={}", url_encoded(value))
        })
    }

    pub fn critical_path(&self, batch: &str) -> String {
        self.link(&format!("/batches/{}/critical-path", url_encoded(batch)))
    }

    pub fn seconds(&self, seconds: &f64) -> String {
        wording::seconds(*seconds)
    }

    pub fn may_acknowledge(&self) -> bool {
        self.may(Right::Acknowledge)
    }

    pub fn csrf(&self) -> String {
        cell(self.request.session.as_ref().map(csrf_token))
    }

    /// A path, in this environment.
    pub fn link(&self, path: &str) -> String {
        format!("{path}?env={}", url_encoded(&self.environment))
    }

    pub fn link_by_name(&self, path: &str, name: &str) -> String {
        format!("{}&name={}", self.link(path), url_encoded(name))
    }

    /// The page of a schedule, or with `action` the address that changes it.
    pub fn schedule(&self, name: &str, action: &str) -> String {
        self.link(&format!("/schedules/{}{action}", url_encoded(name)))
    }

    pub fn definition(&self, kind: &RunKind, name: &str) -> String {
        links::definition(*kind, name, &self.environment)
    }

    pub fn job(&self, name: &str) -> String {
        self.definition(&RunKind::Load, name)
    }

    /// The page of a table by its name, or of any dataset or job by its ID.
    pub fn lineage(&self, name: &impl ToString) -> String {
        self.link(&format!("/lineage/{}", url_encoded(&name.to_string())))
    }

    pub fn time(&self, moment: &Moment) -> String {
        moment.local(self.request.context.zone())
    }

    pub fn took(&self, duration: Option<Duration>) -> String {
        cell(duration.map(wording::duration))
    }

    pub fn number(&self, value: &i64) -> String {
        wording::number(*value)
    }

    pub fn bytes(&self, value: &i64) -> String {
        wording::bytes(*value)
    }
}
