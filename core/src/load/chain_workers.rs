//! Makes call chains of stack copies and of branch stacks, on several threads.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};

use super::chain::Chain;
use super::samples::CallRecords;
use super::{LoadOptions, samples};
use crate::binary::Binaries;
use crate::event::{Attr, Decoder, RecordKind, Sample, Words};
use crate::perfdata::StoredRecord;
use crate::process::{AddressSpace, Machine};
use crate::unwind::{Cut, Unwinder};

/// More would only wait for the reader or the loader.
const MAX_THREADS: usize = 16;

/// Records, with the call chains that were made for them.
pub struct Batch {
    pub records: Vec<StoredRecord>,
    /// One for each record; none if all chains are as recorded.
    made_chains: Vec<MadeChain>,
    made_entries: Vec<u64>,
}

#[derive(Clone, Default)]
struct MadeChain {
    /// Empty if the sample's own chain serves.
    made: Range<u32>,
    cut: Option<Cut>,
}

impl Batch {
    /// The chain of the record at `index`, which decodes as `sample`; `None` if its user frames
    /// come in a later record.
    #[inline]
    pub fn chain<'a>(
        &'a self,
        index: usize,
        sample: &Sample<'a>,
        attr: &Attr,
        call_records: &mut CallRecords,
    ) -> Option<Chain<'a>> {
        let MadeChain { made, cut } = self.made_chains.get(index).cloned().unwrap_or_default();
        if !made.is_empty() {
            let made = &self.made_entries[made.start as usize..made.end as usize];
            let is_full = attr.branches_are_call_stack() && call_records.are_all_used(sample);
            let cut = cut.or(is_full.then_some(Cut::DepthLimit));
            return Some(Chain::new(sample, Words::of(made), cut));
        }
        let at_limit = || samples::is_at_depth_limit(sample.chain, attr).then_some(Cut::DepthLimit);
        let is_whole = samples::cookie_of(sample.chain).is_none();
        is_whole.then(|| Chain::new(sample, sample.chain, cut.or_else(at_limit)))
    }
}

struct Job {
    decoder: Arc<Decoder>,
    records: Vec<StoredRecord>,
    /// The mappings at the moment of each sample that has a stack copy.
    spaces: Vec<Arc<AddressSpace>>,
    done: SyncSender<Batch>,
}

/// Hands out records in turn. It follows the mappings itself, since it runs ahead of the loader.
pub struct ChainWorkers {
    pub machine: Machine,
    binaries: Arc<Binaries>,
    threads: Vec<Sender<Job>>,
    turn: usize,
}

impl ChainWorkers {
    pub fn new(options: &LoadOptions) -> Self {
        let binaries = options.binaries.clone();
        Self { machine: Machine::default(), binaries, threads: Vec::new(), turn: 0 }
    }

    /// How many jobs can be under way. Without stack copies, one thread keeps up with the loader.
    pub fn width(decoder: &Decoder) -> usize {
        match decoder.attrs().any(|attr| attr.is_left_to_unwind()) {
            true => rayon::current_num_threads().min(MAX_THREADS),
            false => 1,
        }
    }

    pub fn start(
        &mut self,
        decoder: &Arc<Decoder>,
        records: Vec<StoredRecord>,
    ) -> io::Result<Receiver<Batch>> {
        let spaces = self.follow_mappings(decoder, &records);
        let (done, batch) = sync_channel(1);
        if spaces.is_empty() && !decoder.attrs().any(|attr| attr.branches_are_call_stack()) {
            let _ = done.send(Batch { records, made_chains: Vec::new(), made_entries: Vec::new() });
            return Ok(batch);
        }
        self.turn = (self.turn + 1) % Self::width(decoder);
        while self.threads.len() <= self.turn {
            let (sender, jobs) = channel();
            let binaries = self.binaries.clone();
            let run = move || work(binaries, jobs);
            std::thread::Builder::new().name("chains".into()).spawn(run)?;
            self.threads.push(sender);
        }
        // If the thread has died, the loader learns so from `batch`.
        let _ =
            self.threads[self.turn].send(Job { decoder: decoder.clone(), records, spaces, done });
        Ok(batch)
    }

    fn follow_mappings(
        &mut self,
        decoder: &Decoder,
        records: &[StoredRecord],
    ) -> Vec<Arc<AddressSpace>> {
        let mut spaces = Vec::new();
        for record in records {
            if record.kind == RecordKind::SAMPLE {
                if decoder.attr(record.event()).is_some_and(|attr| attr.is_left_to_unwind()) {
                    let pid = decoder.pid_of(record.raw(), record.event()).unwrap_or(0);
                    spaces.push(self.machine.space(pid).clone());
                }
            } else if !matches!(record.kind, RecordKind::SWITCH | RecordKind::SWITCH_CPU_WIDE)
                && let Ok((_, record)) = decoder.decode(record.raw(), record.event())
            {
                self.machine.apply(&record);
            }
        }
        spaces
    }
}

fn work(binaries: Arc<Binaries>, jobs: Receiver<Job>) {
    let mut unwinder = std::cell::LazyCell::new(|| Unwinder::new(binaries));
    for Job { decoder, records, spaces, done } in jobs {
        let span = match spaces.is_empty() {
            true => tracing::info_span!("report.chains", records = records.len()),
            false => tracing::info_span!("report.unwind", records = records.len()),
        };
        let _phase = span.entered();
        let mut spaces = spaces.iter();
        let mut entries = Vec::new();
        let mut made = Vec::new();
        let mut made_chains = Vec::with_capacity(records.len());
        let mut samples = samples::Decoding::<5>::new(&decoder, &records);
        for (index, record) in records.iter().enumerate() {
            let attr = decoder.attr(record.event()).filter(|_| record.kind == RecordKind::SAMPLE);
            let space = attr.filter(|attr| attr.is_left_to_unwind()).and_then(|_| spaces.next());
            // The loader meets any damage again, in its place.
            let Some((attr, Ok(sample))) = attr.map(|attr| (attr, samples.at(index))) else {
                made_chains.push(MadeChain::default());
                continue;
            };
            let mut cut = None;
            entries.clear();
            if let Some(space) = space {
                cut = unwinder.unwind(sample, space, &mut entries);
            } else if attr.branches_are_call_stack() {
                samples::push_chain_from_branches(sample, &mut entries);
            }
            let start = made.len() as u32;
            made.extend_from_slice(&entries);
            made_chains.push(MadeChain { made: start..made.len() as u32, cut });
        }
        let _ = done.send(Batch { records, made_chains, made_entries: made });
    }
}
