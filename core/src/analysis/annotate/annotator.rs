//! Puts a function's code, samples and lines together.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;

use super::code::Code;
use super::flow::{Graph, holding};
use super::likely::{self, Move, Recorded};
use super::precision::{Verdict, judge};
use super::{
    AnnotatedEvent, Annotation, Block, Counts, Figures, Instruction, Precision, Skid, Syntax,
    branching, lines,
};
use crate::address::ElfAddress;
use crate::arch::instructions::Decoded;
use crate::binary::{Binaries, ModuleKind};
use crate::load::{Catalog, FunctionId, FunctionKind, Location, LocationId};
use crate::process::ModuleId;
use crate::profile::{EventProfile, Profile, Weight};
use crate::symbol::{Detail, Sources, Symbolizer};

/// An address in no known function is shown with the others within this many bytes.
const NEIGHBOURHOOD: u64 = 256;

/// Annotates functions of one profile, and keeps what they share. The profile needs no lines, but
/// must have been loaded with branches if those are to be shown.
pub struct Annotator<'a> {
    profile: &'a Profile,
    sources: &'a Sources,
    symbolizer: Symbolizer,
    syntax: Syntax,
    modules: HashMap<ModuleId, ModuleSamples>,
}

struct ModuleSamples {
    code: Result<Code, String>,
    /// By the profile's events.
    events: Vec<(Verdict, Recorded, Vec<Move>)>,
}

impl<'a> Annotator<'a> {
    /// Reads nothing yet.
    pub fn new(profile: &'a Profile, binaries: &Arc<Binaries>, sources: &'a Sources) -> Self {
        let symbolizer = Symbolizer::new(binaries.clone());
        Self { profile, sources, symbolizer, syntax: Syntax::default(), modules: HashMap::new() }
    }

    /// Writes instructions in another syntax.
    pub fn with_syntax(self, syntax: Syntax) -> Self {
        Self { syntax, ..self }
    }

    /// As much as can be told of a function that is not an inlined one.
    pub fn annotate(&mut self, function: FunctionId) -> Annotation {
        let _span = tracing::info_span!("report.annotate").entered();
        let (profile, catalog) = (self.profile, &self.profile.recording.catalog);
        let module = catalog.module_of(function);
        let read = || ModuleSamples::read(profile, &self.symbolizer, module.id);
        let samples = &*self.modules.entry(module.id).or_insert_with(read);
        let (code, start) = (samples.code.as_ref(), start_of(catalog, function));
        let graph = code.map_err(String::as_str).and_then(|code| code.graph(start));
        let mut warnings = Vec::new();

        let (decoded, texts) = match (code, &graph) {
            (Ok(code), Ok(graph)) => (graph.instructions.clone(), code.texts(graph, self.syntax)),
            _ => (seen_addresses(catalog, function, code.ok()), Vec::new()),
        };
        if let Err(why) = graph {
            warnings.push(format!("no instructions, so no estimate of skid either: {why}"));
        }
        let graph = graph.ok();
        let (events, figures) = samples.count(profile, &decoded, graph.as_deref(), &mut warnings);
        let branching =
            branching::of(&decoded, &profile.events, |it| address_in(catalog, module.id, it));
        let mut texts = texts.into_iter();
        let instruction = |(index, (figures, branching)): (usize, _)| Instruction {
            address: decoded[index].address,
            text: texts.next().unwrap_or_default(),
            file: None,
            line: None,
            figures,
            inlined: Vec::new(),
            jumps_to: graph.as_ref().and_then(|it| Some(decoded[it.jump_target(index)?].address)),
            branching,
        };
        let mut instructions: Vec<_> =
            figures.into_iter().zip(branching).enumerate().map(instruction).collect();

        if let Ok(Code { names, .. }) = code {
            let addresses: Vec<_> = decoded.iter().map(|it| ElfAddress(it.address)).collect();
            let resolved = names.resolve(&addresses, Detail::Lines);
            instructions
                .iter_mut()
                .zip(resolved)
                .for_each(|(it, at)| lines::credit(it, &at.frames));
        }
        let lines = lines::sum(&instructions, self.sources, &module.key, &mut warnings);
        if let (Ok(Code { names, .. }), []) = (code, &lines[..]) {
            let partly = || "this function has no debug information; build it with -g".into();
            let why = names.line_problem().unwrap_or_else(partly);
            warnings.push(format!("no source lines for {}: {why}", module.name));
        }
        let block = |range: &Range<usize>| Block {
            address: decoded[range.start].address,
            instructions: range.clone(),
            figures: Figures::sum(instructions[range.clone()].iter().map(|it| &it.figures)),
            runs: instructions[range.start].branching.map(|it| it.runs).filter(|runs| *runs > 0),
        };
        Annotation {
            symbol: catalog[function].name.to_string(),
            dso: module.name.to_string(),
            precision: events.first().map_or(Precision::Skids, |event| event.precision),
            events,
            decoded: graph.is_some(),
            blocks: graph.iter().flat_map(|graph| &graph.blocks).map(block).collect(),
            instructions,
            lines,
            warnings,
        }
    }
}

