//! One module a command.

pub mod ab;
pub mod annotate;
pub mod archive;
pub mod diff;
pub mod doctor;
pub mod export;
pub mod inspect;
pub mod manual;
pub mod probe;
pub mod record;
pub mod report;
pub mod run;
pub mod script;
pub mod stat;
pub mod supervise;
pub mod threads;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Args),
    Record(record::Args),
    Report(report::Args),
    Diff(diff::Args),
    Ab(ab::Args),
    Threads(threads::Args),
    Stat(stat::Args),
    Annotate(annotate::Args),
    Probe(probe::Args),
    Supervise(supervise::Args),
    Archive(archive::Args),
    Script(script::Args),
    Export(export::Args),
    Inspect(inspect::Args),
    Doctor(doctor::Args),
    Completions(manual::CompletionsArgs),
    Man(manual::ManArgs),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(args),
            Self::Record(args) => record::run(args),
            Self::Report(args) => report::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Ab(args) => ab::run(args),
            Self::Threads(args) => threads::run(args),
            Self::Stat(args) => stat::run(args),
            Self::Annotate(args) => annotate::run(args),
            Self::Probe(args) => probe::run(args),
            Self::Supervise(args) => supervise::run(args),
            Self::Archive(args) => archive::run(args),
            Self::Script(args) => script::run(args),
            Self::Export(args) => export::run(args),
            Self::Inspect(args) => inspect::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Completions(args) => manual::completions(args),
            Self::Man(args) => manual::man(args),
        }
    }
}
