//! The outcome as text, and its phases as CSV.

use std::io::{self, Write};

use selfprof_core::capture::TracerTotals;

use super::outcome::{
    Disturbance, Once, Outcome, Overhead, Phase, ProfilerCost, Ring, Source, Sweep, Workload,
};
use super::timeline;
use crate::output::Align::{Left, Right};
use crate::output::{Table, bytes, count, counted, duration, object, percent, printable};

const WORKLOAD_FUNCTIONS: usize = 5;
const PHASE_FUNCTIONS: usize = 3;
/// Without -v, a phase needs this share of its process's CPU time, and a function these samples.
const SMALL_SHARE: f64 = 0.03;
const FEWEST_SAMPLES: u64 = 3;

pub fn write(outcome: &Outcome, verbose: bool, out: &mut impl Write) -> io::Result<()> {
    write_details(outcome, verbose, out)?;
    let Some(moments) = &outcome.timeline else { return Ok(()) };
    writeln!(out)?;
    timeline::write(moments, out)
}

/// All but the timeline.
pub fn write_summary(outcome: &Outcome, out: &mut impl Write) -> io::Result<()> {
    write_details(outcome, true, out)
}

fn write_details(outcome: &Outcome, verbose: bool, out: &mut impl Write) -> io::Result<()> {
    for failure in &outcome.failures {
        writeln!(out, "Partial result: {}\n", printable(failure))?;
    }
    for (label, text) in outcome.headline.lines() {
        writeln!(out, "{:15}{}", format!("{label}:"), printable(&text))?;
    }
    for finding in &outcome.findings {
        let (problem, evidence) = (printable(&finding.problem), printable(&finding.evidence));
        writeln!(out, "\nFinding: {problem}\n  evidence: {evidence}")?;
    }
    writeln!(out)?;
    if let Some(workload) = &outcome.workload {
        write_workload(workload, verbose, out)?;
    }
    write_phases(&outcome.phases, &outcome.profiler, verbose, out)?;
    if !outcome.heap.is_empty() {
        super::allocations::write(&outcome.heap, out)?;
    }
    for Source { name, samples, phase, cpu_ns } in &outcome.sources {
        // Most looks find nothing new, so their cost is not that of their samples.
        let each = cpu_ns.checked_div(*samples).filter(|_| *samples > 1 && *phase != "record.look");
        let each = each.map(|time| format!(", {} each", duration(time))).unwrap_or_default();
        let (samples, time) = (counted(*samples, "sample"), duration(*cpu_ns));
        writeln!(out, "Source, {name}: {samples} took {time} in {phase}{each}")?;
    }
    match &outcome.tracer {
        Some(tracer) => write_tracer(tracer, outcome.ring.lost_samples, out)?,
        None => write_ring(&outcome.ring, out)?,
    }
    for event in &outcome.outer_events {
        let (name, samples) = (printable(&event.name), count(event.samples));
        writeln!(out, "Outer event {name}: {samples} samples, which --timeline lists")?;
    }
    write_overhead(&outcome.overhead, out)?;
    write_disturbance(&outcome.disturbance, out)?;
    if let Some(sweep) = &outcome.sweep {
        write_sweep(sweep, out)?;
    }
    Ok(())
}

pub fn write_csv(outcome: &Outcome, out: &mut impl Write) -> io::Result<()> {
    let row = |phase: &Phase| object(serde_json::json!(phase));
    let columns: Vec<_> = row(&Phase::default())
        .into_iter()
        .map(|field| field.0)
        .filter(|column| column != "top")
        .collect();
    Table::of_records(&columns, outcome.phases.iter().map(row)).write_csv(out)
}

fn write_workload(workload: &Workload, verbose: bool, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "Workload, {}", printable(&workload.description))?;
    let mut table = Table::new([("share", Right), ("samples", Right), ("function", Left)]);
    let telling = workload.top.iter().filter(|hot| verbose || hot.samples >= FEWEST_SAMPLES);
    if telling.clone().next().is_none() {
        return writeln!(out);
    }
    for hot in telling.take(WORKLOAD_FUNCTIONS) {
        table.push([percent(hot.period, workload.period), count(hot.samples), hot.symbol.clone()]);
    }
    table.write_text(out)?;
    writeln!(out)
}

