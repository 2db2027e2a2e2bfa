//! Serving a stop: taking its sample, and letting the thread go on as if nothing had happened.

use super::Tracer;
use crate::capture::ptrace::thread::{Found, Interrupt, Thread};
use crate::sys::trace::{Stopped, Tracee, UserRegisters};
use crate::sys::{TaskStatus, now};

/// After so many intervals without a fair sample, one of a preempted thread is better than none.
const PATIENCE_FOR_SAMPLE: u64 = 8;

impl Tracer {
    /// False if it is a dead child of this process, which its owner has yet to collect.
    pub(super) fn serve(&mut self, tracee: Tracee, stopped: Stopped) -> bool {
        let began = now();
        match stopped {
            Stopped::Dead => return self.bury(tracee),
            Stopped::Executed => self.executed(tracee),
            _ => self.adopt(tracee.0, None),
        }
        let signal = if let Stopped::Signal(signal) = stopped { signal } else { 0 };
        let Some(thread) = self.threads.get_mut(&tracee.0) else {
            tracee.detach(signal);
            return true;
        };
        // Any stop uses up the request.
        let interrupt = thread.interrupt.take();
        let mut to_sample = None;
        match stopped {
            Stopped::Exiting => {
                thread.count_stop(0);
                self.totals.stops += 1;
                self.remove(tracee.0, false);
                tracee.detach(0);
                return true;
            }
            Stopped::Spawned => {
                tracee.message().into_iter().for_each(|child| self.adopt(child, Some(tracee.0)));
            }
            Stopped::AtSystemCall => {
                let ended = thread.replayer.step(tracee, began);
                self.read_schedule(tracee.0, began);
                to_sample = ended
                    .filter(|_| self.threads[&tracee.0].unsampled_ns() >= self.pace.interval());
            }
            Stopped::Paused | Stopped::Signal(_) | Stopped::WithItsProcess => {
                to_sample = self.hide_stop(tracee, stopped, interrupt, began);
            }
            Stopped::Executed | Stopped::Dead => {}
        }
        self.sample_and_resume(tracee, stopped, to_sample, began);
        true
    }

    /// Mends the call that a stop has cut short. Returns the registers, if they make a sample.
    fn hide_stop(
        &mut self,
        tracee: Tracee,
        stopped: Stopped,
        interrupt: Option<Interrupt>,
        time: u64,
    ) -> Option<UserRegisters> {
        // This waits until the thread has left its CPU, after which its schedule is exact.
        let registers = UserRegisters::read(tracee)?;
        let thread = self.threads.get(&tracee.0)?;
        let turns_before = thread.schedule.turns;
        let asleep_since = thread.asleep_since;
        self.read_schedule(tracee.0, time);
        let Thread { replayer, schedule, is_off_cpu, .. } = self.threads.get_mut(&tracee.0)?;
        *is_off_cpu = true;
        replayer.saw(&registers);
        let call = registers.system_call(tracee);
        if replayer.is_active() || call.is_some_and(|call| replayer.may_be_cut(&registers, call)) {
            let goes_unnoticed = match stopped {
                Stopped::WithItsProcess => false,
                Stopped::Signal(signal) => {
                    TaskStatus::read(tracee.0).is_ok_and(|status| status.ignores(signal))
                }
                _ => true,
            };
            let since = asleep_since.filter(|_| schedule.turns == turns_before + 1);
            match call {
                _ if !goes_unnoticed => replayer.reveal(tracee, &registers),
                Some(call) => replayer.hide(tracee, &registers, call, since.unwrap_or(time)),
                None => {}
            }
        }
        let found = interrupt?.found(*schedule, call, time);
        let thread = self.threads.get_mut(&tracee.0)?;
        let is_overdue = thread.unsampled_ns() > PATIENCE_FOR_SAMPLE * self.pace.interval();
        if found == Found::Preempted {
            self.placement.avoid(thread.cpu, time);
        }
        if found == Found::Waking || found == Found::Preempted && !is_overdue {
            return None;
        }
        if self.sampling.as_ref()?.leaves_out_kernel() && call.is_some() {
            thread.take_weight(0);
            return None;
        }
        if found == Found::Preempted {
            self.totals.skewed_ns += thread.unsampled_ns();
        }
        Some(registers)
    }

    fn sample_and_resume(
        &mut self,
        tracee: Tracee,
        stopped: Stopped,
        to_sample: Option<UserRegisters>,
        began: u64,
    ) {
        let Some(thread) = self.threads.get_mut(&tracee.0) else { return };
        let weight = to_sample.map_or(0, |_| thread.take_weight(self.pace.interval()));
        let sampling = self.sampling.as_mut().zip(to_sample).filter(|_| weight > 0);
        let snapshot = sampling.map(|(sampling, registers)| sampling.read(thread, registers));
        if self.is_leaving {
            thread.replayer.abandon(tracee);
        }
        let signal = if let Stopped::Signal(signal) = stopped { signal } else { 0 };
        let held_ns = now() - began;
        if stopped == Stopped::WithItsProcess {
            tracee.listen();
        } else if thread.replayer.is_active() {
            self.replaying.insert(tracee.0);
            tracee.resume_until_system_call(signal);
        } else {
            tracee.resume(signal);
        }
        thread.count_stop(held_ns);
        self.totals.stops += 1;
        self.totals.held_ns += held_ns;
        if let Some((sampling, snapshot)) = self.sampling.as_mut().zip(snapshot) {
            sampling.send(snapshot, weight);
            self.totals.samples += 1;
            self.totals.sampled_ns += weight;
        }
    }
}
