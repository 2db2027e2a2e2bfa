//! The words and columns of a heap's events.

use selfprof_core::analysis::heap::Allocations;
use selfprof_core::capture::RecordedSpan;
use selfprof_core::event::EventKind;
use selfprof_core::load::Recording;
use selfprof_core::profile::EventProfile;

use super::{bytes, count, counted, duration};

/// `heap-leaked: 4.10 MB ±12% in 300 blocks still live at the end (8 samples, one in 524 kB)`;
/// `None` for other events.
pub fn heading(recording: &Recording, event: &EventProfile) -> Option<String> {
    let (name, total) = (&event.name, event.total);
    let interval = event.description().bytes_per_sample()?;
    let kind = event.description().kind();
    let when = match kind {
        EventKind::LiveAtPeak => " live at the peak",
        EventKind::LiveAtEnd => " still live at the end",
        _ => "",
    };
    let Some(all) = Allocations::of_event(recording, event).filter(|_| total.samples > 0) else {
        let has_picks = recording.heap_timeline().is_some_and(|live| live.peak().is_some());
        // Three intervals pass without a pick one time in twenty.
        return Some(match interval {
            _ if !has_picks || kind == EventKind::Allocated => format!("{name}: no samples"),
            1 => format!("{name}: nothing{when}"),
            _ => format!(
                "{name}: no samples, so less than {}{when}",
                bytes(interval.saturating_mul(3))
            ),
        });
    };
    let amount = match margin(&all, total.period) {
        margin if margin.is_empty() => bytes(total.period),
        margin => format!("{} {margin}", bytes(total.period)),
    };
    let what = match kind {
        EventKind::Allocated => {
            let share = 100.0 * all.short_lived as f64 / all.allocations.max(1) as f64;
            format!("{}, {share:.0}% short-lived", counted(all.allocations, "allocation"))
        }
        _ => format!("{}{when}", counted(all.allocations, "block")),
    };
    let moment = time_of_peak(recording).filter(|_| kind == EventKind::LiveAtPeak);
    let moment = moment.map(|time| format!(", after {}", duration(time))).unwrap_or_default();
    let basis = match kind {
        _ if interval == 1 => String::new(),
        EventKind::Allocated => {
            format!(" ({}, one in {})", counted(total.samples, "sample"), bytes(interval))
        }
        EventKind::LiveAtPeak if all.margin_bytes > total.period / 2 => format!(
            " ({}, so likely too high; try --heap={})",
            counted(total.samples, "sample"),
            finer_interval(total.period)
        ),
        _ => format!(" ({})", counted(total.samples, "sample")),
    };
    Some(format!("{name}: {amount} in {what}{moment}{basis}"))
}

/// One that gives these bytes some hundred samples.
fn finer_interval(bytes: u64) -> String {
    match (bytes / 400).next_power_of_two() {
        interval @ ..1024 => interval.to_string(),
        interval => format!("{}K", interval >> 10),
    }
}

fn time_of_peak(recording: &Recording) -> Option<u64> {
    let (peak, _) = recording.heap_timeline()?.peak()?;
    let span: RecordedSpan = recording.notes.iter().rev().find_map(|note| note.get())?;
    peak.checked_sub(span.start)
}

/// The columns that follow the bytes.
pub fn columns(event: &EventProfile) -> Vec<&'static str> {
    let is_estimate = event.description().bytes_per_sample() != Some(1);
    let counts = match event.description().kind() {
        EventKind::Allocated => &["allocations", "short-lived"][..],
        _ => &["blocks"],
    };
    is_estimate.then_some("error").into_iter().chain(counts.iter().copied()).collect()
}

/// What a row of so many `bytes` has in them.
pub fn cells(event: &EventProfile, row: &Allocations, bytes: u64) -> Vec<String> {
    let cell = |column| match column {
        "error" => margin(row, bytes),
        "short-lived" => count(row.short_lived),
        _ => count(row.allocations),
    };
    columns(event).into_iter().map(cell).collect()
}

/// `±12%`, or nothing for an exact figure.
fn margin(of: &Allocations, bytes: u64) -> String {
    match 100.0 * of.margin_bytes as f64 / bytes.max(1) as f64 {
        ..0.05 => String::new(),
        percent @ ..0.95 => format!("±{percent:.1}%"),
        percent => format!("±{percent:.0}%"),
    }
}
