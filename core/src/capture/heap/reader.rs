//! The thread that takes the library's messages to the pipeline.
//!
//! It gives up nothing. While the pipeline is behind, it leaves messages where they are, and the
//! workload waits for room for as long as the heartbeat goes on.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use hashbrown::HashMap;
use tracing::info_span;

use super::memory::Memory;
use super::monitor::ProcessMonitor;
use super::protocol::{Body, Field};
use super::rings::Rings;
use super::translate::{Outlet, Translator};
use crate::address::RuntimeAddress;
use crate::binary::{Binaries, ModuleKey, ModuleKind};
use crate::capture::pipeline::{Inlet, waiting};
use crate::capture::source::SourceTotals;
use crate::event::{BuildId, HeapEvent, Inode, Mmap, Origin, Record, Sample};
use crate::sys::now;

const BETWEEN_ROUNDS: Duration = Duration::from_millis(25);
const WAIT_FOR_ROOM: Duration = Duration::from_millis(1);
const MESSAGES_PER_PASS: u64 = 256;
/// A small queue may be full of records that wait for later ones. They are let go after so long.
const LONGEST_HOLD: u64 = 100_000_000;
/// A pipeline that makes no room for so long is stuck, and the workload must go on without it.
const LONGEST_WAIT: u64 = 5_000_000_000;
const MOST_BUILD_IDS: usize = 1 << 16;

/// Asks for the CPU time of the workload's processes, which is `None` once all have ended.
pub(super) type Question = Sender<Option<u64>>;

pub(super) struct Reader {
    memory: Arc<Memory>,
    rings: Rings,
    translator: Translator,
    monitor: ProcessMonitor,
    out: ToPipeline,
    heartbeat: u64,
    last_look: u64,
    /// The messages that the library gave up, as far as the recording has been told.
    dropped: u64,
}

struct ToPipeline {
    inlet: Inlet,
    binaries: Arc<Binaries>,
    build_ids: HashMap<Inode, Option<BuildId>>,
}

impl Reader {
    pub fn new(
        memory: Arc<Memory>,
        translator: Translator,
        monitor: ProcessMonitor,
        inlet: Inlet,
        binaries: Arc<Binaries>,
    ) -> Self {
        // A writer takes a heartbeat of zero for one at which another has lost patience.
        memory.set(Field::Heartbeat, 1);
        let out = ToPipeline { inlet, binaries, build_ids: HashMap::new() };
        let rings = Rings::new(memory.clone(), now());
        Self { memory, rings, translator, monitor, out, heartbeat: 1, last_look: 0, dropped: 0 }
    }