impl ModuleSamples {
    fn read(profile: &Profile, symbolizer: &Symbolizer, module: ModuleId) -> Self {
        let catalog = &profile.recording.catalog;
        let (key, name) = (&catalog[module].key, &catalog[module].name);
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
    fn count(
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
                misplaced += if instructions[index].address == *address { 0 } else { samples };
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
        let has_samples = |it: &(AnnotatedEvent, _)| it.0.counts != Counts::default();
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
        let figures = |index| Figures(columns.iter().map(|(_, column)| column[index]).collect());
        let figures = (0..instructions.len()).map(|index: usize| figures(index)).collect();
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

fn address_of(location: &Location) -> u64 {
    location.address.map_or(location.place.offset.0, |address| address.0)
}

/// The address of a location, if it lies in `module`.
fn address_in(catalog: &Catalog, module: ModuleId, location: LocationId) -> Option<u64> {
    let location = &catalog[location];
    (catalog[location.physical_function()].module == module).then(|| address_of(location))
}

fn start_of(catalog: &Catalog, function: FunctionId) -> u64 {
    if let FunctionKind::Physical(symbol) = &catalog[function].kind {
        return symbol.start.0;
    }
    let mut locations = catalog.locations.iter();
    locations.find(|it| it.physical_function() == function).map_or(0, address_of)
}

/// What stands in for the instructions of a function whose code cannot be read.
fn seen_addresses(catalog: &Catalog, function: FunctionId, code: Option<&Code>) -> Vec<Decoded> {
    let start = start_of(catalog, function);
    let near = start.saturating_sub(NEIGHBOURHOOD)..start.saturating_add(NEIGHBOURHOOD);
    let near = code.and_then(|code| code.extent(start)).unwrap_or(near);
    let is_unnamed = |id: FunctionId| matches!(catalog[id].kind, FunctionKind::Unnamed);
    let belongs = |location: &&Location| {
        let other = location.physical_function();
        let are_unnamed = is_unnamed(function) && is_unnamed(other);
        let is_near = catalog[other].module == catalog[function].module
            && near.contains(&address_of(location));
        !location.place.is_call && (other == function || are_unnamed && is_near)
    };
    let mut addresses: Vec<_> = catalog.locations.iter().filter(belongs).map(address_of).collect();
    addresses.sort_unstable();
    addresses.dedup();
    addresses.into_iter().map(Decoded::unknown).collect()
}

fn recorded_in(catalog: &Catalog, event: &EventProfile, module: ModuleId) -> Recorded {
    let address = |location| address_in(catalog, module, location);
    let mut recorded = Recorded::default();
    for entry in &event.entries {
        let mut stack = catalog.walk(entry.stack);
        let Some(top) = stack.next().and_then(address) else { continue };
        let call = stack.next().filter(|it| catalog[*it].place.is_call).and_then(address);
        *recorded.samples.entry(top).or_default().entry(call).or_default() += entry.weight;
    }
    let taken = event.branches.iter().map(|it| Some((address(it.from)?, address(it.to)?)));
    recorded.taken = taken.flatten().collect();
    recorded
}
