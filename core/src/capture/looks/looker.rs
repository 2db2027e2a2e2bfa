//! The thread that looks.

use std::io::ErrorKind;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hashbrown::HashMap;

use super::Times;
use super::call::Call;
use super::new_threads::NewThreads;
use super::stopwatch::{Reading, Stopwatch};
use super::thread::Thread;
use crate::arch::{PERF_IP, PERF_NUMBERS, STACK_POINTER};
use crate::capture::pipeline::{GivenUp, Inlet, waiting};
use crate::capture::ptrace::{Attention, Mappings};
use crate::event::{CpuMode, Origin, Record, Registers, Sample, WaitDetail, Words, context};
use crate::sys::trace::Tracee;
use crate::sys::{favour_this_thread, now};

/// The mean time between looks. Without switch records, it bounds the error of a wait's length.
const INTERVAL: u64 = 1_000_000;
const INTERVAL_WHEN_TRACED: u64 = 500_000;
/// With more threads than this, one that has slept for long is looked at less often: forty times
/// in as long again, but at least once in this interval.
const CROWD: usize = 64;
const LOOKS_IN_AS_LONG: u64 = 40;
const LONGEST_INTERVAL: u64 = 6_000_000;
const BETWEEN_PASSES: u64 = 50_000_000;
const BETWEEN_PIECES: u64 = 250_000_000;
/// What a record has room for beside the registers and a path.
const LARGEST_COPY: usize = 58 << 10;
/// What the unwinder takes for a register that is not known.
const UNKNOWN: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub(super) struct Settings {
    /// The mask of the registers that samples have.
    pub registers: u64,
    pub stack_bytes: usize,
    /// Whether the kernel takes the stack of each wait that begins.
    pub kernel_samples: bool,
    /// Whether the sampler is ptrace, which tells neither of switches nor of all mappings.
    pub is_traced: bool,
    pub maps_data: bool,
    /// Whether waits are wanted before they end.
    pub is_live: bool,
}

#[derive(Default)]
pub(super) struct Looked {
    pub given_up: GivenUp,
    pub closed_process: Option<i32>,
}

pub(super) struct Looker {
    inlet: Inlet,
    settings: Settings,
    new_threads: NewThreads,
    threads: HashMap<i32, Thread>,
    attention: Attention,
    /// Until then no thread ran that is not being watched.
    quiet_until: u64,
    /// By process, with the program that they are of.
    mappings: HashMap<i32, ([u64; 2], Mappings)>,
    stack: Vec<u64>,
    closed_process: Option<i32>,
}

impl Looker {
    pub fn new(inlet: Inlet, new_threads: NewThreads, settings: Settings) -> Self {
        Self {
            inlet,
            settings,
            new_threads,
            threads: HashMap::new(),
            attention: Attention::missing_nothing(),
            quiet_until: 0,
            mappings: HashMap::new(),
            stack: vec![0; settings.stack_bytes.min(LARGEST_COPY) / 8],
            closed_process: None,
        }
    }

    pub fn run(mut self, times: &Times) -> Looked {
        favour_this_thread();
        let mut has_begun = false;
        let mut next_flush = 0;
        let mut next_pieces = 0;
        let end = loop {
            let (time, start) = (now(), times.start.load(Relaxed));
            if let end @ 1.. = times.end.load(Relaxed) {
                break end;
            }
            let span = tracing::info_span!("record.look", records = 0).entered();
            self.add_new_threads(time);
            let mut interval = self.interval();
            if start > 0 {
                if !std::mem::replace(&mut has_begun, true) {
                    self.begin(start);
                }
                let looks;
                (looks, interval) = self.look_around(time);
                span.record("records", looks);
            }
            if self.settings.is_live && time >= next_pieces {
                next_pieces = time + BETWEEN_PIECES;
                self.report_open_waits(time);
            }
            if time >= next_flush {
                next_flush = time + BETWEEN_PASSES;
                self.inlet.report_given_up(None);
                self.inlet.flush(time);
            }
            drop(span);
            // Even intervals would keep step with the program's timers.
            let pause = fastrand::u64(interval * 3 / 4..interval * 5 / 4);
            waiting(|| std::thread::sleep(Duration::from_nanos(pause)));
        };
        if has_begun && self.settings.is_traced {
            Vec::from_iter(self.threads.keys().copied())
                .into_iter()
                .for_each(|tid| self.check(tid));
            self.report_open_waits(end);
        }
        self.inlet.report_given_up(None);
        self.inlet.flush(now());
        Looked { given_up: self.inlet.given_up(), closed_process: self.closed_process }
    }

