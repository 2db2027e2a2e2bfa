//! Reads a wait's kind, object and site from its sample and its stack.

use super::Wait;
use super::marks::KnownMarks;
use super::variables::Variables;
use crate::binary::{Binaries, ModuleKind};
use crate::event::{Sample, WaitDetail, WaitKind};
use crate::load::{Catalog, LocationId, Owner, Owners};
use crate::process::AddressSpace;

/// A worker that asks for its next task has at most so many own functions on its stack.
const WORKER_DEPTH: usize = 2;

#[derive(Default)]
pub(in crate::load) struct Explainer {
    owners: Owners,
    marks: KnownMarks,
    variables: Variables,
}

impl Explainer {
    /// All but the site and who released it. `path` is the named stack, innermost first.
    pub fn explain(
        &mut self,
        sample: &Sample,
        path: &[LocationId],
        catalog: &Catalog,
        (space, binaries): (&AddressSpace, &Binaries),
    ) -> Wait {
        self.owners.update(catalog);
        let detail = WaitDetail::parse(sample.raw).unwrap_or_default();
        let mut kind = detail.kind;
        let mut runs_tasks = None;
        let mut is_parked = detail.is_join;
        let mut awaits_signal = false;
        let mut own_depth = 0;
        for location in path {
            let mut has_own = false;
            for frame in &catalog[*location].frames {
                let marks = self.marks.of(catalog, frame.function);
                let is_own = self.owners[frame.function] == Owner::Own;
                if own_depth > 0 || has_own {
                    runs_tasks = runs_tasks.or(marks.runs_tasks);
                } else if !is_own {
                    kind = kind.or(marks.kind);
                    is_parked |= marks.is_parked;
                    awaits_signal |= marks.awaits_signal;
                }
                has_own |= is_own;
            }
            own_depth += usize::from(has_own);
        }
        let kind = kind.unwrap_or_default();
        let is_whole = path.last().is_some_and(|root| {
            catalog[catalog[*root].place.module].key.kind != ModuleKind::Truncated
        });
        let is_worker = sample.origin.tid != sample.origin.pid && is_whole;
        let wants_work = kind == WaitKind::Lock && awaits_signal && own_depth <= WORKER_DEPTH;
        let is_idle = is_parked
            && matches!(kind, WaitKind::Lock | WaitKind::Poll | WaitKind::Other)
            || is_worker && wants_work;
        let object = match kind {
            WaitKind::Lock => self.variables.name_at(detail.argument, space, binaries),
            _ => (!detail.path.is_empty()).then(|| String::from_utf8_lossy(detail.path).into()),
        };
        let is_in_async_task = runs_tasks == Some(true) && !is_idle;
        let is_sampled = detail.is_sampled;
        Wait { kind, object, is_idle, is_in_async_task, is_sampled, ..Wait::default() }
    }

    /// The place in `path`, and among that location's frames, of the frame that tells most.
    pub fn site(&mut self, path: &[LocationId], catalog: &Catalog) -> Option<(usize, usize)> {
        self.owners.update(catalog);
        let frames = || {
            path.iter().enumerate().flat_map(|(depth, location)| {
                let frames = catalog[*location].frames.iter().enumerate();
                frames.map(move |(inlined, frame)| ((depth, inlined), frame))
            })
        };
        let first_of = |owner| frames().find(|(_, frame)| self.owners[frame.function] == owner);
        [Owner::Own, Owner::Library, Owner::Runtime]
            .into_iter()
            .find_map(first_of)
            .or_else(|| frames().find(|(_, frame)| !catalog[frame.function].name.contains("sched")))
            .map(|(at, _)| at)
    }
}
