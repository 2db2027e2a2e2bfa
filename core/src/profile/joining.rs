//! Adds up the profiles that a hybrid CPU has for each kind of core.

use hashbrown::HashMap;

use super::{BlockCount, BranchCount, Entry, EventProfile, Weight};
use crate::load::Recording;

/// Takes a profile for each recorded event, and returns one for each that is shown.
pub(super) fn join(mut profiles: Vec<EventProfile>, recording: &Recording) -> Vec<EventProfile> {
    let mut kinds = vec![Vec::new(); profiles.len()];
    (0..profiles.len()).for_each(|index| kinds[recording.shown_as(index, 0).0].push(index));
    let shown = recording.shown_events().map(|(index, event)| {
        let profile = match &kinds[index][..] {
            [_] => std::mem::take(&mut profiles[index]),
            kinds => sum(kinds, &profiles, recording),
        };
        EventProfile { name: event.name.clone(), attr: event.attr, ..profile }
    });
    shown.collect()
}

fn sum(kinds: &[usize], profiles: &[EventProfile], recording: &Recording) -> EventProfile {
    let mut all = EventProfile::default();
    let mut places = HashMap::new();
    for &kind in kinds {
        let profile = &profiles[kind];
        for entry in &profile.entries {
            let weight =
                Weight { period: recording.shown_as(kind, entry.weight.period).1, ..entry.weight };
            let index =
                *places.entry((entry.thread, entry.stack, entry.labels)).or_insert_with(|| {
                    all.entries.push(Entry { weight: Weight::default(), ..*entry });
                    all.entries.len() - 1
                });
            all.entries[index].weight += weight;
            all.total += weight;
        }
        all.exact_samples += profile.exact_samples;
        all.branches.extend(&profile.branches);
        all.blocks.extend(&profile.blocks);
    }
    merge_branches(&mut all.branches);
    merge_blocks(&mut all.blocks);
    all
}

fn merge_branches(branches: &mut Vec<BranchCount>) {
    branches.sort_by_key(|branch| (branch.from, branch.to));
    branches.dedup_by(|next, kept| {
        let is_same = (next.from, next.to) == (kept.from, kept.to);
        if is_same {
            kept.taken += next.taken;
            kept.judged += next.judged;
            kept.mispredicted += next.mispredicted;
            kept.timed += next.timed;
            kept.cycles += next.cycles;
        }
        is_same
    });
}

fn merge_blocks(blocks: &mut Vec<BlockCount>) {
    blocks.sort_by_key(|block| (block.first, block.last));
    blocks.dedup_by(|next, kept| {
        let is_same = (next.first, next.last) == (kept.first, kept.last);
        if is_same {
            kept.runs += next.runs;
            kept.timed += next.timed;
            kept.cycles += next.cycles;
        }
        is_same
    });
}
