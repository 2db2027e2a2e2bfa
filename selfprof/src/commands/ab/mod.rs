//! `selfprof ab`: run two commands in turn, and compare them with the noise between runs known.

mod rate;
mod streams;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use selfprof_core::analysis::statistics::schedule;
use selfprof_core::capture::{Output, Summary};
use selfprof_core::sys::{Launch, Stream};

use self::rate::Sampling;
use self::streams::OutputFlags;
use super::diff::{Input, Maker, SideFlags, ViewArgs};
use super::record::flags::SamplingFlags;
use crate::input::ReadingArgs;
use crate::output::{WrongUsage, count, duration, tell, warn};
use crate::search::SearchArgs;
use crate::shape::ShapeArgs;
use crate::signals::stop_on_signals;

const SHELL: &str = "sh";
const SIDES: [&str; 2] = ["old", "new"];
/// As a shell reports Ctrl-C.
const INTERRUPTED: u8 = 130;

/// Run two commands in turn, and show what changed between them beyond noise
#[derive(clap::Args)]
#[command(after_help = "Examples:
  selfprof ab './old input.txt' './new input.txt'
  selfprof ab --runs 20 --fail-above 3% --format markdown ./old ./new
  selfprof ab --keep runs ./old ./new     then: selfprof diff --old runs/old-* --new runs/new-*")]
pub struct Args {
    /// The old command, which `sh` runs
    #[arg(value_name = "OLD CMD")]
    old: String,
    /// The new command
    #[arg(value_name = "NEW CMD")]
    new: String,
    /// How often to record each
    #[arg(short, long, value_name = "N", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1000))]
    runs: u16,
    /// How often to run each before that; unless -F or -c is given, this also sets the rate
    #[arg(short, long, value_name = "N", default_value_t = 1)]
    warmup: u16,
    /// Keep the recordings in this folder, as old-1.data, new-1.data and so on
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Go on if a command fails
    #[arg(short, long)]
    ignore_failure: bool,
    #[command(flatten)]
    output: OutputFlags,
    /// Shuffle the runs the same way each time
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten, next_help_heading = "Sampling")]
    sampling: SamplingFlags,
    #[command(flatten)]
    shape: ShapeArgs,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    sides: SideFlags,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    args.view.check(SIDES.len())?;
    args.view.is_brief = true;
    if args.view.gate.gate_wall && args.runs < 2 {
        Err(WrongUsage(
            "--gate-wall must know the noise between runs; give --runs 2 or more".into(),
        ))?;
    }
    let scratch = tempfile::Builder::new().prefix("selfprof-ab-").tempdir();
    let scratch = scratch.context("cannot make a temporary folder; name another in TMPDIR")?;
    let folder = args.keep.as_deref().map_or(Ok(scratch.path()), prepare)?;
    let mut recorded = Runner::new(&args, scratch.path())?.record_all(folder)?;
    let rounds = recorded[0].len().min(recorded[1].len());
    let is_cut_short = rounds < args.runs.into();
    if is_cut_short {
        warn(format!("interrupted after {rounds} of {} runs of each command", args.runs));
        if rounds == 0 {
            return Ok(INTERRUPTED.into());
        }
        recorded.iter_mut().for_each(|side| side.truncate(rounds));
        args.view.gate.gate_wall &= rounds > 1;
    }
    if args.keep.is_some() {
        tell(format!("the recordings are in {}", folder.display()));
    }
    let reading =
        ReadingArgs::unfiltered(args.search).shaped(args.shape).with_wall(args.sampling.wall);
    let maker = Maker::Ab { shell: &shell_binary() };
    let code = args.view.show(&recorded, &reading, &args.sides, maker)?;
    Ok(if is_cut_short { INTERRUPTED.into() } else { code })
}

/// What recordings call the program that runs the commands, such as `dash`.
fn shell_binary() -> String {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let file =
        std::env::split_paths(&path).find_map(|folder| folder.join(SHELL).canonicalize().ok());
    file.and_then(|file| Some(file.file_name()?.to_str()?.into())).unwrap_or(SHELL.into())
}

/// Makes the folder for `--keep`. Recordings of an earlier comparison would pass for this one's.
fn prepare(folder: &Path) -> anyhow::Result<&Path> {
    let advice = || format!("cannot use {}; name another folder with --keep", folder.display());
    std::fs::create_dir_all(folder).with_context(advice)?;
    for entry in std::fs::read_dir(folder).with_context(advice)? {
        let name = entry.with_context(advice)?.file_name().to_string_lossy().into_owned();
        let is_ours = name.split_once('-').is_some_and(|(side, _)| SIDES.contains(&side));
        ensure!(
            !(is_ours && name.ends_with(".data")),
            "{} holds recordings already, such as {name}; remove them, or name another folder with \
             --keep",
            folder.display()
        );
    }
    Ok(folder)
}

