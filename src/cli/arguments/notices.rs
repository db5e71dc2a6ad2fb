use clap::Subcommand;

use super::ListOptions;

#[derive(Subcommand)]
pub enum Notice {
    /// Notices, newest first
    List(ListOptions),
    /// A notice, and how far each of its deliveries has got
    Show { id: i64 },
    /// Take a notice in hand, so that it goes to no further support level
    #[command(visible_alias = "ack")]
    Acknowledge { id: i64 },
    /// Send a notice along a route, and say whether that worked
    Test { route: String },
}
