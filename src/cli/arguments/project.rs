use clap::Subcommand;

#[derive(Subcommand)]
pub enum Git {
    /// How the last exchange with the remote went
    Status,
    /// Fetch, merge and push now, as a server does by itself
    Sync {
        /// Also take what a server holds back: a change to backroom.toml, or a history that was rewritten
        #[arg(long)]
        accept: bool,
    },
}
