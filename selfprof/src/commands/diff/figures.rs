//! The figures of a comparison, in words.

use selfprof_core::analysis::diff::{Change, Comparison, EventChange, Row};
use selfprof_core::analysis::statistics::Ratio;
use serde::Serialize;

use crate::output::{count, duration, fixed};

/// How long the commands of `ab` took.
#[derive(Serialize)]
pub struct WallTime {
    pub old_ns: u64,
    pub new_ns: u64,
    /// `None` without repeats.
    #[serde(flatten)]
    pub ratio: Option<Ratio>,
}

pub fn ratio(value: f64) -> String {
    match value {
        ..100.0 => fixed(value, 2),
        f64::INFINITY => "∞".into(),
        _ if value.is_nan() => "?".into(),
        _ => format!("{value:.0}"),
    }
}

pub fn interval(of: &Ratio) -> String {
    ratio(of.low) + "–" + &ratio(of.high)
}

/// The mean old and new cost of a run, in the event's unit or as bare periods.
pub fn costs(event: &EventChange, change: &Change, bare: bool) -> [String; 2] {
    [0, 1].map(|side| match change.costs()[side].period / event.runs[side] as u64 {
        period if bare => period.to_string(),
        period if event.counts_time && period > 0 => duration(period),
        period => count(period),
    })
}

/// A row's value for each key; a function's file goes with its name.
pub fn names(row: &Row) -> Vec<String> {
    let name = |(key, value): &(std::sync::Arc<str>, _)| {
        let file = row.file.as_ref().map(|file| format!(" ({file})")).unwrap_or_default();
        let doubt = if row.ambiguous { " [ambiguous]" } else { "" };
        if &**key == "symbol" { format!("{value}{file}{doubt}") } else { format!("{value}") }
    };
    row.values.iter().map(name).collect()
}

fn conclusion([old, new]: [String; 2], of: Option<&Ratio>) -> String {
    let tested =
        of.map(|it| format!(", ratio {} ({}): {}", ratio(it.ratio), interval(it), it.verdict));
    format!("{old} → {new}{}", tested.unwrap_or_default())
}

/// `cpu-clock: 600 ms → 1.20 s, ratio 2.00 (1.81–2.21): slower`.
pub fn total(comparison: &Comparison, event: &EventChange) -> String {
    let which = if comparison.sides.len() > 2 { format!(" in {}", event.side) } else { "".into() };
    let costs = costs(event, &event.total, false);
    format!("{}{which}: {}", event.name, conclusion(costs, Some(&event.total.ratio)))
}

/// What was compared with what, and what the intervals hold.
pub fn preamble(comparison: &Comparison, wall: Option<&WallTime>) -> Vec<String> {
    let side = |(index, names): (usize, &Vec<String>)| {
        let label = match index {
            0 => "old".into(),
            _ if comparison.sides.len() == 2 => "new".into(),
            _ => index.to_string(),
        };
        let mut distinct = names.clone();
        distinct.dedup();
        let runs =
            if names.len() > 1 { format!(" (mean of {} runs)", names.len()) } else { "".into() };
        format!("{label}: {}{runs}", distinct.join(", "))
    };
    let mut lines: Vec<_> = comparison.sides.iter().enumerate().map(side).collect();
    let renamed = comparison.renamed.iter();
    lines
        .extend(renamed.map(|it| format!("{} is paired with {} by {}", it.old, it.new, it.reason)));
    lines.push(if comparison.sides.iter().all(|runs| runs.len() == 1) {
        "95% intervals hold sampling noise alone: run-to-run noise is unknown".into()
    } else {
        "95% intervals hold sampling noise and run-to-run noise".into()
    });
    lines.extend(wall.map(|it| {
        format!(
            "wall time: {}",
            conclusion([it.old_ns, it.new_ns].map(duration), it.ratio.as_ref())
        )
    }));
    lines
}
