//! From the place that a probe names to addresses.

use std::collections::BTreeSet;
use std::ops::Range;

use super::dwarf::{InstanceId, Statement};
use super::error::{Error, refuse};
use super::spec::{Point, Position};
use super::term::Term;
use super::usdt::{self, Marker};
use super::{Passage, Program, names};
use crate::address::ElfAddress;
use crate::arch::probing::{self, Exit, RETURN_ADDRESS_BYTES, STACK_POINTER};

/// An address, with what it stands for.
pub(super) struct Spot {
    pub address: u64,
    pub view: Option<u64>,
    pub scope: Option<InstanceId>,
    /// The function of which a call begins or ends here.
    pub call: Option<(Passage, String)>,
    pub marker: Option<Marker>,
}

#[derive(Default)]
pub(super) struct Spots {
    pub spots: Vec<Spot>,
    pub diverts_return: bool,
    pub warnings: Vec<String>,
}

/// One copy of a function.
pub(super) struct Body {
    pub name: String,
    pub start: u64,
    pub instance: Option<InstanceId>,
    pub inlined: bool,
    parts: Vec<Range<u64>>,
}

impl Spot {
    pub fn at(address: u64, scope: Option<InstanceId>) -> Self {
        Self { address, view: None, scope, call: None, marker: None }
    }

    pub fn is(&self, passage: Passage) -> bool {
        self.call.as_ref().is_some_and(|(own, _)| *own == passage)
    }
}

impl From<Statement> for Spot {
    fn from(statement: Statement) -> Self {
        Self { view: Some(statement.view), ..Self::at(statement.address, Some(statement.instance)) }
    }
}

impl Program {
    pub(super) fn spots(&self, point: &Point) -> Result<Spots, Error> {
        let mut found = Spots::default();
        found.spots = match point {
            Point::Marker { provider, name } => self.marker_spots(provider.as_deref(), name)?,
            Point::Line { file, line } => self.file_spots(file, *line)?,
            Point::Function { name, file, position } => {
                let bodies = self.bodies(name, file.as_deref())?;
                match *position {
                    Position::Entry | Position::Line(0) => {
                        self.entry_spots(name, &bodies, &mut found.warnings)
                    }
                    Position::Return => self.return_spots(name, &bodies, &mut found)?,
                    Position::Offset(offset) => self.offset_spots(name, &bodies, offset)?,
                    Position::Line(line) => self.line_spots(name, &bodies, line)?,
                }
            }
        };
        // A linker may fold equal functions into one.
        found.spots.sort_by_key(|spot| (spot.address, spot.view));
        found.spots.dedup_by_key(|spot| (spot.address, spot.view));
        Ok(found)
    }

    /// The same point in the function that polls call, if `point` names an `async fn`. The function
    /// of that name only makes the future.
    pub(super) fn polled_body(&self, point: &Point) -> Result<Option<Point>, Error> {
        let Point::Function { name: typed, file, position } = point else { return Ok(None) };
        let bodies = self.debug.named(|name| name.starts_with("{async_fn#")).into_iter();
        let outer = |name: &str| name.rsplit_once("::{").map(|(outer, _)| outer.to_owned());
        let mut known: Vec<_> =
            bodies.filter_map(|(name, _)| Some((outer(&name)?, Some(name)))).collect();
        if !known.iter().any(|(outer, _)| names::names_function(typed, outer)) {
            return Ok(None);
        }
        known.extend(self.debug.candidates(typed).into_iter().map(|(name, _)| (name, None)));
        let body = names::best(typed, &self.label, known)?.into_iter().find_map(|(_, body)| body);
        let (file, position) = (file.clone(), *position);
        Ok(body.map(|name| Point::Function { name: names::plain(&name), file, position }))
    }

    /// Every copy of the function that `typed` names.
    pub(super) fn bodies(&self, typed: &str, file: Option<&str>) -> Result<Vec<Body>, Error> {
        let debug = &self.debug;
        let word = names::last_word(typed);
        let described = debug
            .candidates(typed)
            .into_iter()
            .map(|(name, id)| (name, (debug.start(id), Some(id))));
        let symbols = self
            .names
            .functions()
            .filter(|symbol| symbol.name.contains(&word) || *symbol.linkage_name == *typed);
        let symbols = symbols.map(|symbol| {
            let name = if *symbol.linkage_name == *typed { typed } else { &symbol.name };
            (name.to_owned(), (symbol.start.0, None))
        });
        let mut bodies = Vec::new();
        let mut starts = BTreeSet::new();
        for (name, (start, described)) in
            names::best(typed, &self.label, described.chain(symbols).collect())?
        {
            let symbol = self.names.function_at(ElfAddress(start));
            let inlined = described.is_some_and(|id| debug.is_inlined(id));
            if !inlined && !starts.insert(start) {
                continue;
            }
            let starts_here = |id: &InstanceId| debug.start(*id) == start;
            let instance = described.or_else(|| debug.function_at(start).filter(starts_here));
            let parts = match instance {
                Some(id) => debug.ranges(id).to_vec(),
                None => symbol
                    .map(|symbol| start..start.saturating_add(symbol.size))
                    .into_iter()
                    .collect(),
            };
            let name = symbol.filter(|_| !inlined).map_or(name, |symbol| symbol.name.to_string());
            bodies.push(Body { name, start, instance, inlined, parts });
        }
        if bodies.is_empty() {
            refuse!("{} has no function `{typed}`{}", self.label, self.hint_for(typed));
        }
        if let Some(file) = file {
            let declared =
                |body: &Body| Some(names::is_file(file, debug.declaration(body.instance?)?.0));
            bodies.retain(|body| declared(body) == Some(true));
            if bodies.is_empty() {
                refuse!("no `{typed}` is declared in {file}; leave out @{file}");
            }
        }
        Ok(bodies)
    }

