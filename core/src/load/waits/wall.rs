//! Gives every moment of each thread's life to one sample of the event `wall-clock`.
//!
//! Switch records say how long a thread was in each state, and samples say where. Time on a CPU, or
//! waiting for one, goes to the thread's next sample. A wait has a sample of its own. What is left
//! has no stack. The ptrace sampler has each thread's totals in place of switch records.

use std::collections::VecDeque;

use hashbrown::HashMap;

use super::life::Life;
use crate::capture::{RecordedSpan, ThreadAccount};
use crate::event::{AttrFlags, CpuMode, Event, EventKind, Origin, Record};
use crate::load::window::Window;
use crate::load::{Notice, StackId};
use crate::perfdata::Note;
use crate::process::ThreadId;
use crate::schedule::{State, Stretch, ThreadStates};

/// The report of a loss follows the first records after it, so so many steps wait before they
/// count, but not for longer than this.
const HELD_STEPS: usize = 256;
const LONGEST_HOLD: u64 = 100_000_000;

/// Where a sample found a running thread.
#[derive(Clone, Copy)]
pub(in crate::load) struct Seen {
    /// `None` if the filters or the shape drop it.
    pub stack: Option<StackId>,
    pub mode: CpuMode,
    pub ip: u64,
}

/// A time that becomes one sample. It ends at the time of its origin.
pub(in crate::load) struct Part {
    pub origin: Origin,
    pub thread: ThreadId,
    pub state: State,
    pub length: u64,
    pub seen: Option<Seen>,
}

enum Step {
    Ended(Stretch),
    /// With the time that the sample stands for, if that is known.
    Sampled(Seen, Option<u64>),
    Exited,
}

#[derive(Default)]
pub(in crate::load) struct WallClock {
    /// For the loader to take.
    pub parts: Vec<Part>,
    /// By event: whether it samples running threads.
    timers: Vec<bool>,
    has_switches: bool,
    has_waits: bool,
    follows_processes: bool,
    span: Option<RecordedSpan>,
    times: Option<(u64, u64)>,
    states: ThreadStates,
    held: VecDeque<(Origin, Step)>,
    lives: HashMap<i32, Life>,
}

impl WallClock {
    pub fn learn_events(&mut self, events: &[Event]) {
        let kinds = || events.iter().map(|event| event.description().kind());
        let first = kinds().position(|kind| matches!(kind, EventKind::Clock | EventKind::Cycles));
        // Each kind of core of a hybrid CPU has a cycles event of its own.
        let by_cycles = first.and_then(|first| kinds().nth(first)) == Some(EventKind::Cycles);
        let is_timer = |(at, kind)| Some(at) == first || by_cycles && kind == EventKind::Cycles;
        self.timers = kinds().enumerate().map(is_timer).collect();
        let any_has = |flag| events.iter().any(|event| event.attr.flags.contains(flag));
        self.has_switches = any_has(AttrFlags::CONTEXT_SWITCH);
        self.follows_processes = any_has(AttrFlags::INHERIT);
        self.has_waits = kinds().any(|kind| kind == EventKind::Blocked);
    }

    pub fn learn_note(&mut self, note: &Note) {
        self.span = note.get().or(self.span);
        for account in note.get::<Vec<ThreadAccount>>().into_iter().flatten() {
            self.lives.entry(account.tid).or_default().accounts.push(account);
        }
    }

    pub fn is_timer(&self, event: usize) -> bool {
        self.timers.get(event) == Some(&true)
    }

    /// `subject` is the thread that it is about.
    pub fn record(
        &mut self,
        origin: &Origin,
        subject: Option<ThreadId>,
        record: &Record,
        window: &Window,
    ) {
        self.note_time(origin.time);
        let ids = match record {
            Record::Comm(comm) => Some((comm.pid, comm.tid)),
            Record::Fork(task) | Record::Exit(task) => Some((task.pid, task.tid)),
            Record::Switch(_) => Some((origin.pid, origin.tid)),
            _ => None,
        };
        if let Some(((pid, tid @ 1..), thread)) = ids.zip(subject) {
            let life = self.lives.entry(tid).or_default();
            let is_early = origin.time < self.span.map_or(1, |span| span.start)
                && matches!(record, Record::Comm(_) | Record::Fork(_));
            (life.origin.pid, life.origin.tid, life.thread) = (pid, tid, thread);
            match record {
                _ if is_early => (life.has_ended, life.is_unseen) = (false, true),
                Record::Fork(_) => {
                    (life.has_ended, life.is_unseen) = (false, false);
                }
                Record::Comm(comm) if comm.exec => self.meet(tid, State::Running, true),
                Record::Switch(switch) => {
                    self.follows_processes &= switch.other.is_none();
                    self.meet(tid, if switch.out { State::Running } else { State::Blocked }, false);
                }
                Record::Exit(_) => self.meet(tid, State::Running, false),
                _ => {}
            }
        }
        if self.has_switches {
            self.states.follow(origin, record, |tid, stretch| {
                if self.lives.get(&tid).is_some_and(|life| !life.has_ended) {
                    self.held.push_back((Origin { tid, ..*origin }, Step::Ended(stretch)));
                }
            });
        }
        if let Record::Exit(task) = record {
            self.lives.entry(task.tid).or_default().has_ended = true;
            self.held.push_back((Origin { tid: task.tid, ..*origin }, Step::Exited));
        }
        self.count_held(origin.time, window);
    }

