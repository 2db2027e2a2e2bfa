//! Looks up inlined frames only in the binaries that were rebuilt. The system's libraries are mostly
//! the same on all sides, and their debug information takes longer to read than the recordings.

use std::collections::{BTreeMap, HashMap, HashSet};

use selfprof_core::binary::ModuleKey;
use selfprof_core::event::BuildId;
use selfprof_core::load::{Frame, Function, FunctionId, FunctionKind};
use selfprof_core::process::ModuleId;
use selfprof_core::symbol::{Detail, Query, Symbolizer};

use crate::input::Loaded;

/// A build id, or else all that is known of a binary.
pub type Build = Result<BuildId, ModuleKey>;

fn build(key: &ModuleKey) -> Build {
    key.build_id.ok_or_else(|| key.clone())
}

/// The builds that every side maps.
pub fn shared_builds(sides: &[Vec<Loaded>]) -> HashSet<Build> {
    let builds = |runs: &Vec<Loaded>| -> HashSet<Build> {
        let modules = runs.iter().flat_map(|run| &run.profile.recording.catalog.modules);
        modules.map(|module| build(&module.key)).collect()
    };
    sides.iter().map(builds).reduce(|all, side| &all & &side).unwrap_or_default()
}

/// Gives lines and inlined frames to a profile that was loaded without, outside the `shared` builds.
pub fn add_frames(loaded: &mut Loaded, shared: &HashSet<Build>) {
    let _phase = tracing::info_span!("report.symbolize").entered();
    let recording = &mut loaded.profile.recording;
    let mut symbolizer = Symbolizer::new(loaded.binaries.clone());
    recording.notes.iter().for_each(|note| symbolizer.learn(note));
    let catalog = &mut recording.catalog;
    let mut by_module: BTreeMap<ModuleId, Vec<usize>> = BTreeMap::new();
    for (index, location) in catalog.locations.iter().enumerate() {
        by_module.entry(location.place.module).or_default().push(index);
    }
    let mut inlined = HashMap::new();
    for (module, indices) in by_module {
        let key = &catalog[module].key;
        if shared.contains(&build(key)) || !symbolizer.has_lines(key) {
            continue;
        }
        let places = indices.iter().map(|index| catalog.locations[*index].place);
        let queries: Vec<_> =
            places.map(|it| Query { offset: it.offset, epoch: it.epoch }).collect();
        for (index, mut answer) in
            indices.into_iter().zip(symbolizer.resolve(key, &queries, Detail::Lines))
        {
            let Some(outermost) = answer.frames.pop() else { continue };
            let physical = catalog.locations[index].physical_function();
            let (module, functions) = (catalog[physical].module, &mut catalog.functions);
            let frames = answer.frames.into_iter().map(|frame| {
                let function = inlined.entry((module, frame.name.clone())).or_insert_with(|| {
                    functions.push(Function {
                        name: frame.name,
                        module,
                        kind: FunctionKind::Inlined,
                    });
                    FunctionId(functions.len() as u32 - 1)
                });
                Frame { function: *function, file: frame.file, line: frame.line }
            });
            let last = Frame { function: physical, file: outermost.file, line: outermost.line };
            catalog.locations[index].frames = frames.chain([last]).collect();
        }
    }
}
