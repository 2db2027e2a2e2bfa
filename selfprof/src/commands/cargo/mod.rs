//! `selfprof cargo`: build with names and lines, then profile what cargo would have run.

mod request;
mod runs;

use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;

use anyhow::{Context, bail};

use self::request::Request;
use self::runs::Runs;
use super::{record, run};
use crate::output::tell;
use crate::{command_line, invoker};

/// Build a Rust program with names and lines, and show where its time goes
#[derive(clap::Args)]
#[command(override_usage = "selfprof cargo [OPTIONS] <run|test|bench> [CARGO'S ARGUMENTS]...")]
#[command(mut_arg("command", |words| words.required(true).value_name("run|test|bench")
    .help("What cargo is to do, with all of cargo's arguments; selfprof's own flags go before it")))]
#[command(after_help = "Examples:
  selfprof cargo run --release -- --its --arguments
  selfprof cargo --open bench --bench parsing
  selfprof cargo --tree test --release slow_test")]
pub struct CargoArgs {
    #[command(flatten)]
    run: run::Args,
}

pub fn run(CargoArgs { run }: CargoArgs) -> anyhow::Result<ExitCode> {
    build_and_profile(run).or_else(record::failure)
}

fn build_and_profile(run: run::Args) -> anyhow::Result<ExitCode> {
    let request = Request::parse(&run.command)?;
    run.check()?;
    let runs = Runs::new().context("cannot make a temporary folder; set TMPDIR")?;
    let mut cargo = invoker::command("cargo");
    request.prepare(&mut cargo, &runs.runner());
    // Standard output is for the program and the report.
    cargo.stdout(io::stderr().as_fd().try_clone_to_owned()?);
    let status = cargo.status().context("cannot run cargo; install it from https://rustup.rs")?;
    if !status.success() {
        if let Some(flag) = request.flags().find(|flag| is_only_ours(flag)) {
            tell(format_args!(
                "selfprof's own flags, such as {flag}, go before `{}`",
                request.task
            ));
        }
        return Ok(status.code().map_or(1, |code| code as u8).into());
    }
    let Some(launch) = runs.launch(&cargo, request.has("--no-fail-fast"))? else {
        bail!(
            "cargo had nothing to run on this machine; choose a target with --bin, --test or \
             --bench, and leave out --no-run"
        );
    };
    if request.is_unoptimised() && !run.is_quiet() {
        tell("this build is not optimised; add --release to profile what you would ship");
    }
    run.profile(launch)
}

fn is_only_ours(flag: &str) -> bool {
    let name = flag.strip_prefix("--").and_then(|rest| rest.split('=').next());
    let cli = command_line::description();
    let mut ours = cli.find_subcommand("cargo").into_iter().flat_map(clap::Command::get_arguments);
    name.is_some_and(|name| name != "quiet" && name != "verbose")
        && ours.any(|known| known.get_long() == name)
}
