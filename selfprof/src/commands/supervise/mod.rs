//! `supervise`: profiles the profiler.
//!
//! [`watch`] runs the recorder and then the reader, each under an outer recorder. What they wrote
//! in their journals ([`ledger`]) and what the outer recorder saw ([`observed`]) become one
//! [`Outcome`], which is all that the views know.

mod accounts;
mod against;
mod allocations;
mod attach;
mod built_in;
mod findings;
mod headline;
mod ledger;
mod observed;
mod outcome;
mod overhead;
mod page;
mod process;
mod profiler;
mod ring;
mod session;
mod sources;
mod sweep;
mod text;
mod timeline;
mod wakeups;
mod watch;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use selfprof_core::probe::Spec;

use self::attach::AttachFlags;
use self::outcome::Outcome;
use super::record::flags::SamplingFlags;
use super::record::values::{frequency, seconds};
use crate::output::{self, Format, Output, WrongUsage};

const OVER_BUDGET: u8 = 3;

/// Profile the profiler: its phases, its rings, and what it costs the workload
#[derive(clap::Args)]
#[command(after_help = "Examples:
  selfprof supervise                                   on a small built-in workload
  selfprof supervise --runs 10 -- ./program            how much does recording slow it?
  selfprof supervise --sweep --budget 2% -- ./program  which settings should I use?
  selfprof supervise -p 1234 --duration 10             why does an attach lose samples?
  selfprof supervise --input perf.data --reader 'annotate main'
  selfprof supervise --profiler perf -g -- ./program")]
pub struct Args {
    /// The workload [default: a small built-in one]
    #[arg(trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    attach: AttachFlags,
    /// Supervise only the reading of this recording
    #[arg(short, long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["command", "sweep", "budget"])]
    input: Option<PathBuf>,
    /// The command that reads the recording, which it gets with -i, or in place of {}
    #[arg(long, value_name = "COMMAND", default_value = "report")]
    reader: String,
    /// Supervise perf, or another build of selfprof
    #[arg(long, value_name = "PROGRAM")]
    profiler: Option<OsString>,
    /// Compare the phases with those of another build of selfprof, over --runs runs of each
    #[arg(long, value_name = "PROGRAM")]
    #[arg(conflicts_with_all = ["sweep", "budget", "keep", "timeline", "html"])]
    against: Option<OsString>,
    /// Save the inner and the outer recordings in this folder
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// End any one run that takes longer: seconds, or a time such as 500ms
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Also show small phases, and functions with a sample or two
    #[arg(short, long)]
    verbose: bool,
    /// List phases, drains, switches and probe hits in order of time
    #[arg(long)]
    timeline: bool,
    /// Also write a page with the phases and the rings' fill over time
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The form of the output; CSV holds the phases
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// Measure the overhead by N bare and N recorded runs [default with --budget or --sweep: 10]
    #[arg(long, value_name = "N", help_heading = "Overhead")]
    #[arg(value_parser = clap::value_parser!(u32).range(2..=100_000))]
    runs: Option<u32>,
    /// Exit with 3 if recording clearly slows the workload by more [default with --sweep: 2%]
    #[arg(long, value_name = "PERCENT", value_parser = output::parse_percent)]
    #[arg(help_heading = "Overhead")]
    budget: Option<f64>,
    /// Try rates and stack modes, and recommend the richest within the budget
    #[arg(long, conflicts_with_all = ["freq", "count", "call_graph"], help_heading = "Overhead")]
    sweep: bool,

    /// Watch a place in the profiler, as `record --probe` does; needs root
    #[arg(long, value_name = "SPEC", help_heading = "Outer recorder")]
    probe: Vec<Spec>,
    /// Also record these events in the profiler, such as page-faults or sched:sched_switch
    #[arg(long, value_name = "EVENTS", help_heading = "Outer recorder")]
    outer_event: Vec<String>,
    /// How often a second the profiler is sampled [default: 3989, or 999 by ptrace]
    #[arg(long, value_name = "HZ", value_parser = frequency, help_heading = "Outer recorder")]
    outer_freq: Option<u64>,

    #[command(flatten, next_help_heading = "Inner recorder")]
    sampling: SamplingFlags,
    /// Be the built-in workload
    #[arg(long, value_name = "ROUNDS", hide = true)]
    built_in_workload: Option<u64>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if let Some(rounds) = args.built_in_workload {
        built_in::work(rounds);
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(old) = &args.against {
        return against::compare(&args, old).map(|()| ExitCode::SUCCESS);
    }
    if args.input.is_some() && args.runs.is_some() {
        Err(WrongUsage(
            "with --input nothing is recorded; leave out --runs, or add --against".into(),
        ))?;
    }
    let workload = session::workload(&args)?;
    let mut outcome = session::supervise(&args, args.profiler.as_deref(), &workload)?;
    outcome.warnings.iter().for_each(output::warn);
    args.html.iter().try_for_each(|path| page::write(&outcome, path))?;
    outcome.timeline.take_if(|_| !args.timeline);
    // A reader that leaves early must hide neither a failure nor an exceeded budget.
    let shown = show(&outcome, &args);
    if !outcome.failures.is_empty() {
        anyhow::bail!("the result is partial: {}", outcome.failures.join("; "));
    }
    if outcome.overhead.exceeds_budget == Some(true) && !args.sweep {
        return Ok(OVER_BUDGET.into());
    }
    shown?;
    Ok(ExitCode::SUCCESS)
}

fn show(outcome: &Outcome, args: &Args) -> std::io::Result<()> {
    let mut out = Output::stdout()?;
    match args.format {
        Format::Text => text::write(outcome, args.verbose, &mut out)?,
        Format::Json => output::print_json(outcome)?,
        Format::Csv => text::write_csv(outcome, &mut out)?,
    }
    out.finish()
}
