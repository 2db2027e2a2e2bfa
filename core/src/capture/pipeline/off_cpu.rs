//! Weighing the stack at which a thread blocked by how long it stayed away.
//!
//! The stack comes from the kernel, which samples a thread as it leaves a CPU, or from a look. It is
//! held until the switch record of the thread's return, and then a while longer, since a loss that
//! hides part of the wait is reported only when it is over. Without switch records, the source of
//! the looks tells the length.

use std::collections::VecDeque;

use hashbrown::HashMap;

use super::rewrite::Step;
use crate::capture::looks::LONG_WAIT;
use crate::capture::plan::{Planned, Role};
use crate::event::{AttrFlags, Origin, Record, Sample, WaitDetail};
use crate::schedule::{State, Stretch, ThreadStates};

/// How long a finished wait is held, unless those that are held take more than so many bytes.
const HOLD: u64 = 500_000_000;
const HOLD_WHEN_LIVE: u64 = 50_000_000;
const MAX_HELD_BYTES: usize = 16 << 20;
const BETWEEN_PIECES: u64 = 250_000_000;
/// perf's number of the register that has a system call's first argument.
const FIRST_ARGUMENT: u32 = if cfg!(target_arch = "x86_64") { 5 } else { 0 };

/// What a sample becomes once its wait is over.
pub(super) struct WaitEnd {
    pub time: u64,
    pub length: u64,
    is_sampled: bool,
    /// That of a look, if there was one.
    detail: Vec<u8>,
}

impl WaitEnd {
    pub fn raw_data(&self, sample: &Sample) -> Vec<u8> {
        let detail = WaitDetail::parse(&self.detail).unwrap_or_else(|| {
            let argument = sample.user_registers.and_then(|all| all.get(FIRST_ARGUMENT));
            WaitDetail { argument: argument.unwrap_or(0), ..WaitDetail::default() }
        });
        WaitDetail { is_sampled: self.is_sampled, is_open: false, ..detail }.to_bytes()
    }
}

struct Waiting {
    sample: Step,
    detail: Vec<u8>,
    /// If only a look found it: how long before that the thread had last been looked at.
    interval: Option<u64>,
    /// The end of the pieces that have gone on.
    sent_until: u64,
}

impl Waiting {
    fn new(sample: &Step, detail: &[u8], interval: Option<u64>) -> Self {
        let sample = Step { queued: sample.queued.detached(), ..sample.copy() };
        Self { sample, detail: detail.into(), interval, sent_until: 0 }
    }

    fn weighed(&self, time: u64, length: u64, is_sampled: bool) -> Option<Step> {
        let end = || Box::new(WaitEnd { time, length, is_sampled, detail: self.detail.clone() });
        (length > 0).then(|| Step { until: Some(end()), ..self.sample.copy() })
    }

    /// The part of `wait` that is certain and new, and `extra` for those that it stands for.
    fn piece(&mut self, states: &ThreadStates, wait: Stretch, extra: u64) -> Option<Step> {
        let Stretch { start, end, .. } = states.certain_part(wait);
        let length = end.saturating_sub(start.max(std::mem::replace(&mut self.sent_until, end)));
        self.weighed(end, length + extra, extra > 0)
    }
}

#[derive(Default)]
pub(super) struct Blocked {
    /// For the sequencer to take.
    pub ready: Vec<Step>,
    kernel_samples: bool,
    has_switches: bool,
    /// Whether waits are wanted before they end.
    is_live: bool,
    next_pieces: u64,
    states: ThreadStates,
    /// The last sample of each thread, until its switch record tells why it left.
    leaving: HashMap<i32, Step>,
    waiting: HashMap<i32, Waiting>,
    /// By thread: its short waits that no look found. The next that is found stands for them.
    unseen: HashMap<i32, u64>,
    /// When whole CPUs are watched, a thread is seen to leave once more after its exit.
    ended: HashMap<i32, u64>,
    held: VecDeque<(Waiting, Stretch, u64)>,
    held_bytes: usize,
}

impl Blocked {
    /// `None` if no event has waits.
    pub fn of(events: &[Planned], is_live: bool) -> Option<Self> {
        let kernel_samples =
            events.iter().find(|event| event.role == Role::OffCpu)?.spec.needs_kernel;
        let has_switches =
            events.iter().any(|event| event.spec.attr.flags.contains(AttrFlags::CONTEXT_SWITCH));
        Some(Self { kernel_samples, has_switches, is_live, ..Self::default() })
    }

