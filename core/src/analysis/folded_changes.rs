//! Folds runtime frames in what a comparison has found. The runs stay as they are, so that no
//! figure and no verdict depends on it.

use hashbrown::HashMap;

use super::diff::{Comparison, Run};
use super::own_callers::{inner_runtime_functions, is_mostly_callees};
use super::streams::{Stream, StreamComparison, StreamFrame, StreamKind};
use crate::load::shape::{Call, FoldedRow, fold_calls};
use crate::load::{FunctionId, FunctionKind, Owner, Owners, Shape, counted};
use crate::profile::LabelValue;

/// What all runs agree on about the functions of one name.
#[derive(Clone, Copy)]
struct Known {
    owner: Owner,
    is_inlined: bool,
    is_spared: bool,
    /// Whether only the runtime calls it.
    is_inner: bool,
}

/// The functions of all runs, by the names that a comparison shows.
pub struct Folding<'a>(HashMap<&'a str, Known>);

impl<'a> Folding<'a> {
    /// `shape` says which functions are spared.
    pub fn of(sides: &[Vec<Run<'a>>], shape: &Shape) -> Self {
        let mut by_name: HashMap<&str, Known> = HashMap::new();
        for catalog in sides.iter().flatten().map(Run::catalog) {
            let owners = Owners::of(catalog);
            let inner = inner_runtime_functions(catalog, &owners, true);
            for ((id, function), is_inner) in (0..).zip(&catalog.functions).zip(inner) {
                let is_spared = shape.spares(&function.name);
                let owner = owners[FunctionId(id)];
                let is_inlined = matches!(function.kind, FunctionKind::Inlined);
                let known = by_name.entry(&function.name).or_insert(Known {
                    owner,
                    is_inlined,
                    is_spared,
                    is_inner,
                });
                if known.owner == Owner::Runtime {
                    known.owner = owner;
                }
                known.is_inlined &= is_inlined;
                known.is_inner &= is_inner && !is_spared;
            }
        }
        Self(by_name)
    }

    /// Takes out the rows with callees of runtime functions that calls only pass through.
    pub fn drop_rows(&self, comparison: &mut Comparison) {
        let is_inner = |(key, value): &(std::sync::Arc<str>, LabelValue)| {
            matches!((&**key, value), ("symbol", LabelValue::Text(name))
                if self.0.get(&**name).is_some_and(|known| known.is_inner))
        };
        for event in &mut comparison.events {
            event.rows.retain(|row| {
                let passes_on = |own: [_; 2]| {
                    own.into_iter()
                        .zip(row.change.costs())
                        .all(|(own, total)| is_mostly_callees(own, total))
                };
                !(row.own.is_some_and(passes_on) && row.values.iter().any(is_inner))
            });
        }
    }

    /// Folds the streams that are call chains; those of a pair alike, so that they stay side by side.
    pub fn fold_streams(&self, comparison: &mut StreamComparison) {
        for event in comparison.events.iter_mut().filter(|event| event.kind == StreamKind::Calls) {
            let pairs = event.matched.iter_mut().map(|pair| &mut pair[..]);
            for streams in
                pairs.chain(event.old_only.chunks_mut(1)).chain(event.new_only.chunks_mut(1))
            {
                let rows = self.rows_of(&streams[0]);
                for Stream { frames, .. } in streams {
                    let outermost = |row: &FoldedRow| frames.iter().nth_back(row.first as usize);
                    let folded =
                        rows.iter().rev().filter_map(|row| Some(labelled(outermost(row)?, row)));
                    *frames = folded.collect();
                }
            }
        }
    }

    fn rows_of(&self, stream: &Stream) -> Vec<FoldedRow> {
        let calls = stream.frames.iter().rev().map(|frame| {
            let known = self.0.get(&*frame.symbol);
            Call {
                owner: known.map_or(Owner::Own, |known| known.owner),
                binary: &frame.dso,
                is_inlined: known.is_some_and(|known| known.is_inlined),
                // Two streams may differ only in the library frames that lead to own code.
                is_spared: known
                    .is_some_and(|known| known.is_spared || known.owner == Owner::Library),
            }
        });
        let mut rows = Vec::new();
        fold_calls(&calls.collect::<Vec<_>>(), &mut rows);
        rows
    }
}

fn labelled(outermost: &StreamFrame, row: &FoldedRow) -> StreamFrame {
    let symbol = match row.frames {
        frames if row.is_root => format!("[{}]", counted(frames.into(), "runtime frame")),
        1 => return outermost.clone(),
        frames => format!("{} [{frames} runtime frames]", outermost.symbol),
    };
    StreamFrame { symbol: symbol.into(), file: None, line: None, source: None, ..outermost.clone() }
}
