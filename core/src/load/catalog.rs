//! Everything that samples refer to, each thing stored once.

use std::ops::Index;
use std::sync::Arc;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::trie::Trie;
use crate::address::{ElfAddress, FileOffset};
use crate::process::{Module, ModuleId, Thread, ThreadId};
use crate::symbol::{Symbol, own_name};

/// The index of a [`Function`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub u32);

/// The index of a [`Location`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LocationId(pub u32);

/// A stack: a location on top of a shorter stack, whose id is always smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackId(pub u32);

impl StackId {
    /// The stack without frames, below all others.
    pub const EMPTY: Self = Self(0);
}

/// How a function is known.
#[derive(Clone, Debug)]
pub enum FunctionKind {
    /// It has code of its own.
    Physical(Arc<Symbol>),
    /// It is inlined in others.
    Inlined,
    /// It has no name, and is called by its first address, `0x…`. Where no unwind table bounds it,
    /// it stands for one address.
    Unnamed,
    /// It stands for the lost frames of a cut stack.
    Truncated,
}

/// A function. Two static functions of one name are two of these.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its demangled name.
    pub name: Arc<str>,
    /// The module that holds it.
    pub module: ModuleId,
    /// How it is known.
    pub kind: FunctionKind,
}

/// A function, and a line in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The function.
    pub function: FunctionId,
    /// The source file, as the debug information states it.
    pub file: Option<Arc<str>>,
    /// The line.
    pub line: Option<u32>,
}

/// An instruction, wherever its module was loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// The module.
    pub module: ModuleId,
    /// The instruction's first byte; for a call that is to return, its last.
    pub offset: FileOffset,
    /// Whether it is a call that is to return.
    pub is_call: bool,
    /// Tells JIT code from other code that had its address at another time.
    pub epoch: u64,
}

impl Place {
    /// The offset as the call chain had it.
    pub fn recorded_offset(&self) -> u64 {
        self.offset.0.wrapping_add(self.is_call.into())
    }
}

/// A place with its names.
#[derive(Clone, Debug)]
pub struct Location {
    /// The instruction.
    pub place: Place,
    /// The place's offset as its binary's symbols state it, if the binary was found.
    pub address: Option<ElfAddress>,
    /// Innermost first; the last is the physical function. Empty only until it is named.
    pub frames: SmallVec<[Frame; 1]>,
}

impl Location {
    /// All frames if `inlined`, else only the physical function's.
    pub fn visible_frames(&self, inlined: bool) -> &[Frame] {
        &self.frames[if inlined { 0 } else { self.frames.len().saturating_sub(1) }..]
    }

    /// The function whose code holds the instruction. Panics before the location is named.
    pub fn physical_function(&self) -> FunctionId {
        self.frames[self.frames.len() - 1].function
    }
}

/// Threads, modules, functions, locations and stacks. Index it with any of their ids.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// By [`ThreadId`].
    pub threads: Vec<Thread>,
    /// By [`ModuleId`].
    pub modules: Vec<Arc<Module>>,
    /// By [`FunctionId`].
    pub functions: Vec<Function>,
    /// By [`LocationId`].
    pub locations: Vec<Location>,
    location_ids: HashMap<Place, LocationId>,
    /// By Rust binary: the crates that came from a registry.
    pub(super) dependencies: HashMap<ModuleId, hashbrown::HashSet<String>>,
    /// Its nodes are stacks, and their labels locations.
    pub(crate) stacks: Trie,
}

impl Catalog {
    /// The location of `place`, which has no frames if it is new.
    pub fn intern_location(&mut self, place: Place) -> LocationId {
        *self.location_ids.entry(place).or_insert_with(|| {
            self.locations.push(Location { place, address: None, frames: SmallVec::new() });
            LocationId(self.locations.len() as u32 - 1)
        })
    }

    /// The stack that has `top` on `callers`.
    #[inline]
    pub fn intern_stack(&mut self, callers: StackId, top: LocationId) -> StackId {
        StackId(self.stacks.child(callers.0, top.0))
    }

