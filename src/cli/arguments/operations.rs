use std::path::PathBuf;

use clap::Subcommand;

#[derive(Subcommand)]
pub enum Backup {
    /// Write the repository, the project's files and the keys to one file, while servers go on
    ///
    /// The keys are under a passphrase, from BACKROOM_BACKUP_PASSPHRASE or else standard input.
    Create {
        /// [default: backroom-DATE-TIME.zip]
        file: Option<PathBuf>,
    },
    /// Put a backup in the repository's place; everything is then paused until `backup reconcile`
    ///
    /// The passphrase comes from BACKROOM_BACKUP_PASSPHRASE or else standard input. In an empty folder it also writes the project's files.
    Restore {
        file: PathBuf,
        /// Do not ask before replacing a repository that holds anything
        #[arg(long, short)]
        yes: bool,
    },
    /// After a restore, record what the ledgers have had since the backup, and end the pause
    Reconcile {
        /// Leave out a connection that is gone for good or was never used, as NAME or ENVIRONMENT/NAME; may be repeated
        #[arg(long, value_name = "CONNECTION")]
        without: Vec<String>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Subcommand)]
pub enum Repository {
    /// Copy the repository to an empty database, check the copy, and close the old one
    Move {
        /// A postgres:// URL, or sqlite:PATH
        url: String,
    },
}

#[derive(Subcommand)]
pub enum Ledger {
    /// Go on with a ledger that is ahead of the repository or behind it, as after a warehouse's restore
    Accept { connection: String },
}
