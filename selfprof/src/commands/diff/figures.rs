//! The figures of a comparison, in words.

use selfprof_core::analysis::diff::{
    Change, Comparison, EventChange, Measure, Row, Total, unchanged_within,
};
use selfprof_core::analysis::statistics::Ratio;
use selfprof_core::event::Unit;

use crate::output::{count, duration, fixed};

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

/// `no change, within 1%`.
pub fn no_change(bound: f64) -> String {
    format!("no change, within {}%", (100.0 * bound).ceil().max(1.0))
}

/// The verdict as people read it, which tells a narrow interval around 1 from a wide one.
pub fn verdict(of: &Ratio) -> String {
    unchanged_within(of).map_or_else(|| of.verdict.to_string(), no_change)
}

/// Memory is neither slower nor faster.
pub fn in_words_of(event: &EventChange, verdict: String) -> String {
    match event.unit() {
        Unit::Bytes => verdict.replace("slower", "larger").replace("faster", "smaller"),
        _ => verdict,
    }
}

pub fn amount(unit: Unit, period: u64) -> String {
    match unit {
        Unit::Nanoseconds if period > 0 => duration(period),
        Unit::Bytes => crate::output::bytes(period),
        _ => count(period),
    }
}

/// The mean old and new cost of a run, in the event's unit or as bare periods.
pub fn costs(event: &EventChange, change: &Change, bare: bool) -> [String; 2] {
    [0, 1].map(|side| match change.costs()[side].period / event.runs[side] as u64 {
        period if bare => period.to_string(),
        period => amount(event.unit(), period),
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
    let tested = of.map(|tested| {
        format!(", ratio {} ({}): {}", ratio(tested.ratio), interval(tested), verdict(tested))
    });
    format!("{old} → {new}{}", tested.unwrap_or_default())
}

fn which(comparison: &Comparison, side: usize) -> String {
    if comparison.sides.len() > 2 { format!(" in {side}") } else { String::new() }
}

/// `cpu-clock: 600 ms → 1.20 s, ratio 2.00 (1.81–2.21): slower`.
pub fn total(comparison: &Comparison, event: &EventChange) -> String {
    let which = which(comparison, event.side);
    let costs = costs(event, &event.total, false);
    format!(
        "{}{which}: {}",
        event.name,
        in_words_of(event, conclusion(costs, Some(&event.total.ratio)))
    )
}

/// What was compared with what, and what the intervals hold.
pub fn preamble(comparison: &Comparison, totals: &[Total]) -> Vec<String> {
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
    lines.extend(renamed.map(|binary| {
        format!("{} is paired with {} by {}", binary.old, binary.new, binary.reason)
    }));
    lines.push(if comparison.sides.iter().all(|runs| runs.len() == 1) {
        "95% intervals hold sampling noise alone: run-to-run noise is unknown".into()
    } else {
        "95% intervals hold sampling noise and run-to-run noise".into()
    });
    for total in totals {
        let name = match total.measure {
            Measure::Sampled { .. } => continue,
            Measure::Charged => "CPU time charged",
            Measure::Wall => "wall time",
        };
        let costs = total.means.map(|mean| duration(mean as u64));
        let side = which(comparison, total.side);
        lines.push(format!("{name}{side}: {}", conclusion(costs, total.ratio.as_ref())));
    }
    lines
}
