//! Transfers, inboxes, keys, and loads of encrypted files.

mod confidential;
mod inbox;
mod keys;
mod local;
mod servers;
mod sftp;

use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::project::{Project, text};

const ORDERS: &str = "id,item\n1,nail\n2,screw\n";

fn noise(bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    ChaCha8Rng::seed_from_u64(6).fill_bytes(&mut noise);
    noise
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Project {
    /// `keys` are those of `[transfer]`, after `from` and `to`.
    fn transfer(&self, name: &str, from: &str, to: &str, keys: &str) -> &Self {
        self.job(name, &format!("[transfer]\nfrom = '{from}'\nto = '{to}'\n{keys}"))
    }

    /// Replaces the table `orders`.
    fn load_of(&self, name: &str, file: &str) -> &Self {
        self.job(name, &format!("load.from.orders = {{ file = '{file}', columns = ['id int', 'item'] }}\nload.into = {{ table = 'orders', mode = 'replace' }}"))
    }

    fn bytes(&self, relative: &str) -> Vec<u8> {
        std::fs::read(self.path(relative)).unwrap()
    }

    /// To the environment's key, by way of a transfer. No clear copy is left.
    fn write_encrypted(&self, relative: &str, content: impl AsRef<[u8]>) -> &Self {
        self.write("clear.csv", content)
            .transfer("encrypt", "clear.csv", relative, "after_fetch = 'delete'")
            .ok("run encrypt");
        self
    }

    #[track_caller]
    fn error_of(&self, job: &str) -> String {
        text(&self.fails(&format!("run {job}"))["error"]).to_owned()
    }

    fn last_transfer(&self) -> Value {
        self.ok("transfer list")[0].clone()
    }

    /// The files that hold this text, apart from the warehouse.
    fn files_with(&self, marker: &str) -> Vec<String> {
        let files =
            walkdir::WalkDir::new(self.path("")).into_iter().flatten().filter(|file| file.file_type().is_file());
        let has_it = |file: &walkdir::DirEntry| holds(&std::fs::read(file.path()).unwrap_or_default(), marker);
        files
            .filter(has_it)
            .map(|file| file.file_name().to_string_lossy().into_owned())
            .filter(|name| !name.starts_with("warehouse.db"))
            .collect()
    }
}

fn holds(bytes: &[u8], marker: &str) -> bool {
    [marker.to_owned(), marker.to_lowercase()].iter().any(|form| memchr::memmem::find(bytes, form.as_bytes()).is_some())
}
