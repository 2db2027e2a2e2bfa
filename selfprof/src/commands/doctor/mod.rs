//! `doctor`: what can be recorded here.

mod skid;

use std::io::{self, Write};
use std::process::ExitCode;

use selfprof_core::capture::{Capability, Sampler, available_events, survey};
use selfprof_core::sys::perf_setting;
use serde::Serialize;
use serde_json::json;

use crate::output::{Align, Format, Output, Table, print_json, printable};

/// Say what this machine and user can record, and how to get the rest
#[derive(clap::Args)]
pub struct Args {
    /// List the events that `-e` takes here
    #[arg(long)]
    events: bool,
    /// Measure how far samples land from the instruction that caused them
    #[arg(long, conflicts_with = "events")]
    skid: bool,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Serialize)]
struct Findings {
    kernel: String,
    uid: u32,
    perf_event_paranoid: Option<i64>,
    /// The one that is used unless `--sampler` says otherwise.
    sampler: Sampler,
    capabilities: Vec<Capability>,
    warnings: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.skid {
        skid::print(args.format)?;
        return Ok(ExitCode::SUCCESS);
    }
    if args.events {
        print_events(&available_events(), args.format)?;
        return Ok(ExitCode::SUCCESS);
    }
    let findings = Findings {
        kernel: nix::sys::utsname::uname()?.release().to_string_lossy().into(),
        uid: nix::unistd::geteuid().as_raw(),
        perf_event_paranoid: perf_setting("perf_event_paranoid"),
        sampler: Sampler::Auto.resolve(),
        capabilities: survey(),
        warnings: Vec::new(),
    };
    match args.format {
        Format::Text => print_text(&findings)?,
        Format::Json => print_json(&findings)?,
        Format::Csv => print_csv(&findings.capabilities)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Not a table, which would cut the remedies to fit.
fn print_text(findings: &Findings) -> io::Result<()> {
    let mut out = Output::stdout()?;
    let paranoid = findings.perf_event_paranoid.map_or("unknown".into(), |level| level.to_string());
    let kernel = printable(&findings.kernel);
    writeln!(out, "Linux {kernel}, user {}, kernel.perf_event_paranoid {paranoid}", findings.uid)?;
    let sampler = match findings.sampler {
        Sampler::Ptrace => "ptrace, because perf events are refused",
        _ => "perf",
    };
    writeln!(out, "Sampler: {sampler}\n")?;
    let (present, mut missing): (Vec<_>, Vec<_>) =
        findings.capabilities.iter().partition(|capability| capability.available);
    for Capability { description, detail, .. } in present {
        let colon = if detail.is_empty() { "" } else { ": " };
        writeln!(out, "yes  {description}{colon}{}", printable(detail))?;
    }
    // Where one cause bars many things, its remedy stands once.
    while let Some(detail) = missing.first().copied().map(|first| &first.detail) {
        for capability in missing.extract_if(.., |capability| capability.detail == *detail) {
            writeln!(out, "NO   {}", capability.description)?;
        }
        writeln!(out, "       {}", printable(detail))?;
    }
    out.finish()
}

fn print_csv(capabilities: &[Capability]) -> io::Result<()> {
    let mut table = Table::new(["name", "available", "detail"].map(|name| (name, Align::Left)));
    for capability in capabilities {
        table.push([
            capability.name.into(),
            capability.available.to_string(),
            capability.detail.clone(),
        ]);
    }
    table.print_csv()
}

fn print_events(events: &[String], format: Format) -> io::Result<()> {
    if format == Format::Json {
        return print_json(&json!({ "events": events, "warnings": [] }));
    }
    let mut out = Output::stdout()?;
    if format == Format::Csv {
        writeln!(out, "event")?;
    }
    events.iter().try_for_each(|name| writeln!(out, "{}", printable(name)))?;
    out.finish()
}
