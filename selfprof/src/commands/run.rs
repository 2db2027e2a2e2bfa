//! `selfprof run`: record, then report.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use selfprof_core::sys::{Launch, Stream};

use super::export;
use super::record::{self, RecordFlags};
use super::report::ViewArgs;
use crate::browser;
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
  selfprof run --open -- ./program             also the page, in a browser
  selfprof run --weight elapsed -- make -j8    what holds a parallel build up")]
pub struct Args {
    /// Where to save the recording; an earlier one becomes FILE.old
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    output: PathBuf,
    /// Also write the page to FILE.html, and open it in a browser
    #[arg(long)]
    open: bool,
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
    pub command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.record_and_report(Vec::new()).or_else(record::failure)
}

impl Args {
    /// Finds what is wrong with the flags, before any time is spent.
    pub fn check(&self) -> anyhow::Result<()> {
        if self.output == Path::new("-") {
            Err(WrongUsage(
                "`run` reads its recording again; name a file with -o, or use `record`".into(),
            ))?;
        }
        Ok(())
    }

    pub fn is_quiet(&self) -> bool {
        self.flags.quiet
    }

    /// Profiles `launch` in place of the command that was given.
    pub fn profile(self, launch: Launch) -> anyhow::Result<ExitCode> {
        Self { command: launch.arguments, ..self }.record_and_report(launch.environment)
    }

    fn record_and_report(
        mut self,
        environment: Vec<(OsString, OsString)>,
    ) -> anyhow::Result<ExitCode> {
        self.check()?;
        if let Some(function) = self.flags.probes.timed_with_arguments() {
            self.flags.sampling.off_cpu = true;
            if self.shape.calls.during.is_none() && !self.flags.sampling.wall {
                self.view.default_to_latency(function);
            }
        }
        let mut options = self.flags.options(&self.command, &self.output)?;
        if let Some(command) = &mut options.command {
            command.environment.extend(environment);
        }
        if self.view.format == Format::Text {
            let tables = if self.flags.sampling.heap.is_some() { 3 } else { 1 };
            self.view.limit_flat_rows(ROWS_SHOWN / tables);
            self.view.checks_lines = true;
        } else if let Some(command) = &mut options.command {
            command.stdout = Stream::Stderr;
        }
        let summary = self.flags.record(&options)?;
        let reading = ReadingArgs::unfiltered(self.search)
            .shaped(self.shape)
            .with_wall(self.flags.sampling.wall);
        let input = InputArgs { input: self.output, reading };
        // A pager or the explorer would keep the browser waiting.
        if self.open {
            let page = input.input.with_added_extension("html");
            export::write_page(&input, &page)?;
            browser::show(&page);
        }
        unless_reader_left(self.view.show(&input))?;
        Ok(summary.exit_code().into())
    }
}
