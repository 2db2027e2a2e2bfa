//! `selfprof ab`: run two commands in turn, and compare them with the noise between runs known.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use selfprof_core::analysis::statistics::{ratio_of_runs, schedule};
use selfprof_core::capture::Output;
use selfprof_core::sys::{Exit, Launch, Stream};

use super::diff::{DiffFormat, Input, SideFlags, ViewArgs, WallTime};
use super::record::flags::SamplingFlags;
use crate::input::ReadingArgs;
use crate::output::{tell, warn};
use crate::search::SearchArgs;
use crate::shape::ShapeArgs;
use crate::signals::stop_on_signals;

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
    /// How often to run each before that
    #[arg(short, long, value_name = "N", default_value_t = 1)]
    warmup: u16,
    /// Keep the recordings in this folder, as old-1.data, new-1.data and so on
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Go on if a command fails
    #[arg(short, long)]
    ignore_failure: bool,
    /// Discard the commands' output
    #[arg(short, long)]
    quiet: bool,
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

/// A recording, and the nanoseconds that its command took.
type Recorded = (Input, f64);

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.view.check(SIDES.len())?;
    let scratch = tempfile::Builder::new().prefix("selfprof-ab-").tempdir();
    let scratch = scratch.context("cannot make a temporary folder; name another in TMPDIR")?;
    let folder = args.keep.as_deref().map_or(Ok(scratch.path()), prepare)?;
    let mut recorded = args.record_all(folder, scratch.path())?;
    let rounds = recorded[0].len().min(recorded[1].len());
    let is_cut_short = rounds < args.runs.into();
    if is_cut_short {
        warn(format!("interrupted after {rounds} of {} runs of each command", args.runs));
        if rounds == 0 {
            return Ok(INTERRUPTED.into());
        }
        recorded.iter_mut().for_each(|side| side.truncate(rounds));
    }
    if args.keep.is_some() {
        tell(format!("the recordings are in {}", folder.display()));
    }
    let [(old, old_times), (new, new_times)]: [(Vec<_>, Vec<_>); 2] =
        recorded.map(|side| side.into_iter().unzip());
    let mean = |times: &[f64]| (times.iter().sum::<f64>() / rounds as f64) as u64;
    let ratio = ratio_of_runs(&old_times, &new_times);
    let wall = WallTime { old_ns: mean(&old_times), new_ns: mean(&new_times), ratio };
    let reading = ReadingArgs::unfiltered(args.search).shaped(args.shape);
    let code = args.view.show(&[old, new], &reading, &args.sides, Some(&wall))?;
    Ok(if is_cut_short { INTERRUPTED.into() } else { code })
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

impl Args {
    /// Each side's recordings, as far as they got before any Ctrl-C.
    fn record_all(&self, folder: &Path, scratch: &Path) -> anyhow::Result<[Vec<Recorded>; 2]> {
        let rounds = usize::from(self.warmup) + usize::from(self.runs);
        let style = ProgressStyle::with_template("{msg:12} {wide_bar} {pos}/{len}, {eta} left")?;
        let bar = ProgressBar::new(2 * rounds as u64).with_style(style);
        let bar = bar.with_finish(ProgressFinish::AndClear);
        let mut recorded: [Vec<Recorded>; 2] = Default::default();
        let seed = self.seed.unwrap_or_else(|| fastrand::u64(..));
        for (turn, side) in schedule(SIDES.len(), rounds, seed).enumerate() {
            // Warm-up runs are recorded too, which fills the cache of binaries.
            let warms_up = turn / SIDES.len() < self.warmup.into();
            let path = match warms_up {
                true => scratch.join("warm-up.data"),
                false => folder.join(format!("{}-{}.data", SIDES[side], recorded[side].len() + 1)),
            };
            bar.set_message(format!("{}{}", if warms_up { "warming " } else { "" }, SIDES[side]));
            let command = [&self.old, &self.new][side];
            let Some(exit) = self.record(command, &path, &bar)? else {
                // Half a run would pass for a fast one.
                std::fs::remove_file(&path).ok();
                break;
            };
            if !exit.status.success() && !self.ignore_failure {
                bail!(
                    "the {} command `{command}` ended with status {}; mend it, or pass \
                     --ignore-failure",
                    SIDES[side],
                    exit.code()
                );
            }
            if !warms_up {
                let input = Input { path, name: command.clone() };
                recorded[side].push((input, exit.wall.as_nanos() as f64));
            }
            bar.inc(1);
        }
        Ok(recorded)
    }

    /// `None` if it was interrupted.
    fn record(
        &self,
        command: &str,
        path: &Path,
        bar: &ProgressBar,
    ) -> anyhow::Result<Option<Exit>> {
        let (stdout, stderr) = match self.view.format {
            _ if self.quiet => (Stream::Null, Stream::Null),
            DiffFormat::Text => (Stream::Inherit, Stream::Inherit),
            _ => (Stream::Stderr, Stream::Inherit),
        };
        let launch =
            Launch { stdin: Stream::Null, stdout, stderr, ..Launch::new(["sh", "-c", command]) };
        let mut options = self.sampling.options()?;
        (options.command, options.output) = (Some(launch), Output::Path(path.into()));
        let stop = stop_on_signals()?;
        let sampler = self.sampling.sampler;
        let recorder = self.sampling.recorder(&options);
        let summary = recorder.record(stop, &mut |_| bar.suspend(|| sampler.announce()))?;
        Ok(summary.workload.filter(|_| !stop.is_requested()))
    }
}
