//! The profiler's own allocations, by phase.

use std::io::{self, Write};
use std::path::Path;

use selfprof_core::analysis::flat::{self, FlatOptions, SortKey};
use selfprof_core::analysis::heap::RowAllocations;
use selfprof_core::event::EventKind;
use selfprof_core::load::Shape;
use selfprof_core::profile::{Label, LabelValue};
use serde::Serialize;

use super::watch::Stage;
use crate::input::{Needs, ReadingArgs};
use crate::output::Align::{Left, Right};
use crate::output::{Table, bytes, count};

const FUNCTIONS_LISTED: usize = 5;
/// What only passes a request for memory on.
const ALLOCATOR: &str = r"^(<[A-Z] as |<)?(alloc|core|std|hashbrown|smallvec)::|/library/(alloc|core|std)/|/(hashbrown|smallvec)-[0-9]|^__rust|(^|selfprof[^/]*/)src/memory\.rs$";

/// What a phase allocated. Bytes count as live for the phase that allocated them.
#[derive(Debug, Default, Serialize)]
pub struct PhaseHeap {
    pub phase: String,
    pub allocated_bytes: u64,
    pub allocations: u64,
    pub short_lived: u64,
    /// At the peak of its process.
    pub peak_bytes: u64,
    pub leaked_bytes: u64,
    pub top: Vec<Allocator>,
}

#[derive(Debug, Serialize)]
pub struct Allocator {
    pub symbol: String,
    pub allocated_bytes: u64,
}

/// Those of an outer recording, with the most bytes first.
pub fn by_phase(stage: Stage, recording: &Path) -> anyhow::Result<Vec<PhaseHeap>> {
    let keys = vec![SortKey::Label(Label::Phase), SortKey::Symbol];
    let needs = Needs::of_keys(keys.clone(), true);
    let mut profile = ReadingArgs::default().open(recording, needs)?.load()?.profile;
    profile.reshape(&Shape::default().hide(ALLOCATOR.parse()?));
    let options = FlatOptions { keys, inline: false, children: false };
    let mut phases: Vec<PhaseHeap> = Vec::new();
    for event in &profile.events {
        let Some(counts) = RowAllocations::new(&profile, event, &options) else { continue };
        for row in flat::rows(&profile, event, &options).iter().filter(|row| row.own.samples > 0) {
            let name = match &row.values[0] {
                LabelValue::Unknown => format!("{}, outside phases", stage.name()),
                name => name.to_string(),
            };
            let index = phases.iter().position(|known| known.phase == name).unwrap_or_else(|| {
                phases.push(PhaseHeap { phase: name, ..PhaseHeap::default() });
                phases.len() - 1
            });
            let phase = &mut phases[index];
            let size = row.own.period;
            match event.description().kind() {
                EventKind::LiveAtPeak => phase.peak_bytes += size,
                EventKind::LiveAtEnd => phase.leaked_bytes += size,
                _ => {
                    let [own, _] = counts.own_and_total(row);
                    phase.allocated_bytes += size;
                    phase.allocations += own.allocations;
                    phase.short_lived += own.short_lived;
                    let symbol = row.values[1].to_string();
                    phase.top.push(Allocator { symbol, allocated_bytes: size });
                    phase.top.truncate(FUNCTIONS_LISTED);
                }
            }
        }
    }
    phases.sort_by_key(|phase| std::cmp::Reverse(phase.allocated_bytes));
    Ok(phases)
}

pub fn write(phases: &[PhaseHeap], out: &mut impl Write) -> io::Result<()> {
    let figures =
        ["allocated", "allocations", "short-lived", "at the peak"].map(|heading| (heading, Right));
    let columns = [("own heap", Left)].into_iter().chain(figures).chain([("function", Left)]);
    let mut table = Table::new(columns.map(|(name, align)| (name.to_owned(), align)));
    for phase in phases {
        table.push([
            phase.phase.clone(),
            bytes(phase.allocated_bytes),
            count(phase.allocations),
            count(phase.short_lived),
            bytes(phase.peak_bytes),
            phase.top.first().map(|top| top.symbol.clone()).unwrap_or_default(),
        ]);
    }
    table.write_text(out)?;
    writeln!(out)
}
