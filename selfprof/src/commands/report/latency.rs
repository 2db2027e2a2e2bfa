//! `report --latency`: how long a function's calls took.

use std::io::Write;

use anyhow::Context;
use selfprof_core::analysis::latency::{Latency, Pairing};
use selfprof_core::load::Callers;
use serde_json::{Map, Value, json};

use crate::input::{InputArgs, Needs};
use crate::output::{self, Align, Format, Output, Table, count, duration, printable};

const PERCENTILES: [(&str, usize); 5] =
    [("min", 0), ("p50", 50), ("p90", 90), ("p99", 99), ("max", 100)];
const BAR_WIDTH: u64 = 40;

pub fn show(function: &str, input: &InputArgs, format: Format) -> anyhow::Result<()> {
    let mut pairing = Pairing::new(function);
    let recording = input
        .open(Needs { callers: Callers::Skipped, ..Needs::default() })?
        .stream(&mut pairing)?;
    let _phase = tracing::info_span!("report.render").entered();
    let latency = pairing.finish(&recording).with_context(|| {
        format!(
            "the recording has no probes on both the entry and the return of `{function}`; make \
             one with `selfprof record --time-calls '{function}'`"
        )
    })?;
    recording.warnings.iter().for_each(output::warn);
    let bucket = |(range, calls): (std::ops::Range<u64>, u64)| {
        output::object(json!({"from_ns": range.start, "to_ns": range.end, "calls": calls}))
    };
    let buckets: Vec<Map<String, Value>> = latency.histogram().into_iter().map(bucket).collect();
    let mut out = Output::stdout()?;
    match format {
        Format::Text => write_text(function, &latency, &mut out)?,
        Format::Csv => {
            Table::of_records(&["from_ns", "to_ns", "calls"], buckets).write_csv(&mut out)?;
        }
        Format::Json => {
            let mut document = output::object(json!({
                "symbol": function, "calls": latency.durations.len(), "unfinished": latency.unfinished,
                "unmatched_returns": latency.unmatched_returns, "mean_ns": latency.mean(),
            }));
            document.extend(
                PERCENTILES.map(|(name, it)| (format!("{name}_ns"), latency.percentile(it).into())),
            );
            document.extend(output::object(
                json!({"histogram": buckets, "warnings": recording.warnings}),
            ));
            output::print_json_with(document.into(), recording.notices(), "other")?;
        }
    }
    Ok(out.finish()?)
}

fn write_text(function: &str, latency: &Latency, out: &mut Output) -> std::io::Result<()> {
    writeln!(out, "{}: {} calls", printable(function), count(latency.durations.len() as u64))?;
    for (number, what) in [
        (latency.unfinished, "calls were not seen to return"),
        (latency.unmatched_returns, "returns came from calls that were not seen to begin"),
    ] {
        if number > 0 {
            writeln!(out, "left out: {} {what}", count(number))?;
        }
    }
    let Some(mean) = latency.mean() else { return Ok(()) };
    for (name, percent) in PERCENTILES {
        write!(out, "{name} {}  ", duration(latency.percentile(percent).unwrap_or(0)))?;
    }
    writeln!(out, "mean {}\neach includes a few µs that the probes took\n", duration(mean))?;
    let histogram = latency.histogram();
    let most = histogram.iter().map(|(_, calls)| *calls).max().unwrap_or(1);
    let mut table = Table::new([
        ("from", Align::Right),
        ("below", Align::Right),
        ("calls", Align::Right),
        ("", Align::Left),
    ]);
    for (range, calls) in histogram {
        let bar = "#".repeat((BAR_WIDTH * calls).div_ceil(most) as usize);
        table.push([duration(range.start), duration(range.end), count(calls), bar]);
    }
    table.write_text(out)
}
