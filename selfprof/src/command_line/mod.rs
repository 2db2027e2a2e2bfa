//! From the words that the user typed to a command.

mod habits;
mod help;
mod translation;

use clap::{CommandFactory, FromArgMatches};

use crate::Cli;
use crate::output::WrongUsage;

/// Every command and flag, as the help shows them.
pub fn description() -> clap::Command {
    Cli::command().mut_subcommands(help::arrange)
}

/// Exits if the words ask for help, or if clap finds them wrong. It has a frame of its own, which is
/// large, so that this is gone while the command runs.
#[inline(never)]
pub fn parse() -> Result<Cli, WrongUsage> {
    let mut description = description();
    let words = translation::translate(&description, std::env::args_os().collect())?;
    let parsed = (description.try_get_matches_from_mut(words))
        .and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches));
    Ok(parsed.unwrap_or_else(|error| error.format(&mut description).exit()))
}
