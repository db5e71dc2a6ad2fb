//! The addresses of pages.

use crate::context::Context;
use crate::model::role::Role;
use crate::model::secret::{Secret, url_encoded, url_encoded_path};
use crate::model::state::RunKind;

pub fn invitation(link: &Secret) -> String {
    format!("/welcome/{}", link.expose())
}

pub fn entry(link: &Secret) -> String {
    format!("/enter/{}", link.expose())
}

pub fn definition(kind: RunKind, name: &str, environment: &str) -> String {
    if let Some(chore) = RunKind::of_chore(name) {
        let page = match chore {
            RunKind::Ddl => "releases",
            RunKind::Purge => "policies",
            RunKind::Backout => "runs",
            _ => "archives",
        };
        return format!("/{page}?env={}", url_encoded(environment));
    }
    let shelf = if kind == RunKind::Batch { "batches" } else { "jobs" };
    format!("/{shelf}/{}?env={}", url_encoded(name), url_encoded(environment))
}

/// The page that answers the first question of the actor's foremost role.
pub fn home(context: &Context) -> String {
    let granted = context.actor.grants.iter().map(|grant| grant.role);
    match granted.fold(context.actor.role, Role::max) {
        Role::Viewer => "/arrivals".to_owned(),
        Role::Auditor => "/trace".to_owned(),
        Role::ReleaseManager => "/releases".to_owned(),
        Role::Developer => format!(
            "/today?env={}",
            url_encoded(context.settings.hosted_environments().next().map_or("", String::as_str))
        ),
        Role::Operator | Role::Admin => "/today".to_owned(),
    }
}

/// `page` is `edit` or `revisions`.
pub fn of_file(context: &Context, page: &str, path: &str) -> String {
    format!("/{page}/{}?env={}", url_encoded_path(path), url_encoded(context.settings.first_environment()))
}

/// Where to go after signing in. Anything but a path on this server gives the front page.
pub fn local(target: &str) -> &str {
    let is_path = target.starts_with('/') && !target.starts_with("//");
    if is_path && target.chars().all(|c| c.is_ascii_graphic() && c != '\\') { target } else { "/" }
}

#[cfg(test)]
mod tests {
    use super::local;

    #[test]
    fn only_paths_on_this_server_are_followed() {
        assert_eq!(local("/trace/7?env=dev"), "/trace/7?env=dev");
        for elsewhere in ["https://example.com", "//example.com", "/\\example.com", "/\t/example.com", ""] {
            assert_eq!(local(elsewhere), "/");
        }
    }
}
