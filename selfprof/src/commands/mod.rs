//! One module a command.

pub mod ab;
pub mod annotate;
pub mod archive;
pub mod cargo;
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
pub mod serve;
pub mod stat;
pub mod supervise;
pub mod threads;
pub mod top;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Args),
    Cargo(cargo::CargoArgs),
    Record(record::Args),
    Report(report::Args),
    Diff(diff::Args),
    Ab(ab::Args),
    Threads(threads::Args),
    Top(top::Args),
    Serve(serve::Args),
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
            Self::Run(args) => in_own_frame(run::run, args),
            Self::Cargo(args) => in_own_frame(cargo::run, args),
            Self::Record(args) => in_own_frame(record::run, args),
            Self::Report(args) => in_own_frame(report::run, args),
            Self::Diff(args) => in_own_frame(diff::run, args),
            Self::Ab(args) => in_own_frame(ab::run, args),
            Self::Threads(args) => in_own_frame(threads::run, args),
            Self::Top(args) => in_own_frame(top::run, args),
            Self::Serve(args) => in_own_frame(serve::run, args),
            Self::Stat(args) => in_own_frame(stat::run, args),
            Self::Annotate(args) => in_own_frame(annotate::run, args),
            Self::Probe(args) => in_own_frame(probe::run, args),
            Self::Supervise(args) => in_own_frame(supervise::run, args),
            Self::Archive(args) => in_own_frame(archive::run, args),
            Self::Script(args) => in_own_frame(script::run, args),
            Self::Export(args) => in_own_frame(export::run, args),
            Self::Inspect(args) => in_own_frame(inspect::run, args),
            Self::Doctor(args) => in_own_frame(doctor::run, args),
            Self::Completions(args) => in_own_frame(manual::completions, args),
            Self::Man(args) => in_own_frame(manual::man, args),
        }
    }
}

/// Inlined into [`Command::run`], the commands would make a frame of 13 kB that stays below each of
/// them, and selfprof's own stacks would outgrow the 32 kB that it copies of a stack.
#[inline(never)]
fn in_own_frame<A, R>(command: impl FnOnce(A) -> R, args: A) -> R {
    command(args)
}
