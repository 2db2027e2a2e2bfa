//! Gives locations their frames: each distinct address once, modules side by side.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::ahead::Ahead;
use super::{Catalog, Frame, Function, FunctionId, FunctionKind};
use crate::event::BuildId;
use crate::process::{ModuleId, TRUNCATED_NAME};
use crate::symbol::{Detail, Query, Resolved, Symbolizer};

#[derive(PartialEq, Eq, Hash)]
struct FunctionKey {
    module: ModuleId,
    name: Arc<str>,
    /// Tells physical functions of one name apart.
    start: Option<u64>,
}

pub struct Namer {
    pub symbolizer: Ahead,
    pub detail: Detail,
    /// Those that get lines whatever `detail` says.
    pub modules_with_lines: HashSet<ModuleId>,
    named: usize,
    functions: HashMap<FunctionKey, FunctionId>,
    /// One binary is several modules if its mappings are described in different ways.
    first_modules: HashMap<(PathBuf, BuildId), ModuleId>,
}

impl Namer {
    pub fn new(symbolizer: Symbolizer, detail: Detail) -> Self {
        Self {
            symbolizer: Ahead::new(symbolizer),
            detail,
            modules_with_lines: HashSet::new(),
            named: 0,
            functions: HashMap::new(),
            first_modules: HashMap::new(),
        }
    }

    #[inline]
    pub fn name_new_locations(&mut self, catalog: &mut Catalog) {
        if self.named < catalog.locations.len() {
            self.name_rest(catalog);
        }
    }

    fn name_rest(&mut self, catalog: &mut Catalog) {
        let _phase = tracing::info_span!("report.symbolize").entered();
        let mut by_module: BTreeMap<ModuleId, Vec<usize>> = BTreeMap::new();
        let new = catalog.locations.iter().enumerate().skip(self.named);
        // Those that a shape has made have their frames.
        for (index, location) in new.filter(|(_, location)| location.frames.is_empty()) {
            by_module.entry(location.place.module).or_default().push(index);
        }
        // Neighbours lie in the same symbols, which are then at hand.
        for indices in by_module.values_mut() {
            indices.sort_by_cached_key(|index| catalog.locations[*index].place.offset.0);
        }
        let symbolizer: &Symbolizer = &self.symbolizer;
        let resolve = |(module, indices): (&ModuleId, &Vec<usize>)| {
            let records = indices.len();
            let binary = &*catalog[*module].name;
            let _phase = tracing::info_span!("report.symbolize", records, binary).entered();
            let places = indices.iter().map(|index| catalog.locations[*index].place);
            let queries: Vec<_> =
                places.map(|place| Query { offset: place.offset, epoch: place.epoch }).collect();
            let has_lines = self.modules_with_lines.contains(module);
            let detail = if has_lines { Detail::Lines } else { self.detail };
            symbolizer.resolve(&catalog[*module].key, &queries, detail)
        };
        let answers: Vec<Vec<Resolved>> = match by_module.len() {
            0 | 1 => by_module.iter().map(resolve).collect(),
            _ => by_module.par_iter().map(resolve).collect(),
        };
        let first_function = catalog.functions.len();
        for ((module, indices), answers) in by_module.into_iter().zip(answers) {
            let key = &catalog[module].key;
            let module = key.build_id.map_or(module, |id| {
                *self.first_modules.entry((key.path.clone(), id)).or_insert(module)
            });
            for (index, answer) in indices.into_iter().zip(answers) {
                self.fill(catalog, index, module, answer);
            }
        }
        super::owners::note_dependencies(catalog, first_function, &self.symbolizer);
        self.named = catalog.locations.len();
    }

    fn fill(
        &mut self,
        catalog: &mut Catalog,
        index: usize,
        module: ModuleId,
        mut answer: Resolved,
    ) {
        let Catalog { locations, functions, modules, .. } = catalog;
        let location = &mut locations[index];
        let mut intern = |name: Arc<str>, kind: FunctionKind| {
            let start = match &kind {
                FunctionKind::Physical(symbol) => Some(symbol.start.0),
                _ => None,
            };
            *self.functions.entry(FunctionKey { module, name, start }).or_insert_with_key(|key| {
                functions.push(Function { name: key.name.clone(), module, kind });
                FunctionId(functions.len() as u32 - 1)
            })
        };
        let outermost = answer.frames.pop();
        for frame in answer.frames {
            let function = intern(frame.name, FunctionKind::Inlined);
            location.frames.push(Frame { function, file: frame.file, line: frame.line });
        }
        let function = match answer.symbol {
            Some(symbol) => intern(symbol.name.clone(), FunctionKind::Physical(symbol)),
            None if module == ModuleId::TRUNCATED => {
                intern(TRUNCATED_NAME.into(), FunctionKind::Truncated)
            }
            None => {
                let address = answer.address.map_or(location.place.offset.0, |address| address.0);
                let recorded = address.wrapping_add(location.place.is_call.into());
                let key = &modules[location.place.module.0 as usize].key;
                let start = answer.address.and_then(|at| self.symbolizer.unnamed_function(key, at));
                intern(format!("{:#x}", start.unwrap_or(recorded)).into(), FunctionKind::Unnamed)
            }
        };
        let (file, line) = outermost.map_or((None, None), |frame| (frame.file, frame.line));
        location.frames.push(Frame { function, file, line });
        location.address = answer.address;
    }
}
