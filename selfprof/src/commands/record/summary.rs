//! The lines that end a recording.

use std::os::unix::process::ExitStatusExt;

use nix::sys::signal::Signal;
use selfprof_core::capture::{
    Ending, Options, Output, RecordedEvent, RecorderCost, Stacks, Summary,
};
use selfprof_core::event::{AttrFlags, EventDescription, Unit};
use selfprof_core::load::Notice;

use crate::output::{bytes, count, counted, duration, notify, tell, warn};

/// More events than this, as a glob gives, are only counted.
const EVENTS_LISTED: usize = 6;

pub fn print(summary: &Summary, options: &Options, cost: RecorderCost, before_last_line: fn()) {
    let sampled = match &summary.events[..] {
        events if events.len() <= EVENTS_LISTED => {
            events.iter().map(describe).collect::<Vec<_>>().join(", ")
        }
        events => format!("{} samples of {} events", count(summary.samples()), events.len()),
    };
    let place = match &options.output {
        Output::Path(path) => path.display().to_string(),
        Output::Pipe(_) => "the pipe".into(),
    };
    if let Some(status) =
        summary.workload.map(|exit| exit.status).filter(|_| summary.ending == Ending::Exited)
    {
        match (status.code(), status.signal().and_then(|number| Signal::try_from(number).ok())) {
            (Some(0), _) | (None, None) => {}
            (Some(code), _) => tell(format_args!("the command exited with status {code}")),
            (None, Some(signal)) => tell(format_args!("the command was killed by {signal}")),
        }
    }
    if summary.lost_in_ring > 0 {
        let has_copies = matches!(options.stacks, Stacks::Copied(_));
        let smaller = if has_copies { ", or use `--call-graph fp`" } else { "" };
        let message = format!(
            "{} records did not fit in the rings of {} kB; raise -m, or lower -F{smaller}",
            count(summary.lost_in_ring),
            summary.ring_bytes >> 10
        );
        let all = summary.lost_in_ring + summary.samples();
        notify(Notice::new("lost-records", message).touching(summary.lost_in_ring, all));
    }
    if summary.samples() == 0
        && !summary.events.iter().all(is_of_heap)
        && !summary.warnings.iter().any(|text| text.contains("--descendants"))
    {
        warn(
            "the target hardly ran, or the events did not happen; try a longer run or a higher -F",
        );
    }
    summary.warnings.iter().for_each(warn);
    before_last_line();
    tell(format_args!(
        "{sampled}; wrote {} to {place}, using {} of CPU time and {} of memory",
        bytes(summary.bytes),
        duration(cost.cpu_ns),
        bytes(cost.peak_rss_bytes)
    ));
}

fn is_of_heap(event: &RecordedEvent) -> bool {
    EventDescription::of(&event.name, &event.attr).unit() == Unit::Bytes
}

fn describe(event: &RecordedEvent) -> String {
    let attr = &event.attr;
    let mut text = format!("{} of {}", counted(event.samples, "sample"), event.name);
    match (attr.frequency(), attr.sample_period) {
        (Some(hertz), _) => text += &format!(" at {} Hz", count(hertz)),
        (None, period) if period > 1 && is_of_heap(event) => {
            text += &format!(" (one in {})", bytes(period));
        }
        (None, period) if period > 1 => text += &format!(" (one in {})", count(period)),
        _ => {}
    }
    if attr.precision() > 0 && !attr.is_clock() {
        text += &format!(" with precision {}", attr.precision());
    }
    if attr.flags.contains(AttrFlags::EXCLUDE_KERNEL) && !is_of_heap(event) {
        text += " in user code";
    }
    text
}
