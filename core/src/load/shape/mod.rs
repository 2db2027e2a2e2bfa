//! The one step that decides which samples and frames a view sees.

mod folding;
mod pattern;
mod shaper;

use std::sync::Arc;

use smallvec::SmallVec;

pub(crate) use self::folding::{Call, FOLDED_FILE, FoldedRow, ROOT_NAME, fold_calls};
pub use self::pattern::{BadPattern, Pattern};
pub(crate) use self::shaper::Shaper;
use super::{Catalog, Frame, Function, FunctionId, FunctionKind, Location, LocationId};
use crate::address::ElfAddress;
use crate::process::ModuleId;
use crate::symbol::Symbol;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    Focus,
    Ignore,
    Hide,
    Own,
}

/// How to change stacks before a view sees them. Samples are chosen first, by all their frames.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    patterns: Vec<(Action, Pattern)>,
    /// Whether all but the program's own code is hidden, as [`Owners`](super::Owners) knows it.
    shows_own: bool,
    hides_inlined: bool,
    folds_recursion: bool,
    folds_runtime: bool,
    spared: Vec<Pattern>,
    spares_libraries: bool,
}

impl Shape {
    /// Keeps only the samples whose stack has such a frame, or one of another focus.
    #[must_use]
    pub fn focus(self, pattern: Pattern) -> Self {
        self.with(Action::Focus, pattern)
    }

    /// Drops the samples whose stack has such a frame.
    #[must_use]
    pub fn ignore(self, pattern: Pattern) -> Self {
        self.with(Action::Ignore, pattern)
    }

    /// Takes such frames out, so that their own time goes to their caller. A sample that has no other
    /// stays, under its binary's name.
    #[must_use]
    pub fn hide(self, pattern: Pattern) -> Self {
        self.with(Action::Hide, pattern)
    }

    /// Hides all but the program's [own](super::Owner::Own) code; or with patterns, all that matches
    /// none of them.
    #[must_use]
    pub fn own(self, pattern: Option<Pattern>) -> Self {
        match pattern {
            Some(pattern) => self.with(Action::Own, pattern),
            None => Self { shows_own: true, ..self },
        }
    }

    /// Hides inlined functions.
    #[must_use]
    pub fn hide_inlined(self) -> Self {
        Self { hides_inlined: true, ..self }
    }

    /// Makes one frame of each run of [runtime](super::Owner::Runtime) frames in one binary: the
    /// outermost, which [tells their number](Frame::folded_frames). The run at a stack's root is
    /// called `[runtime]`, and takes in the library frames that lead to the first own one. The
    /// innermost real function outside the kernel stays.
    #[must_use]
    pub fn fold_runtime(self) -> Self {
        Self { folds_runtime: true, ..self }
    }

    /// Keeps the functions whose names match from being folded as runtime frames.
    #[must_use]
    pub fn spare(mut self, pattern: Pattern) -> Self {
        self.spared.push(pattern);
        self
    }

    /// Keeps the library frames that lead to own code, for a view that is about callers.
    #[doc(hidden)]
    #[must_use]
    pub fn spare_libraries(self) -> Self {
        Self { spares_libraries: true, ..self }
    }

    /// Takes out what lies between two calls of one function, and the first of them.
    #[must_use]
    pub fn fold_recursion(self) -> Self {
        Self { folds_recursion: true, ..self }
    }

    /// Whether it changes nothing.
    pub fn is_plain(&self) -> bool {
        !(self.needs_lines() || self.hides_inlined || self.folds_recursion || self.folds_runtime)
    }

    /// Whether it looks at source files and inlined functions, which only lines tell.
    pub fn needs_lines(&self) -> bool {
        !self.patterns.is_empty() || self.shows_own
    }

    pub(crate) fn spares(&self, function: &str) -> bool {
        self.spared.iter().any(|pattern| pattern.matches_name(function))
    }

    fn has(&self, wanted: Action) -> bool {
        self.patterns.iter().any(|(action, _)| *action == wanted)
    }

    fn with(mut self, action: Action, pattern: Pattern) -> Self {
        self.patterns.push((action, pattern));
        self
    }
}

/// Adds a function that no binary has.
fn add_function(catalog: &mut Catalog, name: &str, module: ModuleId) -> FunctionId {
    let name = Arc::<str>::from(name);
    let (linkage_name, start) = (name.clone(), ElfAddress(0));
    let symbol = Symbol { name: name.clone(), linkage_name, start, size: 0, unit: None };
    catalog.functions.push(Function { name, module, kind: FunctionKind::Physical(symbol.into()) });
    FunctionId(catalog.functions.len() as u32 - 1)
}

/// Adds a location at the place of `original`, with other frames.
fn add_copy(
    catalog: &mut Catalog,
    original: LocationId,
    frames: SmallVec<[Frame; 1]>,
) -> LocationId {
    let Location { place, address, .. } = catalog[original];
    catalog.locations.push(Location { place, address, frames });
    LocationId(catalog.locations.len() as u32 - 1)
}