    /// Whether a call begins at its start: a compiler may split a function, and name the parts alike.
    fn is_called(&self, typed: &str, body: &Body) -> bool {
        match body.instance.filter(|_| body.inlined) {
            Some(id) => !self.debug.is_continuation(id),
            None => {
                body.name == typed || !(body.name.contains(".part.") || body.name.contains(".cold"))
            }
        }
    }

    fn entry_spots(&self, typed: &str, bodies: &[Body], warnings: &mut Vec<String>) -> Vec<Spot> {
        let spot = |body: &Body| {
            let code = (!body.inlined).then(|| self.binary.decode(&body.parts)).flatten();
            if code.is_some_and(|code| code.loops_to_entry()) {
                warnings.push(format!(
                    "{} begins with a loop, so each round counts as a call",
                    body.name
                ));
            }
            Spot {
                view: body.instance.map(|id| self.debug.start_view(id)),
                call: (!body.inlined).then(|| (Passage::Entry, body.name.clone())),
                ..Spot::at(body.start, body.instance)
            }
        };
        bodies.iter().filter(|body| self.is_called(typed, body)).map(spot).collect()
    }

    /// Probes on the return instructions leave the stack as it is, which stacks and exceptions
    /// depend on. Only a function that may leave by a jump needs the kernel's return probe.
    fn return_spots(
        &self,
        typed: &str,
        bodies: &[Body],
        found: &mut Spots,
    ) -> Result<Vec<Spot>, Error> {
        let called = bodies.iter().filter(|body| self.is_called(typed, body));
        let (inlined, whole): (Vec<_>, Vec<_>) = called.partition(|body| body.inlined);
        if whole.is_empty() {
            refuse!(
                "`{typed}` is inlined everywhere, so it never returns; probe its last line, or keep it from being inlined"
            );
        } else if !inlined.is_empty() {
            found.warnings.push(format!(
                "`{typed}` is inlined in {} places, where it has no return to probe",
                inlined.len()
            ));
        }
        let returns: Option<Vec<_>> = whole.iter().map(|body| self.returns(body)).collect();
        let returns = returns.filter(|_| !self.is_kernel);
        found.diverts_return = returns.is_none();
        if found.diverts_return && !self.is_kernel {
            found.warnings.push(format!(
                "`{typed}` may leave by a jump or a signed return, so the kernel replaces its return address: stacks \
                 are cut there, and an exception or a panic that passes it ends the program; \
                 building with -fno-optimize-sibling-calls avoids this"
            ));
        }
        let addresses =
            returns.unwrap_or_else(|| whole.iter().map(|body| vec![body.start]).collect());
        let spots = whole.iter().zip(addresses).flat_map(|(body, addresses)| {
            let call = Some((Passage::Return, body.name.clone()));
            addresses
                .into_iter()
                .map(move |address| Spot { call: call.clone(), ..Spot::at(address, body.instance) })
        });
        Ok(spots.collect())
    }

    /// The return instructions, if they can be probed and the function leaves in no other way.
    fn returns(&self, body: &Body) -> Option<Vec<u64>> {
        let code = self
            .binary
            .decode(&body.parts)
            .filter(|_| body.parts.iter().any(|part| !part.is_empty()))?;
        let emptied = Term::Register(STACK_POINTER).plus(RETURN_ADDRESS_BYTES);
        let mut returns = Vec::new();
        for exit in code.exits() {
            match exit {
                Exit::Return(address) => {
                    let code = |at| self.binary.bytes_at(ElfAddress(at));
                    returns
                        .push(Some(address).filter(|at| probing::obstacle(&code, *at).is_none())?);
                }
                // With its frame still in place, the function goes on. Without debug information
                // it may do so in a part that is not known, and return from there.
                Exit::Jump(address) => {
                    self.frame_at(address)
                        .filter(|frame| *frame != emptied && body.instance.is_some())?;
                }
            }
        }
        Some(returns)
    }

