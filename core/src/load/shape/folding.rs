//! Folds runtime frames.
//!
//! A runtime frame joins the row of its caller if that is a runtime frame of the same binary, or
//! part of the row at the stack's root; but the innermost real function outside the kernel, where
//! the time is spent, always starts a row. The library frames that lead from a stack's root to the
//! program's first own frame count as runtime frames: they are a thread pool or a framework,
//! whatever its name.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{add_copy, add_function};
use crate::load::{Catalog, Frame, Function, FunctionId, LocationId, Owner, Owners};
use crate::process::ModuleId;

/// What the row at a stack's root is called, whichever way its thread was started.
pub(crate) const ROOT_NAME: &str = "[runtime]";
/// A frame that stands for several has this as its file, and their number as its line.
pub(crate) const FOLDED_FILE: &str = "[folded]";

impl Frame {
    /// How many runtime frames it stands for, itself among them, if a shape has folded them. It
    /// then has no source line.
    pub fn folded_frames(&self) -> Option<u32> {
        self.line.filter(|_| self.file.as_deref() == Some(FOLDED_FILE))
    }
}

impl Function {
    /// Whether it stands for the runtime frames with which stacks begin.
    pub fn is_folded_root(&self) -> bool {
        &*self.name == ROOT_NAME
    }
}

/// What folding needs to know of a frame. `B` tells binaries apart.
#[derive(Clone, Copy)]
pub(crate) struct Call<B> {
    pub owner: Owner,
    pub binary: B,
    pub is_inlined: bool,
    /// Whether it keeps its row, whoever owns it.
    pub is_spared: bool,
}

impl<B> Call<B> {
    fn is_runtime(&self) -> bool {
        self.owner == Owner::Runtime && !self.is_spared
    }

    fn may_lead(&self) -> bool {
        matches!(self.owner, Owner::Runtime | Owner::Library) && !self.is_spared
    }

    fn ends_lead(&self) -> bool {
        self.owner == Owner::Own && !self.is_spared
    }
}

/// Frames that are shown as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FoldedRow {
    /// The index of the outermost, after which the row is named unless it is the root's.
    pub first: u32,
    pub frames: u32,
    pub is_root: bool,
}

/// Fills `rows` from `calls`, which are outermost first.
pub(crate) fn fold_calls<B: PartialEq>(calls: &[Call<B>], rows: &mut Vec<FoldedRow>) {
    let spender = calls.iter().rposition(|call| !call.is_inlined && call.owner != Owner::Kernel);
    let first_own = calls.iter().position(|call| !call.may_lead());
    let lead = first_own.filter(|index| calls[*index].ends_lead()).min(spender).unwrap_or(0);
    rows.clear();
    rows.extend((lead > 0).then_some(FoldedRow { first: 0, frames: lead as u32, is_root: true }));
    for (index, call) in calls.iter().enumerate().skip(lead) {
        let folds = call.is_runtime() && Some(index) != spender;
        let caller = index.checked_sub(1).map(|index| &calls[index]);
        match (rows.last_mut(), caller) {
            (Some(row), Some(caller))
                if folds
                    && caller.is_runtime()
                    && (row.is_root || caller.binary == call.binary) =>
            {
                row.frames += 1
            }
            _ => {
                let is_root = folds && caller.is_none_or(|caller| caller.owner == Owner::Unknown);
                rows.push(FoldedRow { first: index as u32, frames: 1, is_root });
            }
        }
    }
}

/// The rows that begin in one location; their `first` counts from its outermost frame.
type Rows = SmallVec<[FoldedRow; 2]>;

/// What the frames of one location mean for folding.
struct Traits {
    /// The one call that stands for them, if none is a runtime's.
    plain: Option<Call<ModuleId>>,
    /// Whether all may lead to own code; and if not, whether the first that may not is own code.
    may_lead: bool,
    ends_lead: bool,
    leads_through_library: bool,
}

impl Traits {
    /// `calls` are outermost first.
    fn of(mut calls: impl Iterator<Item = Call<ModuleId>> + Clone) -> Self {
        let end = calls.clone().find(|call| !call.may_lead());
        let mut lead = calls.clone().take_while(Call::may_lead);
        let is_plain = !calls.clone().any(|call| call.is_runtime());
        Self {
            // Spared, because it tells too little of the frames behind it to decide on a lead.
            plain: calls.next().filter(|_| is_plain).map(|call| Call { is_spared: true, ..call }),
            may_lead: end.is_none(),
            ends_lead: end.is_some_and(|call| call.ends_lead()),
            leads_through_library: lead.any(|call| call.owner == Owner::Library),
        }
    }
}

