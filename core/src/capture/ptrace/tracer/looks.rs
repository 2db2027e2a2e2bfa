//! Finding the threads that run, and interrupting them.

use std::sync::atomic::Ordering::SeqCst;

use nix::sched::sched_getcpu;
use tracing::info_span;

use super::Tracer;
use crate::capture::pipeline::waiting;
use crate::capture::ptrace::pace::Tick;
use crate::capture::ptrace::thread::{Interrupt, Thread};
use crate::sys::now;
use crate::sys::trace::{Stopped, Tracee, TracerSignals, next_stop, waiting_stop};

/// Waiting for any thread makes the kernel go through them all, which with more is worth avoiding.
const MANY_THREADS: usize = 64;
/// Once so many have all slept for this long, they are looked at less often.
const QUIET_BEFORE_DOZING: u64 = 200_000_000;

/// A thread on another CPU stops within this, and sleeping meanwhile would hold it twice as long.
const WORTH_SPINNING: u64 = 60_000;

impl Tracer {
    /// The next stop, or `None` at the next tick.
    pub(super) fn await_stop(&mut self, with_dead: bool) -> Option<(Tracee, Stopped)> {
        let expected = self.expected.take();
        let its_cpu = expected.and_then(|tracee| self.threads.get(&tracee.0)?.cpu);
        if its_cpu.is_some_and(|cpu| sched_getcpu() != Ok(cpu as usize)) {
            let _phase = info_span!("record.sample").entered();
            let until = now() + WORTH_SPINNING;
            while now() < until {
                if let Some(stop) = waiting_stop(expected, false) {
                    return Some(stop);
                }
            }
        }
        let has_many = self.threads.len() > MANY_THREADS;
        let only = expected.filter(|_| has_many);
        if has_many
            && only.is_none()
            && let Some(signals) = self.stop_signals.get_or_insert_with(TracerSignals::of_stops)
        {
            return waiting(|| signals.next_stop(with_dead));
        }
        waiting(|| next_stop(only, with_dead))
    }

    pub(super) fn do_what_is_due(&mut self, was_woken_by_timer: bool) {
        let time = now();
        self.replaying.retain(|tid| {
            let Some(thread) = self.threads.get(tid) else { return false };
            // A wait that has run out is ended at its stop.
            thread.replayer.is_active()
                && (!thread.replayer.is_overdue(time) || Tracee(*tid).interrupt())
        });
        self.doze_if_quiet(time);
        let Some(tick) = self.pace.take_tick(time, was_woken_by_timer) else { return };
        self.placement.relax(time);
        let checks_sleepers = self.attention.read_clocks(time);
        let mut interrupted = self.attention.watched(time);
        interrupted.retain(|tid| self.look_at(*tid, tick, time));
        if let [tid] = interrupted[..] {
            self.expected = Some(Tracee(tid));
        }
        let suspects = if checks_sleepers { self.attention.suspects() } else { Vec::new() };
        if !suspects.is_empty() {
            let began = now();
            suspects.into_iter().for_each(|tid| self.check_sleeper(tid, time));
            self.attention.searched(now() - began);
        }
        if let Some(sampling) = &mut self.sampling {
            sampling.keep_up(&mut self.accounts, time);
        }
        self.doze_if_quiet(time);
    }

    fn doze_if_quiet(&mut self, time: u64) {
        let is_quiet = self.attention.quiet_for(time) > QUIET_BEFORE_DOZING;
        let has_many = self.threads.len() > MANY_THREADS;
        self.pace.doze(has_many && is_quiet && self.replaying.is_empty(), time);
    }

    fn check_sleeper(&mut self, tid: i32, time: u64) {
        if self.read_schedule(tid, time).is_none()
            && let Some(thread) = self.threads.get(&tid).filter(|thread| thread.is_runnable())
        {
            self.attention.saw_wake(thread.pid, tid, time);
        }
    }

    /// The thread, if it may have run since its schedule was last read.
    pub(super) fn read_schedule(&mut self, tid: i32, time: u64) -> Option<&mut Thread> {
        let thread = self.threads.get_mut(&tid)?;
        let ran = thread.read_schedule()?;
        (thread.is_off_cpu, thread.asleep_since) = (false, None);
        self.attention.saw_run(thread.pid, tid, ran, time);
        self.shared.running_ns.fetch_add(ran, SeqCst);
        Some(thread)
    }

    /// Interrupts a thread if it runs, and says so.
    fn look_at(&mut self, tid: i32, tick: Tick, time: u64) -> bool {
        let samples = self.sampling.is_some();
        let Some(thread) = self.read_schedule(tid, time) else { return false };
        let Some(look) = thread.look() else { return false };
        if !look.is_runnable {
            (thread.is_off_cpu, thread.asleep_since) = (true, Some(now()));
        }
        let is_free = thread.interrupt.is_none() && !thread.replayer.is_active();
        let is_wanted = samples && look.is_runnable && is_free && thread.tally.is_some();
        if is_wanted && Tracee(tid).interrupt() {
            thread.interrupt = Some(Interrupt { tick, schedule: thread.schedule });
        }
        if let (true, Some(sampling)) = (look.was_renamed, &mut self.sampling) {
            sampling.named(&self.threads[&tid], false);
        }
        is_wanted
    }
}
