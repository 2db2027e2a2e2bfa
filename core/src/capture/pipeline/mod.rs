//! The threads between a source and the file.
//!
//! ```text
//! inlets ──▶ order ──▶ unwinders ──▶ write
//!              └──────────┴──▶ keep ──┘
//! ```
//!
//! No channel ever blocks its sender. What bounds memory is the [`Queue`]'s count of the bytes on
//! their way, which the inlets consult. Each stage ends when those that feed it have ended.

mod completion;
mod duplicates;
mod inlet;
mod keep;
mod off_cpu;
mod order;
mod queue;
mod rewrite;
mod write;

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::thread::{Builder, JoinHandle};

use self::completion::{Completer, Watcher};
use self::inlet::Batch;
pub(super) use self::inlet::{GivenUp, Inlet};
pub(super) use self::order::STARTING;
use self::order::{Ordered, Sequencer};
use self::queue::Queue;
pub(super) use self::queue::first_record;
use self::rewrite::{Counts, Rewriter, Unwinders};
use self::write::Writing;
use super::CompletedStacks;
use super::arguments::Arguments;
use super::destination::{Destination, Written};
use super::plan::{Planned, Role};
use super::source::{Source, SourceTotals};
use crate::binary::Binaries;
use crate::event::{Attr, ByteOrder, Decoder, Origin, Record, encode_record};
use crate::perfdata::{Note, RecorderWarning};
use crate::sys::Stop;

const CPUS_PER_UNWINDER: usize = 4;
const QUEUE_BYTES_PER_CPU: usize = 8 << 20;
const SMALLEST_DEFAULT_QUEUE: usize = 128 << 20;

/// The events, which every stage needs to read records.
struct Layout {
    events: Vec<Planned>,
    stored: Vec<Attr>,
    /// For each, one of its ids.
    ids: Vec<u64>,
    decoder: Decoder,
    arguments: Arc<Arguments>,
    /// Whether parts of the recording are read while it goes on.
    is_live: bool,
    has_all_mappings: bool,
}

impl Layout {
    /// Appends a record of the recorder's own making, which is never too long.
    fn encode(&self, origin: Origin, record: &Record, out: &mut Vec<u8>) {
        let _ = encode_record(&self.stored[0], &origin, record, out);
    }
}

pub(super) struct Setup<'a> {
    pub source: &'a dyn Source,
    pub cpus: usize,
    pub destination: Box<dyn Destination>,
    pub is_live: bool,
    pub binaries: &'a Arc<Binaries>,
    pub queue_bytes: Option<usize>,
    pub completes_stacks: bool,
    pub arguments: &'a Arc<Arguments>,
}

/// What went through the pipeline.
pub(super) struct Totals {
    pub counts: Counts,
    pub lost_in_ring: u64,
    pub written: Written,
    pub warnings: Vec<String>,
}

/// Ends the watcher's thread when the pipeline is dropped.
struct Watching(Arc<Watcher>);

impl Drop for Watching {
    fn drop(&mut self) {
        self.0.stop();
    }
}

pub(super) struct Pipeline {
    watching: Watching,
    layout: Arc<Layout>,
    failure: Stop,
    description: Sender<Vec<u8>>,
    to_order: Sender<Batch>,
    to_writer: Sender<Writing>,
    order: JoinHandle<Sequencer>,
    unwinders: Vec<JoinHandle<Counts>>,
    keep: JoinHandle<keep::Kept>,
    write: JoinHandle<io::Result<Box<dyn Destination>>>,
}

