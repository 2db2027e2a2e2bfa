//! The `selfprof` command.

mod browser;
mod calls;
mod command_line;
mod commands;
mod explorer;
mod input;
mod invoker;
mod live;
mod memory;
mod output;
mod phases;
mod record_text;
mod search;
mod shape;
mod signals;
mod source_text;
mod weight;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: memory::Allocator = memory::Allocator;

/// A Linux profiler that can be trusted and that debugs itself
#[derive(Parser)]
#[command(name = "selfprof", version, max_term_width = 100, args_override_self = true)]
#[command(after_help = "Start with:
  selfprof run -- ./program             where its time goes
  selfprof cargo run --release          the same for a Rust project
  selfprof threads -- ./program         how long each thread ran and waited
  selfprof top -p PID                   where a running service's time goes now
  selfprof ab './old' './new'           what got slower, and whether that is real
  selfprof doctor                       what this machine and user can record")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    /// Give every warning, in full
    #[arg(short, long, global = true, help_heading = "Messages")]
    verbose: bool,
}

impl Cli {
    fn run(self) -> anyhow::Result<ExitCode> {
        if self.verbose {
            output::be_verbose();
        }
        selfprof_core::binary::stated_cache_limit().map_err(output::WrongUsage)?;
        let outcome = self.command.run();
        output::say_warnings();
        outcome
    }
}

fn main() -> ExitCode {
    signals::explain_bus_errors();
    // Without it, the handler above ends the command with an error.
    let _ = selfprof_core::binary::survive_shrinking_files();
    match phases::around(|| command_line::parse()?.run()) {
        Ok(code) => code,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::print_error(&error);
            ExitCode::from(if error.is::<output::WrongUsage>() { 2 } else { 1 })
        }
    }
}
