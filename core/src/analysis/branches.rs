//! Taken branches, summed by where they come from and go to.

use std::cmp::Reverse;

use hashbrown::HashMap;

use crate::load::{Catalog, LocationId};
use crate::profile::{BranchCount, EventProfile};

/// The branches of `event`, most often taken first. Unless `by_address`, those between the same
/// two functions are one row, which has the locations of the most often taken.
pub fn rows(catalog: &Catalog, event: &EventProfile, by_address: bool) -> Vec<BranchCount> {
    let mut branches = event.branches.clone();
    branches.sort_by_key(|branch| Reverse(branch.taken));
    if by_address {
        return branches;
    }
    let function = |location: LocationId| catalog[location].physical_function();
    let mut rows: Vec<BranchCount> = Vec::new();
    let mut indices = HashMap::new();
    for branch in branches {
        let index =
            *indices.entry((function(branch.from), function(branch.to))).or_insert(rows.len());
        let Some(row) = rows.get_mut(index) else {
            rows.push(branch);
            continue;
        };
        row.taken += branch.taken;
        row.judged += branch.judged;
        row.mispredicted += branch.mispredicted;
        row.timed += branch.timed;
        row.cycles += branch.cycles;
    }
    rows.sort_by_key(|row| Reverse(row.taken));
    rows
}
