use clap::ValueEnum;

#[derive(Clone, Copy, ValueEnum)]
pub enum Schema {
    Settings,
    Environment,
    Job,
    Batch,
    Mart,
    Policy,
    Calendar,
    Order,
    Report,
    Api,
    Routes,
}
