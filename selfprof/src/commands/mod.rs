//! One module a command.

mod doctor;
mod record;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Record(record::Args),
    Doctor(doctor::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Record(args) => record::run(args),
            Self::Doctor(args) => doctor::run(args),
        }
    }
}
