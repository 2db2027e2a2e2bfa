//! `diff -c cycles`: the cycles of each basic block.

use selfprof_core::analysis::diff::{BlockChange, BlockComparison, BlockCost};
use selfprof_core::load::Notice;
use serde_json::json;

use super::conclusion::Conclusion;
use super::page::Page;
use super::rows::{flattened, print_csv};
use super::{DiffFormat, ViewArgs};
use crate::output::{self, Align, count};

const FIELDS: &str = "event dso symbol old_first old_last old_runs old_cycles new_first new_last \
                      new_runs new_cycles cycles_diff";
const FIGURES: [&str; 5] = ["old runs", "new runs", "old cycles", "new cycles", "cycles diff"];

pub fn write(
    view: &ViewArgs,
    mut comparison: BlockComparison,
    conclusion: Option<&Conclusion>,
    notices: &[Notice],
) -> anyhow::Result<()> {
    comparison.warnings.iter().for_each(output::warn);
    for event in &mut comparison.events {
        let spent = |cost: &Option<BlockCost>| {
            cost.as_ref().map_or(0.0, |cost| cost.cycles * cost.runs as f64)
        };
        let old: f64 = event.blocks.iter().map(|block| spent(&block.old)).sum();
        let new: f64 = event.blocks.iter().map(|block| spent(&block.new)).sum();
        event.blocks.retain(|block| {
            let share = 100.0 * (spent(&block.old) / old).max(spent(&block.new) / new);
            view.percent_limit.is_none_or(|limit| share >= limit)
                && (block.old.is_some() || !view.perf.baseline_only)
        });
        event.blocks.truncate(view.limit.unwrap_or(usize::MAX));
    }
    match view.format {
        DiffFormat::Json => {
            let mut document = serde_json::to_value(&comparison)?;
            Conclusion::add_to(conclusion, &mut document);
            Ok(output::print_json_with(document, notices, "comparison")?)
        }
        DiffFormat::Csv => {
            let records = comparison.events.iter().flat_map(|event| {
                event.blocks.iter().map(|block| {
                    let mut record = flattened(json!(block));
                    record.insert("event".into(), json!(event.name));
                    record
                })
            });
            print_csv(FIELDS.split_whitespace(), records)
        }
        DiffFormat::Text | DiffFormat::Markdown => {
            let mut page = Page::new(view.format)?;
            conclusion.iter().try_for_each(|conclusion| page.headline(&conclusion.headline))?;
            for event in &comparison.events {
                page.lines([format!("{}: mean cycles of each basic block", event.name)])?;
                page.gap()?;
                let figures = FIGURES.map(|name| (name.into(), Align::Right));
                let names = ["block", "dso", "symbol"].map(|name| (name.into(), Align::Left));
                let rows = event.blocks.iter().map(cells).collect();
                page.table(figures.into_iter().chain(names).collect(), rows)?;
                page.gap()?;
            }
            Ok(page.finish(&comparison.warnings)?)
        }
    }
}

fn cells(block: &BlockChange) -> Vec<String> {
    let sides = [block.old.as_ref(), block.new.as_ref()];
    let runs = sides.map(|side| side.map(|cost| count(cost.runs)));
    let cycles = sides.map(|side| side.map(|cost| format!("{:.1}", cost.cycles)));
    let rest = [
        block.cycles_diff.map(|change| format!("{change:+.1}")),
        sides[1].or(sides[0]).map(|cost| format!("[{} -> {}]", cost.first, cost.last)),
        Some(block.dso.clone()),
        Some(block.symbol.clone()),
    ];
    runs.into_iter().chain(cycles).chain(rest).map(Option::unwrap_or_default).collect()
}
