//! The direct callers and callees of one function.

use std::cmp::Reverse;

use hashbrown::HashMap;

use crate::load::{Catalog, FunctionId};
use crate::profile::{Entry, EventProfile, Weight};

/// The callers, and then the callees, each heaviest first. A sample counts once for each, however
/// often its stack has that call.
pub fn of(
    catalog: &Catalog,
    event: &EventProfile,
    function: FunctionId,
) -> [Vec<(FunctionId, Weight)>; 2] {
    // With each sum, the last entry that was added to it.
    let mut sides: [HashMap<FunctionId, (Weight, usize)>; 2] = Default::default();
    for (number, &Entry { stack, weight, .. }) in event.entries.iter().enumerate() {
        let functions = || catalog.frames(stack, false).map(|frame| frame.function);
        for (callee, caller) in functions().zip(functions().skip(1)) {
            for (side, (this, other)) in sides.iter_mut().zip([(callee, caller), (caller, callee)])
            {
                if this == function {
                    let (sum, last) = side.entry(other).or_insert((Weight::default(), usize::MAX));
                    if std::mem::replace(last, number) != number {
                        *sum += weight;
                    }
                }
            }
        }
    }
    sides.map(|side| {
        let mut side: Vec<_> = side.into_iter().map(|(other, (sum, _))| (other, sum)).collect();
        side.sort_by_key(|(other, sum)| (Reverse(*sum), *other));
        side
    })
}
