//! Follows the picked blocks from their allocation to their end.

use hashbrown::HashMap;

use super::HeapTimeline;
use crate::event::{CpuMode, Event, HeapEvent, Origin, Pick, Release, Sample};
use crate::load::StackId;
use crate::process::ThreadId;

#[derive(Clone, Copy)]
pub struct Block {
    /// How many were allocated before it.
    rank: u64,
    number: u64,
    size: u64,
    time: u64,
    ip: u64,
    cpu: Option<u32>,
    pub thread: ThreadId,
    /// `None` if the filters or the shape leave it out. It still counts for when the peak is.
    pub stack: Option<StackId>,
}

#[derive(Default)]
pub struct Ledger {
    interval: u64,
    /// By process and number.
    live: HashMap<i32, HashMap<u64, Block>>,
    live_bytes: u64,
    allocated: u64,
    peak_bytes: u64,
    /// The blocks of a lower rank that are live, or in `gone_since_peak`, made up the peak.
    rank_after_peak: u64,
    gone_since_peak: Vec<Block>,
    /// Those of processes that have ended.
    leaked: Vec<Block>,
    timeline: HeapTimeline,
}

impl Ledger {
    /// `None` unless `events` are a heap's.
    pub fn of(events: &[Event]) -> Option<Self> {
        let is_first = |event: &&Event| HeapEvent::of(&event.attr) == Some(HeapEvent::Allocated);
        let interval = events.iter().find(is_first)?.attr.sample_period;
        Some(Self { interval, ..Self::default() })
    }

    pub fn allocate(&mut self, sample: &Sample, thread: ThreadId, stack: Option<StackId>) {
        let Sample { origin: Origin { pid, time, cpu, .. }, ip, address, weight, .. } = *sample;
        let rank = self.allocated;
        let block = Block { rank, number: address, size: weight, time, ip, cpu, thread, stack };
        self.allocated += 1;
        if let Some(twin) = self.live.entry(pid).or_default().insert(address, block) {
            self.retire(twin);
        }
        self.live_bytes = self.live_bytes.saturating_add(self.bytes_of(&block));
        if self.live_bytes > self.peak_bytes {
            (self.peak_bytes, self.rank_after_peak) = (self.live_bytes, self.allocated);
            self.gone_since_peak.clear();
        }
        self.timeline.add(time, self.live_bytes);
    }

    /// A block that it does not know came before the recording, or is a parent's.
    pub fn release(&mut self, sample: &Sample) {
        let pid = sample.origin.pid;
        let before = self.live_bytes;
        match Release::of(sample) {
            Some(Release::Freed | Release::ShortLived) => {
                let of_process = self.live.get_mut(&pid);
                if let Some(block) = of_process.and_then(|blocks| blocks.remove(&sample.address)) {
                    self.retire(block);
                }
            }
            Some(how @ (Release::Exit | Release::Exec)) => {
                for block in self.live.remove(&pid).unwrap_or_default().into_values() {
                    self.leaked.extend((how == Release::Exit).then_some(block));
                    self.retire(block);
                }
            }
            None => {}
        }
        if self.live_bytes != before {
            self.timeline.add(sample.origin.time, self.live_bytes);
        }
    }

    /// The blocks of `Peak` or of `Leaked`, in the order of their allocation.
    pub fn blocks_of(&self, event: HeapEvent) -> Vec<&Block> {
        let live = self.live.values().flat_map(HashMap::values);
        let mut blocks: Vec<_> = match event {
            HeapEvent::Peak => {
                let older = live.filter(|block| block.rank < self.rank_after_peak);
                older.chain(&self.gone_since_peak).collect()
            }
            HeapEvent::Leaked => live.chain(&self.leaked).collect(),
            HeapEvent::Allocated | HeapEvent::Freed => Vec::new(),
        };
        blocks.sort_unstable_by_key(|block| block.rank);
        blocks
    }

    /// The sample of a block's allocation, without its chain.
    pub fn sample_of(&self, block: &Block, pid: i32, tid: i32) -> Sample<'static> {
        Sample {
            origin: Origin { pid, tid, time: block.time, cpu: block.cpu, ..Origin::default() },
            mode: CpuMode::User,
            ip: block.ip,
            address: block.number,
            period: self.bytes_of(block),
            weight: block.size,
            ..Sample::default()
        }
    }

    pub fn into_timeline(self) -> HeapTimeline {
        self.timeline
    }

    fn bytes_of(&self, block: &Block) -> u64 {
        Pick::new(block.size, self.interval).bytes()
    }

    fn retire(&mut self, block: Block) {
        self.live_bytes = self.live_bytes.saturating_sub(self.bytes_of(&block));
        self.gone_since_peak.extend((block.rank < self.rank_after_peak).then_some(block));
    }
}
