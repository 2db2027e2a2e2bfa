//! Fits any number of stacks into a page.
//!
//! Callers that hold less than a share of the samples become one frame, `[merged]`, between the
//! heavy callers and the sampled function. No sample changes its thread, time or weight.

use std::cell::OnceCell;

use hashbrown::HashMap;

use super::code::{CodeBuilder, Frame, MERGED, WAIT, owner_number};
use super::graph::Samples;
use super::slices::{Key, Row};
use crate::analysis::flat::with_inlined_copies_merged;
use crate::load::{Catalog, FunctionId, LocationId, Owners, StackId};
use crate::process::ModuleId;

/// With lanes, source and the script, this keeps a page under 8 MB.
const MAX_BYTES: usize = 5_400_000;
const ROW_BYTES: usize = 22;
/// Up to this, a page is whole though its script is slower; one that merges anyway keeps it quick.
const MAX_WHOLE_STACKS: usize = 100_000;
const MAX_MERGED_STACKS: usize = 32_000;
/// Wider frames show without a zoom, and are worth twice the stacks.
const VISIBLE_SHARE: f32 = 5e-4;
/// What rows by slices of time may add.
const MAX_SLICED_STACKS: usize = 8_000;
const FINEST_SHARE: f32 = 4e-6;
/// A sampled function or line is kept down to this part of the share that callers need.
const SAMPLED_PART: f32 = 1.0 / 64.0;

/// Each stack's part of its events, with what is on top of it; and that of what was sampled.
struct Shares {
    stacks: Vec<f32>,
    locations: Vec<f32>,
    functions: Vec<f32>,
}

/// A recording's samples, and all that is needed to merge them.
pub(super) struct Merger<'a> {
    catalog: &'a Catalog,
    rows: &'a [Row],
    /// By event.
    totals: &'a [u64],
    /// By thread.
    lanes: &'a [u32],
    owners: Owners,
    same_functions: Vec<FunctionId>,
    shares: OnceCell<Shares>,
}

/// The page's numbers for the catalog's.
#[derive(Clone)]
pub(super) struct Names {
    pub builder: CodeBuilder,
    pub functions: HashMap<FunctionId, u32>,
    /// By file.
    pub modules: HashMap<u32, ModuleId>,
    sites: HashMap<LocationId, u32>,
    stacks: HashMap<StackId, u32>,
    others: HashMap<(ModuleId, u8), u32>,
    waits: HashMap<&'static str, u32>,
}

/// What rows keep of their time.
#[derive(Clone, Copy)]
pub(super) enum Times {
    /// Each stays alone, with its time since this.
    Exact(u64),
    Dropped,
    /// 2 to the power of `doublings` slices become one, and they count from slice `first`.
    Sliced {
        first: u64,
        doublings: u32,
    },
}

pub(super) struct Merged {
    pub names: Names,
    /// By event.
    pub samples: Vec<Samples>,
    /// The share that callers needed to be kept.
    pub least: f32,
    pub times: Times,
}

impl Names {
    pub fn new() -> Self {
        let (functions, modules, sites, stacks, others, waits) = Default::default();
        Self { builder: CodeBuilder::new(), functions, modules, sites, stacks, others, waits }
    }
}

impl<'a> Merger<'a> {
    pub fn new(catalog: &'a Catalog, rows: &'a [Row], totals: &'a [u64], lanes: &'a [u32]) -> Self {
        let owners = Owners::of(catalog);
        let same_functions = with_inlined_copies_merged(catalog);
        Self { catalog, rows, totals, lanes, owners, same_functions, shares: OnceCell::new() }
    }

    /// Merges no more than it must, and at least as much as `least` says. `rows_before` are those
    /// that the page has already, with `names`.
    pub fn fit(
        &self,
        names: &Names,
        rows_before: usize,
        mut least: f32,
        mut times: Times,
    ) -> Merged {
        // Rows without times must leave room for those with.
        let room = if matches!(times, Times::Dropped) { MAX_BYTES * 3 / 5 } else { MAX_BYTES };
        let room = room.saturating_sub(ROW_BYTES * rows_before);
        loop {
            let is_last = least > 1.0 && !matches!(times, Times::Sliced { doublings: ..8, .. });
            let stacks = match times {
                Times::Sliced { .. } => names.builder.stack_count() + MAX_SLICED_STACKS,
                _ if least == 0.0 => MAX_WHOLE_STACKS,
                _ if least < VISIBLE_SHARE => MAX_MERGED_STACKS,
                _ => 2 * MAX_MERGED_STACKS,
            };
            let limits = if is_last { (usize::MAX, usize::MAX) } else { (room, stacks) };
            if let Some(merged) = self.attempt(names.clone(), least, times, limits) {
                return merged;
            }
            match &mut times {
                Times::Sliced { doublings, .. }
                    if *doublings == 0 || *doublings == 1 && least > 0.004 || least > 1.0 =>
                {
                    *doublings += 1
                }
                _ => least = (2.0 * least).max(FINEST_SHARE),
            }
        }
    }

