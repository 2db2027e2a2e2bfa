//! What there is to probe.

use std::collections::{BTreeMap, BTreeSet};

use super::dwarf::{Place, Statement};
use super::error::{Error, refuse};
use super::points::Spot;
use super::spec::{Point, Position};
use super::{Program, Spec, names, usdt};

/// A function with all its copies.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Function {
    /// Its name, as `report` prints it.
    pub name: String,
    /// How many copies of it are called.
    pub instances: usize,
    /// How many were inlined.
    pub inlined: usize,
}

/// The lines of a function that can be probed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionLines {
    /// Its name.
    pub name: String,
    /// Its source file.
    pub file: String,
    /// The line that declares it.
    pub first: u32,
    /// The lines that have code, each with the number of addresses that a probe on it gets.
    pub lines: BTreeMap<u32, usize>,
}

/// The variables at one address of a probe.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlaceVariables {
    /// The symbol and the offset.
    pub place: String,
    /// The function that they belong to, which may have been inlined there.
    pub function: String,
    /// All of that function's.
    pub variables: Vec<Variable>,
}

/// A variable at one address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// Its type.
    pub type_name: String,
    /// Where it is, or why it cannot be read.
    pub location: String,
    /// Whether any of it can be read here.
    pub available: bool,
    /// The lines of the function at which it can.
    pub lines: BTreeSet<u32>,
}

impl Program {
    /// Every function, by name.
    pub fn functions(&self) -> Vec<Function> {
        let mut all = BTreeMap::<String, Function>::new();
        for symbol in self.names.functions().filter(|symbol| !symbol.name.ends_with("@plt")) {
            all.entry(symbol.name.to_string()).or_default().instances += 1;
        }
        for (name, id) in self.debug.named(|_| true) {
            if self.debug.is_inlined(id) && !self.debug.is_continuation(id) {
                all.entry(name).or_default().inlined += 1;
            }
        }
        all.into_iter().map(|(name, function)| Function { name, ..function }).collect()
    }

    /// What may follow the statement that there is no function `typed`.
    pub fn hint_for(&self, typed: &str) -> String {
        let nearest =
            names::nearest(typed, self.functions().into_iter().map(|function| function.name));
        match self.names.problem() {
            _ if !nearest.is_empty() => nearest,
            Some(problem) => format!(": {problem}"),
            None => "; `selfprof probe --funcs` lists the functions, and -x names a library".into(),
        }
    }

    /// Each marker as a probe names it, with the operands that are its arguments.
    pub fn markers(&self) -> Vec<(String, Vec<String>)> {
        let markers = usdt::markers(&self.binary).into_iter();
        markers
            .map(|marker| (format!("%{}:{}", marker.provider, marker.name), marker.arguments))
            .collect()
    }

    /// The lines of the function that `spec` names or lies in; several, if they are overloads.
    pub fn lines(&self, spec: &Spec) -> Result<Vec<FunctionLines>, Error> {
        let bodies = match &spec.point {
            Point::Function { name, file, .. } => self.bodies(name, file.as_deref())?,
            point => match self.spots(point)?.spots.iter().find_map(|spot| spot.scope) {
                Some(id) => self.bodies(&self.debug.name(id), None)?,
                None => Vec::new(),
            },
        };
        let mut grouped = BTreeMap::<_, BTreeMap<u32, Vec<Statement>>>::new();
        for statement in self.statements_of(&bodies)? {
            if let Some(declaration) = self.debug.declaration(statement.instance) {
                grouped
                    .entry(declaration)
                    .or_default()
                    .entry(statement.line)
                    .or_default()
                    .push(statement);
            }
        }
        if grouped.is_empty() {
            refuse!("the debug information has no lines for `{}`; build it with -g", spec.text);
        }
        let describe =
            |((file, first), lines): ((&str, u32), BTreeMap<u32, Vec<Statement>>)| FunctionLines {
                name: lines
                    .values()
                    .flatten()
                    .next()
                    .map(|statement| self.debug.name(statement.instance))
                    .unwrap_or_default(),
                file: file.into(),
                first,
                lines: lines
                    .into_iter()
                    .map(|(line, all)| (line, self.debug.once_each(all).len()))
                    .collect(),
            };
        Ok(grouped.into_iter().map(describe).collect())
    }

    /// The variables at each address of the place that `spec` names.
    pub fn variables(&self, spec: &Spec) -> Result<Vec<PlaceVariables>, Error> {
        self.need_debug_information()?;
        if matches!(spec.point, Point::Function { position: Position::Return, .. }) {
            refuse!("a return has $retval and globals; name a line to see the variables there");
        }
        let spots = self.spots(&spec.point)?.spots;
        Ok(spots.into_iter().map(|spot| self.variables_at(spot)).collect())
    }

    fn variables_at(&self, mut spot: Spot) -> PlaceVariables {
        self.pass_prologue(&mut spot);
        let mut by_line = BTreeMap::<u32, Vec<Statement>>::new();
        for statement in self.debug.statements(spot.scope.as_slice()) {
            by_line.entry(statement.line).or_default().push(statement);
        }
        let mut lines = BTreeMap::<usize, BTreeSet<u32>>::new();
        for statement in by_line.into_values().flat_map(|all| self.debug.once_each(all)) {
            let locals = self.debug.locals(&self.moment(&statement.into()));
            for (index, _) in
                locals.iter().enumerate().filter(|(_, local)| is_available(&local.place))
            {
                lines.entry(index).or_default().insert(statement.line);
            }
        }
        let locals = self.debug.locals(&self.moment(&spot)).into_iter().enumerate();
        let variables = locals.map(|(index, local)| Variable {
            name: local.name,
            type_name: local.of_type.map(|of_type| of_type.name()).unwrap_or_default(),
            location: local.place.describe(),
            available: is_available(&local.place),
            lines: lines.remove(&index).unwrap_or_default(),
        });
        PlaceVariables {
            place: self.place_name(spot.address),
            function: spot.scope.map(|id| self.debug.name(id)).unwrap_or_default(),
            variables: variables.collect(),
        }
    }
}

fn is_available(place: &Place) -> bool {
    match place {
        Place::Pieces(pieces) => pieces.iter().any(|(_, piece)| is_available(piece)),
        place => !matches!(place, Place::Absent(_)),
    }
}
