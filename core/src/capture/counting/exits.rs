//! The counts of a command's threads, which the kernel tells as each one ends.
//!
//! It writes them from any CPU, under a lock for each counter. So each counter has a ring of its
//! own, and names come through one more ring for each CPU.

use hashbrown::HashMap;

use super::counters::Counter;
use super::{Count, ThreadCounts};
use crate::capture::plan::on_common_clock;
use crate::capture::{Error, EventSpec};
use crate::event::{
    AttrFlags as F, ByteOrder, Cursor, Decoder, Event, RawRecord, Record, RecordKind,
};
use crate::sys::{PerfEvent, Ring, Watched, page_size};

/// Enough for the 800 threads that may end between two looks.
const RING_BYTES: usize = 32 << 10;

enum Naming {
    Given(String),
    CopiedFrom(i32),
}

pub(super) struct Exits {
    first: i32,
    /// Each with the index of its event.
    count_rings: Vec<(usize, Ring)>,
    name_rings: Vec<(Ring, PerfEvent)>,
    decoder: Decoder,
    /// Times, threads and names, not in order.
    namings: Vec<(u64, i32, Naming)>,
    counts: HashMap<i32, Vec<Count>>,
    lost: bool,
}

impl Exits {
    pub fn watch(pid: i32, cpus: &[u32], counters: &[Counter]) -> Result<Self, Error> {
        let attach = |event: &PerfEvent, ring: &Ring| {
            event.write_to(ring).map_err(Error::failed_to("attach an event to its ring"))
        };
        let mut count_rings = Vec::new();
        for (event, counter) in counters.iter().enumerate() {
            for instance in &counter.instances {
                // That its owner is not inherited also keeps the kernel from swapping the first
                // thread's counters with those of another.
                let ring = map_ring(EventSpec::dummy(), pid, instance.cpu)?;
                attach(&instance.event, &ring)?;
                count_rings.push((event, ring));
            }
        }
        let owner =
            EventSpec { attr: on_common_clock(EventSpec::dummy().attr), ..EventSpec::dummy() };
        let mut names = owner.clone();
        names.attr.flags |= F::COMM | F::TASK | F::INHERIT;
        let mut name_rings = Vec::new();
        for &cpu in cpus {
            let ring = map_ring(owner.clone(), pid, Some(cpu))?;
            let instance = names.open(&Watched::Thread(pid), Some(cpu), None)?;
            attach(&instance, &ring)?;
            name_rings.push((ring, instance));
        }
        let event = Event { name: names.name, attr: names.attr, ids: Vec::new() };
        let decoder = Decoder::new(&[event], ByteOrder::default());
        let namings = Vec::new();
        let counts = HashMap::new();
        Ok(Self { first: pid, count_rings, name_rings, decoder, namings, counts, lost: false })
    }

    pub fn drain(&mut self, counters: &[Counter]) {
        for (event, ring) in &mut self.count_rings {
            self.lost |= drain(ring, |record| {
                if let Some((tid, count)) = parse_count(record) {
                    let none = || vec![Count::default(); counters.len()];
                    self.counts.entry(tid).or_insert_with(none)[*event] += count;
                }
            });
        }
        for (ring, _) in &mut self.name_rings {
            self.lost |= drain(ring, |record| match self.decoder.decode(record, 0) {
                Ok((origin, Record::Comm(comm))) => {
                    let name = String::from_utf8_lossy(comm.name).into_owned();
                    self.namings.push((origin.time, comm.tid, Naming::Given(name)));
                }
                Ok((origin, Record::Fork(task))) => {
                    self.namings.push((origin.time, task.tid, Naming::CopiedFrom(task.parent_tid)));
                }
                _ => {}
            });
        }
    }

    /// What no other thread accounts for of the `totals` is the first thread's.
    pub fn finish(
        mut self,
        counters: &[Counter],
        mut totals: Vec<Count>,
        warnings: &mut Vec<String>,
    ) -> Vec<ThreadCounts> {
        self.namings.sort_by_key(|(time, ..)| *time);
        let mut names: HashMap<i32, Option<String>> = HashMap::new();
        for (_, tid, naming) in self.namings {
            let name = match naming {
                Naming::Given(name) => Some(name),
                Naming::CopiedFrom(parent) => names.get(&parent).cloned().flatten(),
            };
            names.insert(tid, name);
        }
        self.counts.remove(&self.first);
        let unheard =
            names.keys().filter(|tid| **tid != self.first && !self.counts.contains_key(*tid));
        if self.lost || unheard.count() > 0 && !self.count_rings.is_empty() {
            warnings.push(format!(
                "the counts of thread {} include those of threads that had not ended, or that \
                 ended in too great a rush; `selfprof threads` times every thread",
                self.first
            ));
        }
        for counts in self.counts.values_mut() {
            for ((count, total), counter) in counts.iter_mut().zip(&mut totals).zip(counters) {
                *count = counter.corrected(*count);
                *total -= *count;
            }
        }
        let all = [(self.first, totals)].into_iter().chain(self.counts);
        all.map(|(tid, counts)| ThreadCounts { tid, comm: names.remove(&tid).flatten(), counts })
            .collect()
    }
}

fn map_ring(mut owner: EventSpec, pid: i32, cpu: Option<u32>) -> Result<Ring, Error> {
    let owner = owner.open(&Watched::Thread(pid), cpu, None)?;
    Ring::map(owner, RING_BYTES.max(page_size()))
        .map_err(Error::failed_to("map a ring for each event (count fewer, or raise `ulimit -l`)"))
}

/// Returns whether records were lost.
fn drain(ring: &mut Ring, mut take: impl FnMut(RawRecord)) -> bool {
    let mut spare = Vec::new();
    let length = (ring.head() - ring.tail()) as usize;
    let mut bytes = ring.bytes(ring.tail(), length, &mut spare).unwrap_or_default();
    let mut lost = false;
    while let Ok(Some(record)) = RawRecord::first(bytes, ByteOrder::default()) {
        lost |= record.kind == RecordKind::LOST;
        take(record);
        bytes = &bytes[record.size()..];
    }
    ring.release(0);
    lost
}

fn parse_count(record: RawRecord) -> Option<(i32, Count)> {
    let mut cursor = Cursor::new(record.body, ByteOrder::default());
    let (_pid, tid) = (cursor.u32().ok()?, cursor.u32().ok()?);
    let words = [cursor.u64().ok()?, cursor.u64().ok()?, cursor.u64().ok()?];
    Count::from_words(&words)
        .filter(|_| record.kind == RecordKind::READ)
        .map(|count| (tid as i32, count))
}
