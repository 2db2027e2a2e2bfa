//! Whose code a function is.

mod dependencies;
mod rules;

use std::ops::Index;

pub(super) use self::dependencies::note_dependencies;
use self::rules::Language;
use super::runtimes::runs_programs;
use super::{Catalog, Frame, Function, FunctionId, FunctionKind, StackId};
use crate::binary::ModuleKind;

/// Whose code a function is. Its source file tells; without lines, its name and its binary do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Owner {
    /// The profiled program's.
    Own,
    /// A dependency's, or that of one of the system's shared libraries.
    Library,
    /// Start-up code, a standard library, an executor, or an interpreter whose program has names.
    Runtime,
    /// The kernel's.
    Kernel,
    /// The mark of a cut stack, or an address outside every mapping.
    Unknown,
}

/// The [`Owner`] of each function of one catalog. Index it with a [`FunctionId`].
#[derive(Clone, Debug, Default)]
pub struct Owners {
    /// With each, whether a source file has told it.
    by_function: Vec<(Owner, bool)>,
    /// By module.
    languages: Vec<Language>,
    locations_seen: usize,
    /// Whether generated code has names. The program is then that code, and not its interpreter.
    pub(super) names_generated_code: bool,
}

impl Owners {
    /// Those of a catalog whose locations are named.
    pub fn of(catalog: &Catalog) -> Self {
        let mut owners = Self::default();
        owners.update(catalog);
        owners
    }

    /// Takes in what the catalog has gained since.
    pub fn update(&mut self, catalog: &Catalog) {
        if (self.by_function.len(), self.locations_seen)
            == (catalog.functions.len(), catalog.locations.len())
        {
            return;
        }
        let is_generated = |function: &Function| {
            matches!(function.kind, FunctionKind::Physical(_))
                && matches!(catalog[function.module].key.kind, ModuleKind::Anonymous { .. })
        };
        if !self.names_generated_code
            && catalog.functions[self.by_function.len()..].iter().any(is_generated)
        {
            *self = Self { names_generated_code: true, ..Self::default() };
        }
        let new = &catalog.functions[self.by_function.len()..];
        self.languages.resize(catalog.modules.len(), Language::Other);
        for function in new {
            let language = &mut self.languages[function.module.0 as usize];
            if *language == Language::Other {
                *language = Language::of(function);
            }
        }
        let judge = |function: &Function, file: Option<&str>| {
            let language = self.languages[function.module.0 as usize];
            let module = &catalog[function.module];
            let is_dependency = || {
                let (root, crates) =
                    (rules::root_of(&function.name), catalog.dependencies.get(&module.id));
                crates.is_some_and(|crates| crates.contains(root))
                    && root != module.name.replace('-', "_")
            };
            match rules::owner(&function.name, file, module, language) {
                _ if self.names_generated_code && runs_programs(module) => Owner::Runtime,
                Owner::Own if file.is_none() && is_dependency() => Owner::Library,
                owner => owner,
            }
        };
        self.by_function.extend(new.iter().map(|function| (judge(function, None), false)));
        let seen = std::mem::replace(&mut self.locations_seen, catalog.locations.len());
        for frame in catalog.locations[seen..].iter().flat_map(|location| &location.frames) {
            let known = &mut self.by_function[frame.function.0 as usize];
            if !known.1 && frame.file.is_some() {
                // Code without a line keeps the file of what precedes it, often an inlined helper's.
                let has_line = frame.line.is_some_and(|line| line > 0);
                let owner = judge(&catalog[frame.function], frame.file.as_deref());
                if has_line || owner != Owner::Runtime {
                    *known = (owner, has_line);
                }
            }
        }
    }

    /// A stack's innermost frame in the program's own code, which may be an inlined one.
    pub fn innermost_own<'a>(&self, catalog: &'a Catalog, stack: StackId) -> Option<&'a Frame> {
        catalog.frames(stack, true).find(|frame| self[frame.function] == Owner::Own)
    }
}

impl Index<FunctionId> for Owners {
    type Output = Owner;

    #[inline]
    fn index(&self, function: FunctionId) -> &Owner {
        &self.by_function[function.0 as usize].0
    }
}