    /// The number of stacks, with the empty one.
    pub fn stack_count(&self) -> usize {
        self.stacks.last() as usize + 1
    }

    /// A stack's callers and its top; `None` for the empty one.
    #[inline]
    pub fn pop(&self, stack: StackId) -> Option<(StackId, LocationId)> {
        self.stacks.pop(stack.0).map(|(callers, top)| (StackId(callers), LocationId(top)))
    }

    /// A stack's locations, innermost first.
    #[inline]
    pub fn walk(&self, stack: StackId) -> impl Iterator<Item = LocationId> {
        self.stacks.walk(stack.0).map(LocationId)
    }

    /// A stack's frames, innermost first, with or without the inlined ones.
    pub fn frames(&self, stack: StackId, inlined: bool) -> impl Iterator<Item = &Frame> {
        self.walk(stack).flat_map(move |location| self[location].visible_frames(inlined))
    }

    /// The module that holds `function`.
    pub fn module_of(&self, function: FunctionId) -> &Module {
        &self[self[function].module]
    }

    /// The functions that a user may mean by `name`: those called exactly so; failing that, those
    /// whose name is `name` but for its path, its type arguments and its parameters.
    pub fn functions_named(&self, name: &str) -> Vec<FunctionId> {
        let matching = |matches: fn(&str, &str) -> bool| -> Vec<FunctionId> {
            let ids = (0..self.functions.len() as u32).map(FunctionId);
            ids.filter(|id| matches(&self[*id].name, name)).collect()
        };
        Some(matching(|full, name| full == name || own_name(full) == name))
            .filter(|exact| !exact.is_empty())
            .unwrap_or_else(|| matching(is_short_for))
    }

    /// Up to three names of functions that are spelt most like `name`.
    pub fn similar_names(&self, name: &str) -> Vec<&str> {
        let likeness = |full: &str| {
            let last = full.split('(').next().and_then(|path| path.rsplit("::").next());
            let spelling = strsim::jaro_winkler(last.unwrap_or(full), name);
            if full.contains(name) { spelling.max(0.9) } else { spelling }
        };
        let mut names: Vec<_> = self
            .functions
            .iter()
            .map(|function| (likeness(&function.name), &*function.name))
            .collect();
        names.retain(|(likeness, _)| *likeness > 0.75);
        names.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        names.dedup();
        names.into_iter().take(3).map(|(_, name)| name).collect()
    }
}

/// Whether `name` is `full`, less any of its path, its last type arguments and its parameters.
pub(super) fn is_short_for(full: &str, name: &str) -> bool {
    let full = own_name(full);
    let balanced =
        |text: &str| text.matches(['<', '(']).count() <= text.matches(['>', ')']).count();
    full.match_indices(name).any(|(at, _)| {
        let (before, after) = (&full[..at], &full[at + name.len()..]);
        let arguments = after.strip_prefix("::").unwrap_or(after);
        let type_arguments = arguments.starts_with('<') && arguments.ends_with(['>', ')']);
        (before.is_empty() || before.ends_with("::") || before.ends_with(' '))
            && balanced(before)
            && (after.is_empty() || after.starts_with('(') || type_arguments)
    })
}

macro_rules! index_by {
    ($($id:ty => $field:ident: $item:ty),*) => {$(
        impl Index<$id> for Catalog {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0 as usize]
            }
        }
    )*};
}

index_by! {
    ThreadId => threads: Thread,
    ModuleId => modules: Module,
    FunctionId => functions: Function,
    LocationId => locations: Location
}

#[cfg(test)]
mod tests {
    use super::is_short_for;

    #[test]
    fn short_names_leave_out_paths_and_parameters() {
        for full in ["run", "app::run", "App::run(int) const", "void run<int>(int)", "a::run::<u8>"]
        {
            assert!(is_short_for(full, "run"), "{full}");
        }
        for full in ["rerun", "run::step", "runner(int)", "call<app::run<u8>>", "run::{{closure}}"]
        {
            assert!(!is_short_for(full, "run"), "{full}");
        }
    }
}
