//! Paths of numbers, each stored once, at about four bytes for each step that no other path shares.
//!
//! The steps that a new path adds stand in one run, so only a run's first step needs a link to its
//! parent and an entry in a hash table.

use hashbrown::HashMap;

/// A set of numbers that tells at once how many of them precede one.
#[derive(Clone, Debug, Default)]
pub(crate) struct RankedSet {
    /// For each 32 numbers: which are in the set, and how many smaller ones are.
    words: Vec<(u32, u32)>,
}

impl RankedSet {
    /// The set of `members`, which are at most `largest`.
    pub fn of(largest: u32, members: impl Iterator<Item = u32>) -> Self {
        let mut words = vec![(0_u32, 0); largest as usize / 32 + 1];
        members.for_each(|member| words[member as usize / 32].0 |= 1 << (member % 32));
        let mut count = 0;
        for (bits, before) in &mut words {
            *before = count;
            count += bits.count_ones();
        }
        Self { words }
    }

    #[inline]
    fn contains(&self, number: u32) -> bool {
        self.words[number as usize / 32].0 >> (number % 32) & 1 == 1
    }

    /// How many members are at most `number`.
    #[inline]
    pub fn count_to(&self, number: u32) -> usize {
        let (bits, before) = self.words[number as usize / 32];
        (before + (bits << (31 - number % 32)).count_ones()) as usize
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        (0_u32..).zip(&self.words).flat_map(|(word, (bits, _))| {
            let without_lowest = |bits: &u32| Some(bits & bits.wrapping_sub(1));
            let rests = std::iter::successors(Some(*bits), without_lowest);
            rests.take_while(|bits| *bits != 0).map(move |bits| 32 * word + bits.trailing_zeros())
        })
    }
}

/// Steps of which each is the child of the one before.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    /// The node before its first.
    pub after: u32,
    /// Its first node's parent.
    pub parent: u32,
}

/// Node 0 is the empty path. The others are numbered as they are made, so a parent is smaller.
#[derive(Clone, Debug, Default)]
pub(crate) struct Trie {
    /// That of node N is at index N - 1.
    labels: Vec<u32>,
    /// The indices at which runs start.
    starts: RankedSet,
    runs: Vec<Run>,
    /// The first node of each run, by its parent and its label.
    branches: HashMap<(u32, u32), u32>,
}

impl Trie {
    /// The largest node.
    #[inline]
    pub fn last(&self) -> u32 {
        self.labels.len() as u32
    }

    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    pub fn clear(&mut self) {
        self.labels.clear();
        self.starts.words.clear();
        self.runs.clear();
        self.branches.clear();
    }

    /// The node that has `label` after `parent`.
    #[inline]
    pub fn child(&mut self, parent: u32, label: u32) -> u32 {
        match self.labels.get(parent as usize) {
            Some(next) if *next == label && !self.starts.contains(parent) => parent + 1,
            None if parent == self.last() && parent != 0 => self.push(label),
            _ => match self.branches.get(&(parent, label)) {
                Some(known) => *known,
                None => self.start_run(parent, label),
            },
        }
    }

    #[inline]
    fn push(&mut self, label: u32) -> u32 {
        if self.labels.len().is_multiple_of(32) {
            self.starts.words.push((0, self.runs.len() as u32));
        }
        self.labels.push(label);
        self.last()
    }

    fn start_run(&mut self, parent: u32, label: u32) -> u32 {
        let after = self.last();
        let node = self.push(label);
        self.starts.words[after as usize / 32].0 |= 1 << (after % 32);
        self.runs.push(Run { after, parent });
        self.branches.insert((parent, label), node);
        node
    }

    /// A node's parent and its label; `None` for node 0.
    #[inline]
    pub fn pop(&self, node: u32) -> Option<(u32, u32)> {
        let index = node.wrapping_sub(1);
        let label = *self.labels.get(index as usize)?;
        Some((if self.starts.contains(index) { self.run_at(index).parent } else { index }, label))
    }

    #[inline]
    fn run_at(&self, index: u32) -> Run {
        self.runs[self.starts.count_to(index) - 1]
    }

    /// The labels from `node` up to the root.
    #[inline]
    pub fn walk(&self, mut node: u32) -> impl Iterator<Item = u32> {
        let next_run = move || {
            let index = node.checked_sub(1).filter(|index| *index < self.last())?;
            let run = self.run_at(index);
            node = run.parent;
            Some(self.labels[run.after as usize..=index as usize].iter().rev().copied())
        };
        std::iter::from_fn(next_run).flatten()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn equal_paths_and_no_others_share_a_node(
            paths in prop::collection::vec(prop::collection::vec(0..3_u32, 0..12), 0..60),
        ) {
            let (mut trie, mut plain) = (Trie::default(), HashMap::new());
            for path in &paths {
                let mut node = 0;
                for &label in path {
                    let (parent, next) = (node, plain.len() as u32 + 1);
                    node = trie.child(parent, label);
                    prop_assert_eq!(node, *plain.entry((parent, label)).or_insert(next));
                    prop_assert_eq!(trie.pop(node), Some((parent, label)));
                }
                prop_assert!(trie.walk(node).eq(path.iter().rev().copied()));
            }
        }
    }
}
