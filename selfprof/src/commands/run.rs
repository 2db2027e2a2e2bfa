//! `selfprof run`: record, then report.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use selfprof_core::sys::Stream;

use super::record::{self, RecordFlags};
use super::report::ViewArgs;
use crate::input::{InputArgs, ReadingArgs};
use crate::output::{Format, WrongUsage, unless_reader_left};
use crate::search::SearchArgs;
use crate::shape::ShapeArgs;

/// A screenful, which `report` can follow with the rest.
const ROWS_SHOWN: usize = 25;

/// Record a command, and show where its time went
#[derive(clap::Args)]
#[command(after_help = "Examples:
  selfprof run -- ./program --its --arguments
  selfprof run --tree -- ./program
  selfprof run -- cargo run --release     cargo's own work shows too; see the tutorial")]
pub struct Args {
    /// Where to save the recording; an earlier one becomes FILE.old
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    output: PathBuf,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten, next_help_heading = "Recording")]
    flags: RecordFlags,
    #[command(flatten)]
    shape: ShapeArgs,
    #[command(flatten)]
    search: SearchArgs,
    /// The command to run, with its arguments
    #[arg(trailing_var_arg = true, value_name = "COMMAND", help_heading = None)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    record_and_report(args).or_else(record::failure)
}

fn record_and_report(mut args: Args) -> anyhow::Result<ExitCode> {
    if args.output == Path::new("-") {
        Err(WrongUsage(
            "`run` reads its recording again; name a file with -o, or use `record`".into(),
        ))?;
    }
    let mut options = args.flags.options(&args.command, &args.output)?;
    if args.view.format == Format::Text {
        args.view.limit_flat_rows(ROWS_SHOWN);
        args.view.checks_lines = true;
    } else if let Some(command) = &mut options.command {
        command.stdout = Stream::Stderr;
    }
    let summary = args.flags.record(&options)?;
    let reading =
        ReadingArgs::unfiltered(args.search).shaped(args.shape).with_wall(args.flags.sampling.wall);
    unless_reader_left(args.view.show(&InputArgs { input: args.output, reading }))?;
    Ok(summary.exit_code().into())
}
