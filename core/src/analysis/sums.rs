//! Sums entries into rows, for reports and for comparisons.

use std::hint::select_unpredictable;

use hashbrown::HashMap;

use super::by_location::ByLocation;
use crate::load::Catalog;
use crate::profile::{Entry, Weight};

/// The numbers of what a row's thread and labels decide, and of what its frame decides.
pub(super) type RowKey = (u32, u32);

#[derive(Default)]
pub(super) struct Sums {
    pub total: Weight,
    /// Each row's own cost, and its cost with its callees if that was asked for.
    pub rows: Vec<(RowKey, [Weight; 2])>,
    /// The sum of all samples' numbers of frames.
    pub frames: f64,
}

/// Finds rows, and makes new ones.
struct RowIndex {
    ids: HashMap<RowKey, u32>,
    /// By code, the context in which it was last seen and its row there; this spares the hashing.
    recent: Vec<(u32, u32)>,
    /// With each row, the last entry that was added to it: recursion counts once.
    rows: Vec<(RowKey, [Weight; 2], usize)>,
}

impl RowIndex {
    #[inline(always)]
    fn row(&mut self, context: u32, code: u32) -> &mut (RowKey, [Weight; 2], usize) {
        if self.recent[code as usize].0 != context {
            self.look_up(context, code);
        }
        &mut self.rows[self.recent[code as usize].1 as usize]
    }

    #[inline(never)]
    fn look_up(&mut self, context: u32, code: u32) {
        let row = self.ids.entry((context, code)).or_insert_with(|| {
            self.rows.push(((context, code), Default::default(), usize::MAX));
            self.rows.len() as u32 - 1
        });
        self.recent[code as usize] = (context, *row);
    }
}

/// Each entry comes with its context; `codes` are innermost first.
pub(super) fn sum<'a>(
    catalog: &Catalog,
    entries: impl Iterator<Item = (u32, &'a Entry)>,
    codes: &ByLocation<u32>,
    with_callees: bool,
) -> Sums {
    let code_count = codes.values.iter().max().map_or(0, |largest| *largest as usize + 1);
    let recent = vec![(u32::MAX, 0); code_count];
    let mut index = RowIndex { ids: HashMap::new(), recent, rows: Vec::new() };
    let mut sums = Sums::default();
    for (number, (context, &Entry { stack, weight, .. })) in entries.enumerate() {
        sums.total += weight;
        let Some(&top) = catalog.pop(stack).and_then(|(_, top)| codes[top].first()) else {
            continue;
        };
        let (_, [own, total], _) = index.row(context, top);
        *own += weight;
        let mut depth = 0_u32;
        if with_callees {
            catalog.walk(stack).for_each(|location| {
                for &code in &codes[location] {
                    let (_, [_, total], last) = index.row(context, code);
                    let is_first = std::mem::replace(last, number) != number;
                    *total += select_unpredictable(is_first, weight, Weight::default());
                    depth += 1;
                }
            });
        } else {
            *total += weight;
            depth = 1;
        }
        sums.frames += f64::from(depth) * weight.samples as f64;
    }
    sums.rows = index.rows.into_iter().map(|(key, weights, _)| (key, weights)).collect();
    sums
}