    /// Runs until nothing can ask it any more.
    pub fn run(mut self, asked: &Receiver<Question>) -> SourceTotals {
        let mut pause = BETWEEN_ROUNDS;
        loop {
            let woken = waiting(|| asked.recv_timeout(pause));
            let span = info_span!("record.heap", records = tracing::field::Empty).entered();
            // A child that has not reported yet has the memory; one that has lost it in an exec has
            // reported before.
            let is_in_use = woken.is_ok() && self.memory.is_in_use();
            let messages = self.take_turn();
            span.record("records", messages);
            pause = if messages > MESSAGES_PER_PASS { WAIT_FOR_ROOM } else { BETWEEN_ROUNDS };
            match woken {
                Ok(question) => _ = question.send(self.monitor.worked().or(is_in_use.then_some(0))),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        // Processes that were new in the last turn may have ended too.
        for (pid, seen_alive) in self.monitor.take_ended() {
            self.translator.end(pid, seen_alive, &mut self.out);
        }
        self.out.inlet.flush(now());
        let mut warnings = self.monitor.warnings();
        warnings.extend((self.dropped > 0).then(|| {
            format!(
                "the recorder stood still, so the program went on and left out {} allocations or \
                 frees: totals are too low, and some leaks may be none; write to a faster place",
                self.dropped
            )
        }));
        warnings.extend((self.rings.damaged > 0).then(|| {
            "the program wrote over the memory that it shares with the recorder, so allocations \
             are missing; look for a stray write with a sanitizer or valgrind"
                .into()
        }));
        SourceTotals { given_up: self.out.inlet.given_up(), warnings, ..SourceTotals::default() }
    }

    /// Returns the number of messages.
    fn take_turn(&mut self) -> u64 {
        // An end is noticed first and told last, so that it follows its process's messages.
        let look = now();
        let ended = self.monitor.take_ended();
        let messages = self.read_round();
        for (pid, seen_alive) in ended {
            self.translator.end(pid, seen_alive, &mut self.out);
        }
        if self.monitor.is_due() {
            for pid in self.monitor.visit_all(|pid| self.translator.allocated_by(pid)) {
                self.translator.replace(pid, look, &mut self.out);
            }
            // Live views and saved windows cannot wait for the warnings at the end.
            for text in self.monitor.take_new_warnings() {
                self.out.inlet.warn(&text);
            }
            self.rings.reclaim();
        }
        self.report_losses();
        // The next turn may date an end back to this one's start, or to a message before that.
        self.out.inlet.flush(std::mem::replace(&mut self.last_look, look));
        messages
    }

    fn read_round(&mut self) -> u64 {
        self.rings.begin_round(now());
        let mut count = 0;
        while let Some(message) = self.rings.next_message() {
            self.translator.take(&message, &mut self.out);
            match message.body {
                Body::Started { is_exec, program, name, .. } => {
                    self.out.inlet.note_arguments(message.pid, message.time);
                    self.monitor.add(message.pid, is_exec, program, name);
                }
                Body::HasOwnMalloc => self.monitor.has_own_malloc(message.pid),
                _ => {}
            }
            let time = message.time;
            count += 1;
            if count % MESSAGES_PER_PASS == 0 || self.out.inlet.is_crowded() {
                self.wait_for_room(time);
            }
            self.beat();
        }
        count
    }

    /// All messages up to `time` have been taken.
    fn wait_for_room(&mut self, time: u64) {
        let (began, mut waited) = (now(), 0_u64);
        while self.out.inlet.flush(time + waited.saturating_sub(LONGEST_HOLD) * 10).is_some()
            && self.out.inlet.is_crowded()
        {
            if waited < LONGEST_WAIT {
                self.beat();
            }
            waiting(|| std::thread::sleep(WAIT_FOR_ROOM));
            waited = now() - began;
        }
    }

    fn beat(&mut self) {
        self.heartbeat += 1;
        self.memory.set(Field::Heartbeat, self.heartbeat);
    }

    fn report_losses(&mut self) {
        let dropped = self.memory.get(Field::Dropped);
        if dropped > self.dropped {
            let origin = Origin { time: now(), ..Origin::default() };
            self.out.record(origin, &Record::LostSamples(dropped - self.dropped));
            self.dropped = dropped;
        }
        self.out.inlet.report_given_up(None);
    }
}

impl Outlet for ToPipeline {
    fn sample(&mut self, event: HeapEvent, sample: Sample) {
        self.inlet.take_sample(event as usize, sample);
    }

    fn record(&mut self, origin: Origin, record: &Record) {
        self.inlet.take_record(origin, record);
    }

    fn build_id(&mut self, mmap: &Mmap) -> Option<BuildId> {
        if self.build_ids.len() > MOST_BUILD_IDS {
            self.build_ids.clear();
        }
        *self.build_ids.entry(mmap.inode?).or_insert_with(|| {
            let path = OsStr::from_bytes(mmap.path);
            let key = ModuleKey { inode: mmap.inode, ..ModuleKey::new(ModuleKind::File, path) };
            let end = RuntimeAddress(mmap.start + mmap.length);
            self.binaries.pin(&key, mmap.pid, RuntimeAddress(mmap.start), end);
            self.binaries.open(&key).ok()?.build_id()
        })
    }
}
