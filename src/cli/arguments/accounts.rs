use clap::Subcommand;

use super::one_of;
use crate::model::role::{Role, TokenScope};

#[derive(Subcommand)]
pub enum User {
    /// Every account
    List,
    /// Make an account, and print a one-time link that sets its password
    Create {
        name: String,
        #[arg(long, value_parser = one_of::<Role>())]
        role: Role,
        #[arg(long)]
        email: Option<String>,
        /// Read the password from standard input, and make no link
        #[arg(long)]
        password_stdin: bool,
    },
    /// Print a one-time link that sets a user's password; it also enables the account
    Invite { name: String },
    /// Change the role that a user has in every environment
    Role {
        name: String,
        #[arg(value_parser = one_of::<Role>())]
        role: Role,
    },
    /// Set the addresses under which a user commits; at first that is their --email
    GitEmail { name: String, addresses: Vec<String> },
    /// Have a user sign in through the OpenID provider, and end their password
    Link {
        name: String,
        /// The provider's identifier for them, which a refused sign-in shows
        subject: String,
    },
    /// End a user's password, sessions, tokens and grants, and keep them from signing in
    Disable { name: String },
    /// Let a disabled user sign in again
    Enable { name: String },
}

#[derive(Subcommand)]
pub enum Grant {
    /// The grants in force
    List,
    /// Give a user a further role in the environment of --env, or without that in all
    Create {
        user: String,
        #[arg(long, value_parser = one_of::<Role>())]
        role: Role,
        /// A length of time such as 4h, or a date and a time [default: never]
        #[arg(long, value_name = "WHEN")]
        expires: Option<String>,
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// End a grant
    Revoke { id: i64 },
}

#[derive(Subcommand)]
pub enum Token {
    /// Every token, by its ID
    List,
    /// Print a new token, which has the user's roles
    Create {
        user: String,
        /// Limit it to these rights; may be repeated [default: all]
        #[arg(long = "scope", value_name = "SCOPE", value_delimiter = ',', value_parser = one_of::<TokenScope>())]
        scopes: Vec<TokenScope>,
        /// Limit it to this environment; may be repeated [default: all]
        #[arg(long = "only-in", value_name = "ENVIRONMENT", value_delimiter = ',')]
        environments: Vec<String>,
        /// A length of time such as 90d, or a date and a time [default: never]
        #[arg(long, value_name = "WHEN")]
        expires: Option<String>,
        /// What it is for
        #[arg(long, value_name = "TEXT")]
        label: Option<String>,
    },
    /// End a token
    Revoke { id: String },
}
