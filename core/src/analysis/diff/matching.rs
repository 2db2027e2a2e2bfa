//! Decides which functions of different builds are the same.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Index;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::binaries::{Binary, BinaryId, Pairing, Renamed};
use super::homonyms::{self, Member, Repeated};
use super::names::{self, Mangling, normalize};
use super::side::{Run, RunId, each_run, warnings_of};
use crate::analysis::by_location::ByLocation;
use crate::binary::ModuleKind;
use crate::load::{Catalog, Frame, FunctionId, FunctionKind, LocationId};
use crate::text::{file_name, some_of};

/// The one function that stands for all unnamed addresses of a binary whose builds differ.
const UNNAMED: &str = "0x… (unnamed)";

/// The index of a [`MatchedFunction`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct MatchId(pub u32);

/// One function as it was written, with its clones and its inlined copies, in all builds.
#[derive(Clone, Debug)]
pub(crate) struct MatchedFunction {
    /// Its binary.
    pub binary: BinaryId,
    /// Its normalised name.
    pub name: Arc<str>,
    /// Its source file, if other functions of the binary have the same name.
    pub file: Option<Arc<str>>,
    /// Whether it holds several functions that cannot be told apart, or may have a lost partner.
    pub is_ambiguous: bool,
    /// Whether it takes the samples of its inlined copies, as some build has it as a real function.
    pub takes_inlined: bool,
    /// The runs' functions that it stands for.
    pub members: Vec<(RunId, FunctionId)>,
}

/// The functions of all sides, matched one to one.
pub struct Matching {
    /// By [`MatchId`].
    functions: Vec<MatchedFunction>,
    /// The binaries that were paired in spite of their names.
    pub(crate) renamed: Vec<Renamed>,
    /// What the loader said of the runs, and what could not be matched.
    pub(crate) warnings: Vec<String>,
    binaries: Vec<Binary>,
    /// By side, run and location: the function of each frame.
    frames: Vec<Vec<ByLocation<MatchId>>>,
}

type Groups<'a> = BTreeMap<(BinaryId, Cow<'a, str>), Vec<Member<'a>>>;

/// What one run's functions are matched as.
struct MatchIds<'a> {
    by_function: Vec<MatchId>,
    /// An inlined function is matched apart for each file that it is seen in.
    by_inlined_file: HashMap<(FunctionId, &'a str), MatchId>,
}

impl<'a> MatchIds<'a> {
    fn new(catalog: &Catalog) -> Self {
        Self {
            by_function: vec![MatchId(0); catalog.functions.len()],
            by_inlined_file: HashMap::new(),
        }
    }

    fn set(&mut self, member: &Member<'a>, id: MatchId) {
        match inlined_file(member) {
            Some(file) => _ = self.by_inlined_file.insert((member.function, file), id),
            None => self.by_function[member.function.0 as usize] = id,
        }
    }

    fn by_location(&self, catalog: &Catalog) -> ByLocation<MatchId> {
        let of_frame = |frame: &Frame| match frame_file(catalog, frame) {
            Some(file) => self.by_inlined_file[&(frame.function, file)],
            None => self.by_function[frame.function.0 as usize],
        };
        let mut ids = ByLocation::default();
        catalog
            .locations
            .iter()
            .for_each(|location| ids.push(location.frames.iter().map(of_frame)));
        ids
    }
}