impl Pipeline {
    /// Also returns the inlets for the source.
    pub fn start(setup: Setup) -> io::Result<(Self, Vec<Inlet>)> {
        let Setup {
            source,
            cpus,
            destination,
            is_live,
            binaries,
            queue_bytes,
            completes_stacks,
            arguments,
        } = setup;
        let events = source.events();
        let layout = Arc::new(Layout {
            events: events.planned.clone(),
            stored: events.planned.iter().map(Planned::stored_attr).collect(),
            ids: events.ids.iter().map(|ids| ids.first().copied().unwrap_or(0)).collect(),
            decoder: Decoder::new(&events.described(), ByteOrder::NATIVE),
            arguments: arguments.clone(),
            has_all_mappings: events.report_all_mappings,
            is_live,
        });
        let default_bytes = (cpus * QUEUE_BYTES_PER_CPU).max(SMALLEST_DEFAULT_QUEUE);
        let queue = Arc::new(Queue::new(queue_bytes.unwrap_or(default_bytes)));
        let failure = Stop::new()?;
        let (to_order, batches) = channel();
        let (description, described) = channel();
        let (to_keeper, module_uses) = channel();
        let (to_writer, writings) = channel();

        let watching = Watching(Arc::default());
        let (mut unwinders, mut to_unwinders) = (Vec::new(), Unwinders::default());
        for _ in 0..(cpus / CPUS_PER_UNWINDER).max(2) {
            let completer = completes_stacks.then(|| Completer::new(watching.0.clone()));
            let rewriter = Rewriter::new(
                layout.clone(),
                queue.clone(),
                binaries.clone(),
                completer,
                to_keeper.clone(),
            );
            let jobs = to_unwinders.add();
            unwinders.push(spawn("unwind", move || rewriter.run(&jobs))?);
        }
        let outlets = order::Outlets { to_unwinders, to_keeper, to_writer: to_writer.clone() };
        let sequencer =
            Sequencer::new(layout.clone(), binaries.clone(), events.may_overlap, outlets);
        let inlet_count = source.inlets();
        let inlet = |index| {
            let watcher = watching.0.clone();
            Inlet::new(
                index,
                layout.clone(),
                queue.clone(),
                watcher,
                to_order.clone(),
                to_writer.clone(),
            )
        };
        let inlets = (0..inlet_count).map(inlet).collect();
        let order = spawn("order", move || sequencer.run(inlet_count, &described, &batches))?;
        let binaries = binaries.clone();
        let notes = to_writer.clone();
        let keep = spawn("keep", move || keep::run(binaries, &module_uses, &notes))?;
        let failed = failure.clone();
        let write = spawn("write", move || {
            write::run(destination, writings).inspect_err(|_| failed.request())
        })?;
        let pipeline = Self {
            watching,
            layout,
            failure,
            description,
            to_order,
            to_writer,
            order,
            unwinders,
            keep,
            write,
        };
        Ok((pipeline, inlets))
    }

    /// Gives the records that go before all others. Nothing is unwound until they have come.
    pub fn begin_with(&self, records: Vec<u8>) {
        let _ = self.description.send(records);
    }

    /// Tells the destination when sampling began.
    pub fn began(&self, time: u64) {
        let _ = self.to_writer.send(Writing::Began(time));
    }

    pub fn warn(&self, text: &str) {
        self.note(warning(text));
    }

    pub fn note(&self, note: Note) {
        let _ = self.to_writer.send(Writing::Notes(vec![note]));
    }

    /// Is requested when the recording cannot be written.
    pub fn failure(&self) -> Stop {
        self.failure.clone()
    }

    /// Empties every stage, and completes the file.
    pub fn finish(self, source: &SourceTotals, last_note: &dyn Fn() -> Note) -> io::Result<Totals> {
        drop((self.watching, self.description, self.to_order));
        let end = source.end;
        let Ordered { mut lost, last_time, detached } = join(self.order).finish(end);
        let empty = Counts::new(self.layout.events.len());
        let counts = self.unwinders.into_iter().map(join).fold(empty, Counts::plus);
        let kept = join(self.keep);
        drop(self.to_writer);
        let mut writer = join(self.write)?;

        let mut records = Vec::new();
        // The events' own counts of losses may include merged ticks, which the rings' do not.
        let mut merged_ticks = counts.merged_ticks;
        for (&cpu, &counted) in &source.lost {
            let reported = lost.entry(cpu).or_default();
            let no_loss = merged_ticks.min(counted.saturating_sub(*reported));
            merged_ticks -= no_loss;
            let counted = counted - no_loss;
            if counted > *reported {
                let origin = Origin { time: end.max(last_time), cpu, ..Origin::default() };
                let unreported = Record::Lost { id: 0, count: counted - *reported };
                self.layout.encode(origin, &unreported, &mut records);
                *reported = counted;
            }
        }
        writer.write_records(&records)?;
        let mut warnings = source.warnings.clone();
        warnings.extend(source.given_up.warning().into_iter().chain(kept.warnings));
        warnings.extend(detached.warning().filter(|_| self.layout.has_all_mappings));
        let mut events = self.layout.events.iter().zip(&counts.samples);
        if events.any(|(event, samples)| event.role == Role::OffCpu && *samples == 0) {
            warnings.push("off-cpu has no samples, because no thread was seen to block".into());
        }
        warnings.iter().try_for_each(|text| writer.write_note(&warning(text)))?;
        if counts.completed > 0 {
            writer.write_note(&Note::new(&CompletedStacks { samples: counts.completed }))?;
        }
        writer.write_note(&last_note())?;
        let written = writer.finish(kept.build_ids)?;
        Ok(Totals { counts, lost_in_ring: lost.values().sum(), written, warnings })
    }
}

fn warning(text: &str) -> Note {
    Note::new(&RecorderWarning { text: text.into() })
}

pub(super) fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    Builder::new().name(name.into()).spawn(work)
}

/// Going to sleep and waking up take CPU time too, which a supervisor wants to account for.
pub(super) fn waiting<T>(wait: impl FnOnce() -> T) -> T {
    tracing::info_span!("record.wait").in_scope(wait)
}

pub(super) fn join<T>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