/// Folds the stacks of one catalog.
#[derive(Default)]
pub(super) struct Folder {
    /// By location.
    traits: Vec<Traits>,
    copies: HashMap<(LocationId, Rows), LocationId>,
    root: Option<FunctionId>,
    calls: Vec<Call<ModuleId>>,
    /// For each call, its part of `unfolded`, and its depth in that location.
    origins: Vec<(Range<usize>, u32)>,
    unfolded: Vec<LocationId>,
    rows: Vec<FoldedRow>,
}

impl Folder {
    pub fn forget_owners(&mut self) {
        self.traits.clear();
    }

    /// `path` is innermost first. `is_spared` says which functions must keep their rows.
    pub fn fold(
        &mut self,
        path: &mut Vec<LocationId>,
        catalog: &mut Catalog,
        owners: &Owners,
        is_spared: impl Fn(FunctionId) -> bool,
    ) {
        let call = |frame: &Frame, is_inlined| Call {
            owner: owners[frame.function],
            binary: catalog[frame.function].module,
            is_inlined,
            is_spared: owners[frame.function] != Owner::Own && is_spared(frame.function),
        };
        self.traits.extend(catalog.locations[self.traits.len()..].iter().map(|location| {
            Traits::of(location.frames.iter().rev().map(|frame| call(frame, false)))
        }));
        self.calls.clear();
        self.origins.clear();
        std::mem::swap(path, &mut self.unfolded);
        path.clear();
        let traits = |index: usize| &self.traits[self.unfolded[index].0 as usize];
        let mut end = self.unfolded.len();
        let lead_start = (0..end)
            .rfind(|index| !traits(*index).may_lead)
            .filter(|own| traits(*own).ends_lead)
            .filter(|own| (*own..end).any(|index| traits(index).leads_through_library))
            .unwrap_or(end);
        let plain = |index| traits(index).plain.filter(|_| index < lead_start);
        while end > 0 {
            let last_mixed = (0..end).rfind(|index| plain(*index).is_none());
            let start = last_mixed.map_or(0, |index| index + 1);
            // One call stands for a whole stretch without runtime frames.
            let calls = (start..end).filter_map(plain);
            if let Some(call) = calls
                .clone()
                .find(|call| call.owner != Owner::Kernel)
                .or_else(|| calls.clone().next())
            {
                self.calls.push(call);
                self.origins.push((start..end, 0));
            }
            let Some(index) = last_mixed else { break };
            for (depth, frame) in (0..).zip(catalog[self.unfolded[index]].frames.iter().rev()) {
                self.calls.push(call(frame, depth > 0));
                self.origins.push((index..start, depth));
            }
            end = index;
        }
        fold_calls(&self.calls, &mut self.rows);
        let start = |row: &FoldedRow| row.first - self.origins[row.first as usize].1;
        for rows in self.rows.chunk_by(|outer, inner| start(outer) == start(inner)).rev() {
            let indices = self.origins[rows[0].first as usize].0.clone();
            let location = self.unfolded[indices.start];
            if plain(indices.start).is_some() {
                path.extend_from_slice(&self.unfolded[indices]);
                continue;
            }
            let rows = rows.iter().map(|row| FoldedRow { first: row.first - start(row), ..*row });
            let copy = self.copies.entry((location, rows.collect()));
            path.push(*copy.or_insert_with_key(|(_, rows)| {
                add_folded(catalog, location, rows, &mut self.root)
            }));
        }
    }
}

fn add_folded(
    catalog: &mut Catalog,
    location: LocationId,
    rows: &[FoldedRow],
    root: &mut Option<FunctionId>,
) -> LocationId {
    let all = catalog[location].frames.clone();
    let frame = |row: &FoldedRow| {
        let mut frame = all[all.len() - 1 - row.first as usize].clone();
        if row.is_root {
            let module = catalog[frame.function].module;
            frame.function = *root.get_or_insert_with(|| add_function(catalog, ROOT_NAME, module));
        }
        if row.is_root || row.frames > 1 {
            (frame.file, frame.line) = (Some(Arc::from(FOLDED_FILE)), Some(row.frames));
        }
        frame
    };
    let frames: SmallVec<_> = rows.iter().rev().map(frame).collect();
    if frames == all { location } else { add_copy(catalog, location, frames) }
}