fn write_phases(
    phases: &[Phase],
    profiler: &ProfilerCost,
    verbose: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let figures = ["wall", "CPU", "faults", "switches", "bytes", "records", "samples"];
    let unless_zero =
        |number, show: fn(u64) -> String| if number == 0 { String::new() } else { show(number) };
    for process in &profiler.processes {
        writeln!(
            out,
            "Profiler, {}: {} of CPU time in {}, {} of it in named phases; peak memory {}",
            process.name,
            duration(process.cpu_ns),
            duration(process.wall_ns),
            percent(process.cpu_ns - process.unattributed_cpu_ns, process.cpu_ns),
            bytes(process.peak_rss_bytes)
        )?;
        let columns = [("phase", Left)].into_iter().chain(figures.map(|heading| (heading, Right)));
        let mut table = Table::new(columns.chain([("paid", Left)]));
        let own = phases.iter().filter(|phase| phase.name.starts_with(process.name));
        let least_ns = if verbose { 0 } else { (SMALL_SHARE * process.cpu_ns as f64) as u64 };
        let (mut shown, small): (Vec<_>, Vec<_>) = own.partition(|phase| phase.cpu_ns >= least_ns);
        shown.sort_by_key(|phase| std::cmp::Reverse(phase.cpu_ns));
        for phase in shown {
            table.push([
                phase.name.clone(),
                duration(phase.wall_ns),
                duration(phase.cpu_ns),
                count(phase.page_faults),
                phase.switches.map_or("?".into(), count),
                unless_zero(phase.bytes, bytes),
                unless_zero(phase.records, count),
                count(phase.samples),
                match phase.once {
                    Some(Once::Recording) => "once a recording".into(),
                    Some(Once::Binary) => "once a binary".into(),
                    None => String::new(),
                },
            ]);
            let telling = phase.top.iter().filter(|hot| verbose || hot.samples >= FEWEST_SAMPLES);
            for hot in telling.take(PHASE_FUNCTIONS) {
                table.push_line(format!("{:>7}  {}", count(hot.samples), hot.symbol));
            }
        }
        table.write_text(out)?;
        if !small.is_empty() {
            let time = duration(small.iter().map(|phase| phase.cpu_ns).sum());
            writeln!(out, "smaller phases took {time} in all; -v lists them")?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn write_tracer(tracer: &TracerTotals, lost: u64, out: &mut impl Write) -> io::Result<()> {
    writeln!(
        out,
        "Sampler: ptrace held the workload's threads for {} in {} stops; {} samples lost\n  \
         its samples stand for {} of their {} of running time",
        duration(tracer.held_ns),
        count(tracer.stops),
        count(lost),
        duration(tracer.sampled_ns),
        duration(tracer.running_ns)
    )
}

fn write_ring(ring: &Ring, out: &mut impl Write) -> io::Result<()> {
    if ring.drains == 0 {
        return writeln!(out, "Rings: {} samples lost", count(ring.lost_samples));
    }
    writeln!(
        out,
        "Rings of {} kB: {} drains took {}; at most {:.0}% full; {} samples lost",
        ring.capacity >> 10,
        count(ring.drains),
        bytes(ring.bytes),
        100.0 * ring.peak_fill,
        count(ring.lost_samples)
    )?;
    if let Some((median, longest)) = ring.median_delay_ns.zip(ring.longest_delay_ns) {
        let (woken, median, longest) =
            (count(ring.woken_drains), duration(median), duration(longest));
        writeln!(
            out,
            "  {woken} followed a watermark, by {median} in the median and {longest} at most"
        )?;
    }
    writeln!(out, "  {} ran on the workload's CPU", count(ring.drains_on_workload_cpu))?;
    match &ring.wakeup_chain {
        Some(frames) => writeln!(out, "  woken by {}", printable(&timeline::chain(frames))),
        None => Ok(()),
    }
}

fn write_overhead(overhead: &Overhead, out: &mut impl Write) -> io::Result<()> {
    let Some(wall) = wall_change(overhead) else { return Ok(()) };
    writeln!(out, "\nOverhead, from {} runs each way, with 95% intervals", overhead.runs)?;
    let mut table =
        Table::new([("cost", Left), ("mean", Right), ("interval", Left), ("bare", Right)]);
    let parts = overhead.parts.as_ref();
    let bare = parts.map(|parts| duration(parts.bare_wall_ns)).unwrap_or_default();
    table.push(["wall time".into()].into_iter().chain(wall).chain([bare]));
    if let Some(parts) = parts {
        let signed =
            |ns: i64| format!("{}{}", if ns < 0 { "-" } else { "" }, duration(ns.unsigned_abs()));
        let cpu = parts.cpu;
        let sampling = parts.sampling_cpu_ns;
        table.push(["  start and stop".into(), duration(parts.start_stop_ns)]);
        let [mean, interval] = change(cpu.ratio, cpu.low, cpu.high);
        table.push(["CPU time".into(), mean, interval, duration(parts.bare_cpu_ns)]);
        let interval = format!("{} to {}", signed(sampling.low), signed(sampling.high));
        table.push(["  kernel sampling".into(), signed(sampling.mean), interval]);
        table.push(["  the recorder".into(), duration(parts.recorder_cpu_ns)]);
    }
    table.write_text(out)?;
    let hidden = match (overhead.budget_percent, overhead.exceeds_budget) {
        (Some(budget), Some(true)) => {
            return writeln!(out, "This exceeds the budget of {budget}%.\n");
        }
        (Some(budget), Some(false)) => {
            return writeln!(out, "This is within the budget of {budget}%.\n");
        }
        (Some(budget), None) => format!("this is within the budget of {budget}%"),
        (None, _) if overhead.runs_needed.is_none() => return writeln!(out),
        (None, _) => "there is any overhead".into(),
    };
    let runs = overhead.runs_needed.map_or("more".into(), |runs| format!("about {}", count(runs)));
    writeln!(out, "Noise hides whether {hidden}; {runs} runs would tell.\n")
}

fn wall_change(overhead: &Overhead) -> Option<[String; 2]> {
    Some(change(overhead.ratio?, overhead.low?, overhead.high?))
}

pub fn change(ratio: f64, low: f64, high: f64) -> [String; 2] {
    let [mean, low, high] =
        [ratio, low, high].map(|factor| format!("{:+.1}%", 100.0 * (factor - 1.0)));
    [mean, format!("{low} to {high}")]
}

fn write_disturbance(disturbance: &Disturbance, out: &mut impl Write) -> io::Result<()> {
    writeln!(
        out,
        "Supervision: the phases include {} of bookkeeping and the cost of {} samples at {} Hz;\n  \
         the outer recorder used {} of CPU time beside them",
        duration(disturbance.bookkeeping_ns),
        count(disturbance.outer_samples),
        count(disturbance.outer_hertz),
        duration(disturbance.outer_cpu_ns)
    )
}

fn write_sweep(sweep: &Sweep, out: &mut impl Write) -> io::Result<()> {
    writeln!(out)?;
    let mut table =
        Table::new([("setting", Left), ("wall time", Right), ("interval", Left), ("budget", Left)]);
    for setting in &sweep.settings {
        let verdict = match setting.overhead.exceeds_budget {
            Some(true) => "exceeded",
            Some(false) => "within",
            None => "unclear",
        };
        let [mean, interval] = wall_change(&setting.overhead).unwrap_or_default();
        table.push([setting.flags.clone(), mean, interval, verdict.into()]);
    }
    table.write_text(out)?;
    writeln!(out, "{}", sweep.advice)
}
