//! `selfprof probe`: what can be probed in a binary.

mod flags;
mod lines;
mod program;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use selfprof_core::probe::{Program, Spec, matches_pattern};
use serde_json::{Value, json};

pub use self::flags::ProbeFlags;
use self::program::open_program;
pub use self::program::resolve;
use crate::output::{self, Format, Output, Table, printable};
use crate::search::SearchArgs;

/// Find the functions, lines and variables that `record --probe` can watch
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("list").required(true))]
#[command(after_help = "Examples:
  selfprof probe -x ./server --funcs 'parse*'
  selfprof probe -x ./server --line parse_header
  selfprof probe -x ./server --vars parse_header:7
  selfprof record --probe 'parse_header:7 length request->path' -- ./server")]
pub struct Args {
    /// The program or library [default: the kernel's image, with -k]
    #[arg(short = 'x', long = "exec", value_name = "BIN", required_unless_present = "vmlinux")]
    binary: Option<PathBuf>,
    /// List the functions whose names hold PATTERN, or match it if it has * or ?
    #[arg(short = 'F', long, value_name = "PATTERN", group = "list", num_args = 0..=1, default_missing_value = "")]
    funcs: Option<String>,
    /// Show a function's source, with the lines that can be probed marked
    #[arg(short = 'L', long, value_name = "FUNC", group = "list")]
    line: Option<Spec>,
    /// List the variables at a place, and the lines at which each can be read
    #[arg(short = 'V', long, value_name = "FUNC[:LINE]", group = "list")]
    vars: Option<Spec>,
    /// List the USDT markers
    #[arg(long, group = "list")]
    markers: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    search: SearchArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let search = args.search.options();
    let binary = args.binary.or(search.vmlinux.clone()).context("name a binary with -x")?;
    let (program, binaries) = open_program(&binary, search)?;
    if let Some(pattern) = &args.funcs {
        functions(&program, pattern, args.format)?;
    } else if let Some(spec) = &args.line {
        lines::show(&program, spec, &args.search.sources(&binaries), args.format)?;
    } else if let Some(spec) = &args.vars {
        variables(&program, spec, args.format)?;
    } else {
        let markers = program.markers().into_iter();
        let rows = markers
            .map(|(name, operands)| json!({"marker": name, "arguments": operands.join(" ")}));
        print_rows("markers", &["marker", "arguments"], rows.collect(), args.format)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn table(columns: &[&str], rows: Vec<Value>) -> Table {
    Table::of_records(columns, rows.into_iter().map(output::object))
}

fn print_rows(
    title: &str,
    columns: &[&str],
    rows: Vec<Value>,
    format: Format,
) -> std::io::Result<()> {
    let mut out = Output::stdout()?;
    match format {
        Format::Json => output::print_json(&json!({title: rows, "warnings": []}))?,
        Format::Csv => table(columns, rows).write_csv(&mut out)?,
        Format::Text => table(columns, rows).write_text(&mut out)?,
    }
    out.finish()
}

/// Names are never shortened here, since they are meant to be copied.
fn functions(program: &Program, pattern: &str, format: Format) -> anyhow::Result<()> {
    let mut functions = program.functions();
    functions.retain(|function| matches_pattern(pattern, &function.name));
    if functions.is_empty() {
        output::warn(format!("no function matches `{pattern}`{}", program.hint_for(pattern)));
    }
    if format != Format::Text {
        let rows = functions
            .iter()
            .map(|function| json!({"symbol": function.name, "instances": function.instances, "inlined": function.inlined}));
        return Ok(print_rows(
            "functions",
            &["symbol", "instances", "inlined"],
            rows.collect(),
            format,
        )?);
    }
    let mut out = Output::stdout()?;
    for function in functions {
        let copies = match (function.instances, function.inlined) {
            (1, 0) => String::new(),
            (called, inlined) => format!("  [{called} called, {inlined} inlined]"),
        };
        writeln!(out, "{}{copies}", printable(&function.name))?;
    }
    Ok(out.finish()?)
}

fn variables(program: &Program, spec: &Spec, format: Format) -> anyhow::Result<()> {
    let places = program.variables(spec)?;
    if places.iter().all(|place| place.variables.is_empty()) {
        output::warn("no variables are described there; they need -g, or `debug = true` for Cargo");
    }
    let rows = places.iter().map(|place| {
        let rows = place.variables.iter().map(|variable| {
            let lines = if format == Format::Json { json!(variable.lines) } else { spans(&variable.lines).into() };
            json!({
                "place": place.place, "symbol": place.function, "name": variable.name, "type": variable.type_name,
                "location": variable.location, "available": variable.available, "lines": lines,
            })
        });
        rows.collect::<Vec<_>>()
    });
    if format != Format::Text {
        let columns = ["place", "symbol", "name", "type", "location", "available", "lines"];
        return Ok(print_rows("variables", &columns, rows.flatten().collect(), format)?);
    }
    let mut out = Output::stdout()?;
    for (index, (place, rows)) in places.iter().zip(rows).enumerate() {
        let gap = if index == 0 { "" } else { "\n" };
        writeln!(out, "{gap}{} at {}", printable(&place.function), printable(&place.place))?;
        table(&["name", "type", "location", "lines"], rows).write_text(&mut out)?;
    }
    Ok(out.finish()?)
}

/// `3-5,9`.
fn spans(lines: &BTreeSet<u32>) -> String {
    let lines = Vec::from_iter(lines);
    let span = |run: &[&u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    lines.chunk_by(|a, b| **b - **a == 1).map(span).collect::<Vec<_>>().join(",")
}
