//! What each of a probe's arguments means at one address.

use super::dwarf::{InstanceId, Kind, OUT_OF_SCOPE, Place};
use super::error::{Error, refuse};
use super::points::Spot;
use super::reading::{Reading, Shape};
use super::spec::{Argument, Root};
use super::term::Term;
use super::values::Object;
use super::{Passage, Program, Spec, names, usdt};
use crate::arch::probing::{
    self, ARGUMENTS, FLOAT_RESULT, REGISTERS, RESULTS, RETURN_ADDRESS_BYTES, STACK_POINTER,
};

impl Program {
    /// Unoptimised code is described as if its parameters were in its frame from the start.
    pub(super) fn pass_prologue(&self, spot: &mut Spot) {
        let Some(id) = spot.scope.filter(|id| self.debug.host_starts_at(*id, spot.address)) else {
            return;
        };
        let locals = self.debug.locals(&self.moment(spot));
        let early = locals
            .iter()
            .any(|local| local.is_parameter && self.is_in_unmade_frame(&local.place, id));
        if early && !spot.is(Passage::Return) {
            spot.address = self.debug.after_prologue(self.debug.host(id)).unwrap_or(spot.address);
        }
    }

    /// Whether a place that is stated for a function's first or last instruction lies in its frame.
    fn is_in_unmade_frame(&self, place: &Place, id: InstanceId) -> bool {
        let Ok(address) = place.address() else { return false };
        let mut innermost = address.split_offset();
        while let Term::Load(_, inner) = innermost.0 {
            innermost = inner.split_offset();
        }
        match innermost {
            (Term::Register(STACK_POINTER), offset) => {
                offset < RETURN_ADDRESS_BYTES || !self.debug.counts_from_caller(id)
            }
            (Term::Register(probing::FRAME_POINTER), _) => true,
            _ => false,
        }
    }

    /// The arguments, with `$params` and `$vars` spelled out; a marker's own if there are none.
    pub(super) fn expand(&self, spec: &Spec, spots: &[Spot]) -> Vec<Argument> {
        let mut all: Vec<Argument> = Vec::new();
        for argument in &spec.arguments {
            if !matches!(argument.root, Root::Parameters | Root::Variables) {
                all.push(argument.clone());
                continue;
            }
            for local in spots.iter().flat_map(|spot| self.debug.locals(&self.moment(spot))) {
                let wanted =
                    local.is_parameter || (argument.root == Root::Variables && local.in_scope);
                let can_show = Object::typed(local.place, local.of_type).reading(None).is_ok();
                if wanted && can_show && !all.iter().any(|known| known.name == local.name) {
                    all.push(Argument::of(&local.name, Root::Variable(local.name.clone())));
                }
            }
        }
        if spec.arguments.is_empty() {
            let count =
                spots.iter().filter_map(|spot| Some(spot.marker.as_ref()?.arguments.len())).max();
            let numbered =
                |index| Argument::of(&format!("arg{}", index + 1), Root::Argument(index));
            all.extend((0..count.unwrap_or(0)).map(numbered));
        }
        all
    }

    pub(super) fn read(
        &self,
        argument: &Argument,
        spot: &Spot,
        diverts_return: bool,
    ) -> Result<Reading, Error> {
        let object = match (&argument.root, &spot.marker) {
            (Root::Variable(name), _) => self.variable(name, spot, diverts_return)?,
            (Root::ReturnValue, _) => self.result(spot)?,
            (Root::Argument(index), Some(marker)) => {
                let Some(text) = marker.arguments.get(*index) else {
                    refuse!("the marker has only {} arguments", marker.arguments.len());
                };
                let address =
                    |name: &str| match self.debug.variable(name, &self.moment(spot))?.place {
                        Place::Memory(Term::Address(address)) => Some(address),
                        _ => None,
                    };
                usdt::argument(text, address)
            }
            (root, _) => without_types(root, spot.is(Passage::Entry))?,
        };
        object.follow(argument)
    }

    fn variable(&self, name: &str, spot: &Spot, diverts_return: bool) -> Result<Object<'_>, Error> {
        self.need_debug_information()?;
        let moment = self.moment(spot);
        let Some(variable) = self.debug.variable(name, &moment) else {
            let locals: Vec<_> =
                self.debug.locals(&moment).into_iter().map(|local| local.name).collect();
            let mut hint =
                names::nearest(name, locals.iter().cloned().chain(self.debug.global_names()));
            if hint.is_empty() {
                hint = match locals.is_empty() {
                    true => {
                        "; variables need full debug information: -g, or `debug = true` for Cargo"
                            .into()
                    }
                    false => format!("; there are {}", locals.join(", ")),
                };
            }
            refuse!("there is no variable `{name}` at {}{hint}", self.place_name(spot.address));
        };
        let is_static = matches!(variable.place, Place::Memory(Term::Address(_)));
        let at_edge = |id| spot.is(Passage::Return) || self.debug.host_starts_at(id, spot.address);
        let frameless = spot
            .scope
            .is_some_and(|id| at_edge(id) && self.is_in_unmade_frame(&variable.place, id));
        let place = match frameless || (diverts_return && !is_static) {
            true => Place::Absent(OUT_OF_SCOPE),
            false => variable.place,
        };
        Ok(Object::typed(place, variable.of_type))
    }

    fn result(&self, spot: &Spot) -> Result<Object<'_>, Error> {
        let Some(result) = spot.scope.and_then(|id| self.debug.result_type(id)) else {
            return without_types(&Root::ReturnValue, false);
        };
        let is_slice = result.own_name().starts_with('&') && result.size() == Some(16);
        let place = match result.kind() {
            // An optimiser drops the result of a local function if no caller uses it.
            _ if self.place_name(spot.address).contains(".isra.")
                || spot.scope.is_some_and(|id| self.debug.has_own_convention(id)) =>
            {
                Place::Absent("unusual-convention")
            }
            Kind::Number(Shape::Float) => Place::register(FLOAT_RESULT),
            Kind::Number(_) | Kind::Pointer(_) => Place::register(RESULTS[0]),
            _ if is_slice => {
                Place::Pieces(RESULTS.map(|register| (8, Place::register(register))).into())
            }
            _ => refuse!(
                "where a `{}` is returned is not known; name registers such as %{} and %{}",
                result.name(),
                REGISTERS[usize::from(RESULTS[0])],
                REGISTERS[usize::from(RESULTS[1])]
            ),
        };
        Ok(Object::typed(place, Some(result)))
    }
}

/// The values that need no debug information.
pub(super) fn without_types<'a>(root: &Root, at_entry: bool) -> Result<Object<'a>, Error> {
    let register = match *root {
        Root::Register(number) => number,
        Root::ReturnValue => RESULTS[0],
        Root::Argument(index) if at_entry && index < ARGUMENTS.len() => ARGUMENTS[index],
        Root::Argument(_) => refuse!(
            "$arg1 to $arg{} exist at a marker, or at the entry of a function that is not inlined",
            ARGUMENTS.len()
        ),
        _ => refuse!(
            "the kernel's variables need its debug information; name it with --kprobe-image"
        ),
    };
    Ok(Object::typed(Place::register(register), None))
}