    fn interval(&self) -> u64 {
        if self.settings.is_traced { INTERVAL_WHEN_TRACED } else { INTERVAL }
    }

    fn add_new_threads(&mut self, time: u64) {
        for (pid, tid) in self.new_threads.find(time) {
            if self.threads.contains_key(&tid) {
                continue;
            }
            match Thread::open(pid, tid, time) {
                Ok(mut thread) => {
                    // It began after the last round.
                    thread.looked_at -= self.interval();
                    let birth = Reading { time: time - self.interval() / 2, busy: 0 };
                    thread.stopwatch = Stopwatch::new(birth);
                    self.attention.add(pid, tid, time);
                    self.new_threads.add_thread_of(pid);
                    self.threads.insert(tid, thread);
                }
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    self.closed_process = Some(pid);
                }
                Err(_) => {}
            }
        }
    }

    fn begin(&mut self, start: u64) {
        for thread in self.threads.values_mut() {
            (thread.looked_at, thread.is_old) = (start, true);
            thread.schedule = thread.read_schedule().unwrap_or(thread.schedule);
            thread.stopwatch = Stopwatch::new(thread.reading());
        }
        Vec::from_iter(self.threads.keys().copied()).into_iter().for_each(|tid| self.check(tid));
    }

    /// Returns how many threads it has checked, and how long the next round can wait.
    fn look_around(&mut self, time: u64) -> (usize, u64) {
        let is_crowded = self.threads.len() > CROWD;
        let usual = self.interval();
        let reads_clocks = (!is_crowded || time >= self.quiet_until + LONGEST_INTERVAL * 3 / 4)
            && self.attention.read_clocks(time);
        let (mut due, mut interval) = (self.attention.watched(time), LONGEST_INTERVAL);
        due.retain(|tid| {
            let Some(thread) = self.threads.get(tid) else { return false };
            let age = thread
                .blocked_since
                .filter(|_| is_crowded)
                .map_or(0, |since| time.saturating_sub(since));
            let own = (age / LOOKS_IN_AS_LONG).clamp(usual, LONGEST_INTERVAL);
            interval = interval.min(own);
            own == usual || reads_clocks || time >= thread.looked_at + own
        });
        due.iter().for_each(|tid| self.check(*tid));
        let suspects = if reads_clocks { self.attention.suspects() } else { Vec::new() };
        if !suspects.is_empty() {
            let began = now();
            for tid in &suspects {
                if let Some(thread) = self.threads.get_mut(tid) {
                    thread.looked_at = thread.looked_at.max(self.quiet_until);
                }
                self.check(*tid);
            }
            self.attention.searched(now() - began);
            interval = usual;
        }
        if reads_clocks {
            self.quiet_until = time;
        }
        (due.len() + suspects.len(), interval)
    }

    /// Ends the thread's wait if it has run, and looks for a new one.
    fn check(&mut self, tid: i32) {
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        let pid = thread.pid;
        let last = thread.reading();
        let schedule = thread.read_schedule();
        thread.looked_at = now();
        let has_run = schedule != Some(thread.schedule);
        if !has_run && thread.blocked_since.is_some() {
            return;
        }
        if let Some(schedule) = schedule.filter(|_| has_run) {
            let ran = schedule.running_ns.saturating_sub(thread.schedule.running_ns);
            self.attention.saw_run(pid, tid, ran, thread.looked_at);
            thread.schedule = schedule;
        }
        if let Some(since) = thread.blocked_since.take().filter(|_| self.settings.is_traced) {
            let (end, length, is_sampled) = thread.stopwatch.end(last, thread.reading());
            let detail = WaitDetail { is_sampled, ..WaitDetail::default() };
            send_length(&mut self.inlet, thread, end.max(since), length, detail);
        }
        let is_old = std::mem::take(&mut thread.is_old) && !has_run;
        match schedule.map(|_| thread.read_call()) {
            Some(Ok(Some(call))) => _ = self.look(tid, call, last.time, is_old),
            Some(Ok(None)) => {}
            Some(Err(error)) if error.kind() == ErrorKind::PermissionDenied => {
                // A thread that is ending has no memory, and then belongs to root.
                if thread.read_condition().is_some_and(|condition| condition.program != [0; 2]) {
                    self.closed_process = Some(pid);
                }
                self.forget(pid, tid);
            }
            None | Some(Err(_)) => self.forget(pid, tid),
        }
    }

    fn forget(&mut self, pid: i32, tid: i32) {
        self.threads.remove(&tid);
        self.new_threads.remove_thread_of(pid);
        if self.attention.remove(pid, tid) {
            self.mappings.remove(&pid);
        }
    }

    /// Takes a sample of a thread that is in `call`, and was not at the time `before`.
    fn look(&mut self, tid: i32, call: Call, before: u64, is_old: bool) -> Option<()> {
        let settings = self.settings;
        let interval = self.interval();
        let thread = self.threads.get_mut(&tid)?;
        let mut program = [0; 2];
        if settings.is_traced || self.new_threads.launched == Some(tid) {
            let condition = thread.read_condition().filter(|condition| condition.is_blocked)?;
            if self.new_threads.launched == Some(tid) {
                self.new_threads.launched.take_if(|_| condition.has_run_exec)?;
            }
            program = condition.program;
        }
        let (kind, path) = call.object(tid, || {
            thread.read_condition().is_some_and(|condition| condition.is_uninterruptible)
        });
        let wants_stack = is_old || !settings.kernel_samples;
        let copied = match wants_stack && !self.stack.is_empty() {
            true => Tracee(tid).read(call.sp, bytemuck::cast_slice_mut(&mut self.stack)).len() / 8,
            false => 0,
        };
        let time = now();
        // All was read of one wait if the thread has had no turn since.
        thread.read_schedule().filter(|schedule| *schedule == thread.schedule)?;
        (thread.blocked_since, thread.looked_at) = (Some(time), time);
        match is_old {
            true => thread.stopwatch.begin_at(before),
            false => thread.stopwatch.begin(before, thread.reading(), interval),
        }
        let origin = Origin { pid: thread.pid, tid, time, ..Origin::default() };
        if settings.is_traced {
            self.report_mappings(origin, program, call.ip, copied);
        }
        let value_of = |number| match number {
            PERF_IP => call.ip,
            _ if number == PERF_NUMBERS[usize::from(STACK_POINTER)] => call.sp,
            _ => UNKNOWN,
        };
        let (mask, abi) = (settings.registers, if call.is_64_bit() { 2 } else { 1 });
        let numbers = (0..u64::BITS).filter(|number| mask >> number & 1 != 0);
        let values: Vec<_> = numbers.map(value_of).collect();
        let (argument, path, is_join) = (call.arguments[0], &path[..], call.is_join(origin.pid));
        let detail =
            WaitDetail { kind, argument, path, is_join, is_open: is_old, is_sampled: false };
        let chain = [context::USER, call.ip];
        let raw = detail.to_bytes();
        let sample = Sample {
            origin,
            mode: CpuMode::User,
            ip: call.ip,
            period: time.saturating_sub(before),
            chain: Words::of(&chain),
            raw: &raw,
            user_registers: Some(Registers { abi, mask, values: Words::of(&values) }),
            stack: bytemuck::cast_slice(&self.stack[..copied]),
            ..Sample::default()
        };
        self.inlet.take_sample(0, sample);
        Some(())
    }

    /// The tracer reads them only for threads that run.
    fn report_mappings(&mut self, origin: Origin, program: [u64; 2], ip: u64, words: usize) {
        let (known_program, mappings) = self.mappings.entry(origin.pid).or_default();
        if std::mem::replace(known_program, program) != program {
            *mappings = Mappings::default();
        }
        let tracee = Tracee(origin.tid);
        let addresses = self.stack[..words].iter().copied();
        if !mappings.hold_for(tracee, ip, addresses, origin.time) {
            mappings.read(origin.pid, tracee, self.settings.maps_data, origin.time, |mmap| {
                self.inlet.take_record(origin, &Record::Mmap(mmap));
            });
        }
    }

    fn report_open_waits(&mut self, time: u64) {
        for thread in self.threads.values_mut().filter(|_| self.settings.is_traced) {
            if let Some(since) = thread.blocked_since {
                let length = thread.stopwatch.piece(time);
                let detail = WaitDetail { is_open: true, ..WaitDetail::default() };
                send_length(&mut self.inlet, thread, time.max(since), length, detail);
            }
        }
    }
}

/// A sample without an address tells the pipeline the length of the thread's last wait.
fn send_length(inlet: &mut Inlet, thread: &Thread, end: u64, length: u64, detail: WaitDetail) {
    let origin = Origin { pid: thread.pid, tid: thread.tid, time: end, ..Origin::default() };
    let raw = &detail.to_bytes();
    inlet.take_sample(0, Sample { origin, period: length, raw, ..Sample::default() });
}
