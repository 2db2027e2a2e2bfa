//! `record`, and the parts of it that other commands use.

pub mod event_flags;
pub mod flags;
pub mod keep_flags;
pub mod process_flag;
pub mod sampler_flag;
mod summary;
pub mod target_flags;
pub mod values;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use selfprof_core::capture::{self, Options, Output, Progress, Summary};
use selfprof_core::sys::Stream;

pub use self::flags::RecordFlags;
use crate::output::{WrongUsage, print_error, say_warnings, tell};
use crate::signals::stop_on_signals;

/// Sample a command, or what already runs, into a file
#[derive(clap::Args)]
pub struct Args {
    /// Write to FILE, or to standard output for `-`; an earlier file becomes FILE.old
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    output: PathBuf,
    /// The command to run; beside a target, it sets how long the recording lasts
    #[arg(trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    flags: RecordFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let recorded = args
        .flags
        .options(&args.command, &args.output)
        .and_then(|options| args.flags.record_and_end(&options, say_warnings));
    recorded.map_or_else(failure, |summary| Ok(summary.exit_code().into()))
}

/// Reports an error of a command that ends with its workload's status, and gives `env`'s codes.
pub fn failure(error: anyhow::Error) -> anyhow::Result<ExitCode> {
    if error.is::<WrongUsage>() {
        return Err(error);
    }
    print_error(&error);
    Ok(error.downcast_ref().map_or(125, capture::Error::exit_code).into())
}

impl RecordFlags {
    /// The options for recording `command`, which may be empty, into `output`.
    pub fn options(&self, command: &[OsString], output: &Path) -> anyhow::Result<Options> {
        self.sampling.keep.check()?;
        let mut options = self.sampling.options()?;
        self.target.apply(&mut options, command)?;
        self.probes.apply(&mut options)?;
        options.output = Output::Path(output.into());
        if output == Path::new("-") {
            if io::stdout().is_terminal() {
                Err(WrongUsage("`-o -` writes binary data; send it to a pipe or a file".into()))?;
            }
            options.output = Output::Pipe(File::from(io::stdout().as_fd().try_clone_to_owned()?));
            options.command.iter_mut().for_each(|command| command.stdout = Stream::Stderr);
        }
        Ok(options)
    }

    /// Records until the end or a signal, and says how it went unless `-q` was given.
    pub fn record(&self, options: &Options) -> anyhow::Result<Summary> {
        self.record_and_end(options, || {})
    }

    fn record_and_end(&self, options: &Options, before_last_line: fn()) -> anyhow::Result<Summary> {
        let open_ended = options.command.is_none() && options.duration.is_none();
        let mut say = |progress| match progress {
            _ if self.quiet => {}
            Progress::Started { .. } => {
                self.sampling.announce(options);
                self.sampling.keep.announce();
                open_ended.then(|| tell("recording; Ctrl-C ends it"));
            }
            Progress::ChildrenOutlive => tell(
                "the command has ended, but its children are still working; Ctrl-C ends the \
                 recording, and --stop-at-exit does not wait for them",
            ),
        };
        let cost = std::cell::Cell::default();
        let recorder = self.sampling.recorder(options).telling_cost(&cost);
        let recorder = recorder.with_delivery(self.sampling.keep.delivery(self.quiet));
        let summary = recorder.record(stop_on_signals()?, &mut say)?;
        if !self.quiet {
            summary::print(&summary, options, cost.get(), before_last_line);
        }
        Ok(summary)
    }
}
