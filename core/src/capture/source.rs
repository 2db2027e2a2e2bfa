//! What a recording takes its records from. All sources feed the same pipeline.

use std::collections::BTreeMap;

use super::Error;
use super::pipeline::{GivenUp, Inlet};
use super::plan::{Planned, Role};
use crate::event::{AttrFlags, Event};

/// Records that found their ring full.
pub(super) type LostByCpu = BTreeMap<Option<u32>, u64>;

/// Something that yields timed records in the kernel's layout. It is opened stopped, and dropping
/// it ends its threads.
pub(super) trait Source {
    fn events(&self) -> &Events;

    /// How many threads it feeds the pipeline from.
    fn inlets(&self) -> usize;

    /// Starts those threads. Each must call [`Inlet::flush`] at least every 80 ms, even with nothing
    /// to send, since no record goes on before all inlets have got as far.
    fn feed(&mut self, inlets: Vec<Inlet>) -> Result<(), Error>;

    /// Starts the events that `chosen` picks, unless the workload's exec will.
    fn enable(&mut self, chosen: &dyn Fn(Role) -> bool) -> Result<(), Error>;

    /// Nanoseconds that a launched command and its descendants have run, until all have ended.
    fn time_of_living(&self) -> Option<u64>;

    /// Stops its events, and passes on the last of their records.
    fn finish(self: Box<Self>) -> SourceTotals;
}

/// What a source knows only once it has stopped.
#[derive(Default)]
pub(super) struct SourceTotals {
    /// When it stopped.
    pub end: u64,
    pub given_up: GivenUp,
    /// By the events' own count, which may be ahead of the records that report losses.
    pub lost: LostByCpu,
    pub ring_bytes: usize,
    pub warnings: Vec<String>,
}

impl SourceTotals {
    /// Those of two sources, of which the first says when the recording ended.
    pub fn plus(mut self, other: Self) -> Self {
        self.given_up = self.given_up.plus(other.given_up);
        other.lost.into_iter().for_each(|(cpu, count)| *self.lost.entry(cpu).or_default() += count);
        self.ring_bytes += other.ring_bytes;
        self.warnings.extend(other.warnings);
        self
    }
}

/// The events of a source.
#[derive(Debug, Default)]
pub(super) struct Events {
    pub planned: Vec<Planned>,
    /// For each event, the numbers by which its records name it. A source that makes its own
    /// samples leaves this empty.
    pub ids: Vec<Vec<u64>>,
    /// Whether threads began while events were being opened, and may have inherited them too.
    pub may_overlap: bool,
    /// Whether samples may hold addresses in the kernel.
    pub see_kernel: bool,
    /// Whether every mapping is reported as it is made, and not only those that a sample needs.
    pub report_all_mappings: bool,
}

impl Events {
    /// The events as the source writes their records.
    pub fn described(&self) -> Vec<Event> {
        let describe = |(event, ids): (&Planned, &Vec<u64>)| Event {
            name: event.spec.name.clone(),
            attr: event.spec.attr,
            ids: ids.clone(),
        };
        self.planned.iter().zip(&self.ids).map(describe).collect()
    }

    /// The events as the file shows them. Those without samples count as part of the first.
    pub fn stored(&self) -> Vec<Event> {
        let levels = AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_HV;
        let mut stored: Vec<Event> = Vec::new();
        for (planned, event) in self.planned.iter().zip(self.described()) {
            match stored.first_mut() {
                Some(first) if !planned.has_samples() => {
                    first.ids.extend(event.ids);
                    first.attr.flags |= event.attr.flags - levels - AttrFlags::ENABLE_ON_EXEC;
                }
                _ => stored.push(Event { attr: planned.stored_attr(), ..event }),
            }
        }
        stored
    }
}
