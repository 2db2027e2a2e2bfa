//! The flag that says what a sample counts for.

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Weight {
    Samples,
    Period,
    Elapsed,
}

#[derive(Clone, Default, clap::Args)]
pub struct WeightArgs {
    /// What a sample counts for: its period, or with `elapsed` that divided by the number of threads
    /// that ran at that moment, which shows what holds parallel work up [default: period]
    #[arg(long, value_parser = PossibleValuesParser::new(["period", "elapsed"])
        .try_map(|name| Weight::from_str(&name, false)))]
    pub weight: Option<Weight>,
}

/// Changes the flag for a command that can also count samples.
pub fn with_samples(flag: clap::Arg) -> clap::Arg {
    flag.value_parser(clap::value_parser!(Weight)).help(
        "What a sample counts for: 1, which only folded stacks can show and is their default; its \
         period; or that divided by the number of threads that ran at that moment",
    )
}
