//! Builds the inputs, runs selfprof and its peers in turn, and prints a table in Markdown.

mod agreement;
mod commit;
mod heap;
mod inputs;
mod measure;
mod page;
mod reading;
mod recording;
mod samplers;
mod services;
mod stacks;
mod trials;
mod waits;

use std::path::PathBuf;

use clap::Parser;

#[derive(Parser)]
struct Args {
    /// Another perf to run beside the system's
    #[arg(long, value_name = "PATH")]
    perf: Vec<PathBuf>,
    /// Where inputs and peers are built and kept; they take about 4 GB
    #[arg(long, value_name = "DIR", default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/peers"))]
    dir: PathBuf,
    /// Runs of each command; one that takes over 5 s runs once
    #[arg(long, default_value_t = 5)]
    runs: usize,
    /// Only the work whose name contains this
    #[arg(long, value_name = "TEXT", default_value = "")]
    only: String,
    /// Leave out these peers, which take long to build
    #[arg(long, value_name = "PEER,…", value_delimiter = ',', value_parser = ["samply", "inferno"])]
    without: Vec<String>,
    /// Also make a recording of ten minutes
    #[arg(long)]
    long: bool,
    /// Only compare this build with that of COMMIT, phase by phase
    #[arg(long, value_name = "COMMIT")]
    against: Option<String>,
    /// Only count how often `ab` finds a small slowdown, in N trials of 12 s
    #[arg(long, value_name = "N", conflicts_with = "against")]
    trials: Option<usize>,
    /// Only watch a service with `top`, `--keep-last` and `serve`, for so many minutes
    #[arg(long, value_name = "MINUTES")]
    services: Option<u64>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    // `cargo test --all-targets` runs this too, unoptimised.
    if !args.bench {
        return Ok(());
    }
    let bench = measure::Bench::new(args)?;
    if let Some(commit) = &bench.args.against {
        return commit::compare(&bench, commit);
    } else if let Some(count) = bench.args.trials {
        return trials::run(&bench, count);
    }
    if let Some(minutes) = bench.args.services {
        let (selfprof, dir) = (env!("CARGO_BIN_EXE_selfprof").as_ref(), &bench.args.dir);
        // Memory needs a long time to show a trend, and the cost a whole core's samples.
        services::measure(selfprof, dir, 10, std::time::Duration::from_secs(60 * minutes))?;
        return Ok(services::measure(selfprof, dir, 100, std::time::Duration::from_secs(60))?);
    }
    inputs::build(&bench)?;
    println!(
        "| work | tool | time | CPU | peak memory | time over selfprof's |\n|---|---|--:|--:|--:|--:|"
    );
    reading::compare(&bench)?;
    stacks::compare(&bench)?;
    recording::compare(&bench)?;
    samplers::compare(&bench)?;
    page::measure(&bench)?;
    heap::compare(&bench)?;
    waits::compare(&bench)?;
    agreement::check(&bench)
}
