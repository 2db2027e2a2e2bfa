//! What the looker knows of one thread.

use std::io;

use super::call::Call;
use super::stopwatch::{Reading, Stopwatch};
use crate::sys::{KeptFile, SchedStat, TaskStat};

pub(super) struct Thread {
    pub pid: i32,
    pub tid: i32,
    schedule_file: KeptFile,
    call_file: KeptFile,
    /// Opened when it is first needed.
    stat_file: Option<KeptFile>,
    /// As it was at the time of the last look.
    pub schedule: SchedStat,
    pub looked_at: u64,
    /// When the wait that it is in was found.
    pub blocked_since: Option<u64>,
    /// Whether it was there when looking began, and has not been looked at.
    pub is_old: bool,
    pub stopwatch: Stopwatch,
}

/// From the file `stat`.
#[derive(Clone, Copy)]
pub(super) struct Condition {
    pub is_blocked: bool,
    pub is_uninterruptible: bool,
    pub has_run_exec: bool,
    /// Changes with an exec.
    pub program: [u64; 2],
}

impl Thread {
    pub fn open(pid: i32, tid: i32, now: u64) -> io::Result<Self> {
        let schedule_file = KeptFile::open(tid, "schedstat")?;
        let mut thread = Self {
            pid,
            tid,
            schedule: schedule_file.read(SchedStat::parse).ok_or(io::ErrorKind::NotFound)?,
            schedule_file,
            call_file: KeptFile::open(tid, "syscall")?,
            stat_file: None,
            looked_at: now,
            blocked_since: None,
            is_old: false,
            stopwatch: Stopwatch::default(),
        };
        thread.stopwatch = Stopwatch::new(thread.reading());
        Ok(thread)
    }

    /// That of the last look.
    pub fn reading(&self) -> Reading {
        Reading { time: self.looked_at, busy: self.schedule.running_ns + self.schedule.queued_ns }
    }

    /// `None` once it is gone.
    pub fn read_schedule(&self) -> Option<SchedStat> {
        self.schedule_file.read(SchedStat::parse)
    }

    /// The call that it is blocked in, if it is.
    pub fn read_call(&self) -> io::Result<Option<Call>> {
        let why = || std::fs::read(format!("/proc/{}/syscall", self.tid)).map(|_| None);
        self.call_file.read(Call::parse).map_or_else(why, Ok)
    }

    pub fn read_condition(&mut self) -> Option<Condition> {
        if self.stat_file.is_none() {
            self.stat_file = KeptFile::open(self.tid, "stat").ok();
        }
        self.stat_file.as_ref()?.read(|text| {
            let stat = TaskStat::parse(text)?;
            Some(Condition {
                is_blocked: stat.is_blocked(),
                is_uninterruptible: stat.is_uninterruptible(),
                has_run_exec: stat.has_run_exec(),
                program: stat.program()?,
            })
        })
    }
}
