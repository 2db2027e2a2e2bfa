//! Paths of numbers, each stored once, at about four bytes for each step that no other path shares.
//!
//! The steps that a new path adds stand in one run, so only a run's first step needs a link to its
//! parent and an entry in a hash table.

mod branches;
mod ranked_set;

use branches::Branches;
pub(crate) use ranked_set::RankedSet;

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
    branches: Branches,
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

    /// The node that has `label` after `parent`.
    #[inline(always)]
    pub fn child(&mut self, parent: u32, label: u32) -> u32 {
        match self.labels.get(parent as usize) {
            Some(next) if *next == label && !self.starts.contains(parent) => parent + 1,
            None if parent == self.last() && parent != 0 => {
                self.labels.push(label);
                parent + 1
            }
            _ => self.branch(parent, label),
        }
    }

    fn branch(&mut self, parent: u32, label: u32) -> u32 {
        let after = self.last();
        let node = self.branches.get_or_insert(parent, label, after + 1);
        if node > after {
            self.labels.push(label);
            self.starts.push(after);
            self.runs.push(Run { after, parent });
        }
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
    pub fn walk(&self, node: u32) -> impl Iterator<Item = u32> {
        self.runs_of(node).flatten()
    }

    /// The same in pieces, whose lengths are known.
    #[inline]
    pub fn runs_of(&self, mut node: u32) -> impl Iterator<Item = impl Iterator<Item = u32>> {
        let next_run = move || {
            let index = node.checked_sub(1).filter(|index| *index < self.last())?;
            let run = self.run_at(index);
            node = run.parent;
            Some(self.labels[run.after as usize..=index as usize].iter().rev().copied())
        };
        std::iter::from_fn(next_run)
    }
}

#[cfg(test)]
mod tests {
    use hashbrown::HashMap;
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