    fn offset_spots(&self, typed: &str, bodies: &[Body], offset: u64) -> Result<Vec<Spot>, Error> {
        let whole: Vec<_> =
            bodies.iter().filter(|body| !body.inlined && self.is_called(typed, body)).collect();
        let [body] = whole[..] else {
            refuse!(
                "an offset needs one function, and `{typed}` has {} that are not inlined; name its symbol",
                whole.len()
            );
        };
        let address = body.start.saturating_add(offset);
        // A probe inside an instruction would change what it does.
        match self.binary.decode(&body.parts).and_then(|code| code.instruction_at(address)) {
            Some(start) if start == address => Ok(vec![Spot::at(address, body.instance)]),
            Some(start) => refuse!(
                "that is inside an instruction, which begins at {typed}+{}",
                start.wrapping_sub(body.start)
            ),
            None => refuse!("`{typed}` has no instruction there; `selfprof annotate` lists them"),
        }
    }

    /// perf counts a function's lines from its declaration; a line of the file is taken too.
    fn line_spots(&self, typed: &str, bodies: &[Body], line: u32) -> Result<Vec<Spot>, Error> {
        let statements = self.statements_of(bodies)?;
        let first = |statement: &Statement| {
            self.debug.declaration(statement.instance).map_or(0, |(_, line)| line)
        };
        let relative = |statement: &Statement| statement.line.saturating_sub(first(statement));
        let is_relative = statements.iter().any(|statement| relative(statement) >= line)
            || statements.iter().all(|statement| line < first(statement));
        let number =
            |statement: &Statement| if is_relative { relative(statement) } else { statement.line };
        let chosen: Vec<_> =
            statements.iter().filter(|statement| number(statement) == line).copied().collect();
        if chosen.is_empty() {
            let hint = nearest_lines(line, statements.iter().map(number));
            refuse!(
                "line {line} of `{typed}` has no code of its own{hint}; `selfprof probe --line` marks those that have"
            );
        }
        Ok(self.debug.once_each(chosen).into_iter().map(Spot::from).collect())
    }

    pub(super) fn statements_of(&self, bodies: &[Body]) -> Result<Vec<Statement>, Error> {
        self.need_debug_information()?;
        let instances: Vec<_> = bodies.iter().filter_map(|body| body.instance).collect();
        Ok(self.debug.statements(&instances))
    }

    fn file_spots(&self, file: &str, line: u32) -> Result<Vec<Spot>, Error> {
        self.need_debug_information()?;
        let mut statements = self.debug.statements_of_file(file, |number| number == line);
        // A closure that begins on the line is not what was meant, if the line has other code.
        let is_outer = |statement: &Statement| {
            self.debug.declaration(statement.instance).is_some_and(|(_, first)| first < line)
        };
        if statements.iter().any(is_outer) {
            statements.retain(is_outer);
        }
        if statements.is_empty() {
            let all = self.debug.statements_of_file(file, |_| true);
            if all.is_empty() {
                let base = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
                let hint = names::nearest(&base(file), self.debug.files().into_iter().map(base));
                refuse!("{} has no code from a file {file}{hint}", self.label);
            }
            refuse!(
                "{file}:{line} has no code of its own{}",
                nearest_lines(line, all.iter().map(|statement| statement.line))
            );
        }
        Ok(self.debug.once_each(statements).into_iter().map(Spot::from).collect())
    }

    fn marker_spots(&self, provider: Option<&str>, name: &str) -> Result<Vec<Spot>, Error> {
        let provides = |marker: &Marker| {
            provider.is_none_or(|typed| {
                typed == marker.provider || typed.strip_prefix("sdt_") == Some(&marker.provider)
            })
        };
        let (fitting, others): (Vec<_>, Vec<_>) = usdt::markers(&self.binary)
            .into_iter()
            .partition(|marker| marker.name == name && provides(marker));
        if fitting.is_empty() {
            let hint = names::nearest(name, others.iter().map(|marker| &marker.name));
            refuse!("{} has no such marker, as `selfprof probe --markers` shows{hint}", self.label);
        }
        let spot = |marker: Marker| {
            let spot = Spot::at(marker.address, self.debug.function_at(marker.address));
            Spot { marker: Some(marker), ..spot }
        };
        Ok(fitting.into_iter().map(spot).collect())
    }
}

fn nearest_lines(line: u32, known: impl Iterator<Item = u32>) -> String {
    let known: BTreeSet<_> = known.collect();
    let near = [known.range(..line).next_back(), known.range(line..).next()];
    let near: Vec<_> = near.into_iter().flatten().map(u32::to_string).collect();
    if near.is_empty() { String::new() } else { format!("; try {}", near.join(" or ")) }
}
