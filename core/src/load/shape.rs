//! The one step that decides which samples and frames a view sees.

use std::str::FromStr;
use std::sync::Arc;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Catalog, Frame, Function, FunctionId, FunctionKind, Location, LocationId, Notice};
use crate::address::ElfAddress;
use crate::process::ModuleId;
use crate::symbol::Symbol;

/// A regular expression. A frame matches if its function's name, its source file or its binary
/// contains a match.
#[derive(Clone, Debug)]
pub struct Pattern(regex_lite::Regex);

/// Text that is no regular expression.
#[derive(Debug, thiserror::Error)]
#[error(
    "{0}; it is a regular expression, so write \\ before each of ( [ {{ * + ? that is part of a name"
)]
pub struct BadPattern(String);

impl FromStr for Pattern {
    type Err = BadPattern;

    fn from_str(text: &str) -> Result<Self, BadPattern> {
        regex_lite::Regex::new(text).map(Self).map_err(|why| BadPattern(why.to_string()))
    }
}

impl Pattern {
    fn matches(&self, catalog: &Catalog, frame: &Frame) -> bool {
        let module = catalog.module_of(frame.function);
        self.0.is_match(&catalog[frame.function].name)
            || frame.file.as_deref().is_some_and(|file| self.0.is_match(file))
            || self.0.is_match(&module.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    Focus,
    Ignore,
    Hide,
}

/// How to change stacks before a view sees them. Samples are chosen first, by all their frames.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    patterns: Vec<(Action, Pattern)>,
    folds_recursion: bool,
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

    /// Takes out what lies between two calls of one function, and the first of them.
    #[must_use]
    pub fn fold_recursion(self) -> Self {
        Self { folds_recursion: true, ..self }
    }

    /// Whether it changes nothing.
    pub fn is_plain(&self) -> bool {
        self.patterns.is_empty() && !self.folds_recursion
    }

    /// Whether it looks at source files and inlined functions, which only lines tell.
    pub fn needs_lines(&self) -> bool {
        !self.patterns.is_empty()
    }

    fn with(mut self, action: Action, pattern: Pattern) -> Self {
        self.patterns.push((action, pattern));
        self
    }
}

/// What a shape makes of one location.
#[derive(Clone, Copy)]
struct Verdict {
    is_focus: bool,
    is_ignored: bool,
    /// Itself, or a copy with fewer frames.
    shown: Option<LocationId>,
}

/// Applies a shape to the stacks of one catalog.
pub(crate) struct Shaper {
    shape: Shape,
    has_focus: bool,
    /// By pattern.
    has_matched: Vec<bool>,
    /// By location.
    verdicts: Vec<Option<Verdict>>,
    /// By module: the location that stands for a stack of which nothing is left.
    stand_ins: HashMap<ModuleId, LocationId>,
    /// By function: its depth in the last stack that had it.
    depths: Vec<u32>,
}

impl Shaper {
    pub fn new(shape: Shape) -> Self {
        Self {
            has_focus: shape.patterns.iter().any(|(action, _)| *action == Action::Focus),
            has_matched: vec![false; shape.patterns.len()],
            shape,
            verdicts: Vec::new(),
            stand_ins: HashMap::new(),
            depths: Vec::new(),
        }
    }

    /// Shapes a stack's named locations, innermost first. Returns whether its samples are kept.
    pub fn apply(&mut self, path: &mut Vec<LocationId>, catalog: &mut Catalog) -> bool {
        let Some(&top) = path.first() else { return false };
        let (mut is_focus, mut is_ignored) = (!self.has_focus, false);
        path.retain_mut(|location| {
            let verdict = self.verdict(*location, catalog);
            is_focus |= verdict.is_focus;
            is_ignored |= verdict.is_ignored;
            verdict.shown.inspect(|shown| *location = *shown).is_some()
        });
        if path.first().is_none_or(|top| catalog[*top].place.module == ModuleId::TRUNCATED) {
            path.insert(0, self.stand_in(top, catalog));
        }
        if self.shape.folds_recursion {
            self.fold_recursion(path, catalog);
        }
        is_focus && !is_ignored
    }

