use clap::Subcommand;

#[derive(Subcommand)]
pub enum Mart {
    /// Every mart, with its record and the accuracy of its forecasts
    List,
    /// A mart's tables and past arrivals
    Show { name: String },
    /// Have a user get mail about a mart
    Subscribe {
        name: String,
        /// [default: the owner of BACKROOM_TOKEN]
        #[arg(long)]
        user: Option<String>,
        /// Becomes the account's address
        #[arg(long)]
        email: Option<String>,
        /// Leave out the arrivals that were never in doubt
        #[arg(long)]
        only_delays: bool,
    },
    /// End a user's mail about a mart
    Unsubscribe {
        name: String,
        /// [default: the owner of BACKROOM_TOKEN]
        #[arg(long)]
        user: Option<String>,
    },
    /// Who gets mail about which mart
    Subscribers,
}

#[derive(Subcommand)]
pub enum Announcement {
    /// Those on the board
    List,
    /// Show a text on the board, and mail it to subscribers
    Post {
        text: String,
        /// [default: all]
        #[arg(long, value_name = "NAME")]
        mart: Option<String>,
        /// When it ends: 4h, "2 days", or "2024-05-29 14:30" [default: 24h]
        #[arg(long, value_name = "WHEN")]
        expires: Option<String>,
    },
    /// Take one off the board
    End { id: i64 },
}
