//! Slows down the guessing of passwords. The repository counts, so the limits hold across servers and restarts.

use std::net::IpAddr;
use std::time::Duration;

use crate::context::Context;
use crate::crypto::digest::sha256;
use crate::model::error::{Error, Fault, Result};
use crate::model::wording::count;
use crate::repository::db::Db;
use crate::repository::sign_in_tries::Try;

const SPAN: Duration = Duration::from_secs(15 * 60);
/// The lowest limit is for both together, so that a stranger cannot lock an account's owner out with a few guesses.
const MOST_FOR_BOTH: usize = 5;
const MOST_FOR_A_NETWORK: usize = 30;
const MOST_FOR_AN_ACCOUNT: usize = 50;

pub struct Attempt {
    /// A hash, since a name that is nobody's may be a password that was typed in the wrong box.
    account: String,
    network: String,
}

impl Attempt {
    /// It counts as failed until it is forgiven, so that tries at the same moment count too.
    pub fn begin(context: &Context, name: &str, peer: &str) -> Result<Self> {
        let attempt = Self { account: format!("{:.8}", sha256(name.trim().to_lowercase())), network: network_of(peer) };
        context.repository.read(|db| attempt.ensure_allowed(db))?;
        context.repository.write(|db| {
            attempt.ensure_allowed(db)?;
            db.now().and_then(|now| db.note_sign_in_try(&attempt.account, &attempt.network, now.before(SPAN)))
        })?;
        Ok(attempt)
    }

    pub fn forgive(self, context: &Context) -> Result<()> {
        context.repository.write(|db| db.forget_sign_in_tries(&self.account, &self.network))
    }

    fn ensure_allowed(&self, db: &mut Db<'_>) -> Result<()> {
        let since = db.now()?.before(SPAN);
        let tries = db.sign_in_tries(&self.account, &self.network, since)?;
        let over = |most: usize, counts: &dyn Fn(&&Try) -> bool| Some(tries.iter().filter(counts).nth(most - 1)?.at);
        let oldest_that_counts = [
            over(MOST_FOR_BOTH, &|one| one.account == self.account && one.network == self.network),
            over(MOST_FOR_A_NETWORK, &|one| one.network == self.network),
            over(MOST_FOR_AN_ACCOUNT, &|one| one.account == self.account),
        ];
        oldest_that_counts.into_iter().flatten().max().map_or(Ok(()), |at| {
            let wait = count(at.since(since).as_secs().div_ceil(60).max(1) as i64, "minute");
            Err(Error::new(Fault::TooOften, format!("too many sign-ins have failed; try again in {wait}")))
        })
    }
}

/// One household has a whole /64 of IPv6 addresses.
fn network_of(peer: &str) -> String {
    match peer.parse().map(|address: IpAddr| address.to_canonical()) {
        Ok(IpAddr::V6(address)) => format!("{:x}", address.to_bits() >> 64),
        other => other.map_or(peer.to_owned(), |address| address.to_string()),
    }
}
