//! `selfprof diff`: what changed between recordings.

mod blocks;
mod conclusion;
pub mod figures;
mod headline;
mod inputs;
mod page;
mod perf_flags;
mod pictures;
mod rows;
mod streams;
mod text;
mod view;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

pub use inputs::{Input, SideFlags};
use perf_flags::PerfFlags;
pub use view::{DiffFormat, Maker, ViewArgs};

use crate::input::{ReadingArgs, describe};
use crate::output::WrongUsage;

/// Show what changed between recordings, and whether it is more than noise
#[derive(clap::Args)]
#[command(after_help = "Examples:
  selfprof diff                            perf.data.old against perf.data
  selfprof diff --children a.data b.data   each function with its callees
  selfprof diff --old a1 a2 a3 --new b1 b2 b3 --fail-above 5%
  selfprof diff --stream --old-source v1 --new-source v2 a.data b.data")]
pub struct Args {
    /// The old recording, and those to compare with it [default: perf.data.old perf.data]
    #[arg(value_name = "FILE", conflicts_with_all = ["old", "new"])]
    files: Vec<PathBuf>,
    /// Repeated recordings of the old build, which tell the noise between runs
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "new")]
    old: Vec<PathBuf>,
    /// Repeated recordings of the new build
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "old")]
    new: Vec<PathBuf>,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    perf: PerfFlags,
    #[command(flatten)]
    reading: ReadingArgs,
    #[command(flatten)]
    sides: SideFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let paths = match &args.files[..] {
        [] if !args.old.is_empty() => vec![args.old, args.new],
        [] => vec![vec!["perf.data.old".into()], vec!["perf.data".into()]],
        // As in perf, one file is the new one.
        [new] => vec![vec!["perf.data.old".into()], vec![new.clone()]],
        files => files.iter().map(|file| vec![file.clone()]).collect(),
    };
    if paths.iter().flatten().filter(|path| *path == Path::new("-")).count() > 1 {
        Err(WrongUsage("standard input holds one recording; save the others to files".into()))?;
    }
    let input = |path: PathBuf| Input { name: describe(&path), path };
    let inputs: Vec<Vec<_>> =
        paths.into_iter().map(|side| side.into_iter().map(input).collect()).collect();
    let view = ViewArgs { perf: args.perf, ..args.view };
    view.check(inputs.len())?;
    view.show(&inputs, &args.reading, &args.sides, Maker::User)
}
