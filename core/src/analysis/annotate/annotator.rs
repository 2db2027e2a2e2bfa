//! Puts a function's code, samples and lines together.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;

use super::code::Code;
use super::counting::{ModuleSamples, address_in, address_of};
use super::{Annotation, Block, Figures, Instruction, Precision, Syntax, branching, lines};
use crate::address::ElfAddress;
use crate::arch::instructions::Decoded;
use crate::binary::Binaries;
use crate::load::{Catalog, FunctionId, FunctionKind, Location};
use crate::process::ModuleId;
use crate::profile::Profile;
use crate::symbol::{Detail, SourceFiles, Symbolizer};

/// An address in no known function is shown with the others within this many bytes.
const NEIGHBOURHOOD: u64 = 256;

/// Annotates functions of one profile, and keeps what they share. The profile needs no lines, but
/// must have been loaded with branches if those are to be shown.
pub struct Annotator<'a> {
    profile: &'a Profile,
    sources: &'a SourceFiles,
    symbolizer: Symbolizer,
    syntax: Syntax,
    modules: HashMap<ModuleId, ModuleSamples>,
}

impl<'a> Annotator<'a> {
    /// Reads nothing yet.
    pub fn new(profile: &'a Profile, binaries: &Arc<Binaries>, sources: &'a SourceFiles) -> Self {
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
        let code = samples.code.as_ref();
        let start = start_of(catalog, function);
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
        let branching = branching::of(&decoded, &profile.events, |location| {
            address_in(catalog, module.id, location)
        });
        let mut texts = texts.into_iter();
        let instruction = |(index, (figures, branching)): (usize, _)| Instruction {
            address: decoded[index].address,
            text: texts.next().unwrap_or_default(),
            file: None,
            line: None,
            figures,
            inlined: Vec::new(),
            jumps_to: graph
                .as_ref()
                .and_then(|graph| Some(decoded[graph.jump_target(index)?].address)),
            branching,
        };
        let mut instructions: Vec<_> =
            figures.into_iter().zip(branching).enumerate().map(instruction).collect();

        if let Ok(Code { names, .. }) = code {
            let addresses: Vec<_> =
                decoded.iter().map(|instruction| ElfAddress(instruction.address)).collect();
            let resolved = names.resolve(&addresses, Detail::Lines);
            instructions
                .iter_mut()
                .zip(resolved)
                .for_each(|(instruction, at)| lines::credit(instruction, &at.frames));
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
            figures: Figures::sum(
                instructions[range.clone()].iter().map(|instruction| &instruction.figures),
            ),
            runs: instructions[range.start]
                .branching
                .map(|branching| branching.runs)
                .filter(|runs| *runs > 0),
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

fn start_of(catalog: &Catalog, function: FunctionId) -> u64 {
    if let FunctionKind::Physical(symbol) = &catalog[function].kind {
        return symbol.start.0;
    }
    let mut locations = catalog.locations.iter();
    locations.find(|location| location.physical_function() == function).map_or(0, address_of)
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
