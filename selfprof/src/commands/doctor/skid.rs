//! `doctor --skid`: samples loops whose slow instruction is known, and says where the samples land.

use std::io::Write;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::Context;
use selfprof_core::analysis::skid::{Landings, LandingsBuilder};
use selfprof_core::arch::instructions::{Culprit, Landmarks, SlowLoop};
use selfprof_core::binary::SearchOptions;
use selfprof_core::capture::{self, EventParser, Options, Rate, Stacks, Target};
use selfprof_core::sys::{Stop, thread_cpu_time};
use serde::Serialize;
use serde_json::json;

use crate::input::{Needs, ReadingArgs};
use crate::output::{self, Align, Format, Output, Table, percent, printable};

const CPU_TIME_PER_LOOP: Duration = Duration::from_millis(200);
const SLOW: &[Culprit] = &[Culprit::Division, Culprit::LockedAdd, Culprit::CacheMiss];
const TRIALS: [(&str, &[Culprit]); 8] = [
    ("cpu-clock", SLOW),
    ("page-faults", &[Culprit::PageFault]),
    ("cycles", SLOW),
    ("cycles:P", SLOW),
    ("cache-misses", &[Culprit::CacheMiss]),
    ("cache-misses:P", &[Culprit::CacheMiss]),
    ("branch-misses", &[Culprit::BranchMiss]),
    ("branch-misses:P", &[Culprit::BranchMiss]),
];

/// Where one event's samples landed in one loop.
#[derive(Serialize)]
struct Measurement {
    event: &'static str,
    culprit: &'static str,
    /// What the kernel granted, from 0 to 3.
    precision: u8,
    #[serde(flatten)]
    landings: Landings,
}

#[derive(Serialize)]
struct Unavailable {
    event: &'static str,
    reason: String,
}

pub fn print(format: Format) -> anyhow::Result<()> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR")?;
    let (mut measurements, mut unavailable) = (Vec::new(), Vec::new());
    for (event, culprits) in TRIALS {
        for culprit in culprits {
            match measure(event, *culprit, &folder.path().join("skid.data")) {
                Ok(measurement) => measurements.push(measurement),
                Err(error) => {
                    unavailable.push(Unavailable { event, reason: format!("{error:#}") });
                    break;
                }
            }
        }
    }
    if let ([], Some(first)) = (&measurements[..], unavailable.first()) {
        anyhow::bail!("no event can be sampled: {}", first.reason);
    }
    if format == Format::Json {
        let document = json!({"skid": measurements, "unavailable": unavailable, "warnings": []});
        return Ok(output::print_json(&document)?);
    }
    let mut out = Output::stdout()?;
    if format == Format::Csv {
        let records: Vec<_> =
            measurements.iter().map(|measurement| output::object(json!(measurement))).collect();
        let columns: Vec<_> = records[0].keys().cloned().collect();
        Table::of_records(&columns, records).write_csv(&mut out)?;
    } else {
        writeln!(out, "Where samples land, in loops that have one slow instruction:\n")?;
        table(&measurements).write_text(&mut out)?;
        if let Some(first) = unavailable.first() {
            let names: Vec<_> = unavailable.iter().map(|measurement| measurement.event).collect();
            writeln!(out, "\nNot available: {}\n  {}", names.join(", "), printable(&first.reason))?;
        }
    }
    Ok(out.finish()?)
}

fn table(measurements: &[Measurement]) -> Table {
    let names = ["event", "slow instruction"].map(|name| (name, Align::Left));
    let figures = ["samples", "on it", "on the next", "later", "median skid"];
    let mut table = Table::new(names.into_iter().chain(figures.map(|name| (name, Align::Right))));
    for Measurement { event, culprit, landings, .. } in measurements {
        let skid = match landings.median_skid {
            None => "unknown".into(),
            Some(Landmarks::FAR) => format!("{} or more", Landmarks::FAR),
            Some(skid) => skid.to_string(),
        };
        let shares = [landings.on_culprit, landings.on_next, landings.later]
            .map(|part| percent(part, landings.samples));
        let start = [event.to_string(), culprit.to_string(), landings.samples.to_string()];
        table.push(start.into_iter().chain(shares).chain([skid]));
    }
    table
}

fn measure(event: &'static str, culprit: Culprit, path: &Path) -> anyhow::Result<Measurement> {
    let options = Options {
        events: EventParser::default().parse(event)?,
        rate: (culprit == Culprit::PageFault).then_some(Rate::Period(61)),
        stacks: Stacks::None,
        no_switches: true,
        output: capture::Output::Path(path.into()),
        search: SearchOptions::nowhere(),
        ..Options::default()
    };
    let (precision, landmarks) = record_loop(options, culprit)?;
    let mut sink = LandingsBuilder::new(landmarks);
    ReadingArgs::default().open(path, Needs::default())?.stream(&mut sink)?;
    Ok(Measurement {
        event,
        culprit: match culprit {
            Culprit::Division => "division",
            Culprit::LockedAdd => "locked add",
            Culprit::CacheMiss => "load from memory",
            Culprit::BranchMiss => "random jump",
            Culprit::PageFault => "store to a new page",
        },
        precision,
        landings: sink.finish(),
    })
}

/// Runs the loop on this thread while another records it. Returns the precision that was granted.
fn record_loop(mut options: Options, culprit: Culprit) -> anyhow::Result<(u8, Landmarks)> {
    options.target = Target::Threads(vec![nix::unistd::gettid().as_raw()]);
    let stop = &Stop::new()?;
    let (started, has_started) = mpsc::channel();
    std::thread::scope(|scope| {
        let recorder = scope.spawn(move || {
            capture::record(&options, stop, &mut |_| started.send(()).unwrap_or_default())
        });
        let landmarks = has_started.recv().map(|()| spin(culprit));
        stop.request();
        let summary = recorder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok((summary.events.first().map_or(0, |event| event.attr.precision()), landmarks??))
    })
}

fn spin(culprit: Culprit) -> anyhow::Result<Landmarks> {
    let mut slow_loop = SlowLoop::new(culprit)?;
    let end = thread_cpu_time() + CPU_TIME_PER_LOOP.as_nanos() as u64;
    loop {
        let landmarks = slow_loop.run()?;
        if thread_cpu_time() >= end {
            return Ok(landmarks);
        }
    }
}
