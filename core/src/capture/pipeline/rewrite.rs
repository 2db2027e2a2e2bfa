//! Turning stack copies into call chains. Several threads do this, a job at a time.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel};

use hashbrown::HashSet;
use tracing::info_span;

use super::completion::Completer;
use super::keep::ModuleUse;
use super::off_cpu::WaitEnd;
use super::queue::{Block, Queue, Queued};
use super::{Layout, waiting};
use crate::address::RuntimeAddress;
use crate::arch::PERF_IP;
use crate::binary::Binaries;
use crate::event::{
    AttrFlags, CpuMode, Mmap, Origin, Record, Sample, SampleType, Words, context, encode_sample,
};
use crate::process::{AddressSpace, Mapping, ModuleId, TRUNCATED_NAME};
use crate::unwind::{Cut, Unwinder};

/// Records that follow one another in the file.
pub(super) struct Job {
    pub steps: Vec<Step>,
    pub kernel: Arc<AddressSpace>,
    pub done: SyncSender<Block>,
}

/// Gives each job to the first unwinder of those with the least to do. So while one suffices, it
/// gets them all, and rules are worked out only once.
#[derive(Default)]
pub(super) struct Unwinders(Vec<(Sender<(Job, Ticket)>, Ticket)>);

/// An unwinder has as many unfinished jobs as there are clones of its ticket.
type Ticket = Arc<()>;

impl Unwinders {
    /// Returns the jobs of a new one.
    pub fn add(&mut self) -> Receiver<(Job, Ticket)> {
        let (sender, jobs) = channel();
        self.0.push((sender, Ticket::default()));
        jobs
    }

    pub fn send(&self, job: Job) {
        if let Some((sender, ticket)) =
            self.0.iter().min_by_key(|unwinder| Arc::strong_count(&unwinder.1))
        {
            // If the thread has died, the writer learns so from `done`.
            let _ = sender.send((job, ticket.clone()));
        }
    }
}

pub(super) struct Step {
    pub queued: Queued,
    /// The mappings of a sample's process; other records have none.
    pub space: Option<Arc<AddressSpace>>,
    /// The end of the wait that an off-CPU sample began.
    pub until: Option<Box<WaitEnd>>,
}

/// What was written.
pub(in crate::capture) struct Counts {
    /// By event.
    pub samples: Vec<u64>,
    pub cuts: BTreeMap<Cut, u64>,
    pub completed: u64,
    /// Ticks of a clock that came late, and went into the next sample's period.
    pub merged_ticks: u64,
}

impl Counts {
    pub(super) fn new(events: usize) -> Self {
        Self { samples: vec![0; events], cuts: BTreeMap::new(), completed: 0, merged_ticks: 0 }
    }

    pub(super) fn plus(mut self, other: Self) -> Self {
        self.samples.iter_mut().zip(other.samples).for_each(|(sum, count)| *sum += count);
        other.cuts.into_iter().for_each(|(cut, count)| *self.cuts.entry(cut).or_default() += count);
        self.completed += other.completed;
        self.merged_ticks += other.merged_ticks;
        self
    }
}

pub(super) struct Rewriter {
    layout: Arc<Layout>,
    queue: Arc<Queue>,
    unwinder: Unwinder,
    completer: Option<Completer>,
    module_uses: ModuleUses,
    counts: Counts,
    chain: Vec<u64>,
    /// The copy of a lent stack that was cut.
    copy: Vec<u64>,
    /// The processes, with the versions of their mappings, that this job has given the mapping
    /// for cut stacks. Jobs run in any order, so none relies on another for it.
    marked: HashSet<(i32, u64)>,
}

impl Rewriter {
    pub fn new(
        layout: Arc<Layout>,
        queue: Arc<Queue>,
        binaries: Arc<Binaries>,
        completer: Option<Completer>,
        to_keeper: Sender<ModuleUse>,
    ) -> Self {
        Self {
            counts: Counts::new(layout.events.len()),
            layout,
            queue,
            unwinder: Unwinder::new(binaries),
            completer,
            module_uses: ModuleUses {
                seen: HashSet::new(),
                known: Vec::new(),
                versions: (0, 0),
                to_keeper,
            },
            chain: Vec::new(),
            copy: Vec::new(),
            marked: HashSet::new(),
        }
    }

    /// Runs until there are no more jobs.
    pub fn run(mut self, jobs: &Receiver<(Job, Ticket)>) -> Counts {
        while let Ok((job, _ticket)) = waiting(|| jobs.recv()) {
            let _span = info_span!("record.unwind", records = job.steps.len()).entered();
            self.marked.clear();
            let mut out = Vec::with_capacity(job.steps.len() * 256);
            for step in job.steps {
                match &step.space {
                    Some(space) => self.write_sample(&step, space, &job.kernel, &mut out),
                    None => step.queued.record().write_to(&mut out),
                }
                step.queued.loan().inspect(|loan| loan.settle());
            }
            out.shrink_to_fit();
            // It fails only once the writer has failed.
            let _ = job.done.send(self.queue.admit(out));
        }
        self.counts
    }