    fn attempt(
        &self,
        mut names: Names,
        least: f32,
        times: Times,
        (bytes, stacks): (usize, usize),
    ) -> Option<Merged> {
        let mut samples: Vec<_> = self.totals.iter().map(|_| Samples::default()).collect();
        let mut known_rows = HashMap::new();
        let mut count = 0;
        for &Row { time, key, weight } in self.rows {
            let stack = self.stack(&mut names, key, least);
            let of_event = &mut samples[key.event as usize];
            let lane = self.lanes[key.thread.0 as usize];
            let mut push = |time| {
                count += 1;
                of_event.push(stack, lane, time)
            };
            let mut find = |time| {
                *known_rows.entry((key.event, stack, lane, time)).or_insert_with(|| push(time))
            };
            let row = match times {
                Times::Dropped => find(None),
                Times::Sliced { first, doublings } => find(Some((time - first) >> doublings)),
                Times::Exact(origin) => push(Some(time.saturating_sub(origin))),
            };
            of_event.add(row, weight);
            let builder = &names.builder;
            if builder.bytes + ROW_BYTES * count > bytes || builder.stack_count() > stacks {
                return None;
            }
        }
        Some(Merged { names, samples, least, times })
    }

    fn stack(&self, names: &mut Names, key: Key, least: f32) -> u32 {
        let Some((callers, top)) = self.catalog.pop(key.stack) else { return 0 };
        let is_light =
            |stack: StackId| least > 0.0 && self.shares().stacks[stack.0 as usize] < least;
        let mut heavy = callers;
        while let Some((outer, _)) = self.catalog.pop(heavy).filter(|_| is_light(heavy)) {
            heavy = outer;
        }
        let mut stack = self.whole_stack(names, heavy);
        let sites = [
            (heavy != callers).then_some(MERGED),
            Some(self.sampled_site(names, top, least * SAMPLED_PART)),
            key.wait.map(|wait| {
                let add = || names.builder.lone_site(&format!("[{wait}]"), "", WAIT);
                *names.waits.entry(wait).or_insert_with(add)
            }),
        ];
        sites.into_iter().flatten().for_each(|site| stack = names.builder.stack(stack, site));
        stack
    }

    fn whole_stack(&self, names: &mut Names, stack: StackId) -> u32 {
        let mut unknown = Vec::new();
        let mut outer = stack;
        let mut id = loop {
            match (names.stacks.get(&outer), self.catalog.pop(outer)) {
                (None, Some((callers, top))) => {
                    unknown.push((std::mem::replace(&mut outer, callers), top));
                }
                (known, _) => break known.copied().unwrap_or(0),
            }
        };
        for (stack, top) in unknown.into_iter().rev() {
            let site = self.site(names, top);
            id = names.builder.stack(id, site);
            names.stacks.insert(stack, id);
        }
        id
    }

    /// A light one loses its lines, and a lighter one its name.
    fn sampled_site(&self, names: &mut Names, location: LocationId, least: f32) -> u32 {
        if least == 0.0 || self.shares().locations[location.0 as usize] >= least {
            return self.site(names, location);
        }
        let function = self.catalog[location].physical_function();
        if self.shares().functions[function.0 as usize] >= least {
            let frame = self.frame(names, function);
            return names.builder.site(vec![frame]);
        }
        let (module, owner) =
            (self.catalog.module_of(function), owner_number(self.owners[function]));
        let add = || names.builder.lone_site("[other functions]", &module.name, owner);
        *names.others.entry((module.id, owner)).or_insert_with(add)
    }

    fn site(&self, names: &mut Names, location: LocationId) -> u32 {
        if let Some(known) = names.sites.get(&location) {
            return *known;
        }
        let with_line = |frame: &crate::load::Frame| {
            let file = names.builder.file(frame.file.as_deref().unwrap_or_default());
            names.modules.entry(file).or_insert(self.catalog[frame.function].module);
            let line = frame.line.filter(|_| file > 0).unwrap_or(0);
            Frame { file, line, ..self.frame(names, frame.function) }
        };
        let frames = self.catalog[location].frames.iter().map(with_line).collect();
        *names.sites.entry(location).or_insert(names.builder.site(frames))
    }

    fn frame(&self, names: &mut Names, function: FunctionId) -> Frame {
        let same = self.same_functions[function.0 as usize];
        let owner = self.owners[function];
        let (name, binary) = (&self.catalog[same].name, &self.catalog.module_of(same).name);
        let add = || names.builder.function(name, binary, owner_number(self.owners[same]));
        let function = *names.functions.entry(same).or_insert_with(add);
        Frame { function, file: 0, line: 0, owner: owner_number(owner) }
    }

    fn shares(&self) -> &Shares {
        self.shares.get_or_init(|| {
            let catalog = self.catalog;
            let mut stacks = vec![0.0; catalog.stack_count()];
            let mut locations = vec![0.0; catalog.locations.len()];
            let mut functions = vec![0.0; catalog.functions.len()];
            for Row { key, weight, .. } in self.rows {
                let Some((_, top)) = catalog.pop(key.stack) else { continue };
                let share = weight.period as f32 / self.totals[key.event as usize].max(1) as f32;
                stacks[key.stack.0 as usize] += share;
                locations[top.0 as usize] += share;
                functions[catalog[top].physical_function().0 as usize] += share;
            }
            for stack in (1..stacks.len()).rev() {
                if let Some((callers, _)) = catalog.pop(StackId(stack as u32)) {
                    stacks[callers.0 as usize] += stacks[stack];
                }
            }
            Shares { stacks, locations, functions }
        })
    }

    /// What merging at `least` means for the figures.
    pub fn describe(least: f32) -> Option<String> {
        let percent = |share: f32| {
            let percent = f64::from(100.0 * share.min(1.0));
            format!("{percent:.*}%", (1.0 - percent.log10().floor()).max(0.0) as usize)
        };
        (least > 0.0).then(|| {
            format!(
                "To fit the page, paths of callers under {} are [merged], and functions under {} \
                 are [other functions]. No sample is lost and sums are exact, but for those marked \
                 ≥. Filters, callers and lines see only what is left.",
                percent(least),
                percent(least * SAMPLED_PART)
            )
        })
    }
}
