//! The addresses of pages.

use crate::context::Context;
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

/// `page` is `edit` or `history`.
pub fn of_file(context: &Context, page: &str, path: &str) -> String {
    format!("/{page}/{}?env={}", url_encoded_path(path), url_encoded(context.settings.first_environment()))
}

/// Where to go after signing in. Anything but a path on this server gives the front page.
pub fn local(target: &str) -> &str {
    let is_path = target.starts_with('/') && !target.starts_with("//");
    if is_path && target.chars().all(|c| c.is_ascii_graphic() && c != '\\') { target } else { "/runs" }
}

#[cfg(test)]
mod tests {
    use super::local;

    #[test]
    fn only_paths_on_this_server_are_followed() {
        assert_eq!(local("/trace/7?env=dev"), "/trace/7?env=dev");
        for elsewhere in ["https://example.com", "//example.com", "/\\example.com", "/\t/example.com", ""] {
            assert_eq!(local(elsewhere), "/runs");
        }
    }
}
