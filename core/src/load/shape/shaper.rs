//! Applies a shape to one stack after another.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::folding::Folder;
use super::{Action, Shape, add_copy, add_function};
use crate::load::{Catalog, Frame, FunctionId, LocationId, Notice, Owner, Owners};
use crate::process::ModuleId;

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
    owners: Owners,
    /// By function.
    is_spared: Vec<bool>,
    folder: Folder,
}

impl Shaper {
    pub fn new(shape: Shape) -> Self {
        Self {
            has_focus: shape.has(Action::Focus),
            has_matched: vec![false; shape.patterns.len()],
            shape,
            verdicts: Vec::new(),
            stand_ins: HashMap::new(),
            depths: Vec::new(),
            owners: Owners::default(),
            is_spared: Vec::new(),
            folder: Folder::default(),
        }
    }

    /// Shapes a stack's named locations, innermost first. Returns whether its samples are kept.
    pub fn apply(&mut self, path: &mut Vec<LocationId>, catalog: &mut Catalog) -> bool {
        let Shape { hides_inlined, folds_recursion, .. } = self.shape;
        let judges = self.shape.needs_lines() || hides_inlined || folds_recursion;
        if judges && !self.choose(path, catalog) {
            return false;
        }
        if self.shape.folds_recursion {
            self.fold_recursion(path, catalog);
        }
        if self.shape.folds_runtime {
            self.fold_runtime(path, catalog);
        }
        true
    }

    /// Takes out the hidden frames, and returns whether the samples are kept.
    fn choose(&mut self, path: &mut Vec<LocationId>, catalog: &mut Catalog) -> bool {
        let Some(&top) = path.first() else { return false };
        if self.shape.shows_own {
            self.update_owners(catalog);
        }
        let (mut is_focus, mut is_ignored) = (!self.has_focus, false);
        path.retain_mut(|location| {
            let verdict = self.verdict(*location, catalog);
            is_focus |= verdict.is_focus;
            is_ignored |= verdict.is_ignored;
            verdict.shown.inspect(|shown| *location = *shown).is_some()
        });
        if !is_focus || is_ignored {
            return false;
        }
        if path.first().is_none_or(|top| catalog[*top].place.module == ModuleId::TRUNCATED) {
            path.insert(0, self.stand_in(top, catalog));
        }
        true
    }

    /// The first name of generated code changes whose code its interpreter is.
    fn update_owners(&mut self, catalog: &Catalog) {
        let had_names = self.owners.names_generated_code;
        self.owners.update(catalog);
        if self.owners.names_generated_code != had_names {
            self.verdicts.clear();
            self.folder.forget_owners();
        }
    }

    fn fold_runtime(&mut self, path: &mut Vec<LocationId>, catalog: &mut Catalog) {
        self.update_owners(catalog);
        let new = &catalog.functions[self.is_spared.len()..];
        self.is_spared.extend(new.iter().map(|function| self.shape.spares(&function.name)));
        let is_spared = |function: FunctionId| {
            self.is_spared[function.0 as usize]
                || self.shape.spares_libraries && self.owners[function] == Owner::Library
        };
        self.folder.fold(path, catalog, &self.owners, is_spared);
    }

    /// A pattern that matches nothing is mostly misspelt.
    pub fn notices(&self) -> impl Iterator<Item = Notice> {
        let patterns = self.shape.patterns.iter().zip(&self.has_matched);
        patterns.filter(|(_, has_matched)| !**has_matched).map(|((_, pattern), _)| {
            let message =
                format!("no function, source file or binary in any stack matches `{pattern}`");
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
        let wants_own = self.shape.shows_own || self.shape.has(Action::Own);
        let frames = &catalog[location].frames;
        for (index, frame) in frames.iter().enumerate() {
            let mut is_hidden = self.shape.hides_inlined && index + 1 < frames.len();
            let mut is_own = self.shape.shows_own && self.owners[frame.function] == Owner::Own;
            for ((action, pattern), has_matched) in
                self.shape.patterns.iter().zip(&mut self.has_matched)
            {
                if pattern.matches(catalog, frame) {
                    *has_matched = true;
                    *match action {
                        Action::Focus => &mut verdict.is_focus,
                        Action::Ignore => &mut verdict.is_ignored,
                        Action::Hide => &mut is_hidden,
                        Action::Own => &mut is_own,
                    } = true;
                }
            }
            if is_hidden || wants_own && !is_own {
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
            let name = format!("[{}]", catalog[module].name.trim_matches(['[', ']']));
            let function = add_function(catalog, &name, module);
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
