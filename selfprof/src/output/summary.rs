//! The lines with which a view of a profile opens.

use selfprof_core::capture::CompletedStacks;
use selfprof_core::event::{AttrFlags, EventKind, Unit};
use selfprof_core::load::Recording;
use selfprof_core::profile::EventProfile;

use super::{count, counted, duration};

/// `cpu-clock: 1,000 samples at 999 Hz, 1.00 s of CPU time`.
pub fn what_was_sampled(recording: &Recording, event: &EventProfile) -> String {
    if let Some(heading) = super::heap::heading(recording, event) {
        return heading;
    }
    let rate = match (event.attr.frequency(), event.attr.sample_period) {
        (Some(frequency), _) => format!(" at {} Hz", count(frequency)),
        (None, 0 | 1) => String::new(),
        (None, period) if event.description().kind() == EventKind::Cycles => {
            format!(", one every {}", count(period))
        }
        (None, period) => format!(", one every {}", amount(event, period)),
    };
    let unit = match event.description().kind() {
        EventKind::Clock => "of CPU time",
        EventKind::Blocked => "blocked",
        EventKind::Wall => "of all threads' time",
        _ => "events",
    };
    let scope =
        if event.attr.flags.contains(AttrFlags::EXCLUDE_KERNEL) { " in user code" } else { "" };
    let (samples, total) =
        (counted(event.total.samples, "sample"), amount(event, event.total.period));
    let total = match recording.estimated_time(&event.name, event.total.period).map(duration) {
        Some(time) if event.counts_time() => {
            format!("~{time} of CPU time{scope} (estimated from the cycles of all kinds of core)")
        }
        Some(time) => format!("~{time} of CPU time{scope} (estimated from {total} cycles)"),
        None => format!("{total} {unit}{scope}"),
    };
    let total = match recording.is_weighed_by_elapsed_time() {
        true => total.replace("of CPU time", "of elapsed time"),
        false => total,
    };
    format!("{}: {samples}{rate}, {total}", event.name)
}

/// A sum of periods in the event's own unit.
pub fn amount(event: &EventProfile, period: u64) -> String {
    match event.description().unit() {
        Unit::Nanoseconds => duration(period),
        Unit::Bytes => super::bytes(period),
        _ => count(period),
    }
}

/// `lost samples: 3; cut stacks: 12`, or `None` if nothing is amiss.
pub fn what_is_amiss(recording: &Recording) -> Option<String> {
    super::warnings::note_heading();
    let quality = &recording.quality;
    let counts = [
        ("lost samples", quality.lost_samples),
        ("cut stacks", quality.truncated_stacks),
        ("completed stacks", CompletedStacks::of_recording(&recording.notes)),
        ("samples at unnamed addresses", quality.unresolved_samples),
    ];
    let counts = counts.into_iter().filter(|(_, number)| *number > 0);
    let parts: Vec<_> = counts
        .map(|(what, number)| format!("{what}: {}", count(number)))
        .chain((!quality.whole_file).then(|| "the recording is not whole".into()))
        .collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}
