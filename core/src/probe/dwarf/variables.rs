//! The variables that a function can see.

use super::entry::Entry;
use super::{DebugInfo, InstanceId, Moment, OPTIMISED_OUT, OUT_OF_SCOPE, Place, Type};
use crate::probe::names;

const MAX_NESTING: usize = 256;

/// A variable at one moment.
#[derive(Clone)]
pub(in crate::probe) struct Declared<'a> {
    pub name: String,
    pub of_type: Option<Type<'a>>,
    pub place: Place,
    pub is_parameter: bool,
    pub in_scope: bool,
}

impl DebugInfo {
    /// All of the function's, from the outermost in: of two with one name, the later hides the other.
    pub fn locals(&self, moment: &Moment) -> Vec<Declared<'_>> {
        let mut found = Vec::new();
        let Some(function) = moment.scope.and_then(|id| self.entry_of(id)) else { return found };
        self.gather(&function, moment, true, 0, &mut found);
        // Compilers leave out of a copy what it does not use at all.
        let mut written = Vec::new();
        if let Some(origin) = function.origin() {
            self.gather(&origin, moment, true, 0, &mut written);
        }
        written.retain(|variable| !found.iter().any(|known| known.name == variable.name));
        found.extend(written);
        found
    }

    fn gather<'a>(
        &'a self,
        block: &Entry<'a>,
        moment: &Moment,
        in_scope: bool,
        depth: usize,
        found: &mut Vec<Declared<'a>>,
    ) {
        let children = block.children();
        for child in &children {
            let is_variable =
                matches!(child.tag(), gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter);
            if is_variable && child.own(gimli::DW_AT_declaration).is_none() {
                found.extend(self.declared(child, moment, in_scope));
            }
        }
        for inner in children.iter().filter(|child| child.tag() == gimli::DW_TAG_lexical_block) {
            let ranges = inner.ranges();
            let within =
                ranges.is_empty() || ranges.iter().any(|range| range.contains(&moment.address));
            if depth < MAX_NESTING {
                self.gather(inner, moment, in_scope && within, depth + 1, found);
            }
        }
    }

    fn declared<'a>(
        &self,
        entry: &Entry<'a>,
        moment: &Moment,
        in_scope: bool,
    ) -> Option<Declared<'a>> {
        // A list of locations says by itself where it holds; a single one holds in the scope.
        let listed = entry
            .own(gimli::DW_AT_location)
            .is_some_and(|location| location.exprloc_value().is_none());
        let place = match self.place_of(entry, moment) {
            Place::Absent(OPTIMISED_OUT) if !in_scope => Place::Absent(OUT_OF_SCOPE),
            _ if !in_scope && !listed => Place::Absent(OUT_OF_SCOPE),
            place => place,
        };
        Some(Declared {
            name: entry.name()?,
            of_type: Type::of(entry),
            place,
            is_parameter: entry.tag() == gimli::DW_TAG_formal_parameter,
            in_scope,
        })
    }

    /// The variable that `name` means at a moment.
    pub fn variable(&self, name: &str, moment: &Moment) -> Option<Declared<'_>> {
        let mut locals = self.locals(moment);
        locals.retain(|local| local.name == name);
        let visible = locals.iter().rfind(|local| local.in_scope).cloned();
        let located =
            || locals.iter().rfind(|local| !matches!(local.place, Place::Absent(_))).cloned();
        visible.or_else(|| self.global(name, moment)).or_else(located).or(locals.last().cloned())
    }

    fn global(&self, name: &str, moment: &Moment) -> Option<Declared<'_>> {
        let word = names::last_word(name);
        let mut fitting: Vec<_> = (self.globals.iter().filter_map(|id| self.units.entry(*id)))
            .filter(|global| global.name().as_ref() == Some(&word))
            .filter(|global| {
                global.full_name().is_some_and(|full| names::fit(name, &full).is_some())
            })
            .collect();
        let own_unit = moment.scope.map(|id| self.instances[id.0].id.0);
        let is_public = |global: &Entry| global.holder(gimli::DW_AT_external).is_some();
        let rank = |global: &Entry| (Some(global.unit) == own_unit, is_public(global));
        let best = fitting.iter().map(rank).max();
        fitting.retain(|global| Some(rank(global)) == best);
        let mut variable = self.declared(fitting.first()?, moment, true)?;
        if fitting.iter().any(|global| self.place_of(global, moment) != variable.place) {
            variable.place = Place::Absent("ambiguous-global");
        }
        Some(variable)
    }

    pub fn global_names(&self) -> impl Iterator<Item = String> {
        self.globals.iter().filter_map(|id| self.units.entry(*id)?.full_name())
    }

    /// What a function returns; `None` for nothing.
    pub fn result_type(&self, id: InstanceId) -> Option<Type<'_>> {
        Type::of(&self.entry_of(id)?)
    }

    /// Whether places in a function's frame are stated from its caller's stack, and so hold even
    /// before the frame is made.
    pub fn counts_from_caller(&self, id: InstanceId) -> bool {
        let base = self
            .entry_of(self.host(id))
            .and_then(|function| function.own(gimli::DW_AT_frame_base)?.exprloc_value());
        base.is_some_and(|expression| expression.0.bytes() == [gimli::DW_OP_call_frame_cfa.0])
    }

    /// Whether the compiler says that it changed how a function is called.
    pub fn has_own_convention(&self, id: InstanceId) -> bool {
        let convention =
            self.entry_of(id).and_then(|function| function.own(gimli::DW_AT_calling_convention));
        matches!(convention, Some(gimli::AttributeValue::CallingConvention(gimli::DW_CC_nocall)))
    }
}
