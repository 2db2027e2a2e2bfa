//! Compares the cycles of basic blocks, which branch stacks time one by one.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    CommonEvent, Incomparable, Matching, Position, Run, RunId, Sites, common_events, each_run,
    follow,
};
use crate::analysis::flat::short_line;
use crate::load::{FunctionKind, LocationId};

/// The blocks of the old and the new side.
#[derive(Clone, Debug, Serialize)]
pub struct BlockComparison {
    /// The events that have branch stacks.
    pub events: Vec<EventBlocks>,
    /// What the reader should know.
    pub warnings: Vec<String>,
}

/// The blocks of one event.
#[derive(Clone, Debug, Serialize)]
pub struct EventBlocks {
    /// The event's name.
    pub name: String,
    /// Those on both sides first, by the change of their cycles times their runs.
    pub blocks: Vec<BlockChange>,
}

/// A run of instructions without a taken branch, on both sides.
#[derive(Clone, Debug, Serialize)]
pub struct BlockChange {
    /// Its binary.
    pub dso: String,
    /// The function that it begins in.
    pub symbol: String,
    /// `None` if the old side never timed it.
    pub old: Option<BlockCost>,
    /// Likewise.
    pub new: Option<BlockCost>,
    /// The change of its mean cycles.
    pub cycles_diff: Option<f64>,
}

/// A block on one side.
#[derive(Clone, Debug, Serialize)]
pub struct BlockCost {
    /// Its first instruction, as `file:line` or else `function+offset`.
    pub first: String,
    /// Its last.
    pub last: String,
    /// How often it was timed.
    pub runs: u64,
    /// The mean of its cycles.
    pub cycles: f64,
}

/// By the sites of their ends, the runs and the cycles of blocks.
type Blocks = BTreeMap<[u32; 2], (u64, f64)>;

/// Compares the first two sides, which must have been loaded with their branches.
pub fn compare_blocks(
    sides: &[Vec<Run>],
    matching: &Matching,
) -> Result<BlockComparison, Incomparable> {
    let _phase = tracing::info_span!("report.analyze").entered();
    let mut warnings = matching.warnings.clone();
    let mut events = Vec::new();
    let mut lacking = "";
    for event in common_events(sides, &mut warnings)? {
        let is_timed = |id: RunId| {
            event.has_branches(id)
                && event
                    .profile(id)
                    .is_some_and(|profile| profile.blocks.iter().any(|block| block.timed > 0))
        };
        match each_run(sides).find(|(id, _)| !is_timed(*id)) {
            Some((_, run)) => lacking = run.name,
            None => events.push(compare_event(sides, matching, &event)),
        }
    }
    if events.is_empty() {
        return Err(Incomparable::NoCycles(lacking.into()));
    }
    Ok(BlockComparison { events, warnings })
}

fn compare_event(sides: &[Vec<Run>], matching: &Matching, event: &CommonEvent) -> EventBlocks {
    let mut sites: [Sites; 2] = Default::default();
    let mut blocks: [Blocks; 2] = Default::default();
    for (id, run) in each_run(&sides[..2]) {
        let catalog = run.catalog();
        let sites = &mut sites[id.side];
        for block in event
            .profile(id)
            .iter()
            .flat_map(|profile| &profile.blocks)
            .filter(|block| block.timed > 0)
        {
            let (first, last) = (&catalog[block.first], &catalog[block.last]);
            let is_named = |location: &crate::load::Location| {
                matches!(catalog[location.physical_function()].kind, FunctionKind::Physical(_))
            };
            // An interrupt, or branches that the filter left out, lie between such ends.
            if first.place.module != last.place.module
                || first.place.offset > last.place.offset
                || is_named(first) && first.physical_function() != last.physical_function()
            {
                continue;
            }
            let mut end = |location: LocationId| {
                let site = sites.of(matching, (id, run), location, true).next().unwrap_or(0);
                sites.usage[site as usize].weight += block.timed as f64;
                sites.usage[site as usize].roles.insert(None);
                site
            };
            let sums = blocks[id.side].entry([end(block.first), end(block.last)]).or_default();
            *sums = (sums.0.saturating_add(block.timed), sums.1 + block.cycles as f64);
        }
    }
    let partners = follow(matching, [&sides[0], &sides[1]], &mut sites);
    let function = |side: usize, site: u32| &matching[sites[side].numbered[site].function];
    let describe = |side: usize, site: u32| {
        let (name, file) =
            (&function(side, site).name, &sites[side].usage[site as usize].frame.file);
        match (sites[side].numbered[site].position, file) {
            (Position::Line(line), Some(file)) => short_line(file, line),
            (Position::Offset(offset), _) => format!("{name}+{offset:#x}"),
            _ => name.to_string(),
        }
    };
    let cost = |side: usize, ([first, last], (runs, cycles)): ([u32; 2], (u64, f64))| BlockCost {
        first: describe(side, first),
        last: describe(side, last),
        runs,
        cycles: cycles / runs as f64,
    };
    let change =
        |side: usize, site: u32, old: Option<BlockCost>, new: Option<BlockCost>| BlockChange {
            dso: matching[function(side, site).binary].name.to_string(),
            symbol: function(side, site).name.to_string(),
            cycles_diff: old.as_ref().zip(new.as_ref()).map(|(old, new)| new.cycles - old.cycles),
            old,
            new,
        };
    let [old, mut new] = blocks;
    let mut changes = Vec::new();
    for block in old {
        let [first, last] = block.0.map(|site| partners[site as usize]);
        let partner = first.zip(last).and_then(|ends| new.remove_entry(&<[u32; 2]>::from(ends)));
        changes.push(change(
            0,
            block.0[0],
            Some(cost(0, block)),
            partner.map(|new_block| cost(1, new_block)),
        ));
    }
    changes.extend(
        new.into_iter().map(|new_block| change(1, new_block.0[0], None, Some(cost(1, new_block)))),
    );
    let rank = |block: &BlockChange| {
        let runs: f64 = block.old.iter().chain(&block.new).map(|cost| cost.runs as f64).sum();
        (block.cycles_diff.map(|change| change.abs() * runs), runs)
    };
    changes.sort_by(|a, b| rank(b).partial_cmp(&rank(a)).unwrap_or(std::cmp::Ordering::Equal));
    EventBlocks { name: event.name.into(), blocks: changes }
}
