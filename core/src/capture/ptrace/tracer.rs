//! The tracer's loop: it looks for running threads and interrupts them, and serves every stop.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use hashbrown::{HashMap, HashSet};
use nix::unistd::getpid;
use tracing::info_span;

use super::attach::{Quarry, withheld_privileges};
use super::attention::Attention;
use super::handle::Shared;
use super::pace::{Pace, Tick};
use super::placement::Placement;
use super::sampling::Sampling;
use super::thread::{Found, Interrupt, Thread};
use super::{ThreadAccount, TracerTotals};
use crate::capture::pipeline::{GivenUp, waiting};
use crate::sys::trace::{Follow, Stopped, Ticker, Tracee, UserRegisters, next_stop};
use crate::sys::{TaskStatus, favour_this_thread, now};

/// How long an interrupted thread gets to stop, once the tracer is to leave.
const PATIENCE_AT_END: u64 = 1_000_000_000;
/// After so many intervals without a fair sample, one of a preempted thread is better than none.
const PATIENCE_FOR_SAMPLE: u64 = 8;
/// Waiting for any thread makes the kernel go through them all, which with more is worth avoiding.
const MANY_THREADS: usize = 64;

/// What the tracer leaves behind.
#[derive(Default)]
pub(in crate::capture) struct Traced {
    pub end: u64,
    /// Those that went into no recording.
    pub accounts: Vec<ThreadAccount>,
    pub given_up: GivenUp,
    pub warnings: Vec<String>,
}

pub(super) struct Tracer {
    shared: Arc<Shared>,
    follow: Follow,
    /// `None` if threads are followed only for their accounts.
    sampling: Option<Sampling>,
    pace: Pace,
    placement: Placement,
    threads: HashMap<i32, Thread>,
    attention: Attention,
    /// The threads whose system call is being made again.
    replaying: HashSet<i32>,
    /// The only thread that the last look interrupted, until it has been waited for.
    expected: Option<Tracee>,
    awaits_exec: bool,
    is_enabled: bool,
    is_leaving: bool,
    accounts: Vec<ThreadAccount>,
    totals: TracerTotals,
    warnings: BTreeSet<String>,
}

impl Tracer {
    pub fn new(
        shared: Arc<Shared>,
        ticker: Ticker,
        quarry: &Quarry,
        sampling: Option<Sampling>,
    ) -> Self {
        Self {
            shared,
            follow: quarry.follow,
            pace: Pace::new(ticker, sampling.as_ref().map(Sampling::period), now()),
            sampling,
            placement: Placement::new(),
            threads: HashMap::new(),
            attention: Attention::default(),
            replaying: HashSet::new(),
            expected: None,
            awaits_exec: quarry.is_launched,
            is_enabled: false,
            is_leaving: false,
            accounts: Vec::new(),
            totals: TracerTotals::default(),
            warnings: BTreeSet::new(),
        }
    }

    /// Runs until it is told to end. The kernel lets the tracees go when this thread ends, which
    /// unlike detaching needs no stop.
    pub fn run(mut self, seized: &[i32]) -> Traced {
        favour_this_thread();
        for &tid in seized {
            self.add(TaskStatus::read(tid).ok().and_then(|status| status.get("Tgid")), tid);
        }
        let mut with_dead = true;
        while !self.shared.must_end.load(SeqCst) {
            let stop = waiting(|| next_stop(self.expected.take(), with_dead));
            let _phase = info_span!("record.sample").entered();
            self.enable_if_told();
            with_dead =
                stop.is_none_or(|(tracee, stopped)| self.serve(tracee, stopped) && with_dead);
            self.do_what_is_due(stop.is_none());
        }
        info_span!("record.sample").in_scope(|| self.leave())
    }

    fn enable_if_told(&mut self) {
        if !self.is_enabled && !self.awaits_exec && self.shared.is_enabled.load(SeqCst) {
            self.is_enabled = true;
            let time = now();
            self.threads.values_mut().for_each(|thread| thread.begin_tally(time));
        }
    }

    fn do_what_is_due(&mut self, was_woken_by_timer: bool) {
        let time = now();
        self.replaying.retain(|tid| {
            let Some(thread) = self.threads.get(tid) else { return false };
            // A wait that has run out is ended at its stop.
            thread.replayer.is_active()
                && (!thread.replayer.is_overdue(time) || Tracee(*tid).interrupt())
        });
        let Some(tick) = self.pace.take_tick(time, was_woken_by_timer) else { return };
        self.placement.relax(time);
        let checks_sleepers = self.attention.read_clocks(time);
        let mut interrupted = self.attention.watched(time);
        interrupted.retain(|tid| self.look_at(*tid, tick, time));
        if let (&[tid], true) = (&interrupted[..], self.threads.len() > MANY_THREADS) {
            self.expected = Some(Tracee(tid));
        }
        let suspects = if checks_sleepers { self.attention.suspects() } else { Vec::new() };
        if !suspects.is_empty() {
            let began = now();
            suspects.into_iter().for_each(|tid| _ = self.read_schedule(tid, time));
            self.attention.searched(now() - began);
        }
        if let Some(sampling) = &mut self.sampling {
            sampling.keep_up(&mut self.accounts, time);
        }
    }