impl Matching {
    /// Matches the functions of `sides`. `map` pairs old names of binaries with new ones.
    pub fn new(sides: &[Vec<Run>], map: &[(String, String)]) -> Self {
        let _phase = tracing::info_span!("report.match").entered();
        let pairing = Pairing::new(sides, map);
        let mut functions = Vec::new();
        let of_side =
            |runs: &Vec<Run>| runs.iter().map(|run| MatchIds::new(run.catalog())).collect();
        let mut ids: Vec<Vec<MatchIds>> = sides.iter().map(of_side).collect();
        let mut repeated = Repeated::default();
        for ((binary, name), members) in groups(sides, &pairing) {
            let files = homonyms::files_of(&members, sides, &mut repeated);
            let mut by_file: BTreeMap<Option<&str>, Vec<&Member>> = BTreeMap::new();
            for (index, member) in members.iter().enumerate() {
                by_file.entry(files.as_ref().map(|files| files[index])).or_default().push(member);
            }
            let lacks = |members: &[&Member], old: bool| {
                members
                    .iter()
                    .all(|member| (member.run.side == 0) != old && member.symbol().is_some())
            };
            let has_orphans =
                [true, false].map(|old| by_file.values().any(|group| lacks(group, old)));
            for (file, members) in &by_file {
                let id = MatchId(functions.len() as u32);
                members
                    .iter()
                    .for_each(|member| ids[member.run.side][member.run.run].set(member, id));
                let is_orphan = !pairing.binaries[binary.0 as usize].is_one_build
                    && (lacks(members, true) || lacks(members, false));
                functions.push(MatchedFunction {
                    binary,
                    name: name.as_ref().into(),
                    file: file.filter(|file| !file.is_empty()).map(Arc::from),
                    is_ambiguous: homonyms::are_indistinct(members)
                        || is_orphan && has_orphans == [true; 2],
                    takes_inlined: takes_inlined(&pairing.binaries[binary.0 as usize], members),
                    members: members.iter().map(|member| (member.run, member.function)).collect(),
                });
            }
        }
        let of_side = |(runs, ids): (&Vec<Run>, &Vec<MatchIds>)| {
            runs.par_iter().zip(ids).map(|(run, ids)| ids.by_location(run.catalog())).collect()
        };
        let frames = sides.par_iter().zip(&ids).map(of_side).collect();
        let Pairing { binaries, renamed, warnings, .. } = pairing;
        let warnings = [warnings_of(sides), warnings].concat();
        let mut matching = Self { functions, renamed, warnings, binaries, frames };
        matching.explain_ambiguity();
        matching
    }

    /// The function of each of a location's frames, innermost first.
    pub(crate) fn frames(&self, run: RunId, location: LocationId) -> &[MatchId] {
        &self.frames[run.side][run.run][location]
    }

    /// Those of [`Matching::frames`] that are real functions in some build, each with the index of
    /// its frame. The first is credited with the location's samples.
    pub(crate) fn real_frames(
        &self,
        run: RunId,
        location: LocationId,
    ) -> impl DoubleEndedIterator<Item = (usize, MatchId)> {
        let frames = self.frames(run, location);
        let is_real = move |(index, id): &(usize, MatchId)| {
            index + 1 == frames.len() || self[*id].takes_inlined
        };
        frames.iter().copied().enumerate().filter(is_real)
    }

    /// The functions of run `to` that match `function` of run `from`: itself, and its clones.
    pub(crate) fn counterparts(
        &self,
        from: RunId,
        function: FunctionId,
        to: RunId,
    ) -> Vec<FunctionId> {
        let matched =
            self.functions.iter().filter(|matched| matched.members.contains(&(from, function)));
        let members = matched.flat_map(|matched| &matched.members);
        members.filter(|(run, _)| *run == to).map(|(_, function)| *function).collect()
    }

    fn explain_ambiguity(&mut self) {
        let ambiguous = self.functions.iter().filter(|matched| matched.is_ambiguous);
        let mut names: Vec<_> = ambiguous.map(|matched| &*matched.name).collect();
        names.dedup();
        if !names.is_empty() {
            self.warnings.push(format!(
                "the match of {} is ambiguous: several functions have that name, and their source \
                 files do not pair them; those of one file, or of none that is known, share a row",
                some_of(&names)
            ));
        }
    }
}

/// Within one build nothing is inlined differently. And a build without lines hides its inlined
/// copies, so the other's must not be counted against it.
fn takes_inlined(binary: &Binary, members: &[&Member]) -> bool {
    let real = members.iter().filter(|member| member.symbol().is_some());
    let sides: HashSet<_> = real.map(|member| member.run.side).collect();
    !binary.is_one_build && if binary.has_lines { !sides.is_empty() } else { sides.len() == 1 }
}

fn inlined_file<'a>(member: &Member<'a>) -> Option<&'a str> {
    member.file.filter(|_| matches!(member.kind, FunctionKind::Inlined))
}

fn frame_file<'a>(catalog: &Catalog, frame: &'a Frame) -> Option<&'a str> {
    frame.file.as_deref().filter(|_| matches!(catalog[frame.function].kind, FunctionKind::Inlined))
}

