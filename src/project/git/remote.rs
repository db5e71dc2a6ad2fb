//! Fetches from a remote, and pushes to it. Nothing is ever forced there.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Once;

use git2::{AutotagOption, Cred, CredentialType, FetchOptions, FetchPrune, ProxyOptions, PushOptions, RemoteCallbacks};

use super::local::Git;
use crate::model::connection::{passwords, redacted};
use crate::model::definition::settings::Remote;
use crate::model::error::{Error, Result};
use crate::model::secret::{Mask, Secret};

const TOKEN_VARIABLE: &str = "BACKROOM_GIT_TOKEN";
/// Where the followed branch is kept as it was last fetched.
const FETCHED: &str = "refs/backroom/followed";
const TIMEOUT_MILLISECONDS: i32 = 60_000;

impl Git {
    /// Gives the branch's last commit. None if the remote has no such branch.
    pub fn fetch(&self, settings: &Remote) -> Result<Option<String>> {
        let (mut remote, mut options) = (self.remote(settings)?, FetchOptions::new());
        options.remote_callbacks(self.callbacks(settings)).proxy_options(proxy());
        options.download_tags(AutotagOption::None).prune(FetchPrune::On).update_fetchhead(false);
        let fetched = remote.fetch(&[format!("+refs/heads/{}:{FETCHED}", settings.branch)], Some(&mut options), None);
        fetched.map_err(|error| failure("fetch from", &remote, error.message()))?;
        Ok(self.fetched())
    }

    pub fn fetched(&self) -> Option<String> {
        self.repository.refname_to_id(FETCHED).ok().map(|id| id.to_string())
    }

    /// What is checked out, if `with_head`, and those of these tags that exist.
    pub fn push(&self, settings: &Remote, with_head: bool, tags: &[String]) -> Result<()> {
        let tags =
            tags.iter().map(|tag| format!("refs/tags/{tag}")).filter(|tag| self.repository.refname_to_id(tag).is_ok());
        let head = with_head.then(|| format!("refs/heads/{}:refs/heads/{}", settings.branch, settings.push_to()));
        let wanted: Vec<String> = head.into_iter().chain(tags).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let refusals = RefCell::new(Vec::new());
        let (mut remote, mut options, mut callbacks) =
            (self.remote(settings)?, PushOptions::new(), self.callbacks(settings));
        callbacks.push_update_reference(|name, refusal| {
            refusals.borrow_mut().extend(refusal.map(|why| format!("{name} was refused ({why})")));
            Ok(())
        });
        let pushed = remote.push(&wanted, Some(options.remote_callbacks(callbacks).proxy_options(proxy())));
        let problem = pushed.err().map(|error| error.message().to_owned()).or(refusals.borrow_mut().pop());
        problem.map_or(Ok(()), |problem| Err(failure("push to", &remote, &problem)))
    }

    fn remote(&self, Remote { remote, .. }: &Remote) -> Result<git2::Remote<'_>> {
        static PATIENCE: Once = Once::new();
        // SAFETY: each sets one number, which only a connection reads, and every connection waits for this.
        PATIENCE.call_once(|| unsafe {
            let _ = git2::opts::set_server_connect_timeout_in_milliseconds(TIMEOUT_MILLISECONDS);
            let _ = git2::opts::set_server_timeout_in_milliseconds(TIMEOUT_MILLISECONDS);
        });
        match self.repository.find_remote(remote) {
            Ok(named) => Ok(named),
            Err(_) if remote.contains(['/', ':']) => Ok(self.repository.remote_anonymous(remote)?),
            Err(_) => Err(Error::conflict(format!("git has no remote `{remote}`; add it with `git remote add`"))),
        }
    }

    fn callbacks<'a>(&'a self, settings: &'a Remote) -> RemoteCallbacks<'a> {
        let (mut callbacks, mut has_tried) = (RemoteCallbacks::new(), false);
        callbacks.credentials(move |url, user, wanted| {
            let name = user.unwrap_or("git");
            if wanted.contains(CredentialType::USERNAME) {
                return Cred::username(name);
            }
            // Git would ask again for ever.
            if std::mem::replace(&mut has_tried, true) {
                return Err(git2::Error::from_str("it has refused the credentials"));
            }
            match (wanted.contains(CredentialType::SSH_KEY), &settings.key_file, std::env::var(TOKEN_VARIABLE)) {
                (true, Some(key), _) => Cred::ssh_key(name, None, &self.folder.join(key), None),
                (true, None, _) => Cred::ssh_key_from_agent(name),
                (false, _, Ok(token)) => Cred::userpass_plaintext(name, token.trim()),
                (false, ..) => Cred::credential_helper(&self.repository.config()?, url, user)
                    .map_err(|_| git2::Error::from_str(&format!("it wants credentials; set {TOKEN_VARIABLE}"))),
            }
        });
        callbacks
    }
}

fn proxy() -> ProxyOptions<'static> {
    let mut options = ProxyOptions::new();
    options.auto();
    options
}

fn failure(verb: &str, remote: &git2::Remote<'_>, cause: &str) -> Error {
    let url = String::from_utf8_lossy(remote.url_bytes());
    // Of a path that is not there, libgit2 says that its protocol is not supported.
    let is_missing = !url.contains(':') && !Path::new(&*url).exists() && cause.contains("unsupported URL protocol");
    let cause = if is_missing { "there is no such folder" } else { cause };
    let mask = Mask::new(&Vec::from_iter(passwords(&url).into_iter().map(Secret::from)));
    Error::unavailable(format!("cannot {verb} {}: {}", redacted(&url), mask.apply(cause.trim())))
}
