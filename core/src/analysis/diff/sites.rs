//! Places inside functions, followed from the old build to the new.
//!
//! Within one build a place stays where it is. Between builds it follows the source text if both
//! versions are at hand; else a function's sampled places are aligned by order, role and weight.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::{LineMap, MatchId, Matching, Run, RunId, align};
use crate::analysis::numbered::Numbered;
use crate::load::{Frame, FunctionKind, LocationId};
use crate::symbol::{Source, SourceFile};

/// An edit shifts many places alike, so each further shift must earn its keep. A pair earns from 1
/// to 1.5, by how alike its weights are.
const SHIFT_COST: f64 = 0.4;
/// Equally many places that agree this well in weight are paired in order.
const SURELY_ALIKE: f64 = 1.4;

/// Where in a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Position {
    Anywhere,
    Line(u32),
    Offset(u64),
}

/// A place on one side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Site {
    pub function: MatchId,
    pub position: Position,
}

/// What is known of a site.
pub(crate) struct Usage<'a> {
    /// A frame that is at it.
    pub frame: &'a Frame,
    /// The index of that frame's run in its side.
    pub run: usize,
    pub weight: f64,
    /// The functions that come next from it; `None` for an end.
    pub roles: HashSet<Option<MatchId>>,
    /// Whether its source line was edited, added or removed.
    pub changed: bool,
}

/// The sites of one side, by number.
#[derive(Default)]
pub(crate) struct Sites<'a> {
    pub numbered: Numbered<Site>,
    pub usage: Vec<Usage<'a>>,
}

impl<'a> Sites<'a> {
    /// The sites of a location, innermost first. Where there are no lines, they are whole functions
    /// unless `by_offset`.
    pub fn of(
        &mut self,
        matching: &Matching,
        (id, run): (RunId, &Run<'a>),
        location: LocationId,
        by_offset: bool,
    ) -> impl Iterator<Item = u32> {
        let catalog = run.catalog();
        let functions = matching.frames(id, location);
        let has_lines =
            functions.first().is_some_and(|first| matching[matching[*first].binary].has_lines);
        let location = &catalog[location];
        let hidden = if has_lines { 0 } else { functions.len().saturating_sub(1) };
        location.frames.iter().zip(functions).skip(hidden).map(move |(frame, &function)| {
            let position = match (frame.line, &catalog[frame.function].kind, location.address) {
                (Some(line), ..) if has_lines => Position::Line(line),
                (_, FunctionKind::Physical(symbol), Some(address)) if by_offset => {
                    Position::Offset(address.0.wrapping_sub(symbol.start.0))
                }
                _ => Position::Anywhere,
            };
            let number = self.numbered.number(Site { function, position });
            if number as usize == self.usage.len() {
                let run = id.run;
                let roles = HashSet::new();
                self.usage.push(Usage { frame, run, weight: 0.0, roles, changed: false });
            }
            number
        })
    }

    fn source(&self, site: usize, runs: &[Run]) -> Option<Arc<SourceFile>> {
        let Usage { frame, run, .. } = self.usage[site];
        let module = &runs[run].catalog().module_of(frame.function).key;
        match runs[run].sources?.file(module, frame.file.as_ref()?) {
            Source::Found(text) => Some(text),
            Source::Changed(text) if runs[run].sources_are_vouched_for => Some(text),
            _ => None,
        }
    }
}

/// A function's sites of one kind on one side: their numbers, by ascending line or offset.
type Listed = BTreeMap<u64, usize>;

/// For each old site, the new one that it became. Marks the sites whose lines have changed.
pub(crate) fn follow(
    matching: &Matching,
    runs: [&[Run]; 2],
    sites: &mut [Sites; 2],
) -> Vec<Option<u32>> {
    let [old, new] = &*sites;
    let mut partners: Vec<_> =
        old.numbered.values.iter().map(|site| new.numbered.find(site)).collect();
    let mut rebuilt: HashMap<(MatchId, bool), [Listed; 2]> = HashMap::new();
    for (side, of_side) in sites.iter().enumerate() {
        for (number, site) in of_side.numbered.values.iter().enumerate() {
            let (is_line, at) = match site.position {
                _ if matching[matching[site.function].binary].is_one_build => continue,
                Position::Anywhere => continue,
                Position::Line(line) => (true, line.into()),
                Position::Offset(offset) => (false, offset),
            };
            rebuilt.entry((site.function, is_line)).or_default()[side].insert(at, number);
        }
    }
    let mut maps: HashMap<[std::path::PathBuf; 2], Rc<LineMap>> = HashMap::new();
    // By side and file, a map that covers it.
    let mut covering = HashMap::new();
    for ((_, is_line), listed) in &rebuilt {
        let texts = [0, 1].map(|side| {
            let first = listed[side].values().next().filter(|_| *is_line)?;
            sites[side].source(*first, runs[side])
        });
        let pairs = if let [Some(old), Some(new)] = texts {
            let map = (maps.entry([old.path.clone(), new.path.clone()]))
                .or_insert_with(|| Rc::new(LineMap::between(&old.lines, &new.lines)));
            covering.extend([
                ((0, old.path.clone()), map.clone()),
                ((1, new.path.clone()), map.clone()),
            ]);
            let partner = |line: u64| listed[1].get(&map.new_line(line as u32)?.into()).copied();
            Some(
                listed[0]
                    .iter()
                    .filter_map(|(at, number)| Some((*number, partner(*at)?)))
                    .collect(),
            )
        } else {
            aligned(listed, sites)
        };
        if let Some(pairs) = pairs {
            listed[0].values().for_each(|site| partners[*site] = None);
            pairs.into_iter().for_each(|(old, new)| partners[old] = Some(new as u32));
        }
    }
    for (_, listed) in rebuilt.iter().filter(|((_, is_line), _)| *is_line && !covering.is_empty()) {
        for (side, is_changed) in
            [LineMap::is_old_changed, LineMap::is_new_changed].iter().enumerate()
        {
            for (&line, &site) in &listed[side] {
                let text = sites[side].source(site, runs[side]);
                let map = text.and_then(|text| covering.get(&(side, text.path.clone())));
                sites[side].usage[site].changed =
                    map.is_some_and(|map| is_changed(map, line as u32));
            }
        }
    }
    partners
}

fn aligned(listed: &[Listed; 2], sites: &[Sites; 2]) -> Option<Vec<(usize, usize)>> {
    let positions = listed.each_ref().map(|sites| sites.keys().copied().collect::<Vec<_>>());
    let numbers = listed.each_ref().map(|sites| sites.values().copied().collect::<Vec<_>>());
    let usage = |side: usize, index: usize| &sites[side].usage[numbers[side][index]];
    let sums = [0, 1]
        .map(|side| (0..numbers[side].len()).map(|index| usage(side, index).weight).sum::<f64>());
    let likeness = |old: usize, new: usize| {
        let (old, new) = (usage(0, old), usage(1, new));
        let (a, b) = (old.weight / sums[0], new.weight / sums[1]);
        (!old.roles.is_disjoint(&new.roles)).then(|| 1.0 + 0.5 * (a.min(b) / a.max(b)).max(0.0))
    };
    let in_order = (0..numbers[0].len()).map(|index| (index, index));
    let pairs = if numbers[0].len() == numbers[1].len()
        && in_order.clone().all(|(old, new)| likeness(old, new) >= Some(SURELY_ALIKE))
    {
        in_order.collect()
    } else {
        align(&positions[0], &positions[1], SHIFT_COST, likeness)?
    };
    Some(pairs.into_iter().map(|(old, new)| (numbers[0][old], numbers[1][new])).collect())
}
