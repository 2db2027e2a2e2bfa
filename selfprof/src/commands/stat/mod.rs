//! `selfprof stat`: counts of events.

mod print;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use nix::unistd::{Whence, lseek};
use selfprof_core::analysis::counts::{Figures, TIMES};
use selfprof_core::capture::counting::{Counts, DEFAULT_EVENTS, DETAILED_EVENTS, count};
use selfprof_core::capture::{EventParser, Options, Target};
use selfprof_core::sys::Stream;

use super::record::event_flags::EventFlags;
use super::record::failure;
use super::record::target_flags::TargetFlags;
use crate::output::{Format, Output, WrongUsage, tell, unless_reader_left, warn, write_json};
use crate::signals::stop_on_signals;

const EVENTS_HELP: &str = "Events, such as cycles:u, page-faults, syscalls:sys_enter_* or {a,b} \
    [default: CPU time, switches, migrations, faults, cycles, instructions and branches]";

/// Count events, for a command or for what already runs
#[derive(clap::Args)]
#[command(mut_arg("stop_at_exit", |arg| arg.hide(true)))]
#[command(mut_arg("sampled_events", |arg| arg.help(EVENTS_HELP)))]
#[command(after_help = "Examples:
  selfprof stat -- ./program
  selfprof stat -r 10 -e task-clock,page-faults -- ./program
  selfprof stat -o counts.txt -- gzip -c file > file.gz
  selfprof stat --per-thread -p 1234 --duration 5")]
pub struct Args {
    #[command(flatten)]
    events: EventFlags,
    /// Also count the loads and misses of the caches
    #[arg(short, long)]
    detailed: bool,
    /// Run N times, and show the means with their standard errors
    #[arg(short, long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Also show the counts of each thread
    #[arg(long, conflicts_with_all = ["repeat", "all_cpus", "target_cpus", "cgroup"])]
    per_thread: bool,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Write the counts to FILE, and leave standard output to the command
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print perf's fields with SEP between them, to standard error unless -o is given
    #[arg(short = 'x', long, value_name = "SEP", conflicts_with_all = ["format", "per_thread"])]
    field_separator: Option<String>,
    /// The command to run; beside a target, it sets how long counting lasts
    #[arg(trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten, next_help_heading = "Target")]
    target: TargetFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    count_and_show(args).or_else(failure)
}

fn count_and_show(mut args: Args) -> anyhow::Result<ExitCode> {
    let times: Vec<_> = TIMES.into_iter().filter(|name| args.events.remove(name)).collect();
    let only_times = !times.is_empty() && args.events.parse()?.is_empty() && !args.detailed;
    let options = args.options(only_times)?;
    let out = match (&args.output, &args.field_separator) {
        (Some(path), _) => Output::create(path)?,
        (None, Some(_)) => Output::stderr()?,
        (None, None) => Output::stdout()?,
    };
    let before = position_in_stdout();
    let runs = args.measure(&options)?;
    let mut figures = Figures::of(&runs, options.target == Target::Command);
    figures.events.retain(|_| !only_times);
    times.into_iter().for_each(|name| figures.add_time(name));
    if args.shares_stdout() && position_in_stdout() != before {
        warn("the counts follow the command's output in the same file; -o FILE keeps them apart");
    }
    unless_reader_left(args.show(&figures, out))?;
    figures.warnings.iter().for_each(warn);
    Ok(runs.last().map_or(0, Counts::exit_code).into())
}

/// `None` for a terminal or a pipe.
fn position_in_stdout() -> Option<i64> {
    lseek(std::io::stdout(), 0, Whence::SeekCur).ok()
}

impl Args {
    fn shares_stdout(&self) -> bool {
        match &self.output {
            Some(path) => path == Path::new("-"),
            None => self.field_separator.is_none(),
        }
    }

    fn show(&self, figures: &Figures, mut out: Output) -> anyhow::Result<()> {
        match (&self.field_separator, self.format) {
            (Some(separator), _) => print::write_fields(figures, separator, &mut out)?,
            (None, Format::Text) => print::write_text(figures, &mut out)?,
            (None, Format::Json) => write_json(figures, &mut out)?,
            (None, Format::Csv) => print::spreadsheet(figures).write_csv(&mut out)?,
        }
        Ok(out.finish()?)
    }

    /// If `only_times` are wanted, one event is still needed to count with.
    fn options(&self, only_times: bool) -> anyhow::Result<Options> {
        let mut options = Options::default();
        self.target.apply(&mut options, &self.command)?;
        if self.repeat > 1 && options.command.is_none() && options.duration.is_none() {
            Err(WrongUsage("-r needs a command or --duration, which ends each run".into()))?;
        }
        options.events = self.events.parse()?;
        if options.events.is_empty() {
            options.events = EventParser::default().parse(if only_times {
                "task-clock"
            } else {
                DEFAULT_EVENTS
            })?;
        }
        if self.detailed {
            options.events.extend(EventParser::default().parse(DETAILED_EVENTS)?);
        }
        if self.format != Format::Text && self.shares_stdout() {
            options.command.iter_mut().for_each(|command| command.stdout = Stream::Stderr);
        }
        Ok(options)
    }

    /// A run that fails or is interrupted is the last, and is not mixed with whole ones.
    fn measure(&self, options: &Options) -> anyhow::Result<Vec<Counts>> {
        let stop = stop_on_signals()?;
        if options.command.is_none() && options.duration.is_none() {
            tell("counting; Ctrl-C ends it");
        }
        let mut runs = Vec::new();
        for _ in 0..self.repeat {
            runs.push(count(options, self.per_thread, stop)?);
            if stop.is_requested() || runs.last().map_or(0, Counts::exit_code) != 0 {
                break;
            }
        }
        Ok(runs)
    }
}