    /// A pattern that matches nothing is mostly misspelt.
    pub fn notices(&self) -> impl Iterator<Item = Notice> {
        let patterns = self.shape.patterns.iter().zip(&self.has_matched);
        patterns.filter(|(_, has_matched)| !**has_matched).map(|((_, pattern), _)| {
            let message = format!(
                "no function, source file or binary in any stack matches `{}`",
                pattern.0.as_str()
            );
            Notice::new("unmatched-pattern", message)
        })
    }

    #[inline]
    fn verdict(&mut self, location: LocationId, catalog: &mut Catalog) -> Verdict {
        match self.verdicts.get(location.0 as usize) {
            Some(Some(known)) => *known,
            _ => self.judge(location, catalog),
        }
    }

    fn judge(&mut self, location: LocationId, catalog: &mut Catalog) -> Verdict {
        let mut verdict = Verdict { is_focus: false, is_ignored: false, shown: None };
        let mut kept = SmallVec::<[Frame; 1]>::new();
        for frame in &catalog[location].frames {
            let mut is_hidden = false;
            for ((action, pattern), has_matched) in
                self.shape.patterns.iter().zip(&mut self.has_matched)
            {
                if pattern.matches(catalog, frame) {
                    *has_matched = true;
                    *match action {
                        Action::Focus => &mut verdict.is_focus,
                        Action::Ignore => &mut verdict.is_ignored,
                        Action::Hide => &mut is_hidden,
                    } = true;
                }
            }
            if is_hidden {
                continue;
            }
            // Compilers inline a recursive function into itself. The innermost call has the line.
            let is_same =
                |inner: &Frame| catalog[inner.function].name == catalog[frame.function].name;
            match kept.iter().position(is_same).filter(|_| self.shape.folds_recursion) {
                Some(inner) => {
                    kept.truncate(inner + 1);
                    kept[inner].function = frame.function;
                }
                None => kept.push(frame.clone()),
            }
        }
        verdict.shown = match kept.len() {
            0 => None,
            all if all == catalog[location].frames.len() => Some(location),
            _ => Some(add_copy(catalog, location, kept)),
        };
        self.verdicts.resize(catalog.locations.len(), None);
        self.verdicts[location.0 as usize] = Some(verdict);
        verdict
    }

    fn stand_in(&mut self, top: LocationId, catalog: &mut Catalog) -> LocationId {
        let module = catalog[catalog[top].physical_function()].module;
        *self.stand_ins.entry(module).or_insert_with(|| {
            let name: Arc<str> =
                format!("[{}]", catalog[module].name.trim_matches(['[', ']'])).into();
            let (linkage_name, start) = (name.clone(), ElfAddress(0));
            let symbol = Symbol { name: name.clone(), linkage_name, start, size: 0, unit: None };
            let function = FunctionId(catalog.functions.len() as u32);
            catalog.functions.push(Function {
                name,
                module,
                kind: FunctionKind::Physical(symbol.into()),
            });
            add_copy(catalog, top, [Frame { function, file: None, line: None }].into())
        })
    }

    /// Only functions with code of their own count: a stack that does not recurse at all may well
    /// have an inlined helper twice.
    fn fold_recursion(&mut self, path: &mut Vec<LocationId>, catalog: &Catalog) {
        self.depths.resize(catalog.functions.len(), 0);
        path.reverse();
        let mut kept = 0;
        for next in 0..path.len() {
            let function = catalog[path[next]].physical_function();
            let depth = &mut self.depths[function.0 as usize];
            let earlier = path[..kept].get(*depth as usize);
            if earlier.is_some_and(|earlier| catalog[*earlier].physical_function() == function) {
                kept = *depth as usize;
            }
            (*depth, path[kept]) = (kept as u32, path[next]);
            kept += 1;
        }
        path.truncate(kept);
        path.reverse();
    }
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
