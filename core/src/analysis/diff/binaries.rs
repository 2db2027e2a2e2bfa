//! Pairs the binaries of each side with those of the old one.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use serde::Serialize;

use super::names::{Mangling, in_either_mangling, normalize, unversioned};
use super::side::{Run, RunId};
use crate::binary::{ModuleKey, ModuleKind};
use crate::load::FunctionKind;
use crate::process::{Module, ModuleId};
use crate::text::{file_name, some_of};

/// Beyond this many pairs of leftover binaries, their functions are not compared.
const MAX_CANDIDATES: usize = 10_000;

/// The index of a [`Binary`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct BinaryId(pub u32);

/// The builds of one binary, on all sides.
#[derive(Clone, Debug)]
pub(crate) struct Binary {
    /// Its name on the last side that has it.
    pub name: Arc<str>,
    /// Whether an address means the same in all of them.
    pub is_one_build: bool,
    /// Whether all of them have lines.
    pub has_lines: bool,
    pub is_file: bool,
    pub mixes_manglings: bool,
}

/// Two binaries of different names that are compared with each other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Renamed {
    /// The old name.
    pub old: String,
    /// The new name.
    pub new: String,
    /// What pairs them.
    pub reason: &'static str,
}

/// What one side's samples show of the binaries of one name.
#[derive(Default)]
struct Seen<'a> {
    keys: Vec<&'a ModuleKey>,
    functions: Vec<&'a str>,
    manglings: [bool; 2],
    has_lines: bool,
}

type Side<'a> = BTreeMap<&'a str, Seen<'a>>;

pub(super) struct Pairing {
    pub binaries: Vec<Binary>,
    ids: HashMap<(usize, String), BinaryId>,
    pub renamed: Vec<Renamed>,
    pub warnings: Vec<String>,
}

impl Pairing {
    pub fn new(sides: &[Vec<Run>], map: &[(String, String)]) -> Self {
        let seen: Vec<Side> = sides.iter().map(|runs| survey(runs)).collect();
        let mut renamed = Vec::new();
        let mut warnings = Vec::new();
        // By whether the old side has it, and its first name.
        let mut groups: BTreeMap<(bool, &str), Vec<_>> = BTreeMap::new();
        for (index, side) in seen.iter().enumerate() {
            let pairs = match index {
                0 => side.keys().map(|name| (*name, (*name, ""))).collect(),
                _ => pair(&seen[0], side, map, &mut warnings),
            };
            for (&name, binary_seen) in side {
                let key = pairs.get(name).map_or((false, name), |(old, _)| (true, old));
                groups.entry(key).or_default().push((index, name, binary_seen));
                if let Some(&(old, reason)) = pairs.get(name).filter(|(old, _)| *old != name) {
                    renamed.push(Renamed { old: old.into(), new: name.into(), reason });
                }
            }
        }
        let is_used = |pair: &&(String, String)| {
            seen[0].contains_key(file_name(&pair.0))
                && seen[1..].iter().any(|side| side.contains_key(file_name(&pair.1)))
        };
        for (old, new) in map.iter().filter(|pair| !is_used(pair)) {
            warnings.push(format!(
                "--map {old}={new} pairs nothing: name a binary with samples on each side, as \
                 `report -s dso` spells it"
            ));
        }
        let (mut binaries, mut ids) = (Vec::new(), HashMap::new());
        for (id, builds) in (0..).map(BinaryId).zip(groups.values()) {
            ids.extend(builds.iter().map(|(side, name, _)| ((*side, name.to_string()), id)));
            binaries.push(describe(builds));
        }
        Self { binaries, ids, renamed, warnings }
    }

    /// `None` for a module without functions.
    pub fn of(&self, run: RunId, module: &Module) -> Option<BinaryId> {
        self.ids.get(&(run.side, name_of(module).to_owned())).copied()
    }
}

/// The name of JIT code holds a process id, which no other run shares.
fn name_of(module: &Module) -> &str {
    if matches!(module.key.kind, ModuleKind::Anonymous { .. }) { "[JIT]" } else { &module.name }
}

fn survey<'a>(runs: &[Run<'a>]) -> Side<'a> {
    let mut side = Side::new();
    for catalog in runs.iter().map(Run::catalog) {
        let mut modules: HashMap<ModuleId, bool> = HashMap::new();
        for location in &catalog.locations {
            let has_line = location.frames.iter().any(|frame| frame.line.is_some());
            *modules.entry(location.place.module).or_default() |= has_line;
        }
        for (module, has_lines) in modules {
            let seen = side.entry(name_of(&catalog[module])).or_default();
            seen.keys.push(&catalog[module].key);
            seen.has_lines |= has_lines;
        }
        for function in &catalog.functions {
            let seen = side.entry(name_of(&catalog[function.module])).or_default();
            match &function.kind {
                FunctionKind::Physical(symbol) => Mangling::of(symbol)
                    .into_iter()
                    .for_each(|mangling| seen.manglings[mangling as usize] = true),
                FunctionKind::Inlined => {}
                FunctionKind::Unnamed | FunctionKind::Truncated => continue,
            }
            seen.functions.push(&function.name);
        }
    }
    side
}

