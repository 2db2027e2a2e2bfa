//! Loads the recordings of all sides, side by side.

use std::collections::HashSet;
use std::path::PathBuf;

use selfprof_core::analysis::diff::Run;
use selfprof_core::analysis::streams::BranchPaths;
use selfprof_core::binary::ModuleKey;
use selfprof_core::event::BuildId;
use selfprof_core::symbol::{Detail, SourceFiles, SourceFolder};

use crate::input::{Loaded, Needs, ReadingArgs, Summed};
use crate::search::{file, folder};

/// A recording to compare.
pub struct Input {
    pub path: PathBuf,
    /// What the output calls it.
    pub name: String,
}

/// Where the files of one side are.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Sides")]
pub struct SideFlags {
    /// The folder that holds the old build's source
    #[arg(long, value_name = "DIR", value_parser = folder)]
    old_source: Option<PathBuf>,
    /// The folder that holds the new build's source
    #[arg(long, value_name = "DIR", value_parser = folder)]
    new_source: Option<PathBuf>,
    /// --symfs for the old side
    #[arg(long, value_name = "DIR", value_parser = folder)]
    old_symfs: Option<PathBuf>,
    /// --symfs for the new side
    #[arg(long, value_name = "DIR", value_parser = folder)]
    new_symfs: Option<PathBuf>,
    /// --kallsyms for the old side
    #[arg(long, value_name = "FILE", value_parser = file)]
    old_kallsyms: Option<PathBuf>,
    /// --kallsyms for the new side
    #[arg(long, value_name = "FILE", value_parser = file)]
    new_kallsyms: Option<PathBuf>,
    /// --vmlinux for the old side
    #[arg(long, value_name = "FILE", value_parser = file)]
    old_vmlinux: Option<PathBuf>,
    /// --vmlinux for the new side
    #[arg(long, value_name = "FILE", value_parser = file)]
    new_vmlinux: Option<PathBuf>,
}

/// By side and run.
pub struct LoadedSides {
    loaded: Vec<Vec<Loaded>>,
    pub paths: Vec<Vec<BranchPaths>>,
}

fn of_side(side: usize, old: &Option<PathBuf>, new: &Option<PathBuf>) -> Option<PathBuf> {
    if side == 0 { old.clone() } else { new.clone() }
}

/// Threads of their own, since a loader waits for its reader and would hold up rayon's pool.
fn side_by_side<T: Send, R: Send>(jobs: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let width = std::thread::available_parallelism().map_or(2, usize::from);
    let mut jobs = jobs.into_iter();
    let mut results = Vec::new();
    let work = &work;
    while jobs.len() > 0 {
        std::thread::scope(|scope| {
            let start = |job| scope.spawn(move || work(job));
            let threads: Vec<_> = jobs.by_ref().take(width).map(start).collect();
            let ended = threads.into_iter().map(|thread| thread.join());
            results.extend(
                ended.map(|end| end.unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
            );
        });
    }
    results
}

/// A build id, or else all that is known of a binary.
type Build = Result<BuildId, ModuleKey>;

fn build(key: &ModuleKey) -> Build {
    key.build_id.ok_or_else(|| key.clone())
}

impl SideFlags {
    /// Only the binaries that differ between the sides get `rebuilt_detail`, and their callers' names.
    /// The system's libraries are mostly the same, and their debug information takes longer to read
    /// than the recordings.
    pub fn load(
        &self,
        inputs: &[Vec<Input>],
        reading: &ReadingArgs,
        needs: &Needs,
        rebuilt_detail: Detail,
    ) -> anyhow::Result<LoadedSides> {
        let by_side = inputs.iter().enumerate();
        let jobs = by_side.flat_map(|(side, runs)| runs.iter().map(move |input| (side, input)));
        let read = |(side, input)| {
            anyhow::Ok((side, self.load_one(side, input, reading.clone(), needs.clone())?))
        };
        let runs: Vec<_> =
            side_by_side(jobs.collect(), read).into_iter().collect::<Result<_, _>>()?;
        let mut builds = vec![HashSet::new(); inputs.len()];
        for (side, (summed, _)) in &runs {
            builds[*side].extend(summed.unnamed.modules().map(build));
        }
        let is_rebuilt = |key: &ModuleKey| !builds.iter().all(|side| side.contains(&build(key)));
        let name = |(side, (mut summed, paths)): (usize, (Summed, BranchPaths))| {
            summed.unnamed.look_closer(is_rebuilt, rebuilt_detail);
            (side, summed.name(), paths)
        };
        let mut sides = LoadedSides {
            loaded: inputs.iter().map(|_| Vec::new()).collect(),
            paths: inputs.iter().map(|_| Vec::new()).collect(),
        };
        for (side, loaded, paths) in side_by_side(runs, name) {
            sides.loaded[side].push(loaded?);
            sides.paths[side].push(paths);
        }
        Ok(sides)
    }

    fn load_one(
        &self,
        side: usize,
        input: &Input,
        mut reading: ReadingArgs,
        needs: Needs,
    ) -> anyhow::Result<(Summed, BranchPaths)> {
        let search = &mut reading.search;
        for (shared, old, new) in [
            (&mut search.symfs, &self.old_symfs, &self.new_symfs),
            (&mut search.kallsyms, &self.old_kallsyms, &self.new_kallsyms),
            (&mut search.vmlinux, &self.old_vmlinux, &self.new_vmlinux),
        ] {
            *shared = of_side(side, old, new).or(shared.take());
        }
        let mut paths = BranchPaths::default();
        let mut opened = reading.open(&input.path, needs)?;
        if let Some(folder) = self.source(side) {
            // The path that the build states may hold the other side's text by now.
            let folders = vec![SourceFolder { old: None, new: folder.clone() }];
            opened.sources =
                SourceFiles::new(opened.binaries.clone(), folders).confined_to(&folder).into();
        }
        Ok((opened.sum_beside(&mut paths)?, paths))
    }

    fn source(&self, side: usize) -> Option<PathBuf> {
        of_side(side, &self.old_source, &self.new_source)
    }
}

impl LoadedSides {
    /// Leaves out what is said of the names and lines of the binary with this file name.
    pub fn drop_warnings_about(&mut self, binary: &str) {
        let names_it =
            |warning: &String| warning.split([' ', ':', ',', ';']).any(|word| word == binary);
        for run in self.loaded.iter_mut().flatten() {
            run.profile.recording.warnings.retain(|warning| !names_it(warning));
        }
    }

    pub fn runs<'a>(&'a self, inputs: &'a [Vec<Input>], flags: &SideFlags) -> Vec<Vec<Run<'a>>> {
        let side = |(side, inputs): (usize, &'a Vec<Input>)| {
            let run = |(input, loaded): (&'a Input, &'a Loaded)| Run {
                name: &input.name,
                profile: &loaded.profile,
                binaries: Some(&loaded.binaries),
                sources: Some(&loaded.sources),
                sources_are_vouched_for: flags.source(side).is_some(),
            };
            inputs.iter().zip(&self.loaded[side]).map(run).collect()
        };
        inputs.iter().enumerate().map(side).collect()
    }
}
