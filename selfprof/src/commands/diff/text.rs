//! The rows of a comparison, for people to read.

use std::collections::{HashMap, HashSet};

use selfprof_core::analysis::diff::{Comparison, Compute, EventChange, Measure, Presence, Row};
use selfprof_core::analysis::statistics::Verdict;

use super::conclusion::Conclusion;
use super::page::Page;
use super::{ViewArgs, figures};
use crate::output::{Align, counted, fixed};

/// A screenful, and what a reviewer will read.
const SHORT_LIST: usize = 25;
/// A row with fewer samples a run than this, or than `HANDFUL` in all, says nothing on its own.
const HANDFUL_A_RUN: u64 = 3;
const HANDFUL: u64 = 10;

pub fn write(
    view: &ViewArgs,
    comparison: &Comparison,
    conclusion: &Conclusion,
) -> anyhow::Result<()> {
    let mut page = Page::new(view.format)?;
    let limit = view.limit.or((page.is_markdown() || view.is_brief).then_some(SHORT_LIST));
    page.headline(&conclusion.headline)?;
    page.lines(figures::preamble(comparison, &conclusion.totals))?;
    for sides in comparison.events.chunks(comparison.sides.len() - 1) {
        page.gap()?;
        page.lines(sides.iter().map(|event| figures::total(comparison, event)))?;
        let counts_alike = conclusion.totals.iter().any(|total| match total.measure {
            Measure::Sampled { index, description, .. } => {
                comparison.events[index].name == sides[0].name
                    && description.time_per_sample().is_some()
            }
            _ => false,
        });
        let sums_scant = view.limit.is_none() && view.perf.compute.is_none() && sides.len() == 1;
        let is_summed = |row: &Row| sums_scant && is_scant(&sides[0], row, counts_alike);
        let (rows, hidden) = rows(view, sides, limit.unwrap_or(usize::MAX), &is_summed);
        if !rows.is_empty() {
            page.gap()?;
            page.table(columns(view, comparison), rows)?;
        }
        let scant: Vec<_> = sides[0].rows.iter().filter(|row| is_summed(row)).collect();
        let mut rest = Vec::new();
        rest.extend((hidden > 0).then(|| more_rows(hidden)));
        rest.extend((!scant.is_empty()).then(|| sum(view, &sides[0], &scant)));
        if let Some(last) = rest.last_mut() {
            *last += "; --limit N lists rows of any size";
            page.gap()?;
            page.lines(rest)?;
        }
    }
    Ok(page.finish(&comparison.warnings)?)
}

fn more_rows(rows: usize) -> String {
    counted(rows as u64, "more row")
}

/// Unless an event's samples all `count_alike`, one of them may be a long wait or a large block.
fn is_scant(event: &EventChange, row: &Row, counts_alike: bool) -> bool {
    let samples = row.change.old.samples + row.change.new.samples;
    let is_slight = event.shares(&row.change).iter().all(|percent| *percent < 1.0);
    let few_a_run = HANDFUL_A_RUN * (event.runs[0] + event.runs[1]) as u64;
    row.change.ratio.verdict == Verdict::Unclear
        && (samples < HANDFUL && counts_alike || samples < HANDFUL.max(few_a_run) && is_slight)
}

fn sum(view: &ViewArgs, event: &EventChange, rows: &[&Row]) -> String {
    let mut change = event.total;
    [change.old, change.new] =
        [0, 1].map(|side| rows.iter().map(|row| row.own.unwrap_or(row.change.costs())[side]).sum());
    let [old, new] = figures::costs(event, &change, view.perf.period);
    format!("{} with a handful of samples: {old} → {new} together", more_rows(rows.len()))
}

fn columns(view: &ViewArgs, comparison: &Comparison) -> Vec<(String, Align)> {
    let mut figures = vec!["share".to_owned(), "old".into()];
    let has_wdiff = matches!(view.perf.compute, Some(Compute::WeightedDiff(_)));
    for side in 1..comparison.sides.len() {
        let names = ["new", "delta", "ratio", "interval", "verdict"];
        let names = names.into_iter().chain(has_wdiff.then_some("wdiff"));
        let number = if comparison.sides.len() > 2 { format!("/{side}") } else { String::new() };
        figures.extend(names.map(|name| format!("{name}{number}")));
    }
    if comparison.children {
        figures.push("own ratio".into());
    }
    let keys = comparison.keys.iter().map(|key| (key.clone(), Align::Left));
    figures.into_iter().map(|name| (name, Align::Right)).chain(keys).collect()
}

/// One line for each row of any side, in the first side's order; and how many lie past the limit.
fn rows(
    view: &ViewArgs,
    sides: &[EventChange],
    limit: usize,
    is_summed: &dyn Fn(&Row) -> bool,
) -> (Vec<Vec<String>>, usize) {
    let by_id: Vec<HashMap<usize, &Row>> =
        sides.iter().map(|side| side.rows.iter().map(|row| (row.id, row)).collect()).collect();
    let mut seen = HashSet::new();
    let all = sides.iter().flat_map(|side| side.rows.iter().map(move |row| (side, row)));
    let line = |(first, row): (&EventChange, &Row)| {
        let [old, _] = figures::costs(first, &row.change, view.perf.period);
        let mut cells = vec![fixed(first.shares(&row.change)[0], 2) + "%", old];
        for (side, rows) in sides.iter().zip(&by_id) {
            let blank = || vec![String::new(); changes(view, first, row).len()];
            cells.extend(rows.get(&row.id).map_or_else(blank, |row| changes(view, side, row)));
        }
        cells.extend(row.own.map(|own| match first.per_run(own) {
            [0.0, 0.0] => String::new(),
            [old, new] => figures::ratio(new / old),
        }));
        cells.extend(figures::names(row));
        cells
    };
    let mut distinct = all.filter(|(_, row)| !is_summed(row) && seen.insert(row.id));
    (distinct.by_ref().take(limit).map(line).collect(), distinct.count())
}

fn changes(view: &ViewArgs, event: &EventChange, row: &Row) -> Vec<String> {
    let [_, new] = figures::costs(event, &row.change, view.perf.period);
    let tested = row.change.ratio;
    let ratio = match row.presence {
        Presence::New => "new".into(),
        Presence::Gone => "gone".into(),
        Presence::Both if view.perf.compute == Some(Compute::Ratio) => {
            format!("{:.6}", tested.ratio)
        }
        Presence::Both => figures::ratio(tested.ratio),
    };
    let sign = if row.delta.is_sign_negative() { "-" } else { "+" };
    let delta = [sign, &fixed(row.delta.abs(), 2), "%"].concat();
    let weighted = view.perf.compute.and_then(|compute| compute.weighted(event, row));
    let verdict = figures::in_words_of(event, figures::verdict(&tested));
    let cells = [new, delta, ratio, figures::interval(&tested), verdict];
    cells.into_iter().chain(weighted.map(|weight| weight.to_string())).collect()
}
