//! Recording for `threads` alone. Its long flags `--pid` and `--tid` are filters, as elsewhere.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use selfprof_core::capture::{Options, Output, Progress, Rate, Recorder, Stacks, Target};
use selfprof_core::sys::{Exit, Launch, Stream};
use tempfile::TempDir;

use crate::commands::record::process_flag::{self, Process};
use crate::commands::record::sampler_flag::SamplerFlag;
use crate::commands::record::values::{frequency, ring_size, seconds};
use crate::output::{Format, WrongUsage, tell};
use crate::signals::stop_on_signals;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").multiple(true).conflicts_with("input"))]
pub struct LiveArgs {
    #[arg(short, value_name = "PIDS", value_delimiter = ',', group = "target", help = process_flag::HELP)]
    #[arg(value_parser = process_flag::process, conflicts_with_all = ["tids", "all_cpus"])]
    pids: Vec<Process>,
    #[arg(long, requires = "pids", help = process_flag::DESCENDANTS_HELP)]
    descendants: bool,
    /// Watch running threads alone, which may be the kernel's
    #[arg(short, value_name = "TIDS", value_delimiter = ',', group = "target")]
    #[arg(value_parser = clap::value_parser!(i32).range(1..), conflicts_with = "all_cpus")]
    tids: Vec<i32>,
    /// Watch the whole machine, with the kernel's threads
    #[arg(short, long, group = "target")]
    all_cpus: bool,
    /// Stop after this long: seconds, or a time such as 500ms
    #[arg(long, value_name = "TIME", value_parser = seconds, requires = "target")]
    duration: Option<Duration>,
    /// Also show where threads block and, as root, who wakes them
    #[arg(long, requires = "target")]
    off_cpu: bool,
    /// Samples a second of running time, or `max` [default: 999]
    #[arg(short = 'F', long, value_name = "HZ", value_parser = frequency, requires = "target")]
    freq: Option<u64>,
    #[command(flatten)]
    sampler: SamplerFlag,
    /// The size of each CPU's ring, in pages or with a unit such as 4M
    #[arg(short, long, value_name = "SIZE", value_parser = ring_size, requires = "target")]
    mmap_pages: Option<usize>,
    /// Keep the recording, with stacks, in FILE
    #[arg(short, long, value_name = "FILE", requires = "target")]
    output: Option<PathBuf>,
    /// Do not store the arguments and titles of processes, which can hold secrets
    #[arg(long, requires = "target")]
    no_arguments: bool,
    /// The command to run; beside a target, it sets how long the recording lasts
    #[arg(trailing_var_arg = true, value_name = "CMD", group = "target", help_heading = None)]
    command: Vec<OsString>,
}

pub struct Recorded {
    pub path: PathBuf,
    /// What the command used, if it was the target.
    pub charged: Option<Exit>,
    pub exit_code: u8,
    _folder: Option<TempDir>,
}

impl LiveArgs {
    pub fn has_target(&self) -> bool {
        self.all_cpus || !(self.command.is_empty() && self.pids.is_empty() && self.tids.is_empty())
    }

    fn target(&self) -> anyhow::Result<Target> {
        Ok(match (&self.pids[..], &self.tids[..]) {
            _ if self.all_cpus => Target::System,
            ([], []) => Target::Command,
            (processes, []) => process_flag::target(processes, self.descendants)?,
            (_, tids) => Target::Threads(tids.into()),
        })
    }

    pub fn record(&self, format: Format) -> anyhow::Result<Recorded> {
        let (path, _folder) = self.destination()?;
        let stdout = if format == Format::Text { Stream::Inherit } else { Stream::Stderr };
        // The hottest functions need no stacks, and copying those would lengthen what is timed.
        let wants_stacks = self.off_cpu || self.output.is_some();
        let options = Options {
            target: self.target()?,
            command: (!self.command.is_empty())
                .then(|| Launch { stdout, ..Launch::new(&self.command) }),
            duration: self.duration,
            off_cpu: self.off_cpu,
            rate: self.freq.map(Rate::Frequency),
            ring_bytes: self.mmap_pages,
            stacks: if wants_stacks { Stacks::default() } else { Stacks::None },
            output: Output::Path(path.clone()),
            ..Options::default()
        };
        let open_ended = options.command.is_none() && options.duration.is_none();
        let recorder = Recorder::new(&options)
            .with_sampler(self.sampler.sampler())
            .with_arguments(!self.no_arguments);
        let summary = recorder.record(stop_on_signals()?, &mut |progress| {
            self.sampler.announce();
            if open_ended || progress == Progress::ChildrenOutlive {
                tell("recording; Ctrl-C ends it");
            }
        })?;
        let charged = summary.workload.filter(|_| options.target == Target::Command);
        Ok(Recorded { path, charged, exit_code: summary.exit_code(), _folder })
    }

    fn destination(&self) -> anyhow::Result<(PathBuf, Option<TempDir>)> {
        match &self.output {
            Some(path) if path == Path::new("-") => {
                Err(WrongUsage("`threads` reads its recording again; name a file with -o".into()))?
            }
            Some(path) => Ok((path.clone(), None)),
            None => {
                let folder = TempDir::with_prefix("selfprof-").context(
                    "cannot make a temporary folder; set TMPDIR, or name a file with -o",
                )?;
                Ok((folder.path().join("perf.data"), Some(folder)))
            }
        }
    }
}
