//! The `selfprof` command.

mod commands;
mod input;
mod output;
mod phases;
mod record_text;
mod search;
mod source_text;

use std::process::ExitCode;

use clap::Parser;

/// A Linux profiler that can be trusted and that debugs itself
#[derive(Parser)]
#[command(name = "selfprof", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    match phases::around(|| Cli::parse().command.run()) {
        Ok(code) => code,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::print_error(&error);
            ExitCode::from(if error.is::<output::WrongUsage>() { 2 } else { 1 })
        }
    }
}
