//! Weighing the stack at which a thread blocked by how long it stayed away.
//!
//! The kernel samples a thread as it leaves a CPU, and then writes a switch record that says
//! whether it was preempted. The sample is held until the record of its return.

use hashbrown::{HashMap, HashSet};

use super::rewrite::Step;
use crate::event::{Origin, Record};

#[derive(Default)]
pub(super) struct Blocked {
    /// The last sample of each thread, until its switch record tells why it left.
    leaving: HashMap<i32, Step>,
    waiting: HashMap<i32, Step>,
    /// When whole CPUs are watched, a thread is seen to leave once more after its exit.
    ended: HashSet<i32>,
}

impl Blocked {
    pub fn leaves(&mut self, tid: i32, sample: Step) {
        if tid > 0 && !self.ended.contains(&tid) {
            self.leaving.insert(tid, sample);
        }
    }

    /// What the kernel has reported of the thread meanwhile is better.
    pub fn was_waiting(&mut self, tid: i32, sample: Step) {
        if !self.ended.contains(&tid) {
            self.waiting.entry(tid).or_insert(sample);
        }
    }

    /// Returns the sample of the wait that `record` ends.
    pub fn follow(&mut self, origin: &Origin, record: &Record) -> Option<Step> {
        match record {
            Record::Switch(switch) if switch.out => {
                // An earlier wait whose end was lost has no known length.
                self.waiting.remove(&origin.tid);
                let sample = self.leaving.remove(&origin.tid).filter(|_| !switch.preempted)?;
                self.waiting
                    .insert(origin.tid, Step { queued: sample.queued.detached(), ..sample });
            }
            Record::Switch(_) => {
                self.leaving.remove(&origin.tid);
                return Some(Step {
                    until: Some(origin.time),
                    ..self.waiting.remove(&origin.tid)?
                });
            }
            Record::Exit(task) => {
                self.leaving.remove(&task.tid);
                self.waiting.remove(&task.tid);
                self.ended.insert(task.tid);
            }
            Record::Fork(task) => _ = self.ended.remove(&task.tid),
            _ => {}
        }
        None
    }

    /// The samples of the threads that still wait at `end`.
    pub fn finish(self, end: u64) -> Vec<Step> {
        let mut steps: Vec<_> =
            self.waiting.into_values().map(|it| Step { until: Some(end), ..it }).collect();
        steps.sort_by_key(|step| step.queued.entry.time);
        steps
    }
}