fn members_of<'a>(run: RunId, catalog: &'a Catalog) -> Vec<Member<'a>> {
    // A body may take lines from other files, so a function's file is that of its first address.
    let mut firsts = HashMap::new();
    for location in &catalog.locations {
        for frame in &location.frames {
            let here = (frame.file.is_none(), location.place.offset.0, frame.file.as_deref());
            let first = firsts.entry((frame.function, frame_file(catalog, frame))).or_insert(here);
            *first = here.min(*first);
        }
    }
    let member = |((function, _), (_, _, file))| {
        let named: &'a crate::load::Function = &catalog[function];
        Member { run, function, module: named.module, kind: &named.kind, file }
    };
    let mut members: Vec<Member> = firsts.into_iter().map(member).collect();
    members.sort_by_key(|member| (member.function, member.file));
    members
}

/// The runs' functions by binary and normalised name, each list in order of the runs.
fn groups<'a>(sides: &[Vec<Run<'a>>], pairing: &Pairing) -> Groups<'a> {
    let named_members = |(id, run): (RunId, &Run<'a>)| {
        let catalog = run.catalog();
        let binaries: Vec<_> =
            catalog.modules.iter().map(|module| pairing.of(id, module)).collect();
        let named = members_of(id, catalog).into_iter().map(|member| {
            let binary = binaries[member.module.0 as usize].expect("every function was surveyed");
            let is_jit = matches!(catalog[member.module].key.kind, ModuleKind::Anonymous { .. });
            let Binary { is_one_build, mixes_manglings, .. } = pairing.binaries[binary.0 as usize];
            let name = &*catalog[member.function].name;
            let is_rust = || member.symbol().is_none_or(|symbol| Mangling::of(symbol).is_some());
            let name: Cow<str> = match member.kind {
                FunctionKind::Unnamed if !is_one_build => UNNAMED.into(),
                _ if is_jit => name.into(),
                _ if mixes_manglings && is_rust() => {
                    names::in_either_mangling(normalize(name)).into()
                }
                _ => normalize(name).into(),
            };
            ((binary, name), member)
        });
        named.collect::<Vec<_>>()
    };
    let runs: Vec<_> = each_run(sides).collect();
    let mut named: Vec<_> = runs.into_par_iter().flat_map_iter(named_members).collect();
    named.par_sort_by(|a, b| a.0.cmp(&b.0));
    let group = |alike: &[((BinaryId, Cow<'a, str>), Member<'a>)]| {
        (alike[0].0.clone(), alike.iter().map(|(_, member)| *member).collect())
    };
    let mut groups: Groups = named.chunk_by(|a, b| a.0 == b.0).map(group).collect();
    drop(named);
    give_parameters_to_inlined(&mut groups);
    groups
}

/// The inlined copies of a static C++ function lack its path and parameters. They join the one real
/// function of their file that they fit.
fn give_parameters_to_inlined(groups: &mut Groups) {
    let mut fitting: HashMap<(BinaryId, String, &str), Option<String>> = HashMap::new();
    for ((binary, name), members) in groups.iter().filter(|((_, name), _)| name.contains('(')) {
        let real = members.iter().filter(|member| member.symbol().is_some());
        for file in real.filter_map(|member| member.file) {
            let key = (*binary, names::bare(name).to_owned(), file_name(file));
            let only = fitting.entry(key).or_insert_with(|| Some(name.to_string()));
            only.take_if(|other| other != name);
        }
    }
    let files: HashSet<_> = fitting.keys().map(|(_, _, file)| *file).collect();
    let mut moved = Vec::new();
    groups.retain(|(binary, name), members| {
        members.retain(|member| {
            let file = inlined_file(member).map(file_name).filter(|name| files.contains(name));
            let full =
                file.and_then(|file| fitting.get(&(*binary, name.to_string(), file))?.clone());
            full.map(|full| moved.push((*binary, full, *member))).is_none()
        });
        !members.is_empty()
    });
    for (binary, name, member) in moved {
        let members = groups.entry((binary, name.into())).or_default();
        members.insert(members.partition_point(|other| other.run <= member.run), member);
    }
}

impl Index<MatchId> for Matching {
    type Output = MatchedFunction;

    fn index(&self, id: MatchId) -> &MatchedFunction {
        &self.functions[id.0 as usize]
    }
}

impl Index<BinaryId> for Matching {
    type Output = Binary;

    fn index(&self, id: BinaryId) -> &Binary {
        &self.binaries[id.0 as usize]
    }
}
