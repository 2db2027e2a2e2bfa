//! What the tracer knows of one thread.

use std::io;

use super::ThreadAccount;
use super::pace::Tick;
use super::replay::Replayer;
use crate::sys::trace::SystemCall;
use crate::sys::{KeptFile, SchedStat, TaskStat, Usage};

/// A request to stop that is on its way.
#[derive(Clone, Copy)]
pub(super) struct Interrupt {
    pub tick: Tick,
    /// The thread's schedule at that look.
    pub schedule: SchedStat,
}

/// Where an interrupt found its thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Found {
    /// Where it ran when the look was due.
    Running,
    /// Where the scheduler chose to switch, which favours some system calls.
    Preempted,
    /// Where it had slept.
    Waking,
}

impl Interrupt {
    pub fn found(&self, present: SchedStat, call: Option<SystemCall>, now: u64) -> Found {
        let queued = present.queued_ns.saturating_sub(self.schedule.queued_ns);
        if present.turns == self.schedule.turns {
            Found::Running
        } else if call.is_some_and(SystemCall::is_wait) {
            Found::Waking
        } else if self.tick.is_prompt && queued <= now - self.tick.due {
            Found::Running
        } else {
            Found::Preempted
        }
    }
}

pub(super) struct Thread {
    pub pid: i32,
    pub tid: i32,
    pub name: Vec<u8>,
    pub cpu: Option<u32>,
    schedule_file: KeptFile,
    stat_file: KeptFile,
    /// As last seen.
    pub schedule: SchedStat,
    /// Whether it was off its CPU then, so that it still is while that has not changed.
    pub is_off_cpu: bool,
    /// When it was first seen in the sleep that it was last seen in.
    pub asleep_since: Option<u64>,
    pub interrupt: Option<Interrupt>,
    pub replayer: Replayer,
    /// `None` before sampling begins, and before a launched command's exec.
    pub tally: Option<Tally>,
}

/// A thread's figures since sampling began.
#[derive(Default)]
pub(super) struct Tally {
    start: u64,
    /// What it had used by then, and its stops since, which the kernel counts as switches.
    not_its_own: Usage,
    held_ns: u64,
    began_blocked: bool,
    /// The running time that came before, or that samples stand for.
    settled_ns: u64,
    /// Whether it began while sampling, and has no sample yet.
    is_new: bool,
}

/// What a look at a thread found.
pub(super) struct Look {
    pub is_runnable: bool,
    pub was_renamed: bool,
}

impl Thread {
    pub fn open(pid: i32, tid: i32) -> io::Result<Self> {
        let schedule_file = KeptFile::open(tid, "schedstat")?;
        let mut thread = Self {
            pid,
            tid,
            name: Vec::new(),
            cpu: None,
            schedule: schedule_file.read(SchedStat::parse).unwrap_or_default(),
            schedule_file,
            stat_file: KeptFile::open(tid, "stat")?,
            is_off_cpu: false,
            asleep_since: None,
            interrupt: None,
            replayer: Replayer::default(),
            tally: None,
        };
        thread.look();
        Ok(thread)
    }

    /// How long it has run since this was last called. `None` if it has not had a CPU since.
    pub fn read_schedule(&mut self) -> Option<u64> {
        let present = self.schedule_file.read(SchedStat::parse)?;
        let last = std::mem::replace(&mut self.schedule, present);
        let has_moved = (present.turns, present.running_ns) != (last.turns, last.running_ns);
        (has_moved || !self.is_off_cpu).then(|| present.running_ns.saturating_sub(last.running_ns))
    }

    pub fn is_runnable(&self) -> bool {
        self.stat_file.read(|text| Some(TaskStat::parse(text)?.is_runnable())) == Some(true)
    }

    /// Reads its state, its name and its CPU.
    pub fn look(&mut self) -> Option<Look> {
        self.stat_file.read(|text| {
            let stat = TaskStat::parse(text)?;
            let was_renamed = stat.name != self.name;
            if was_renamed {
                self.name = stat.name.into();
            }
            self.cpu = stat.cpu();
            Some(Look { is_runnable: stat.is_runnable(), was_renamed })
        })
    }

    /// Counts from now on.
    pub fn begin_tally(&mut self, now: u64) {
        self.tally = Usage::read(self.tid).map(|usage| Tally {
            start: now,
            began_blocked: self.stat_file.read(|text| Some(TaskStat::parse(text)?.is_blocked()))
                == Some(true),
            not_its_own: usage,
            settled_ns: usage.running_ns,
            ..Tally::default()
        });
    }

    /// Counts its whole life.
    pub fn begin_tally_at_birth(&mut self, now: u64) {
        let start = now.saturating_sub(self.schedule.running_ns + self.schedule.queued_ns);
        self.tally = Some(Tally { start, is_new: true, ..Tally::default() });
    }

    pub fn count_stop(&mut self, held_ns: u64) {
        if let Some(tally) = &mut self.tally {
            tally.not_its_own.voluntary_switches += 1;
            tally.held_ns += held_ns;
        }
    }

    /// The running time that no sample stands for yet.
    pub fn unsampled_ns(&self) -> u64 {
        let settled = self.tally.as_ref().map_or(u64::MAX, |tally| tally.settled_ns);
        self.schedule.running_ns.saturating_sub(settled)
    }

    /// The weight of a sample taken now, when looks are `interval` apart. A thread's first stands
    /// for a whole interval: that makes up for the time after its last, and for threads too brief
    /// to be seen.
    pub fn take_weight(&mut self, interval: u64) -> u64 {
        let unsampled = self.unsampled_ns();
        let Some(tally) = self.tally.as_mut().filter(|_| unsampled > 0) else { return 0 };
        tally.settled_ns += unsampled;
        if std::mem::take(&mut tally.is_new) { unsampled.max(interval) } else { unsampled }
    }

    /// Its account up to `end`. Of a thread that is gone, only its last schedule is known.
    pub fn account(&self, end: u64, is_gone: bool) -> Option<ThreadAccount> {
        let tally = self.tally.as_ref()?;
        let SchedStat { running_ns, queued_ns, .. } = self.schedule;
        let last_seen = Usage { running_ns, queued_ns, ..Usage::default() };
        let usage = if is_gone { None } else { Usage::read(self.tid) };
        Some(ThreadAccount {
            pid: self.pid,
            tid: self.tid,
            comm: String::from_utf8_lossy(&self.name).into_owned(),
            start: tally.start,
            end,
            usage: usage.unwrap_or(last_seen).since(tally.not_its_own),
            began_blocked: tally.began_blocked,
            held_ns: tally.held_ns,
        })
    }
}
