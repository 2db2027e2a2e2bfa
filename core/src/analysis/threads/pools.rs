//! Threads that do the same job, by their names.

use hashbrown::HashMap;

use super::{Figures, ThreadTimes};

/// Threads that are shown as one.
#[derive(Clone, Debug)]
pub struct Pool<'a> {
    /// Their name, with `*` for its numbers if those differ.
    pub name: String,
    /// At least one.
    pub members: Vec<&'a ThreadTimes>,
    /// Their sum.
    pub figures: Figures,
}

impl<'a> Pool<'a> {
    /// The pool of one thread.
    pub fn of(thread: &'a ThreadTimes) -> Self {
        Self { name: thread.comm.clone(), members: vec![thread], figures: thread.figures }
    }
}

/// Gathers the threads whose names differ only in their numbers, in order of first appearance.
pub fn pools(threads: &[ThreadTimes]) -> Vec<Pool<'_>> {
    let (mut pools, mut by_pattern) = (Vec::new(), HashMap::new());
    for thread in threads {
        let pattern = without_numbers(&thread.comm);
        let index = *by_pattern.entry(pattern.clone()).or_insert(pools.len());
        let Some(Pool { name, members, figures }) = pools.get_mut(index) else {
            pools.push(Pool::of(thread));
            continue;
        };
        if *name != thread.comm {
            *name = pattern;
        }
        members.push(thread);
        *figures += thread.figures;
    }
    pools
}

fn without_numbers(name: &str) -> String {
    let mut letters: Vec<_> =
        name.chars().map(|letter| if letter.is_ascii_digit() { '*' } else { letter }).collect();
    letters.dedup_by(|a, b| (*a, *b) == ('*', '*'));
    letters.into_iter().collect()
}
