//! A hardware watchpoint on the word that holds a frame's return address.
//!
//! Each new call in that place writes the word. While none has, the frame keeps its callers, however
//! long ago they were read.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::event::{Attr, AttrFlags, EventType};
use crate::sys::{PerfEvent, Watched, now};

const ON_WRITE: u32 = 2;
/// Reading the count interrupts the thread, so it is done no more often.
const BETWEEN_CHECKS: u64 = 2_000_000;

/// A stretch of time in which the word at `slot` was not written.
#[derive(Clone, Copy, Debug)]
pub(super) struct Quiet {
    pub slot: u64,
    pub since: u64,
    pub until: u64,
}

pub(super) struct Guard {
    /// Closed at the first write, since each one costs the thread an exception.
    watchpoint: Option<PerfEvent>,
    quiet: Quiet,
}

impl Guard {
    /// It guards nothing where watchpoints are refused, or all are in use.
    pub fn set(tid: i32, slot: u64) -> Self {
        let watchpoint = watchpoints_work().then(|| open(tid, slot)).flatten();
        let since = now();
        Self { watchpoint, quiet: Quiet { slot, since, until: since } }
    }

    pub fn quiet(&self) -> Quiet {
        self.quiet
    }

    pub fn is_set(&self) -> bool {
        self.watchpoint.is_some()
    }

    /// What it has seen so far stays.
    pub fn lift(&mut self) {
        self.watchpoint = None;
    }

    pub fn check(&mut self) {
        let time = now();
        if time >= self.quiet.until + BETWEEN_CHECKS {
            match self.watchpoint.as_ref().and_then(writes) {
                Some(0) => self.quiet.until = time,
                _ => self.lift(),
            }
        }
    }
}

fn open(tid: i32, address: u64) -> Option<PerfEvent> {
    let attr = Attr {
        kind: EventType::BREAKPOINT,
        bp_type: ON_WRITE,
        config1: address,
        config2: 4,
        flags: AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_HV,
        ..Attr::default()
    };
    PerfEvent::open(&attr.to_bytes(), &Watched::Thread(tid), None, None).ok()
}

fn writes(watchpoint: &PerfEvent) -> Option<u64> {
    watchpoint.read(&mut [0]).ok()?.first().copied()
}

/// An emulator may accept a watchpoint and never raise it.
fn watchpoints_work() -> bool {
    static WORK: OnceLock<bool> = OnceLock::new();
    *WORK.get_or_init(|| {
        let word = AtomicU64::new(0);
        let watchpoint = open(0, word.as_ptr().expose_provenance() as u64);
        word.store(1, SeqCst);
        watchpoint.as_ref().and_then(writes).is_some_and(|count| count > 0)
    })
}
