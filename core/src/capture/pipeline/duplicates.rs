//! Threads that have an event twice.
//!
//! A thread that begins while the recorder attaches may inherit events from its maker, and get
//! them again when it is found in /proc. Each instance sees all that the thread does on one CPU,
//! so the first to be heard from is kept. The thread's own descendants inherit both.

use hashbrown::{HashMap, HashSet};

use crate::event::{Origin, Record};

/// For each thread in doubt: the instance that is kept, by event and CPU.
pub(super) struct Duplicates(HashMap<i32, HashMap<(usize, Option<u32>), u64>>);

impl Duplicates {
    pub fn new(late_threads: &HashSet<i32>) -> Self {
        Self(late_threads.iter().map(|tid| (*tid, HashMap::new())).collect())
    }

    pub fn is_duplicate(&mut self, event: usize, origin: &Origin, record: &Record) -> bool {
        let Some(kept) = self.0.get_mut(&origin.tid) else {
            if let Record::Fork(task) = record
                && let Some(reused) = self.0.get_mut(&task.tid)
            {
                reused.clear();
            }
            return false;
        };
        // A loss belongs to the ring, and the recorder's own records to no instance.
        if matches!(record, Record::Lost { .. }) || origin.id == 0 {
            return false;
        }
        let duplicate = *kept.entry((event, origin.cpu)).or_insert(origin.id) != origin.id;
        if let (Record::Fork(task), false) = (record, duplicate) {
            self.0.insert(task.tid, HashMap::new());
        }
        duplicate
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{Sample, Task};

    #[test]
    fn one_instance_is_kept_for_each_cpu_also_in_descendants() {
        let mut duplicates = Duplicates::new(&[7].into());
        let mut dropped = |tid, cpu, id, record: &Record| {
            let origin = Origin { tid, cpu: Some(cpu), id, ..Origin::default() };
            duplicates.is_duplicate(0, &origin, record)
        };
        let sample = Record::Sample(Sample::default());
        let seen =
            [(7, 0, 10), (7, 0, 20), (7, 1, 21), (7, 1, 11), (7, 0, 10), (5, 0, 10), (5, 0, 20)];
        let verdicts = seen.map(|(tid, cpu, id)| dropped(tid, cpu, id, &sample));
        assert_eq!(verdicts, [false, true, false, true, false, false, false]);
        let fork = Record::Fork(Task { tid: 8, ..Task::default() });
        assert_eq!([dropped(7, 0, 10, &fork), dropped(7, 0, 20, &fork)], [false, true]);
        assert_eq!([dropped(8, 0, 20, &sample), dropped(8, 0, 10, &sample)], [false, true]);
    }
}
