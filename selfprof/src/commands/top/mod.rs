//! `selfprof top`: the last few seconds, again and again.

mod screen;

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use selfprof_core::analysis::waits::TimeTables;
use selfprof_core::capture::{Ending, History, Summary, Target, Window};
use selfprof_core::symbol::KnownNames;
use selfprof_core::sys::{Stop, Stream, now};

use super::record::keep_flags::some_time;
use super::record::{self, RecordFlags};
use super::report::ViewArgs;
use crate::input::{Loaded, Needs, ReadingArgs};
use crate::live::{FirstWarnings, LiveRecorder, no_names_yet};
use crate::output::{
    Format, WrongUsage, duration, tell, unless_reader_left, warn, without_spinner,
};
use crate::search::SearchArgs;
use crate::shape::ShapeArgs;
use crate::signals::stop_on_signals;

const DEFAULT_WINDOW: Duration = Duration::from_secs(5);
const ROWS_SHOWN: usize = 15;
/// How often a wait for samples looks whether a signal has come.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Watch where the time goes now
#[derive(clap::Args)]
#[command(after_help = "Examples:
  selfprof top -p 1234                   explore the last 5 s; p pauses, s saves, ? shows the keys
  selfprof top --window 30s -- ./server
  selfprof top -p 1234 --count 3         print three tables, as is done without a terminal")]
#[command(mut_arg("count", |period| period.long("period")))]
#[command(mut_arg("keep_last", |window| window.long("window").alias("keep-last")
    .help("How much time is on view [default: 5s]").help_heading(None::<&str>)))]
#[command(mut_args(hide_unused))]
pub struct Args {
    /// The time between two views
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = some_time)]
    interval: Duration,
    /// Print N tables, and end
    #[arg(long = "count", value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    tables: Option<u64>,
    /// Where the key s saves what is on view; if that exists, to FILE.1, FILE.2, …
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    output: PathBuf,
    #[command(flatten, next_help_heading = "Tables")]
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

fn hide_unused(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "switch_output" | "switch_max_files" | "tui" | "latency" => flag.hide(true),
        _ => flag,
    }
}

/// The windows of a recording that goes on, one each interval.
struct Views<'a> {
    args: &'a Args,
    history: History,
    reading: ReadingArgs,
    known: KnownNames,
    /// The time that the next must reach.
    due: u64,
    is_over: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    watch(args).or_else(record::failure)
}

fn watch(mut args: Args) -> anyhow::Result<ExitCode> {
    let keep = &mut args.flags.sampling.keep;
    keep.check_unswitched()?;
    let span = *keep.keep_last.get_or_insert(DEFAULT_WINDOW.max(args.interval));
    let history = History::new(span, keep.limit());
    if args.view.latency.is_some() {
        Err(WrongUsage("--latency needs a recording; make one with `record --keep-last`".into()))?;
    }
    let explores =
        std::io::stdout().is_terminal() && args.tables.is_none() && !args.view.asks_for_text();
    args.view.tui = explores;
    if args.view.format == Format::Text {
        args.view.limit_flat_rows(ROWS_SHOWN);
    }
    let mut options = args.flags.options(&args.command, Path::new("unused"))?;
    if let Some(command) = &mut options.command {
        command.stdout = Stream::Stderr;
        if explores {
            command.stdin = Stream::Null;
        }
        if explores && std::io::stderr().is_terminal() {
            (command.stdout, command.stderr) = (Stream::Null, Stream::Null);
        }
    }
    let is_launched = options.target == Target::Command;
    let stop = stop_on_signals()?;
    let delay = options.delay;
    let known = no_names_yet(&args.search);
    let recorder = LiveRecorder::start(&args.flags.sampling, options, history.clone(), &known)?;
    // The first screen comes soon, and the first table is as good as the others.
    let first = if explores { args.interval.min(POLL_INTERVAL) } else { args.interval };
    let due = now().saturating_add(nanoseconds(delay.saturating_add(first)));
    let reading = ReadingArgs::unfiltered(args.search.clone()).shaped(args.shape.clone());
    // The explorer has wall time beside the other events.
    let reading = reading.with_wall(args.flags.sampling.wall && !explores);
    let mut views = Views { args: &args, history, reading, known, due, is_over: false };
    let shown = match explores {
        true => screen::explore(&mut views, stop),
        false => unless_reader_left(print_tables(&mut views, stop)),
    };
    let mut summary = recorder.end()?;
    // Beside a target, a command only sets how long that is watched.
    summary.workload.take_if(|_| !is_launched);
    shown?;
    if !args.flags.quiet {
        tell_ending(&summary);
    }
    Ok(if summary.ending == Ending::Exited {
        summary.exit_code().into()
    } else {
        ExitCode::SUCCESS
    })
}