struct Runner<'a> {
    args: &'a Args,
    scratch: &'a Path,
    bar: ProgressBar,
    /// `None` while the flags alone say how to sample.
    sampling: Option<Sampling>,
}

impl<'a> Runner<'a> {
    fn new(args: &'a Args, scratch: &'a Path) -> anyhow::Result<Self> {
        let turns = SIDES.len() as u64 * (u64::from(args.warmup) + u64::from(args.runs));
        let style = ProgressStyle::with_template("{msg:12} {wide_bar} {pos}/{len}, {eta} left")?;
        let bar = ProgressBar::new(turns).with_style(style).with_finish(ProgressFinish::AndClear);
        Ok(Self { args, scratch, bar, sampling: None })
    }

    /// Each side's recordings, as far as they got before any Ctrl-C.
    fn record_all(mut self, folder: &Path) -> anyhow::Result<[Vec<Input>; 2]> {
        let args = self.args;
        let mut turns = schedule(SIDES.len(), usize::MAX, args.seed.unwrap_or(fastrand::u64(..)));
        let mut recorded: [Vec<Input>; 2] = Default::default();
        let mut cpu_times = Vec::new();
        // Warm-up runs are recorded too, which fills the cache of binaries.
        for side in turns.by_ref().take(SIDES.len() * usize::from(args.warmup)) {
            self.bar.set_message(format!("warming {}", SIDES[side]));
            let path = self.scratch.join("warm-up.data");
            let Some(summary) = self.record(side, &path)? else { return Ok(recorded) };
            cpu_times.extend(summary.workload.map(|exit| exit.user + exit.system));
        }
        self.choose_sampling(cpu_times.into_iter().min());
        for side in turns {
            let is_complete = recorded.each_ref().map(|runs| runs.len() == usize::from(args.runs));
            match is_complete {
                [true, true] => break,
                // After a new start in the middle of a round, one side is a run ahead.
                _ if is_complete[side] => continue,
                _ => {}
            }
            self.bar.set_message(SIDES[side]);
            let path = folder.join(format!("{}-{}.data", SIDES[side], recorded[side].len() + 1));
            let Some(summary) = self.record(side, &path)? else { break };
            recorded[side].push(Input { path, name: [&args.old, &args.new][side].clone() });
            let lossy = self.sampling.filter(|chosen| chosen.after(&summary) != Some(*chosen));
            if let Some(lossy) = lossy {
                // Runs that lack samples would pass for fast ones, and the rate changes their cost.
                self.bar.suspend(|| {
                    tell(format!("{} Hz lost samples; starting again", count(lossy.hertz)))
                });
                self.sampling = lossy.after(&summary);
                for input in recorded.iter_mut().flat_map(std::mem::take) {
                    std::fs::remove_file(input.path)?;
                    self.bar.inc_length(1);
                }
            }
        }
        Ok(recorded)
    }

    fn choose_sampling(&mut self, cpu_time: Option<Duration>) {
        let Args { keep, view, shape, sampling, .. } = self.args;
        let shows_stacks = keep.is_some() || view.shows_callers() || !shape.shape().is_plain();
        self.sampling = cpu_time.and_then(|time| Sampling::choose(sampling, shows_stacks, time));
        if let Some((chosen, time)) = self.sampling.zip(cpu_time) {
            let hertz = count(chosen.hertz);
            let time = duration(time.as_nanos() as u64);
            let line = format!("a run takes {time} of CPU time, so sampling at {hertz} Hz");
            self.bar.suspend(|| tell(line));
        }
    }

    /// `None` if it was interrupted.
    fn record(&self, side: usize, path: &Path) -> anyhow::Result<Option<Summary>> {
        let args = self.args;
        let command: &str = [&args.old, &args.new][side];
        let streams = args.output.streams(args.view.format, self.scratch)?;
        let launch = Launch {
            stdin: Stream::Null,
            stdout: streams.stdout.clone(),
            stderr: streams.stderr.clone(),
            ..Launch::new([SHELL, "-c", command])
        };
        let mut options = args.sampling.options()?;
        (options.command, options.output) = (Some(launch), Output::Path(path.into()));
        self.sampling.inspect(|chosen| chosen.apply(&mut options));
        let stop = stop_on_signals()?;
        let mut announce = |_| self.bar.suspend(|| args.sampling.announce(&options));
        let summary = args.sampling.recorder(&options).record(stop, &mut announce)?;
        let Some(exit) = summary.workload.filter(|_| !stop.is_requested()) else {
            // Half a run would pass for a fast one.
            std::fs::remove_file(path).ok();
            return Ok(None);
        };
        if !exit.status.success() && !args.ignore_failure {
            self.bar.suspend(|| streams.show_end()).ok();
            bail!(
                "the {} command `{command}` ended with status {}; mend it, or pass --ignore-failure",
                SIDES[side],
                exit.code()
            );
        }
        self.bar.inc(1);
        Ok(Some(summary))
    }
}