    /// The thread, if it may have run since its schedule was last read.
    fn read_schedule(&mut self, tid: i32, time: u64) -> Option<&mut Thread> {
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

    /// False if it is a dead child of this process, which its owner has yet to collect.
    fn serve(&mut self, tracee: Tracee, stopped: Stopped) -> bool {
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
        let (turns_before, asleep_since) = (thread.schedule.turns, thread.asleep_since);
        self.read_schedule(tracee.0, time);
        let Thread { replayer, schedule, is_off_cpu, .. } = self.threads.get_mut(&tracee.0)?;
        *is_off_cpu = true;
        replayer.saw(&registers);
        let call = registers.system_call(tracee);
        if replayer.is_active() || call.is_some_and(|call| replayer.may_be_cut(&registers, call)) {
            let goes_unnoticed = match stopped {
                Stopped::Signal(libc::SIGPIPE | libc::SIGXFSZ) | Stopped::WithItsProcess => false,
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

    fn add(&mut self, pid: Option<i32>, tid: i32) -> Option<&mut Thread> {
        match Thread::open(pid?, tid) {
            Ok(thread) => {
                self.attention.add(thread.pid, tid, now());
                Some(self.threads.entry(tid).insert(thread).into_mut())
            }
            Err(error) => {
                if error.raw_os_error() == Some(libc::EMFILE) {
                    let text = "some threads were left out, because each needs two open files; \
                                raise `ulimit -Hn`";
                    self.warnings.insert(text.into());
                }
                None
            }
        }
    }

    /// Takes in a thread that is new. Its own first stop and its maker's come in either order.
    fn adopt(&mut self, tid: i32, maker: Option<i32>) {
        if self.threads.contains_key(&tid) {
            return;
        }
        let Ok(status) = TaskStatus::read(tid) else { return };
        let Some(pid) = status.get::<i32>("Tgid") else { return };
        // A brief one may have come and gone before its maker's stop.
        let is_ours = status.get("TracerPid") == Some(nix::unistd::gettid().as_raw());
        if !is_ours || pid == tid && self.follow != Follow::ThreadsAndChildren {
            return;
        }
        let parent = match maker.and_then(|maker| self.threads.get(&maker)) {
            Some(maker) => (maker.pid, maker.tid),
            None if pid != tid => (pid, pid),
            None => status.get("PPid").map_or((0, 0), |parent| (parent, parent)),
        };
        let is_enabled = self.is_enabled;
        let Some(thread) = self.add(Some(pid), tid) else { return };
        if is_enabled {
            thread.begin_tally_at_birth(now());
        }
        if let Some(sampling) = &mut self.sampling {
            sampling.started(&self.threads[&tid], parent.0, parent.1);
            if maker.is_none() {
                sampling.named(&self.threads[&tid], false);
            }
        }
    }

    fn executed(&mut self, tracee: Tracee) {
        let pid = tracee.0;
        // Any thread that calls exec takes over the number of its process, whose others are gone.
        if let Some(former) = tracee.message().filter(|former| *former != pid) {
            self.remove(pid, true);
            self.remove(former, true);
            let is_enabled = self.is_enabled;
            self.add(Some(pid), pid).filter(|_| is_enabled).map(|thread| thread.begin_tally(now()));
        }
        self.awaits_exec = false;
        self.enable_if_told();
        self.warnings.extend(withheld_privileges(pid));
        let Some(thread) = self.threads.get_mut(&pid) else { return };
        thread.look();
        self.sampling.iter_mut().for_each(|sampling| sampling.named(thread, true));
    }

    fn bury(&mut self, tracee: Tracee) -> bool {
        self.remove(tracee.0, false);
        let is_own_child = TaskStatus::read(tracee.0).is_ok_and(|status| {
            (status.get("Tgid"), status.get("PPid")) == (Some(tracee.0), Some(getpid().as_raw()))
        });
        if !is_own_child {
            tracee.reap();
        }
        !is_own_child
    }

    /// `is_gone` if its number is already another's.
    fn remove(&mut self, tid: i32, is_gone: bool) {
        if !is_gone {
            self.read_schedule(tid, now());
        }
        let Some(mut thread) = self.threads.remove(&tid) else { return };
        let was_last = self.attention.remove(thread.pid, tid);
        self.close_account(&mut thread, is_gone);
        self.sampling.iter_mut().for_each(|sampling| sampling.ended(&thread, was_last));
        self.shared.all_ended.store(self.threads.is_empty(), SeqCst);
    }

    fn close_account(&mut self, thread: &mut Thread, is_gone: bool) {
        if !is_gone && thread.look().is_some_and(|look| look.was_renamed) {
            self.sampling.iter_mut().for_each(|sampling| sampling.named(thread, false));
        }
        if let Some(account) = thread.account(now(), is_gone) {
            self.totals.running_ns += account.usage.running_ns;
            self.accounts.push(account);
        }
    }

    /// Sees interrupted calls through, since nobody would mend them afterwards.
    fn leave(mut self) -> Traced {
        self.is_leaving = true;
        let deadline = now() + PATIENCE_AT_END;
        let is_busy = |thread: &Thread| thread.interrupt.is_some() || thread.replayer.is_active();
        while now() < deadline
            && let Some(busy) = self.threads.values().find(|thread| is_busy(thread))
        {
            let tracee = Tracee(busy.tid);
            if busy.interrupt.is_none() {
                tracee.interrupt();
            }
            next_stop(Some(tracee), true).inspect(|(_, stopped)| _ = self.serve(tracee, *stopped));
        }
        for mut thread in std::mem::take(&mut self.threads).into_values() {
            self.close_account(&mut thread, false);
        }
        let end = now();
        let mut given_up = GivenUp::default();
        if let Some(mut sampling) = self.sampling.take() {
            self.warnings.extend(sampling.closed_process.take().map(|name| {
                format!(
                    "{name} is not dumpable, so its stacks and mappings could not be read; run \
                     selfprof as root"
                )
            }));
            if !sampling.leaves_out_kernel() {
                self.warnings.extend(self.pace.warnings(&self.totals));
            }
            given_up = sampling.finish(&mut self.accounts, &self.totals);
        }
        Traced {
            end,
            accounts: self.accounts,
            given_up,
            warnings: self.warnings.into_iter().collect(),
        }
    }
}
