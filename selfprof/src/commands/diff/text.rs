//! The rows of a comparison, for people to read.

use std::collections::{HashMap, HashSet};

use selfprof_core::analysis::diff::{Comparison, EventChange, Presence, Row};

use super::compute::Compute;
use super::page::Page;
use super::{ViewArgs, WallTime, figures};
use crate::output::{Align, count, fixed};

/// A screenful, and what a reviewer will read.
const SHORT_LIST: usize = 25;

pub fn write(
    view: &ViewArgs,
    comparison: &Comparison,
    wall: Option<&WallTime>,
) -> anyhow::Result<()> {
    let mut page = Page::new(view.format)?;
    let limit = view.limit.or((page.is_markdown() || wall.is_some()).then_some(SHORT_LIST));
    page.lines(figures::preamble(comparison, wall))?;
    for sides in comparison.events.chunks(comparison.sides.len() - 1) {
        page.gap()?;
        page.lines(sides.iter().map(|event| figures::total(comparison, event)))?;
        page.gap()?;
        let (rows, hidden) = rows(view, sides, limit.unwrap_or(usize::MAX));
        page.table(columns(view, comparison), rows)?;
        if hidden > 0 {
            page.gap()?;
            page.lines([format!("{} more rows; --limit shows them", count(hidden as u64))])?;
        }
    }
    Ok(page.finish(&comparison.warnings)?)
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
fn rows(view: &ViewArgs, sides: &[EventChange], limit: usize) -> (Vec<Vec<String>>, usize) {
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
    let mut distinct = all.filter(|(_, row)| seen.insert(row.id));
    (distinct.by_ref().take(limit).map(line).collect(), distinct.count())
}

fn changes(view: &ViewArgs, event: &EventChange, row: &Row) -> Vec<String> {
    let ([_, new], tested) =
        (figures::costs(event, &row.change, view.perf.period), row.change.ratio);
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
    let cells = [new, delta, ratio, figures::interval(&tested), tested.verdict.to_string()];
    cells.into_iter().chain(weighted.map(|it| it.to_string())).collect()
}
