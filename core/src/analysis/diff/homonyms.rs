//! Tells apart the functions of one binary that have one name.
//!
//! They are told by their source file. But a file may be renamed, so it counts only where some
//! build has several functions of the name.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::names::{Mangling, normalize};
use super::side::{Run, RunId};
use crate::load::{FunctionId, FunctionKind};
use crate::process::ModuleId;
use crate::symbol::{Names, Symbol};

/// A function of one run; an inlined one once for each file that it is seen in.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub run: RunId,
    pub function: FunctionId,
    pub module: ModuleId,
    pub kind: &'a FunctionKind,
    pub file: Option<&'a str>,
}

impl<'a> Member<'a> {
    pub fn symbol(&self) -> Option<&'a Symbol> {
        if let FunctionKind::Physical(symbol) = self.kind { Some(symbol) } else { None }
    }
}

fn is_clone(symbol: &Symbol) -> bool {
    normalize(&symbol.name).len() < symbol.name.len()
}

/// The source file of a local symbol. Rust's units are made anew by each build.
fn unit(symbol: &Symbol) -> Option<&str> {
    symbol.unit.as_deref().filter(|unit| unit.contains('.') && Mangling::of(symbol).is_none())
}

/// For each build, the names that its symbol table defines more than once; read when first needed.
#[derive(Default)]
pub(super) struct Repeated(HashMap<(usize, ModuleId), HashSet<Arc<str>>>);

impl Repeated {
    fn has(&mut self, sides: &[Vec<Run>], member: &Member) -> bool {
        let run = &sides[member.run.side][member.run.run];
        let catalog = run.catalog();
        // The runs of a side are of one build, as a rule, but number its modules differently.
        let first = sides[member.run.side][0].catalog();
        let same = first.modules.iter().find(|module| module.key == catalog[member.module].key);
        let (Some(module), Some(binaries)) = (same, run.binaries) else { return false };
        let names = self.0.entry((member.run.side, module.id)).or_insert_with(|| {
            binaries
                .open(&module.key)
                .map(|binary| repeated_in(&Names::new(binary)))
                .unwrap_or_default()
        });
        names.contains(normalize(&catalog[member.function].name))
    }
}

fn repeated_in(names: &Names) -> HashSet<Arc<str>> {
    let mut by_name: HashMap<&str, Vec<&Symbol>> = HashMap::new();
    for symbol in names.functions() {
        by_name.entry(normalize(&symbol.name)).or_default().push(symbol);
    }
    by_name.retain(|_, symbols| {
        symbols.iter().any(|symbol| owner(symbol, symbols) != owner(symbols[0], symbols))
    });
    by_name.into_keys().map(Arc::from).collect()
}

/// The unit of a static function, or nothing for a global one. The clones of a global function are
/// local symbols too.
fn owner<'a>(symbol: &'a Symbol, namesakes: &[&Symbol]) -> &'a str {
    let has_original =
        |of| namesakes.iter().any(|namesake| !is_clone(namesake) && unit(namesake) == of);
    let is_of_global = is_clone(symbol) && !has_original(unit(symbol)) && has_original(None);
    unit(symbol).filter(|_| !is_of_global).unwrap_or("")
}

/// For each of `members`, which are in order of their runs, the end of its file's path that tells it
/// from the others; `None` if they are all one function.
pub(super) fn files_of<'a>(
    members: &[Member<'a>],
    sides: &[Vec<Run>],
    repeated: &mut Repeated,
) -> Option<Vec<&'a str>> {
    let homes_in = |run: &[Member<'a>]| -> Vec<&'a str> {
        let symbols: Vec<_> = run.iter().filter_map(Member::symbol).collect();
        let home =
            |member: &Member<'a>| member.file.or_else(|| Some(owner(member.symbol()?, &symbols)));
        let known = run.iter().find_map(home).unwrap_or("");
        run.iter().map(|member| home(member).unwrap_or(known)).collect()
    };
    let by_run: Vec<_> = members.chunk_by(|a, b| a.run == b.run).map(homes_in).collect();
    if by_run.iter().flatten().all(|home| *home == by_run[0][0]) {
        return None;
    }
    let distinct = |homes: &[&str], parts: usize| {
        homes.iter().map(|home| path_end(home, parts)).collect::<HashSet<_>>().len()
    };
    let tells_apart = |parts: &usize| {
        by_run.iter().all(|members| {
            members.len() == 1 || distinct(members, *parts) == distinct(members, usize::MAX)
        })
    };
    let parts = (1..8).find(tells_apart).unwrap_or(usize::MAX);
    let ends: Vec<_> = by_run.iter().flatten().map(|home| path_end(home, parts)).collect();
    if ends.iter().all(|end| *end == ends[0]) {
        return None;
    }
    let is_rust =
        members.iter().filter_map(Member::symbol).any(|symbol| Mangling::of(symbol).is_some());
    let are_several = by_run.iter().any(|homes| distinct(homes, parts) > 1)
        || !is_rust && members.iter().any(|member| repeated.has(sides, member));
    are_several.then_some(ends)
}

/// Whether a run has two functions among `members` of which nothing tells the source.
pub(super) fn are_indistinct(members: &[&Member]) -> bool {
    let mut starts = HashMap::new();
    members.iter().filter(|member| member.file.is_none()).any(|member| {
        member.symbol().is_some_and(|symbol| {
            let key = (member.run, member.module, &symbol.linkage_name);
            *starts.entry(key).or_insert(symbol.start) != symbol.start
        })
    })
}

fn path_end(path: &str, parts: usize) -> &str {
    path.rmatch_indices('/').nth(parts - 1).map_or(path, |(at, _)| &path[at + 1..])
}
