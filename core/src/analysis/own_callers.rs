//! How other code relates to the program's own.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::flat::{Row, with_inlined_copies_merged};
use crate::load::{Catalog, FunctionId, FunctionKind, Location, Owner, Owners, StackId};
use crate::profile::{EventProfile, Weight};

/// For each function of a library, a runtime or the kernel, the program's own function from which
/// most of its samples come, and the share of those that have callers, from 0 to 1. Functions are
/// those of [flat rows](super::flat::Row::function) with or without `inline`.
pub fn heaviest(
    catalog: &Catalog,
    owners: &Owners,
    event: &EventProfile,
    inline: bool,
) -> std::collections::HashMap<FunctionId, (FunctionId, f64)> {
    let merged = with_inlined_copies_merged(catalog);
    let as_row = |function: FunctionId| merged[function.0 as usize];
    let mut periods: HashMap<FunctionId, HashMap<Option<FunctionId>, u128>> = HashMap::new();
    for entry in &event.entries {
        let Some((callers, top)) = catalog.pop(entry.stack) else { continue };
        let function = catalog[top].visible_frames(inline)[0].function;
        if callers == StackId::EMPTY || matches!(owners[function], Owner::Own | Owner::Unknown) {
            continue;
        }
        let caller = owners.innermost_own(catalog, entry.stack).map(|frame| as_row(frame.function));
        *periods.entry(as_row(function)).or_default().entry(caller).or_default() +=
            u128::from(entry.weight.period);
    }
    let choose = |(function, callers): (FunctionId, HashMap<Option<FunctionId>, u128>)| {
        let (caller, period) =
            callers.iter().max_by_key(|(id, period)| (**period, Reverse(**id)))?;
        let named = caller.filter(|id| !matches!(catalog[*id].kind, FunctionKind::Unnamed))?;
        Some((function, (named, *period as f64 / callers.values().sum::<u128>().max(1) as f64)))
    };
    periods.into_iter().filter_map(choose).collect()
}

/// Takes out the rows of runtime functions that calls only pass through: neither the program nor a
/// library calls them, and little of their time is their own. The totals of the others stay.
pub fn drop_inner_runtime_rows(
    catalog: &Catalog,
    owners: &Owners,
    inline: bool,
    rows: &mut Vec<Row>,
) {
    let is_inner = inner_runtime_functions(catalog, owners, inline);
    rows.retain(|row| {
        !is_mostly_callees(row.own, row.total)
            || !row.function.is_some_and(|function| is_inner[function.0 as usize])
    });
}

pub(super) fn is_mostly_callees(own: Weight, total: Weight) -> bool {
    own.period <= total.period / 10
}

/// By function of a flat row: whether it is a runtime's, and only the runtime calls it.
pub(super) fn inner_runtime_functions(
    catalog: &Catalog,
    owners: &Owners,
    inline: bool,
) -> Vec<bool> {
    let merged = with_inlined_copies_merged(catalog);
    let ids = (0..catalog.functions.len() as u32).map(FunctionId);
    let mut is_inner: Vec<_> = ids.map(|id| owners[id] == Owner::Runtime).collect();
    let mut note_call = |caller: FunctionId, callee: FunctionId| {
        if matches!(owners[caller], Owner::Own | Owner::Library) {
            is_inner[merged[callee.0 as usize].0 as usize] = false;
        }
    };
    for location in &catalog.locations {
        for [callee, caller] in location.visible_frames(inline).array_windows() {
            note_call(caller.function, callee.function);
        }
    }
    let is_runtime = |location: &Location| owners[location.physical_function()] == Owner::Runtime;
    let is_runtime_at: Vec<_> = catalog.locations.iter().map(is_runtime).collect();
    for (callers, top) in
        (1..catalog.stack_count() as u32).filter_map(|id| catalog.pop(StackId(id)))
    {
        if is_runtime_at[top.0 as usize]
            && let Some((_, call)) = catalog.pop(callers)
        {
            let caller = catalog[call].visible_frames(inline)[0].function;
            note_call(caller, catalog[top].physical_function());
        }
    }
    is_inner
}