    fn write_sample(
        &mut self,
        step: &Step,
        space: &AddressSpace,
        kernel: &AddressSpace,
        out: &mut Vec<u8>,
    ) {
        let entry = step.queued.entry;
        let Ok(mut sample) = self.layout.decoder.sample(step.queued.record(), entry.event) else {
            let origin = Origin { time: entry.time, ..Origin::default() };
            return self.layout.encode(origin, &Record::LostSamples(1), out);
        };
        if let Some(until) = &step.until {
            (sample.period, sample.origin.time) = (until.length, until.time);
        }
        let event = &self.layout.events[entry.event];
        if event.spec.attr.flags.contains(AttrFlags::EXCLUDE_KERNEL) && event.spec.is_hardware() {
            move_out_of_kernel(&mut sample);
        }
        let values =
            event.spec.probe_site.as_ref().map(|(probe, site)| probe.raw_data(*site, &sample));
        let values = values.or_else(|| Some(step.until.as_ref()?.raw_data(&sample)));
        sample.raw = values.as_deref().unwrap_or(sample.raw);
        if !event.unwound.is_empty() && event.spec.attr.sample_type.contains(SampleType::CALLCHAIN)
        {
            self.chain.clear();
            let unwind =
                if entry.copy_dropped { Unwinder::unwind_without_copy } else { Unwinder::unwind };
            let mut cut = None;
            let loan = step.queued.loan();
            if !loan.is_some_and(|loan| {
                self.unwinder.unwind_lent(&sample, loan, space, &mut self.chain)
            }) {
                if let Some(loan) = loan {
                    loan.copy_to(&mut self.copy);
                    sample.stack = bytemuck::cast_slice(&self.copy);
                    self.chain.clear();
                }
                cut = unwind(&mut self.unwinder, &sample, space, &mut self.chain);
            }
            // A wait's sample has the time of its end, when its stack was no longer as copied.
            if let Some(completer) = self.completer.as_mut().filter(|_| step.until.is_none())
                && completer.complete(&mut self.unwinder, &sample, space, cut, &mut self.chain)
            {
                (cut, self.counts.completed) = (None, self.counts.completed + 1);
            }
            if let Some(cut) = cut {
                self.chain.push(cut.address());
                *self.counts.cuts.entry(cut).or_default() += 1;
                if self.marked.insert((sample.origin.pid, space.version())) {
                    self.layout.encode(sample.origin, &truncated_mapping(sample.origin), out);
                }
            }
            sample.chain = Words::of(&self.chain);
        } else if !sample.stack.is_empty() {
            // The reader will unwind it, through any of the process's binaries.
            space.mappings().for_each(|mapping| self.module_uses.add(mapping));
        }
        self.module_uses.add_sample(&sample, space, kernel);
        if encode_sample(&self.layout.stored[entry.event], &sample, out).is_ok() {
            self.counts.samples[entry.event] += 1;
            self.counts.merged_ticks += self.layout.stored[entry.event].merged_ticks(sample.period);
        } else {
            self.layout.encode(sample.origin, &Record::LostSamples(1), out);
        }
    }
}

/// A counter of user code may interrupt so late that its thread has entered the kernel. The sample
/// belongs where the thread left its own code.
fn move_out_of_kernel(sample: &mut Sample) {
    if sample.mode == CpuMode::Kernel {
        let in_chain =
            || sample.chain.get(1).filter(|_| sample.chain.get(0) == Some(context::USER));
        let in_registers = sample.user_registers.and_then(|registers| registers.get(PERF_IP));
        if let Some(ip) = in_registers.or_else(in_chain) {
            (sample.mode, sample.ip) = (CpuMode::User, ip);
        }
    }
}

fn truncated_mapping(origin: Origin) -> Record<'static> {
    Record::Mmap(Mmap {
        mode: CpuMode::User,
        pid: origin.pid,
        tid: origin.tid,
        start: Cut::MAPPING_START,
        length: Cut::MAPPING_LENGTH,
        executable: true,
        path: TRUNCATED_NAME.as_bytes(),
        ..Mmap::default()
    })
}

const MOST_KNOWN: usize = 8;

/// Tells the keeper of each module that a sample needs for its names.
struct ModuleUses {
    seen: HashSet<ModuleId>,
    /// Mappings that were told of lately, in the spaces of these versions.
    known: Vec<Range<RuntimeAddress>>,
    versions: (u64, u64),
    to_keeper: Sender<ModuleUse>,
}

impl ModuleUses {
    fn add_sample(&mut self, sample: &Sample, space: &AddressSpace, kernel: &AddressSpace) {
        let branches = sample.branches.iter().flat_map(|branch| [branch.from, branch.to]);
        let versions = (space.version(), kernel.version());
        if std::mem::replace(&mut self.versions, versions) != versions {
            self.known.clear();
        }
        for address in
            [sample.ip].into_iter().chain(sample.chain.iter()).chain(branches).map(RuntimeAddress)
        {
            if address.0 < context::FIRST_MARKER
                && !self.known.iter().any(|range| range.contains(&address))
                && let Some(mapping) = space.find(address).or_else(|| kernel.find(address))
            {
                self.add(mapping);
                self.known.truncate(MOST_KNOWN - 1);
                self.known.insert(0, mapping.start..mapping.end);
            }
        }
    }

    fn add(&mut self, mapping: &Mapping) {
        // Modules come and go in a long recording; the keeper ignores one that it hears of twice.
        if self.seen.len() > 4096 {
            self.seen.clear();
        }
        if self.seen.insert(mapping.module.id) {
            let _ = self.to_keeper.send(ModuleUse::Sampled(mapping.module.clone()));
        }
    }
}
