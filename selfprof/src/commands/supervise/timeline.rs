//! Phases, drains, switches and probe hits in order of time.

use std::collections::HashMap;
use std::io::{self, Write};

use super::ledger::is_waiting;
use super::outcome::{Drain, Hit, Span, SwitchKind, Timeline};
use super::watch::WatchedRun;
use crate::output::{bytes, cell, duration, printable};

const FRAMES_SHOWN: usize = 8;

pub fn build(runs: &[WatchedRun], drains: Vec<Drain>) -> Timeline {
    let start_ns = runs.first().map_or(0, |run| run.ended.exit.started);
    let mut timeline = Timeline { start_ns, drains, ..Timeline::default() };
    for WatchedRun { ledger, observed, wakeups, .. } in runs {
        let spans = ledger.spans.spans.iter();
        let working = spans.filter(|span| !is_waiting(&ledger.spans.names[span.phase]));
        timeline.spans.extend(working.map(|span| Span {
            phase: ledger.spans.names[span.phase].clone(),
            tid: span.tid,
            start_ns: span.start,
            end_ns: span.end,
        }));
        timeline.threads.extend_from_slice(&observed.threads);
        timeline.switches.extend_from_slice(&observed.switches);
        timeline.hits.extend(observed.hits.iter().chain(&wakeups.hits).cloned());
        let is_own = |tid| observed.threads.binary_search_by_key(&tid, |thread| thread.tid).is_ok();
        let others = wakeups.wakers.iter().filter(|waker| !is_own(waker.tid));
        timeline.threads.extend(others.cloned());
    }
    timeline.spans.sort_by_key(|span| span.start_ns);
    timeline.hits.sort_by_key(|hit| hit.time_ns);
    timeline
}

/// Not a table, whose rows would be cut to the terminal: this is for a pager and for grep.
pub fn write(timeline: &Timeline, out: &mut impl Write) -> io::Result<()> {
    let mut lines: Vec<(u64, i32, String)> = Vec::new();
    lines.extend(timeline.spans.iter().map(|span| {
        let length = duration(span.end_ns - span.start_ns);
        (span.start_ns, span.tid, format!("phase  {} for {length}", span.phase))
    }));
    lines.extend(
        timeline.drains.iter().map(|drain| (drain.time_ns, drain.tid, describe_drain(drain))),
    );
    lines.extend(timeline.hits.iter().map(|hit| (hit.time_ns, hit.tid, describe_hit(hit))));
    lines.extend(timeline.switches.iter().map(|switch| {
        let verb = match switch.kind {
            SwitchKind::Runs => "runs",
            SwitchKind::Blocks => "blocks",
            SwitchKind::Preempted => "is preempted",
        };
        (switch.time_ns, switch.tid, format!("switch {verb}{}", on_cpu(switch.cpu)))
    }));
    lines.sort_by_key(|(time, ..)| *time);
    let names: HashMap<_, _> =
        timeline.threads.iter().map(|thread| (thread.tid, &*thread.name)).collect();
    writeln!(out, "{:>10}  {:<22}  what", "ms", "thread")?;
    for (time, tid, what) in lines {
        let milliseconds = time.saturating_sub(timeline.start_ns) as f64 / 1e6;
        let thread = format!("{} {tid}", names.get(&tid).unwrap_or(&"?"));
        writeln!(out, "{milliseconds:10.3}  {:<22}  {}", printable(&thread), printable(&what))?;
    }
    Ok(())
}

fn describe_drain(drain: &Drain) -> String {
    let Drain { ring, old_head, new_head, .. } = drain;
    let mut text = format!(
        "drain  ring {ring}{}: head {old_head} to {new_head}, {}, {:.1}% full",
        drain.recorder_cpu.map(|cpu| format!(" from CPU {cpu}")).unwrap_or_default(),
        bytes(drain.bytes),
        100.0 * drain.fill
    );
    text.extend(drain.delay_ns.map(|delay| format!(", {} after the watermark", duration(delay))));
    text
}

fn describe_hit(hit: &Hit) -> String {
    let fields = hit.fields.iter().map(|(name, value)| format!(" {name}={}", cell(value)));
    let fields: String = fields.collect();
    format!("event  {}{}:{fields} in {}", hit.event, on_cpu(hit.cpu), chain(&hit.chain))
}

fn on_cpu(cpu: Option<u32>) -> String {
    cpu.map(|cpu| format!(" on CPU {cpu}")).unwrap_or_default()
}

/// The start of a call chain, innermost frame first.
pub fn chain(frames: &[String]) -> String {
    let (shown, rest) = frames.split_at(frames.len().min(FRAMES_SHOWN));
    shown.join(" ← ") + if rest.is_empty() { "" } else { " ← …" }
}
