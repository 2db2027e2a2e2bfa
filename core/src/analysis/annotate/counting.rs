//! A module's samples, recorded and likely, counted by instruction.

use super::code::Code;
use super::flow::{Graph, holding};
use super::likely::{self, Move, Recorded};
use super::precision::{Verdict, judge};
use super::{AnnotatedEvent, Counts, Figures, Skid};
use crate::arch::instructions::Decoded;
use crate::binary::ModuleKind;
use crate::load::{Catalog, Location, LocationId};
use crate::process::ModuleId;
use crate::profile::{EventProfile, Profile, Weight};
use crate::symbol::Symbolizer;

pub(super) struct ModuleSamples {
    pub code: Result<Code, String>,
    /// By the profile's events.
    events: Vec<(Verdict, Recorded, Vec<Move>)>,
}

impl ModuleSamples {
    pub fn read(profile: &Profile, symbolizer: &Symbolizer, module: ModuleId) -> Self {
        let catalog = &profile.recording.catalog;
        let key = &catalog[module].key;
        let name = &catalog[module].name;
        let code = match key.kind {
            ModuleKind::File | ModuleKind::Vdso => {
                symbolizer.names(key).map_err(|missing| format!("{name}: {missing}"))
            }
            ModuleKind::Kernel { .. } => (symbolizer.names(key))
                .map_err(|_| "pass --vmlinux the file of the recorded kernel".into()),
            _ => Err(format!("{name} has no file that holds its code")),
        };
        let code = code.map(Code::new);
        let events = profile.events.iter().map(|event| {
            let verdict = judge(event, &profile.recording.metadata);
            let recorded = recorded_in(catalog, event, module);
            let moves = likely::moves(code.as_ref().ok().filter(|_| verdict.shifts), &recorded);
            (verdict, recorded, moves)
        });
        Self { events: events.collect(), code }
    }

    /// The events that have samples among `instructions`, and the figures of each instruction.
    pub fn count(
        &self,
        profile: &Profile,
        instructions: &[Decoded],
        graph: Option<&Graph>,
        warnings: &mut Vec<String>,
    ) -> (Vec<AnnotatedEvent>, Vec<Figures>) {
        let mut columns = Vec::new();
        let mut misplaced = 0_u64;
        for (event, (verdict, recorded, moves)) in profile.events.iter().zip(&self.events) {
            let mut column = vec![Counts::default(); instructions.len()];
            for (address, callers) in &recorded.samples {
                let Some(index) = holding(instructions, *address) else { continue };
                let Weight { period, samples } = callers.values().copied().sum();
                column[index] += Counts { samples, period, ..Counts::default() };
                // An allocation's address is the last byte of its call.
                let is_placed = instructions[index].address == *address
                    || event.description().bytes_per_sample().is_some();
                misplaced += if is_placed { 0 } else { samples };
            }
            let (mut moved_in, mut moved_out) = (0, 0);
            for Move { from, to, counts } in moves {
                let (from, to) = (holding(instructions, *from), holding(instructions, *to));
                moved_in += if from.is_none() && to.is_some() { counts.likely_samples } else { 0 };
                moved_out += if from.is_some() && to.is_none() { counts.likely_samples } else { 0 };
                to.into_iter().for_each(|to| column[to] += *counts);
            }
            if let Some(graph) = graph.filter(|_| verdict.skid == Skid::Block && verdict.shifts) {
                graph.blocks.iter().for_each(|block| spread(&mut column[block.clone()]));
            }
            let annotated = AnnotatedEvent {
                name: event.name.clone(),
                precision: verdict.skid.precision(),
                skid: verdict.skid,
                explanation: verdict.explanation.clone(),
                counts: total(&column),
                moved_in,
                moved_out,
                profile_period: event.total.period,
            };
            columns.push((annotated, column));
        }
        let has_samples = |sampled: &(AnnotatedEvent, _)| sampled.0.counts != Counts::default();
        if columns.iter().any(has_samples) {
            columns.retain(has_samples);
        } else {
            warnings.push("no sample lies in this function itself; see `report --tree`".into());
        }
        if misplaced > 0 {
            warnings.push(format!(
                "{misplaced} samples lie inside an instruction, and are counted with it: the code \
                 that ran was patched, or has data in it"
            ));
        }
        let figures =
            |index: usize| Figures(columns.iter().map(|(_, column)| column[index]).collect());
        let figures = (0..instructions.len()).map(figures).collect();
        (columns.into_iter().map(|(event, _)| event).collect(), figures)
    }
}

fn total(column: &[Counts]) -> Counts {
    let mut sum = Counts::default();
    column.iter().for_each(|counts| sum += *counts);
    sum
}

/// Gives each instruction of a block an equal part of the block's likely samples.
fn spread(block: &mut [Counts]) {
    let (sum, length) = (total(block), block.len());
    let parts = |amount| likely::divide(amount, std::iter::repeat_n(1.0, length));
    let parts = parts(sum.likely_samples).into_iter().zip(parts(sum.likely_period));
    for (counts, (samples, period)) in block.iter_mut().zip(parts) {
        (counts.likely_samples, counts.likely_period) = (samples, period);
        counts.guessed_samples = samples;
    }
}

pub(super) fn address_of(location: &Location) -> u64 {
    location.address.map_or(location.place.offset.0, |address| address.0)
}

/// The address of a location, if it lies in `module`.
pub(super) fn address_in(catalog: &Catalog, module: ModuleId, location: LocationId) -> Option<u64> {
    let location = &catalog[location];
    (catalog[location.physical_function()].module == module).then(|| address_of(location))
}

fn recorded_in(catalog: &Catalog, event: &EventProfile, module: ModuleId) -> Recorded {
    let address = |location| address_in(catalog, module, location);
    let mut recorded = Recorded::default();
    for entry in &event.entries {
        let mut stack = catalog.walk(entry.stack);
        let Some(top) = stack.next().and_then(address) else { continue };
        let call =
            stack.next().filter(|location| catalog[*location].place.is_call).and_then(address);
        *recorded.samples.entry(top).or_default().entry(call).or_default() += entry.weight;
    }
    let taken =
        event.branches.iter().map(|branch| Some((address(branch.from)?, address(branch.to)?)));
    recorded.taken = taken.flatten().collect();
    recorded
}