fn print_tables(views: &mut Views, stop: &Stop) -> anyhow::Result<()> {
    let args = views.args;
    let warnings = FirstWarnings::default();
    for table in 0..args.tables.unwrap_or(u64::MAX) {
        let Some(window) = views.wait_for_next(stop) else { break };
        let (mut loaded, tables) = views.load(&window)?;
        if args.view.format == Format::Text {
            let gap = if table == 0 { "" } else { "\n" };
            let age = Duration::from_nanos(now().saturating_sub(window.span().end));
            let clock = humantime::format_rfc3339_seconds(SystemTime::now() - age);
            writeln!(std::io::stdout(), "{gap}{clock}, {}", describe(&window))?;
        }
        args.view.show_loaded(&mut loaded, tables, &views.reading)?;
        warnings.say(&loaded.profile.recording);
    }
    Ok(())
}

impl Views<'_> {
    /// The next, if it is due within `patience`. The last comes when the recording ends.
    fn next(&mut self, patience: Duration) -> Option<Window> {
        if self.is_over || !self.history.reaches(self.due, patience) {
            return None;
        }
        self.is_over = self.history.has_ended();
        let window = self.history.latest()?;
        // Those that a slow reader has missed are left out.
        let interval = nanoseconds(self.args.interval);
        let missed = window.span().end.saturating_sub(self.due) / interval;
        self.due = self.due.saturating_add(interval.saturating_mul(missed + 1));
        Some(window)
    }

    fn wait_for_next(&mut self, stop: &Stop) -> Option<Window> {
        while !self.is_over && !stop.is_requested() {
            if let Some(window) = self.next(POLL_INTERVAL) {
                return Some(window);
            }
        }
        None
    }

    fn load(&self, window: &Window) -> anyhow::Result<(Loaded, TimeTables)> {
        let view = &self.args.view;
        let sampling = &self.args.flags.sampling;
        let wall_clock = view.tui && (sampling.wall || sampling.off_cpu);
        let needs = Needs { wall_clock, ..view.needs() };
        let opened = self.reading.open_window(window, &self.known, needs)?;
        without_spinner(|| view.load(opened, &self.reading))
    }
}

fn describe(window: &Window) -> String {
    format!("the last {}", duration(nanoseconds(window.length())))
}

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

fn tell_ending(summary: &Summary) {
    summary.warnings.iter().for_each(warn);
    if summary.ending == Ending::Exited {
        tell(describe_exit(summary.workload.map(|exit| exit.status)));
    }
}

/// How a target ended that was launched, or else attached to.
pub fn describe_exit(status: Option<std::process::ExitStatus>) -> String {
    let signal =
        status.and_then(|status| nix::sys::signal::Signal::try_from(status.signal()?).ok());
    match (status.and_then(|status| status.code()), signal) {
        (Some(code), _) => format!("the command has exited with status {code}"),
        (None, Some(signal)) => format!("the command was killed by {signal}"),
        (None, None) => "the target has exited".into(),
    }
}
