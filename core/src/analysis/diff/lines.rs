//! Follows lines from one version of a source file to another.

use std::ops::Range;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::align;

/// After this, the differences that are found are right but may not be the fewest.
const TIME_FOR_A_FILE: Duration = Duration::from_secs(2);
/// Edited lines are paired by their spelling only in stretches of up to so many pairs.
const MAX_EDITED_PAIRS: usize = 2500;
const MAX_COMPARED_LETTERS: usize = 200;

/// The lines of two versions of a file, paired one to one. Lines count from 1.
#[derive(Clone, Debug)]
pub struct LineMap {
    /// For each line of the old and the new file, its partner's index and whether they read alike.
    partners: [Vec<Option<(u32, bool)>>; 2],
}

impl LineMap {
    /// Pairs the lines that are the same but for their indentation, also in blocks that have moved,
    /// and then those that were edited in place.
    pub fn between(old: &[impl AsRef<str>], new: &[impl AsRef<str>]) -> Self {
        let old: Vec<_> = old.iter().map(|line| line.as_ref().trim()).collect();
        let new: Vec<_> = new.iter().map(|line| line.as_ref().trim()).collect();
        let mut map = Self { partners: [vec![None; old.len()], vec![None; new.len()]] };
        let deadline = Some(Instant::now() + TIME_FOR_A_FILE);
        let mut edits = Vec::new();
        for step in capture_diff_slices_deadline(Algorithm::Patience, &old, &new, deadline) {
            match step.as_tag_tuple() {
                (DiffTag::Equal, a, b) => a.zip(b).for_each(|(a, b)| map.pair(a, b, true)),
                (DiffTag::Replace, a, b) => edits.push([a, b]),
                _ => {}
            }
        }
        map.pair_moved([&old, &new]);
        edits.into_iter().for_each(|stretch| map.pair_edited([&old, &new], stretch));
        map
    }

    /// Where an old line is now, edited or not.
    pub fn new_line(&self, old_line: u32) -> Option<u32> {
        Some(self.partner(0, old_line)?.0 + 1)
    }

    /// Where a new line was, edited or not.
    pub fn old_line(&self, new_line: u32) -> Option<u32> {
        Some(self.partner(1, new_line)?.0 + 1)
    }

    /// Whether an old line was edited or removed.
    pub fn is_old_changed(&self, old_line: u32) -> bool {
        self.partner(0, old_line).is_none_or(|(_, same)| !same)
    }

    /// Whether a new line was edited or added.
    pub(crate) fn is_new_changed(&self, new_line: u32) -> bool {
        self.partner(1, new_line).is_none_or(|(_, same)| !same)
    }

    fn partner(&self, side: usize, line: u32) -> Option<(u32, bool)> {
        *self.partners[side].get((line as usize).checked_sub(1)?)?
    }

    fn pair(&mut self, old: usize, new: usize, same: bool) {
        self.partners[0][old] = Some((new as u32, same));
        self.partners[1][new] = Some((old as u32, same));
    }

    fn unpaired(&self, side: usize, lines: Range<usize>) -> Vec<usize> {
        lines.filter(|line| self.partners[side][*line].is_none()).collect()
    }

    /// Leftover lines that each side has equally often.
    fn pair_moved(&mut self, texts: [&[&str]; 2]) {
        let mut places: HashMap<&str, [Vec<usize>; 2]> = HashMap::new();
        for (side, text) in texts.into_iter().enumerate() {
            for line in self.unpaired(side, 0..text.len()) {
                places.entry(text[line]).or_default()[side].push(line);
            }
        }
        for [old, new] in places.into_values().filter(|[old, new]| old.len() == new.len()) {
            old.into_iter().zip(new).for_each(|(old, new)| self.pair(old, new, true));
        }
    }

    fn pair_edited(&mut self, texts: [&[&str]; 2], [old, new]: [Range<usize>; 2]) {
        let (old, new) = (self.unpaired(0, old), self.unpaired(1, new));
        let start = |side: usize, line: usize| {
            let text = texts[side][line];
            &text[..text.floor_char_boundary(MAX_COMPARED_LETTERS)]
        };
        let likeness = |a: usize, b: usize| {
            Some(0.1 + strsim::normalized_levenshtein(start(0, old[a]), start(1, new[b])))
        };
        let ranks = |lines: &[usize]| (0..lines.len() as u64).collect::<Vec<_>>();
        let pairs = match old.len().saturating_mul(new.len()) {
            ..=MAX_EDITED_PAIRS => align(&ranks(&old), &ranks(&new), 0.01, likeness),
            _ => None,
        };
        for (a, b) in pairs.unwrap_or_default() {
            self.pair(old[a], new[b], texts[0][old[a]] == texts[1][new[b]]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::LineMap;

    #[test]
    fn follows_shifted_edited_and_moved_lines() {
        let old = ["moved();", "a();", "b();", "sum += x * 2;", "c();", "gone();"];
        let new = ["// new", "  a();", "b();", "// why", "sum += x * 3;", "c();", "moved();"];
        let map = LineMap::between(&old, &new);
        let followed = [1, 2, 3, 4, 5, 6].map(|line| map.new_line(line));
        assert_eq!(followed, [Some(7), Some(2), Some(3), Some(5), Some(6), None]);
        let changed: Vec<_> = (1..=7).filter(|line| map.is_new_changed(*line)).collect();
        assert_eq!(changed, [1, 4, 5]);
        assert_eq!((map.old_line(5), map.new_line(0), map.new_line(99)), (Some(4), None, None));
    }
}
