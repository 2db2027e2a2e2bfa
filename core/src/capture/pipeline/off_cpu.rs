//! Weighing the stack at which a thread blocked by how long it stayed away.
//!
//! The kernel samples a thread as it leaves a CPU, and then writes a switch record that says
//! whether it was preempted. The sample is held until the record of its return, and then a while
//! longer, since a loss that hides part of the wait is reported only when it is over.

use std::collections::VecDeque;

use hashbrown::{HashMap, HashSet};

use super::rewrite::Step;
use crate::event::{Origin, Record};
use crate::schedule::{State, Stretch, ThreadStates};

/// How long a finished wait is held, unless those that are held take more than so many bytes.
const HOLD: u64 = 500_000_000;
const MAX_HELD_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Blocked {
    states: ThreadStates,
    /// The last sample of each thread, until its switch record tells why it left.
    leaving: HashMap<i32, Step>,
    waiting: HashMap<i32, Step>,
    /// When whole CPUs are watched, a thread is seen to leave once more after its exit.
    ended: HashSet<i32>,
    held: VecDeque<(Step, Stretch)>,
    held_bytes: usize,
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
            self.states.find_blocked(tid, sample.queued.entry.time);
            self.waiting.entry(tid).or_insert(sample);
        }
    }

    /// Returns the sample of a wait that has been held long enough.
    pub fn follow(&mut self, origin: &Origin, record: &Record) -> Option<Step> {
        self.states.follow(origin, record, |tid, stretch| {
            if let Some(sample) =
                self.waiting.remove(&tid).filter(|_| stretch.state == State::Blocked)
            {
                self.held_bytes += sample.queued.record().size();
                self.held.push_back((sample, stretch));
            }
        });
        match record {
            Record::Switch(switch) => {
                let blocks = switch.out && !switch.preempted;
                if let Some(sample) = self.leaving.remove(&origin.tid).filter(|_| blocks) {
                    self.waiting
                        .insert(origin.tid, Step { queued: sample.queued.detached(), ..sample });
                }
            }
            Record::Exit(task) => {
                self.leaving.remove(&task.tid);
                self.ended.insert(task.tid);
            }
            Record::Fork(task) => _ = self.ended.remove(&task.tid),
            _ => {}
        }
        self.release(origin.time)
    }

    /// Takes any other sample. Returns the same as [`Blocked::follow`].
    pub fn sees_running(&mut self, origin: &Origin) -> Option<Step> {
        self.states.take_sample(origin);
        self.release(origin.time)
    }

    fn release(&mut self, now: u64) -> Option<Step> {
        let is_crowded = self.held_bytes > MAX_HELD_BYTES;
        let (sample, wait) = self
            .held
            .pop_front_if(|(_, wait)| is_crowded || wait.end.saturating_add(HOLD) < now)?;
        self.held_bytes -= sample.queued.record().size();
        weigh(&self.states, sample, wait)
    }

    /// The samples that are held, and those of the threads that still wait at `end`.
    pub fn finish(self, end: u64) -> Vec<Step> {
        let Self { states, waiting, held, .. } = self;
        let unfinished = waiting.into_iter().filter_map(|(tid, sample)| {
            Some((sample, states.so_far(tid, end).filter(|wait| wait.state == State::Blocked)?))
        });
        let all = held.into_iter().chain(unfinished);
        let mut steps: Vec<_> =
            all.filter_map(|(sample, wait)| weigh(&states, sample, wait)).collect();
        steps.sort_by_key(|step| step.queued.entry.time);
        steps
    }
}

fn weigh(states: &ThreadStates, sample: Step, wait: Stretch) -> Option<Step> {
    let certain = states.certain_part(wait);
    (certain.length() > 0).then_some(Step { until: Some(certain.end), ..sample })
}
