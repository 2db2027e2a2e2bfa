//! The threads' processes, each below the one that started it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Figures, State, ThreadTimes, Threads};
use crate::load::Recording;

/// One process from its fork to its end, under the last program that it ran.
#[derive(Clone, Debug)]
pub struct ProcessTimes<'a> {
    /// The row of the process that started it, if that is among the rows.
    pub parent: Option<usize>,
    /// How many ancestors it has among the rows.
    pub depth: usize,
    /// The command line that it had longest, or its name in brackets.
    pub cmdline: Arc<str>,
    /// At least one.
    pub threads: Vec<&'a ThreadTimes>,
    /// Their sum.
    pub figures: Figures,
    /// Its running time and that of all below it.
    pub running_with_descendants: u64,
}

impl ProcessTimes<'_> {
    /// Its number.
    pub fn pid(&self) -> i32 {
        self.threads[0].pid
    }

    /// When it or the recording began.
    pub fn start(&self) -> u64 {
        self.threads.iter().map(|thread| thread.start).min().unwrap_or(0)
    }

    /// The time from then until it or the recording ended.
    pub fn lifetime(&self) -> u64 {
        self.threads.iter().map(|thread| thread.end).max().unwrap_or(0).saturating_sub(self.start())
    }
}

/// Each process, followed by those that it started: the one with the most running time first.
pub fn process_tree<'a>(threads: &'a Threads, recording: &Recording) -> Vec<ProcessTimes<'a>> {
    let processes = &recording.processes;
    let mut members = BTreeMap::<_, Vec<_>>::new();
    for thread in &threads.threads {
        let process = thread.ids.last().and_then(|id| processes.process_of(*id));
        members.entry(process.ok_or(thread.pid)).or_default().push(thread);
    }
    // Parents come before their children.
    let keys: Vec<_> = members.keys().copied().collect();
    let describe = |(process, members): (Result<_, i32>, Vec<&'a ThreadTimes>)| {
        let mut figures = Figures::default();
        members.iter().for_each(|thread| figures += thread.figures);
        let ids = members.iter().flat_map(|thread| thread.ids.last().copied());
        let last = ids.max_by_key(|id| processes.program_of(*id));
        let cmdline = last.and_then(|id| processes.usual_cmdline(id, threads.end));
        let parent = process.ok().and_then(|process| processes.parent_of(process));
        ProcessTimes {
            parent: parent.and_then(|parent| keys.binary_search(&Ok(parent)).ok()),
            depth: 0,
            cmdline: cmdline.unwrap_or_else(|| format!("[{}]", members[0].comm).into()),
            threads: members,
            figures,
            running_with_descendants: figures.times[State::Running],
        }
    };
    let mut rows: Vec<_> = members.into_iter().map(describe).collect();
    let mut children = BTreeMap::<_, Vec<_>>::new();
    for index in (0..rows.len()).rev() {
        let ProcessTimes { parent, running_with_descendants: running, .. } = rows[index];
        children.entry(parent).or_default().push((running, Reverse(index)));
        if let Some(sum) = parent.map(|parent| &mut rows[parent].running_with_descendants) {
            *sum = sum.saturating_add(running);
        }
    }
    let mut lightest_first = |of: Option<usize>, parent_row: Option<usize>| {
        let mut own = children.remove(&of).unwrap_or_default();
        own.sort();
        own.into_iter().map(move |(_, Reverse(index))| (index, parent_row))
    };
    let mut tree = Vec::<ProcessTimes>::new();
    let mut pending: Vec<_> = lightest_first(None, None).collect();
    while let Some((index, parent)) = pending.pop() {
        pending.extend(lightest_first(Some(index), Some(tree.len())));
        let depth = parent.map_or(0, |parent| tree[parent].depth + 1);
        tree.push(ProcessTimes { parent, depth, ..rows[index].clone() });
    }
    tree
}
