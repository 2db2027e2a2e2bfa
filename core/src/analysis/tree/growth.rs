//! Grows a tree from its roots. Paths are split by their next frame only while they are heavy
//! enough to be shown, so the work follows the tree that is shown, not the one that the stacks span.

use std::cmp::Reverse;
use std::hash::Hash;

use hashbrown::HashMap;

use super::Node;
use crate::analysis::by_location::ByLocation;
use crate::analysis::numbered::Numbered;
use crate::load::{Catalog, Frame};
use crate::profile::Weight;

/// The frames that a tree shows of each location, innermost first, each with the number of its key.
pub(super) struct Frames<'a> {
    pub catalog: &'a Catalog,
    pub shown: ByLocation<(u32, &'a Frame)>,
}

impl<'a> Frames<'a> {
    pub fn new<K: Clone + Eq + Hash>(
        catalog: &'a Catalog,
        inline: bool,
        key: impl Fn(&'a Frame) -> K,
    ) -> Self {
        let mut keys = Numbered::default();
        let mut shown = ByLocation::default();
        for location in &catalog.locations {
            let frames = location.visible_frames(inline).iter();
            shown.push(frames.map(|frame| (keys.number(key(frame)), frame)));
        }
        Self { catalog, shown }
    }

    /// A cursor at the first frame of a stretch of [`Frames::shown`] that goes on to `last`.
    #[inline]
    pub fn cursor(&self, [frame, last]: [u32; 2], position: [u32; 2], weight: Weight) -> Cursor {
        Cursor { key: self.shown.values[frame as usize].0, frame, last, position, weight }
    }

    fn frame_at(&self, cursor: &Cursor) -> &'a Frame {
        self.shown.values[cursor.frame as usize].1
    }
}

/// A frame on a path, with the weight that goes through it.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    key: u32,
    frame: u32,
    /// The last frame of its location, in the walk's direction.
    last: u32,
    /// Where the walk is; only the walk knows what these mean.
    pub position: [u32; 2],
    pub weight: Weight,
}

/// A way through stacks.
pub(super) trait Walk {
    fn roots(&self) -> Vec<Cursor>;

    /// Adds what follows the location of `cursor`, and returns the weight that ends there.
    fn leave_location(&self, cursor: &Cursor, next: &mut Vec<Cursor>) -> Weight;
}

/// The cursors of a node that is yet to be listed.
struct Group {
    depth: usize,
    total: Weight,
    cursors: Vec<Cursor>,
}

/// Without recursion, since stacks can be thousands deep.
pub(super) fn grow(walk: &impl Walk, frames: &Frames, percent: f64) -> Vec<Node> {
    let roots = walk.roots();
    let least = percent * total_of(&roots).period as f64;
    let mut nodes = Vec::new();
    let mut pending = Vec::new();
    split(roots, 0, least, frames, &mut pending);
    while let Some(Group { depth, total, cursors }) = pending.pop() {
        let (mut own, mut next) = (Weight::default(), Vec::with_capacity(cursors.len()));
        for cursor in &cursors {
            let Cursor { frame, last, position, weight, .. } = *cursor;
            if frame == last {
                own += walk.leave_location(cursor, &mut next);
            } else {
                let frame = if frame < last { frame + 1 } else { frame - 1 };
                next.push(frames.cursor([frame, last], position, weight));
            }
        }
        nodes.push(Node { depth, frame: at_heaviest_line(&cursors, frames).clone(), own, total });
        drop(cursors);
        split(next, depth + 1, least, frames, &mut pending);
    }
    nodes
}

fn total_of(cursors: &[Cursor]) -> Weight {
    cursors.iter().map(|cursor| cursor.weight).sum()
}

/// Adds a group for each key whose period, times 100, is at least `least`; the heaviest last.
fn split(
    mut cursors: Vec<Cursor>,
    depth: usize,
    least: f64,
    frames: &Frames,
    pending: &mut Vec<Group>,
) {
    let is_shown = |total: &Weight| total.samples > 0 && 100.0 * total.period as f64 >= least;
    if cursors.iter().all(|cursor| cursor.key == cursors[0].key) {
        let total = total_of(&cursors);
        return pending.extend(is_shown(&total).then_some(Group { depth, total, cursors }));
    }
    cursors.sort_unstable_by_key(|cursor| cursor.key);
    let first = pending.len();
    for alike in cursors.chunk_by(|a, b| a.key == b.key) {
        let total = total_of(alike);
        pending.extend(is_shown(&total).then(|| Group { depth, total, cursors: alike.to_vec() }));
    }
    pending[first..].sort_by_key(|Group { total, cursors, .. }| {
        let name = &frames.catalog[frames.frame_at(&cursors[0]).function].name;
        (*total, Reverse((name, cursors[0].key)))
    });
}

fn at_heaviest_line<'a>(cursors: &[Cursor], frames: &Frames<'a>) -> &'a Frame {
    let first = frames.frame_at(&cursors[0]);
    if cursors.iter().all(|cursor| frames.frame_at(cursor).line == first.line) {
        return first;
    }
    let mut lines = HashMap::new();
    for cursor in cursors {
        let frame = frames.frame_at(cursor);
        let (period, _) = lines.entry(frame.line).or_insert((0_u64, frame));
        *period = period.saturating_add(cursor.weight.period);
    }
    let heaviest = lines.into_values().max_by_key(|(period, frame)| (*period, Reverse(frame.line)));
    heaviest.map_or(first, |(_, frame)| frame)
}
