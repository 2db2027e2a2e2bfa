//! Loads the recordings of all sides, side by side.

use std::path::PathBuf;

use selfprof_core::analysis::diff::Run;
use selfprof_core::analysis::streams::BranchPaths;
use selfprof_core::symbol::{SourceFolder, Sources};

use super::inlined;
use crate::input::{Loaded, Needs, ReadingArgs};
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
fn side_by_side<T: Send, R: Send>(jobs: &mut [T], work: impl Fn(&mut T) -> R + Sync) -> Vec<R> {
    let batches = jobs.chunks_mut(std::thread::available_parallelism().map_or(2, usize::from));
    let finish = |batch: &mut [T]| {
        std::thread::scope(|scope| {
            let threads: Vec<_> = batch.iter_mut().map(|job| scope.spawn(|| work(job))).collect();
            let results = threads.into_iter().map(|thread| thread.join());
            results
                .map(|it| it.unwrap_or_else(|it| std::panic::resume_unwind(it)))
                .collect::<Vec<_>>()
        })
    };
    batches.flat_map(finish).collect()
}

impl SideFlags {
    pub fn load(
        &self,
        inputs: &[Vec<Input>],
        reading: &ReadingArgs,
        needs: &Needs,
    ) -> anyhow::Result<LoadedSides> {
        let jobs = inputs.iter().enumerate();
        let mut jobs: Vec<_> =
            jobs.flat_map(|(side, it)| it.iter().map(move |it| (side, it))).collect();
        let mut sides = LoadedSides {
            loaded: inputs.iter().map(|_| Vec::new()).collect(),
            paths: inputs.iter().map(|_| Vec::new()).collect(),
        };
        let load =
            |&mut (side, input): &mut _| self.load_one(side, input, reading.clone(), needs.clone());
        for (result, (side, _)) in side_by_side(&mut jobs, load).into_iter().zip(jobs) {
            let (loaded, paths) = result?;
            sides.loaded[side].push(loaded);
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
    ) -> anyhow::Result<(Loaded, BranchPaths)> {
        let search = &mut reading.search;
        for (shared, old, new) in [
            (&mut search.symfs, &self.old_symfs, &self.new_symfs),
            (&mut search.kallsyms, &self.old_kallsyms, &self.new_kallsyms),
            (&mut search.vmlinux, &self.old_vmlinux, &self.new_vmlinux),
        ] {
            *shared = of_side(side, old, new).or(shared.take());
        }
        let mut paths = BranchPaths::default();
        let mut loaded = reading.open(&input.path, needs)?.load_beside(&mut paths)?;
        if let Some(folder) = self.source(side) {
            // The path that the build states may hold the other side's text by now.
            let folders = vec![SourceFolder { old: None, new: folder.clone() }];
            loaded.sources =
                Sources::new(loaded.binaries.clone(), folders).confined_to(&folder).into();
        }
        Ok((loaded, paths))
    }

    fn source(&self, side: usize) -> Option<PathBuf> {
        of_side(side, &self.old_source, &self.new_source)
    }
}

impl LoadedSides {
    pub fn follow_inlining(&mut self) {
        let shared = inlined::shared_builds(&self.loaded);
        let mut runs: Vec<_> = self.loaded.iter_mut().flatten().collect();
        side_by_side(&mut runs, |run| inlined::add_frames(run, &shared));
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
