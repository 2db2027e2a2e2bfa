//! One module a command.

mod doctor;
mod export;
mod inspect;
mod record;
mod report;
mod run;
mod script;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Args),
    Record(record::Args),
    Report(report::Args),
    Script(script::Args),
    Export(export::Args),
    Inspect(inspect::Args),
    Doctor(doctor::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(args),
            Self::Record(args) => record::run(args),
            Self::Report(args) => report::run(args),
            Self::Script(args) => script::run(args),
            Self::Export(args) => export::run(args),
            Self::Inspect(args) => inspect::run(args),
            Self::Doctor(args) => doctor::run(args),
        }
    }
}
