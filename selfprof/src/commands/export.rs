//! `selfprof export`: a profile for other tools.

use std::path::PathBuf;
use std::process::ExitCode;

use selfprof_core::export::folded::{self, FoldedOptions};
use selfprof_core::symbol::Detail;

use crate::input::{InputArgs, Needs};
use crate::output::{self, Output};

/// Convert a recording for other viewers
#[derive(clap::Args)]
pub struct Args {
    /// The format
    #[arg(long, value_enum, default_value = "folded")]
    format: ExportFormat,
    /// Where to write; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Leave out inlined functions
    #[arg(long)]
    no_inline: bool,
    /// What the lines of folded stacks end with
    #[arg(long, value_enum, default_value = "samples")]
    weight: Weight,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ExportFormat {
    Folded,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Weight {
    Samples,
    Period,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let detail = if args.no_inline { Detail::Functions } else { Detail::Lines };
    let profile = args.input.open(Needs { detail, ..Needs::default() })?.load()?.profile;
    profile.recording.warnings.iter().for_each(output::warn);
    let mut out = Output::create(&args.output)?;
    if let [first, others @ ..] = &profile.events[..] {
        if !others.is_empty() {
            output::warn(format!("only {} is exported; choose another with --event", first.name));
        }
        let options =
            FoldedOptions { inline: !args.no_inline, by_period: args.weight == Weight::Period };
        match args.format {
            ExportFormat::Folded => {
                folded::write(&profile.recording.catalog, first, options, &mut out)?
            }
        }
    }
    out.finish()?;
    Ok(ExitCode::SUCCESS)
}
