//! Threads that have an event twice.
//!
//! A thread that begins while the recorder attaches may inherit events from its maker, and get
//! them again when it is found in /proc. Its descendants inherit both. Each instance sees all
//! that a thread does on one CPU, so the first to be heard from is kept.

use std::collections::VecDeque;

use hashbrown::HashMap;

use crate::event::{Origin, Record};

/// A thread's exit comes once from each instance, so it is not forgotten at the first.
const EXITED_THREADS_KEPT: usize = 1024;

#[derive(Default)]
pub(super) struct Duplicates {
    /// For each thread: the instance that is kept, by event and CPU.
    kept: HashMap<i32, HashMap<(usize, Option<u32>), u64>>,
    exited: VecDeque<i32>,
}

impl Duplicates {
    pub fn is_duplicate(&mut self, event: usize, origin: &Origin, record: &Record) -> bool {
        // A loss belongs to the ring, and the recorder's own records to no instance.
        if matches!(record, Record::Lost { .. }) || origin.id == 0 {
            return false;
        }
        // An exec gives its thread the first thread's number, but not that thread's instances.
        if matches!(record, Record::Comm(comm) if comm.exec) {
            self.kept.remove(&origin.tid);
        }
        let instances = self.kept.entry(origin.tid).or_default();
        if *instances.entry((event, origin.cpu)).or_insert(origin.id) != origin.id {
            return true;
        }
        match record {
            Record::Fork(task) => _ = self.kept.remove(&task.tid),
            Record::Exit(task) => self.exited.push_back(task.tid),
            _ => {}
        }
        if self.exited.len() > EXITED_THREADS_KEPT
            && let Some(oldest) = self.exited.pop_front()
        {
            self.kept.remove(&oldest);
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{Sample, Task};

    #[test]
    fn one_instance_is_kept_for_each_thread_and_cpu() {
        let mut duplicates = Duplicates::default();
        let mut dropped = |tid, cpu, id, record: &Record| {
            let origin = Origin { tid, cpu: Some(cpu), id, ..Origin::default() };
            duplicates.is_duplicate(0, &origin, record)
        };
        let sample = Record::Sample(Sample::default());
        let seen = [(7, 0, 10), (7, 0, 20), (7, 1, 21), (7, 1, 11), (7, 0, 10), (8, 0, 20)];
        let verdicts = seen.map(|(tid, cpu, id)| dropped(tid, cpu, id, &sample));
        assert_eq!(verdicts, [false, true, false, true, false, false]);
        let reuse = Record::Fork(Task { tid: 8, ..Task::default() });
        assert_eq!([dropped(7, 0, 10, &reuse), dropped(7, 0, 20, &reuse)], [false, true]);
        assert_eq!([dropped(8, 0, 10, &sample), dropped(8, 0, 20, &sample)], [false, true]);
    }
}
