//! Finds the call chain of each sample, on several threads: this is where stack copies are unwound.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};

use super::chain::Chain;
use super::{LoadOptions, samples};
use crate::binary::Binaries;
use crate::event::{Decoder, RecordKind, Sample, Words};
use crate::perfdata::StoredRecord;
use crate::process::{AddressSpace, Machine};
use crate::unwind::{Cut, Unwinder};

/// More would only wait for the reader or the loader.
const MAX_THREADS: usize = 16;

/// Records, and what was found of their call chains.
pub struct Found {
    pub records: Vec<StoredRecord>,
    /// One for each record.
    findings: Vec<Finding>,
    made_entries: Vec<u64>,
    skips_callers: bool,
}

#[derive(Clone, Default)]
struct Finding {
    /// Empty if the sample's own chain serves.
    made: Range<u32>,
    cut: Option<Cut>,
    is_deferred: bool,
    fingerprint: u64,
}

impl Found {
    /// Whether the user frames of the record at `index` come in a later record.
    #[inline]
    pub fn is_deferred(&self, index: usize) -> bool {
        self.findings[index].is_deferred
    }

    /// The chain of the record at `index`, which decodes as `sample`.
    #[inline]
    pub fn chain<'a>(&'a self, index: usize, sample: &Sample<'a>) -> Chain<'a> {
        let Finding { ref made, cut, fingerprint, .. } = self.findings[index];
        let made = &self.made_entries[made.start as usize..made.end as usize];
        let entries = if self.skips_callers { Words::default() } else { made_or_own(made, sample) };
        Chain { mode: sample.mode, ip: sample.ip, entries, cut, fingerprint }
    }
}

#[inline]
fn made_or_own<'a>(made: &'a [u64], sample: &Sample<'a>) -> Words<'a> {
    if made.is_empty() { sample.chain } else { Words::of(made) }
}

struct Job {
    decoder: Arc<Decoder>,
    records: Vec<StoredRecord>,
    /// The mappings at the moment of each sample that has a stack copy.
    spaces: Vec<Arc<AddressSpace>>,
    done: SyncSender<Found>,
}

/// Hands out records in turn. It follows the mappings itself, since it runs ahead of the loader.
pub struct Finders {
    pub machine: Machine,
    binaries: Arc<Binaries>,
    skips_callers: bool,
    threads: Vec<Sender<Job>>,
    turn: usize,
}

impl Finders {
    pub fn new(options: &LoadOptions) -> Self {
        let (binaries, skips_callers) = (options.binaries.clone(), options.skip_callers);
        Self { machine: Machine::default(), binaries, skips_callers, threads: Vec::new(), turn: 0 }
    }

    /// How many jobs can be under way. Without stack copies, one thread keeps up with the loader.
    pub fn width(decoder: &Decoder) -> usize {
        match decoder.attrs().any(|attr| attr.has_stack_copy()) {
            true => rayon::current_num_threads().min(MAX_THREADS),
            false => 1,
        }
    }

    pub fn start(
        &mut self,
        decoder: &Arc<Decoder>,
        records: Vec<StoredRecord>,
    ) -> io::Result<Receiver<Found>> {
        let spaces = self.follow_mappings(decoder, &records);
        self.turn = (self.turn + 1) % Self::width(decoder);
        while self.threads.len() <= self.turn {
            let (sender, jobs) = channel();
            let (binaries, skips_callers) = (self.binaries.clone(), self.skips_callers);
            let run = move || work(binaries, skips_callers, jobs);
            std::thread::Builder::new().name("chains".into()).spawn(run)?;
            self.threads.push(sender);
        }
        let (done, found) = sync_channel(1);
        // If the thread has died, the loader learns so from `found`.
        let _ =
            self.threads[self.turn].send(Job { decoder: decoder.clone(), records, spaces, done });
        Ok(found)
    }

    fn follow_mappings(
        &mut self,
        decoder: &Decoder,
        records: &[StoredRecord],
    ) -> Vec<Arc<AddressSpace>> {
        let mut spaces = Vec::new();
        for record in records {
            if record.kind == RecordKind::SAMPLE {
                if decoder.attr(record.event()).is_some_and(|attr| attr.has_stack_copy()) {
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

fn work(binaries: Arc<Binaries>, skips_callers: bool, jobs: Receiver<Job>) {
    let mut unwinder = std::cell::LazyCell::new(|| Unwinder::new(binaries));
    for Job { decoder, records, spaces, done } in jobs {
        let span = match spaces.is_empty() {
            true => tracing::info_span!("report.chains", records = records.len()),
            false => tracing::info_span!("report.unwind", records = records.len()),
        };
        let _phase = span.entered();
        let (mut spaces, mut entries, mut made) = (spaces.iter(), Vec::new(), Vec::new());
        let mut findings = Vec::with_capacity(records.len());
        let mut samples = samples::Decoding::<5>::new(&decoder, &records);
        for (index, record) in records.iter().enumerate() {
            let attr = decoder.attr(record.event()).filter(|_| record.kind == RecordKind::SAMPLE);
            let space = attr.filter(|attr| attr.has_stack_copy()).and_then(|_| spaces.next());
            // The loader meets any damage again, in its place.
            let Some((attr, Ok(sample))) = attr.map(|attr| (attr, samples.at(index))) else {
                findings.push(Finding::default());
                continue;
            };
            let mut cut = None;
            entries.clear();
            if let Some(space) = space {
                cut = unwinder.unwind(sample, space, &mut entries);
            } else if attr.branches_are_call_stack() {
                samples::push_chain_from_branches(sample, &mut entries);
            }
            if entries.is_empty() && samples::is_at_depth_limit(sample.chain, attr) {
                cut = cut.or(Some(Cut::DepthLimit));
            }
            let new = if skips_callers { Chain::without_callers } else { Chain::new };
            let Chain { fingerprint, cut, .. } = new(sample, made_or_own(&entries, sample), cut);
            let start = made.len() as u32;
            made.extend_from_slice(&entries);
            let is_deferred = entries.is_empty() && samples::cookie_of(sample.chain).is_some();
            findings.push(Finding {
                made: start..made.len() as u32,
                cut,
                is_deferred,
                fingerprint,
            });
        }
        let _ = done.send(Found { records, findings, made_entries: made, skips_callers });
    }
}