    /// Takes a sample of a timer, which stands for `time` if that is known.
    pub fn sample(
        &mut self,
        (origin, thread): (&Origin, ThreadId),
        seen: Seen,
        time: Option<u64>,
        window: &Window,
    ) {
        let Origin { pid, tid: tid @ 1.., .. } = *origin else { return };
        self.note_time(origin.time);
        let life = self.lives.entry(tid).or_default();
        (life.origin.pid, life.origin.tid, life.thread) = (pid, tid, thread);
        if self.has_switches && !life.has_ended {
            self.meet(tid, State::Running, false);
            let so_far = self.states.so_far(tid, origin.time);
            self.held.extend(so_far.map(|stretch| (*origin, Step::Ended(stretch))));
            self.states.take_sample(origin);
        }
        self.held.push_back((*origin, Step::Sampled(seen, time)));
        self.count_held(origin.time, window);
    }

    /// Takes the part of a wait that the window shows, which has a sample of its own.
    pub fn waited(&mut self, tid: i32, length: u64) {
        let given = &mut self.lives.entry(tid).or_default().given[State::Blocked as usize];
        *given = given.saturating_add(length);
    }

    /// Gives out all that is left.
    pub fn finish(&mut self, window: &Window) -> Option<Notice> {
        let end = self.span.map(|span| span.end).or(self.times.map(|(_, last)| last)).unwrap_or(0);
        let mut tids: Vec<_> = self.lives.keys().copied().collect();
        tids.sort_unstable();
        for &tid in &tids {
            if self.has_switches && !self.lives[&tid].has_ended {
                // Recorders also describe threads that they do not watch.
                if self.follows_processes {
                    self.meet(tid, State::Blocked, false);
                }
                let last = self.states.so_far(tid, end).map(Step::Ended);
                self.held.extend(last.map(|step| (Origin { tid, ..Origin::default() }, step)));
            }
        }
        self.count_held(u64::MAX, window);
        let mut has_accounts = false;
        for tid in tids {
            let Some(life) = self.lives.get_mut(&tid).filter(|life| life.origin.tid > 0) else {
                continue;
            };
            has_accounts |= !life.accounts.is_empty();
            life.close(window, &mut self.parts);
            life.settle_accounts(window, &mut self.parts);
            let unseen = life.blocked.saturating_sub(life.given[State::Blocked as usize]);
            life.give(State::Blocked, unseen, life.origin.time, None, &mut self.parts);
        }
        let message = match (self.has_switches || has_accounts, self.has_waits) {
            (true, true) => return None,
            (true, false) => {
                "the recording does not tell where threads blocked; record with --wall"
            }
            (false, true) => {
                "wall-clock lacks preempted time, which without context switches is known only for \
                 a thread's whole life; record with perf events, or from start to end"
            }
            (false, false) => {
                "the recording has no context switches, so wall-clock has only the time that \
                 samples saw; record with --wall"
            }
        };
        Some(Notice::new("no-waits", message))
    }

    fn note_time(&mut self, time: u64) {
        if time > 0 {
            let (_, last) = self.times.get_or_insert((time, time));
            *last = time.max(*last);
        }
    }

    /// What an old thread does first tells the `state` that it had been in.
    fn meet(&mut self, tid: i32, state: State, is_exec: bool) {
        let start = self.span.map(|span| span.start).or(self.times.map(|(first, _)| first));
        let Some(life) = self.lives.get_mut(&tid) else { return };
        life.has_ended &= !is_exec;
        if let (true, Some(start)) = (std::mem::take(&mut life.is_unseen), start) {
            self.states.assume(tid, state, start);
        }
    }

    fn count_held(&mut self, now: u64, window: &Window) {
        while let Some((oldest, _)) = self.held.front()
            && (self.held.len() > HELD_STEPS || oldest.time < now.saturating_sub(LONGEST_HOLD))
            && let Some((origin, step)) = self.held.pop_front()
        {
            let life = self.lives.entry(origin.tid).or_default();
            let parts = &mut self.parts;
            match step {
                Step::Ended(stretch) => {
                    let certain = self.states.certain_part(stretch);
                    life.count(certain, self.has_waits, window, parts);
                    life.count(Stretch { state: State::Unknown, ..stretch }, false, window, parts);
                }
                Step::Sampled(seen, time) => {
                    life.origin.cpu = origin.cpu;
                    match self.has_switches {
                        true => life.place(seen, origin.time, time, window, parts),
                        false => life.weigh(seen, origin.time, time.unwrap_or(0), window, parts),
                    }
                }
                Step::Exited => life.close(window, parts),
            }
        }
    }
}
