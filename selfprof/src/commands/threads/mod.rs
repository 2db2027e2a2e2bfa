//! `selfprof threads`: how long each thread ran, and why it did not.

mod document;
mod live;
mod processes;
mod tables;
mod timeline;

use std::cmp::Reverse;
use std::path::Path;
use std::process::ExitCode;

use selfprof_core::analysis::threads::{
    DEFAULT_INTERVALS, HotCode, Pool, ProcessTimes, State, Threads, ThreadsBuilder, pools,
    process_tree,
};
use selfprof_core::load::{Callers, Notice};
use selfprof_core::profile::Profile;
use selfprof_core::sys::Exit;

use self::live::LiveArgs;
use super::record;
use crate::input::{InputArgs, Needs};
use crate::output::{Format, Output, print_json_with, unless_reader_left, warn};

/// Show how long each thread ran, was preempted and was blocked
#[derive(clap::Args)]
#[command(after_help = "Examples:
  selfprof threads -- ./program
  selfprof threads -p 1234 --duration 5 --group
  selfprof threads --off-cpu -- ./program          also where threads block; as root, who wakes them
  selfprof threads -i perf.data --time 40%-50%")]
pub struct Args {
    /// Sum the threads whose names differ only in their numbers
    #[arg(long)]
    group: bool,
    /// The order of the rows
    #[arg(short, long, value_enum, value_name = "KEY", default_value_t)]
    sort: Order,
    /// Show at most so many rows [default: all, and 20 below the first table]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten, next_help_heading = "Recording now")]
    live: LiveArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Order {
    #[default]
    Running,
    Preempted,
    Blocked,
    Start,
    Name,
}

/// What all formats show.
struct View<'a> {
    threads: &'a Threads,
    profile: &'a Profile,
    code: HotCode<'a>,
    /// Sorted, and not yet limited.
    rows: Vec<Pool<'a>>,
    processes: Vec<ProcessTimes<'a>>,
    grouped: bool,
    limit: Option<usize>,
    /// What the kernel charged the command, if one has just been run.
    charged: Option<Exit>,
}

impl View<'_> {
    /// The rows within `--limit`, or else within `default`.
    fn first_rows(&self, default: usize) -> &[Pool<'_>] {
        &self.rows[..self.rows.len().min(self.limit.unwrap_or(default))]
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if !args.live.has_target() {
        return args.show(&args.input.input, None).map(|()| ExitCode::SUCCESS);
    }
    let recorded = match args.live.record(args.format) {
        Ok(recorded) => recorded,
        Err(error) => return record::failure(error),
    };
    unless_reader_left(args.show(&recorded.path, recorded.charged))?;
    Ok(recorded.exit_code.into())
}

impl Args {
    fn show(&self, path: &Path, charged: Option<Exit>) -> anyhow::Result<()> {
        let charges_waits = self.format == Format::Text;
        let needs = Needs { callers: Callers::OfStretches, charges_waits, ..Needs::default() };
        let opened = self.input.reading.clone().with_wall(false).open(path, needs)?;
        let intervals = if self.format == Format::Text { DEFAULT_INTERVALS } else { 0 };
        let mut builder = ThreadsBuilder::keeping_intervals(opened.filters(), intervals);
        let profile = opened.load_beside(&mut builder)?.profile;
        let threads = builder.finish(&profile.recording);

        let _phase = tracing::info_span!("report.render").entered();
        let warnings = warnings(&threads, &profile);
        let view = View {
            threads: &threads,
            profile: &profile,
            code: HotCode::new(&profile),
            rows: self.rows(&threads),
            processes: process_tree(&threads, &profile.recording),
            grouped: self.group,
            limit: self.limit,
            charged,
        };
        let mut out = Output::stdout()?;
        match self.format {
            Format::Json => print_json_with(
                view.document(&warnings),
                profile.recording.notices(),
                "thread-states",
            )?,
            Format::Csv => view.spreadsheet().write_csv(&mut out)?,
            Format::Text => view.write_text(&mut out)?,
        }
        out.finish()?;
        warnings.iter().for_each(warn);
        Ok(())
    }

    fn rows<'a>(&self, threads: &'a Threads) -> Vec<Pool<'a>> {
        let mut rows = match self.group {
            true => pools(&threads.threads),
            false => threads.threads.iter().map(Pool::of).collect(),
        };
        let most = |state: State| {
            move |row: &Pool| Reverse((row.figures.times[state], row.figures.user_samples))
        };
        match self.sort {
            Order::Running => rows.sort_by_key(most(State::Running)),
            Order::Preempted => rows.sort_by_key(most(State::Preempted)),
            Order::Blocked => rows.sort_by_key(most(State::Blocked)),
            Order::Start => {}
            Order::Name => rows.sort_by(|a, b| a.name.cmp(&b.name)),
        }
        rows
    }
}

fn warnings(threads: &Threads, profile: &Profile) -> Vec<String> {
    // Times need no samples, so their absence is no fault here.
    let of_loader =
        profile.recording.notices().iter().filter(|notice| notice.kind() != "no-samples");
    let nothing = "no threads: the filters match none, or none was recorded".to_owned();
    let nothing = threads.threads.is_empty().then_some(&nothing);
    threads
        .warnings
        .iter()
        .chain(nothing)
        .cloned()
        .chain(of_loader.map(Notice::to_string))
        .collect()
}