fn describe(builds: &[(usize, &str, &Seen)]) -> Binary {
    let seen = || builds.iter().map(|(_, _, seen)| seen);
    let keys: Vec<_> = seen().flat_map(|binary| &binary.keys).collect();
    let is_same = |a: &ModuleKey, b: &ModuleKey| match a.build_id {
        Some(_) => (a.build_id, &a.kind) == (b.build_id, &b.kind),
        None => a == b && a.kind != ModuleKind::Unknown,
    };
    Binary {
        name: builds.last().map_or("", |(_, name, _)| name).into(),
        is_one_build: keys.iter().all(|key| is_same(key, keys[0])),
        has_lines: seen().all(|binary| binary.has_lines),
        is_file: seen().all(|binary| binary.is_file()),
        mixes_manglings: seen().any(|binary| binary.manglings[Mangling::Legacy as usize])
            && seen().any(|binary| binary.manglings == [false, true]),
    }
}

impl Seen<'_> {
    fn is_file(&self) -> bool {
        self.keys.iter().all(|key| key.kind == ModuleKind::File)
    }

    /// Its functions, less those that every binary has.
    fn own_functions(&self) -> HashSet<String> {
        let is_common =
            |name: &&&str| name.ends_with("@plt") || matches!(**name, "_start" | "_init");
        let own = self.functions.iter().filter(|name| !is_common(name));
        own.map(|name| in_either_mangling(normalize(name))).collect()
    }
}

/// For names of the new side, the old name and the reason.
fn pair<'a>(
    old: &Side<'a>,
    new: &Side<'a>,
    map: &[(String, String)],
    warnings: &mut Vec<String>,
) -> HashMap<&'a str, (&'a str, &'static str)> {
    let mut pairs = HashMap::new();
    let mut left = [old, new].map(|side| side.keys().copied().collect::<Vec<_>>());
    let asked = map.iter().map(|(old, new)| (file_name(old), file_name(new), "--map"));
    for (old_name, new_name, reason) in
        asked.chain(old.keys().map(|name| (*name, *name, "its name")))
    {
        if let (Ok(a), Ok(b)) = (left[0].binary_search(&old_name), left[1].binary_search(&new_name))
        {
            pairs.insert(left[1].remove(b), (left[0].remove(a), reason));
        }
    }
    left[0].retain(|name| old[name].is_file());
    left[1].retain(|name| new[name].is_file());
    let mut has_rivals = left[0].len() * left[1].len() > MAX_CANDIDATES;
    if !has_rivals {
        let functions = [(old, &left[0]), (new, &left[1])].map(|(side, names)| {
            names.iter().map(|name| (*name, side[name].own_functions())).collect::<HashMap<_, _>>()
        });
        let same_id = |a: &str, b: &str| {
            let is_shared = |id| new[b].keys.iter().any(|key| key.build_id == Some(id));
            f64::from(old[a].keys.iter().filter_map(|key| key.build_id).any(is_shared))
        };
        let same_stem = |a: &str, b: &str| f64::from(unversioned(a) == unversioned(b));
        let overlap = |a: &str, b: &str| {
            let (a, b) = (&functions[0][a], &functions[1][b]);
            let shared = a.intersection(b).count();
            let is_enough = shared > 0 && 3 * shared >= a.len().min(b.len());
            if is_enough { shared as f64 / (a.len() + b.len() - shared) as f64 } else { 0.0 }
        };
        type Likeness<'r> = &'r dyn Fn(&str, &str) -> f64;
        let rules: [(Likeness, _); 3] = [
            (&same_id, "its build id"),
            (&same_stem, "its name without a version"),
            (&overlap, "its functions"),
        ];
        for (likeness, reason) in rules {
            for (a, b) in clear_pairs(&left, likeness) {
                pairs.insert(b, (a, reason));
                left[0].retain(|name| *name != a);
                left[1].retain(|name| *name != b);
            }
        }
        let is_alike = |a: &str, b: &str| rules.iter().any(|(likeness, _)| likeness(a, b) > 0.0);
        has_rivals = left[0].iter().any(|a| left[1].iter().any(|b| is_alike(a, b)));
    }
    let has_program = |names: &Vec<&str>| names.iter().any(|name| !name.contains(".so"));
    if has_rivals || left.iter().all(has_program) {
        let [old, new] = left.map(|names| some_of(&names));
        warnings.push(format!(
            "it is ambiguous which of the old binaries ({old}) became which of the new ({new}), so \
             their functions show as gone and new; pair them with --map OLD=NEW"
        ));
    }
    pairs
}

/// The pairs that are twice as alike as either is to any other.
fn clear_pairs<'a>(
    [old, new]: &[Vec<&'a str>; 2],
    likeness: &dyn Fn(&str, &str) -> f64,
) -> Vec<(&'a str, &'a str)> {
    let all = old.iter().flat_map(|a| new.iter().map(move |b| (*a, *b, likeness(a, b))));
    let alike: Vec<_> = all.filter(|(_, _, score)| *score > 0.0).collect();
    let is_clear = |(a, b, score): &&(&str, &str, f64)| {
        !alike.iter().any(|(c, d, rival)| (a == c) != (b == d) && 2.0 * rival > *score)
    };
    alike.iter().filter(is_clear).map(|(a, b, _)| (*a, *b)).collect()
}
