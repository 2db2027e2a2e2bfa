//! The recordings that are compared.

use hashbrown::HashSet;

use crate::binary::Binaries;
use crate::load::Catalog;
use crate::profile::Profile;
use crate::symbol::SourceFiles;

/// One recording. Load it with lines, so that inlined functions can be matched.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    /// What messages call it.
    pub name: &'a str,
    /// Its samples.
    pub profile: &'a Profile,
    /// Its binaries, which know the functions that have no samples.
    pub binaries: Option<&'a Binaries>,
    /// Its source, by which lines that have moved are followed.
    pub sources: Option<&'a SourceFiles>,
    /// Whether the user says that this is its source, though it looks newer than the build.
    pub sources_are_vouched_for: bool,
}

impl<'a> Run<'a> {
    /// A run without binaries and source.
    pub fn new(name: &'a str, profile: &'a Profile) -> Self {
        Self { name, profile, binaries: None, sources: None, sources_are_vouched_for: false }
    }

    /// What its samples refer to.
    pub(crate) fn catalog(&self) -> &'a Catalog {
        &self.profile.recording.catalog
    }
}

/// Where a run stands among those compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RunId {
    /// Its side; 0 is the old one.
    pub side: usize,
    /// Its place in the side.
    pub run: usize,
}

impl RunId {
    /// The first run of the old side.
    pub const OLD: Self = Self { side: 0, run: 0 };
    /// The first run of the new side.
    pub const NEW: Self = Self { side: 1, run: 0 };
}

pub(crate) fn each_run<'s, 'a>(
    sides: &'s [Vec<Run<'a>>],
) -> impl Iterator<Item = (RunId, &'s Run<'a>)> + Clone {
    sides.iter().enumerate().flat_map(|(side, runs)| {
        runs.iter().enumerate().map(move |(run, recording)| (RunId { side, run }, recording))
    })
}

/// What the loader said of the runs. Of warnings that differ only in their figures, a side's first.
pub(super) fn warnings_of(sides: &[Vec<Run>]) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut seen = HashSet::new();
    for (id, run) in each_run(sides) {
        for warning in &run.profile.recording.warnings {
            let wording = warning.replace(|letter: char| letter.is_ascii_digit(), "");
            if seen.insert((id.side, wording)) || id.run == 0 {
                warnings.push(format!("{}: {warning}", run.name));
            }
        }
    }
    let cpus = each_run(sides)
        .filter_map(|(_, run)| run.profile.recording.metadata.cpu_description.as_ref());
    if let Some((one, other)) = cpus.clone().zip(cpus.skip(1)).find(|(one, other)| one != other) {
        warnings.push(format!("the recordings come from different CPUs: {one}, and {other}"));
    }
    warnings
}