    /// Takes a sample of the event that has the waits.
    pub fn take(&mut self, sample: &Sample, step: Step) {
        let Origin { tid, time, .. } = sample.origin;
        match WaitDetail::parse(sample.raw) {
            _ if tid <= 0 || self.ended.contains_key(&tid) => {}
            None => _ = self.leaving.insert(tid, step),
            Some(detail) if sample.ip == 0 => {
                let waiting = self.waiting.get(&tid);
                let weighed = |wait: &Waiting| wait.weighed(time, sample.period, detail.is_sampled);
                self.ready.extend(waiting.and_then(weighed));
                if !detail.is_open {
                    self.waiting.remove(&tid);
                }
            }
            Some(_) if !self.has_switches => {
                self.waiting.insert(tid, Waiting::new(&step, sample.raw, None));
            }
            Some(detail) => {
                if detail.is_open {
                    self.states.assume(tid, State::Blocked, time.saturating_sub(sample.period));
                }
                let is_blocked = |wait: Stretch| wait.state == State::Blocked;
                match self.waiting.get_mut(&tid) {
                    Some(waiting) => waiting.detail = sample.raw.into(),
                    None if self.kernel_samples && !detail.is_open => {}
                    None if self.states.so_far(tid, time).is_some_and(is_blocked) => {
                        self.waiting
                            .insert(tid, Waiting::new(&step, sample.raw, Some(sample.period)));
                    }
                    None => {}
                }
            }
        }
    }

    /// Takes any other sample.
    pub fn sees_running(&mut self, origin: &Origin) {
        if self.has_switches {
            self.states.take_sample(origin);
        }
    }

    pub fn follow(&mut self, origin: &Origin, record: &Record) {
        if !self.has_switches {
            return;
        }
        self.states.follow(origin, record, |tid, wait| {
            let waiting = self.waiting.remove(&tid);
            match waiting.filter(|_| wait.state == State::Blocked) {
                Some(waiting) => {
                    let may_be_missed = waiting
                        .interval
                        .is_some_and(|interval| wait.length() < interval.min(LONG_WAIT));
                    let unseen = may_be_missed.then(|| self.unseen.remove(&tid)).flatten();
                    self.held_bytes += waiting.sample.queued.record().size();
                    self.held.push_back((waiting, wait, unseen.unwrap_or(0)));
                }
                None if wait.state != State::Blocked || self.kernel_samples => {}
                None if wait.length() < LONG_WAIT => {
                    *self.unseen.entry(tid).or_default() += wait.length();
                }
                None => {}
            }
        });
        match record {
            Record::Switch(switch) => {
                let blocks = switch.out && !switch.preempted;
                if let Some(sample) = self.leaving.remove(&origin.tid).filter(|_| blocks) {
                    self.waiting.insert(origin.tid, Waiting::new(&sample, &[], None));
                }
            }
            Record::Exit(task) => {
                self.leaving.remove(&task.tid);
                self.unseen.remove(&task.tid);
                if self.ended.len().is_multiple_of(1024) {
                    self.ended.retain(|_, time| time.saturating_add(HOLD) > origin.time);
                }
                self.ended.insert(task.tid, origin.time);
            }
            Record::Fork(task) => _ = self.ended.remove(&task.tid),
            // Readers name a stack by the mappings that they have when it comes.
            Record::Comm(comm) if comm.exec => {
                self.ended.remove(&comm.tid);
                self.release(u64::MAX);
            }
            _ => {}
        }
        self.release(origin.time);
    }

    /// Takes note that all records before `now` have come.
    pub fn advance_to(&mut self, now: u64) {
        self.release(now);
        if self.is_live && now >= self.next_pieces {
            self.next_pieces = now + BETWEEN_PIECES;
            self.send_open_waits(now);
        }
    }

    /// Makes all ready, also the waits that go on at `end`.
    pub fn finish(&mut self, end: u64) {
        self.release(u64::MAX);
        self.send_open_waits(end);
    }

    fn release(&mut self, now: u64) {
        let hold = if self.is_live { HOLD_WHEN_LIVE } else { HOLD };
        while let Some((mut waiting, wait, extra)) = self.held.pop_front_if(|(_, wait, _)| {
            self.held_bytes > MAX_HELD_BYTES || wait.end.saturating_add(hold) < now
        }) {
            self.held_bytes -= waiting.sample.queued.record().size();
            self.ready.extend(waiting.piece(&self.states, wait, extra));
        }
    }

    fn send_open_waits(&mut self, now: u64) {
        let mut open: Vec<_> = self.waiting.iter_mut().collect();
        open.sort_unstable_by_key(|(tid, _)| **tid);
        self.ready.extend(open.into_iter().filter_map(|(tid, waiting)| {
            let wait = self.states.so_far(*tid, now).filter(|wait| wait.state == State::Blocked)?;
            waiting.piece(&self.states, wait, 0)
        }));
    }
}

impl Step {
    fn copy(&self) -> Self {
        Self { queued: self.queued.clone(), space: self.space.clone(), until: None }
    }
}
