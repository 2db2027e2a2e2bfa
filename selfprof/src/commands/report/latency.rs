//! `report --latency`: how long a function's calls took.

use std::io::Write;

use selfprof_core::analysis::latency::{Calls, CallsBuilder, ExcessBuilder, Latency};
use selfprof_core::load::Callers;
use serde_json::{Map, Value, json};

use super::ViewArgs;
use super::slow_calls::SlowCalls;
use crate::calls;
use crate::input::{InputArgs, Needs};
use crate::output::{self, Align, Format, Output, Table, count, duration, printable};

const PERCENTILES: [(&str, usize); 5] =
    [("min", 0), ("p50", 50), ("p90", 90), ("p99", 99), ("max", 100)];
const BAR_WIDTH: u64 = 40;

/// How many of the slowest calls are listed, as text and otherwise.
const LISTED: [usize; 2] = [5, 20];

pub fn show(function: &str, input: &InputArgs, args: &ViewArgs) -> anyhow::Result<()> {
    let format = args.format;
    let listed = args.limit.unwrap_or(LISTED[usize::from(format != Format::Text)]);
    let (reading, slower_than) = input.reading.for_latency();
    let mut builder = CallsBuilder::new(function, listed);
    let mut samples = ExcessBuilder::default();
    let needs = Needs { callers: Callers::Skipped, wall_clock: true, ..Needs::default() };
    let recording = reading.open(&input.input, needs)?.stream(&mut (&mut builder, &mut samples))?;
    let _phase = tracing::info_span!("report.render").entered();
    let Calls { latency, calls, are_polls, .. } = calls::finish(builder, &recording, function)?;
    let slow = SlowCalls::new(&recording, &calls, &samples, slower_than, listed);
    recording.warnings.iter().for_each(output::warn);
    let bucket = |(range, calls): (std::ops::Range<u64>, u64)| {
        output::object(json!({"from_ns": range.start, "to_ns": range.end, "calls": calls}))
    };
    let buckets: Vec<Map<String, Value>> = latency.histogram().into_iter().map(bucket).collect();
    let mut out = Output::stdout()?;
    match format {
        Format::Text => write_text(function, &latency, are_polls, &slow, &mut out)?,
        Format::Csv => {
            Table::of_records(&["from_ns", "to_ns", "calls"], buckets).write_csv(&mut out)?;
        }
        Format::Json => {
            let mut document = output::object(json!({
                "symbol": function, "calls": latency.durations.len(), "unfinished": latency.unfinished,
                "unmatched_returns": latency.unmatched_returns, "mean_ns": latency.mean(),
            }));
            document.extend(
                PERCENTILES.map(|(name, percent)| {
                    (format!("{name}_ns"), latency.percentile(percent).into())
                }),
            );
            document.extend(output::object(
                json!({"histogram": buckets, "warnings": recording.warnings}),
            ));
            document.insert("polls".into(), are_polls.into());
            document.extend(slow.json());
            output::print_json_with(document.into(), recording.notices(), "other")?;
        }
    }
    Ok(out.finish()?)
}

fn write_text(
    function: &str,
    latency: &Latency,
    are_polls: bool,
    slow: &SlowCalls,
    out: &mut Output,
) -> std::io::Result<()> {
    writeln!(out, "{}: {} calls", printable(function), count(latency.durations.len() as u64))?;
    if are_polls {
        let meaning = "polls were timed and not requests: the time at an `.await` is in none";
        writeln!(out, "it is an async fn, so {meaning}")?;
    }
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
    slow.write_text(out)?;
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
