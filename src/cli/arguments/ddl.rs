use clap::Subcommand;

use crate::model::connection::DEFAULT_CONNECTION;

#[derive(Subcommand)]
pub enum Ddl {
    /// Write the CREATE or ALTER that the loads now need, with its down script
    Create {
        /// For the file's name
        name: Option<String>,
    },
    /// Run what is pending, in the first environment
    Apply {
        /// Changes nothing: applying asks no question
        #[arg(long, hide = true)]
        yes: bool,
    },
    /// Take back a connection's last DDL file, in the first environment
    Undo {
        #[arg(default_value = DEFAULT_CONNECTION)]
        connection: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Which files an environment's warehouses have had
    Status,
}
