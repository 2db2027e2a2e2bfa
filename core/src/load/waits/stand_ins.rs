//! Frames that no code has: they name a wait, or time for which no stack was seen.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::address::{ElfAddress, FileOffset};
use crate::load::{
    Catalog, Frame, Function, FunctionId, FunctionKind, Location, LocationId, Place,
};
use crate::process::ModuleId;
use crate::schedule::State;
use crate::symbol::Symbol;

use super::Wait;

#[derive(Default)]
pub(in crate::load) struct StandIns {
    functions: HashMap<(ModuleId, Arc<str>), FunctionId>,
    /// By the location that it is a copy of, and its innermost function.
    copies: HashMap<(Option<LocationId>, FunctionId), LocationId>,
}

impl StandIns {
    /// For time in `state` that has no stack.
    pub fn unseen(&mut self, state: State, catalog: &mut Catalog) -> LocationId {
        let name = match state {
            State::Running => "[running, not sampled]",
            State::Preempted => "[preempted]",
            State::Blocked => "[blocked, not sampled]",
            State::Unknown => "[unknown]",
        };
        self.alone(name, catalog)
    }

    /// Replaces what a wait's site called by one frame, such as `load [disk]`. `at` is the site's
    /// place in `path`, and among that location's frames. All idle threads get the same one frame.
    pub fn charge(
        &mut self,
        wait: &Wait,
        at: Option<(usize, usize)>,
        path: &mut Vec<LocationId>,
        catalog: &mut Catalog,
    ) {
        if wait.is_idle {
            path.clear();
            return path.push(self.alone("[idle]", catalog));
        }
        let Some((depth, inlined)) = at else { return };
        let location = path[depth];
        let frames = &catalog[location].frames[inlined..];
        let site = frames[0].clone();
        let caller = match inlined {
            0 => location,
            _ => self.copy(Some(location), frames.into(), catalog),
        };
        let Function { name, module, .. } = &catalog[site.function];
        let (name, module) = (format!("{name} [{}]", wait.kind.name()), *module);
        let function = self.function(&name, module, catalog);
        let leaf = self.copy(Some(location), vec![Frame { function, ..site }], catalog);
        path.splice(..=depth, [leaf, caller]);
    }

    fn alone(&mut self, name: &str, catalog: &mut Catalog) -> LocationId {
        let function = self.function(name, ModuleId::UNKNOWN, catalog);
        self.copy(None, vec![Frame { function, file: None, line: None }], catalog)
    }

    fn function(&mut self, name: &str, module: ModuleId, catalog: &mut Catalog) -> FunctionId {
        *self.functions.entry((module, name.into())).or_insert_with_key(|(_, name)| {
            let (linkage_name, start) = (name.clone(), ElfAddress(0));
            let symbol = Symbol { name: name.clone(), linkage_name, start, size: 0, unit: None };
            let kind = FunctionKind::Physical(symbol.into());
            catalog.functions.push(Function { name: name.clone(), module, kind });
            FunctionId(catalog.functions.len() as u32 - 1)
        })
    }

    fn copy(
        &mut self,
        original: Option<LocationId>,
        frames: Vec<Frame>,
        catalog: &mut Catalog,
    ) -> LocationId {
        *self.copies.entry((original, frames[0].function)).or_insert_with(|| {
            let (module, offset) = (ModuleId::UNKNOWN, FileOffset(0));
            let nowhere = (Place { module, offset, is_call: false, epoch: 0 }, None);
            let (place, address) =
                original.map_or(nowhere, |id| (catalog[id].place, catalog[id].address));
            catalog.locations.push(Location { place, address, frames: frames.into() });
            LocationId(catalog.locations.len() as u32 - 1)
        })
    }
}
