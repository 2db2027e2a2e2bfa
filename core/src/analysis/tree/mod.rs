//! Call trees: from the outermost frames down, or from one function up through its callers.

mod growth;
mod segments;
#[cfg(test)]
mod tests;
mod walks;

use std::hash::Hash;

use self::growth::{Frames, grow};
use self::walks::{Down, Up};
use crate::load::{Catalog, Frame, FunctionId};
use crate::profile::{EventProfile, Weight};

/// What a tree's nodes stand for.
#[derive(Clone, Copy, Debug, Default)]
pub struct TreeOptions {
    /// Whether inlined functions are nodes too.
    pub inline: bool,
    /// Whether each line of a function is a node of its own.
    pub by_line: bool,
}

/// A function on one path. A tree is a list of these: each is followed by its descendants, and
/// siblings stand heaviest first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// 0 for a root.
    pub depth: usize,
    /// The function, at its heaviest line on this path.
    pub frame: Frame,
    /// The samples whose path ends here.
    pub own: Weight,
    /// Those whose path ends here or goes on.
    pub total: Weight,
}

/// The tree of callees, whose roots are the outermost frames.
pub fn callees(catalog: &Catalog, event: &EventProfile, options: TreeOptions) -> Vec<Node> {
    callees_above(catalog, event, options, 0.0)
}

/// The nodes of [`callees`] that hold at least `percent` of the whole. The rest is never built.
pub fn callees_above(
    catalog: &Catalog,
    event: &EventProfile,
    options: TreeOptions,
    percent: f64,
) -> Vec<Node> {
    callees_by(catalog, event, options.inline, percent, |frame| key(frame, options))
}

/// The same, with one node for the frames of one `key`.
pub(crate) fn callees_by<'a, K: Clone + Eq + Hash>(
    catalog: &'a Catalog,
    event: &EventProfile,
    inline: bool,
    percent: f64,
    key: impl Fn(&'a Frame) -> K,
) -> Vec<Node> {
    let _phase = tracing::info_span!("report.analyze", records = event.entries.len()).entered();
    let frames = Frames::new(catalog, inline, key);
    grow(&Down::new(&frames, event), &frames, percent)
}

/// The tree of callers, whose roots are `functions`. A stack counts once, from its innermost
/// frame that is one of them.
pub fn callers(
    catalog: &Catalog,
    event: &EventProfile,
    functions: &[FunctionId],
    options: TreeOptions,
) -> Vec<Node> {
    callers_above(catalog, event, functions, options, 0.0)
}

/// The nodes of [`callers`] that hold at least `percent` of the roots. The rest is never built.
pub fn callers_above(
    catalog: &Catalog,
    event: &EventProfile,
    functions: &[FunctionId],
    options: TreeOptions,
    percent: f64,
) -> Vec<Node> {
    let _phase = tracing::info_span!("report.analyze", records = event.entries.len()).entered();
    let frames = Frames::new(catalog, options.inline, |frame| key(frame, options));
    grow(&Up { frames: &frames, event, functions }, &frames, percent)
}

/// A frame's function, and its line where that matters.
fn key(frame: &Frame, options: TreeOptions) -> (FunctionId, Option<u32>, Option<&str>) {
    match options.by_line && frame.folded_frames().is_none() {
        true => (frame.function, frame.line, frame.file.as_deref()),
        false => (frame.function, None, None),
    }
}
