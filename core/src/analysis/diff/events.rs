//! Finds the events that all recordings have, and the samples of them that can be compared.

use hashbrown::HashSet;

use super::side::{Run, RunId, each_run};
use crate::event::{Attr, AttrFlags, Event, EventDescription, EventType, SampleType, Unit};
use crate::load::{Catalog, LocationId};
use crate::process::ModuleId;
use crate::profile::{Entry, EventProfile};

/// Why recordings cannot be compared.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Incomparable {
    /// They counted different things.
    #[error(
        "the recordings cannot be compared, as they have no event in common ({0}); record them with the same -e"
    )]
    NoCommonEvent(String),
    /// One has only the kernel's samples, and another none of them.
    #[error(
        "the recordings cannot be compared, as one has {0} only in the kernel and another only in user code; record them with the same -e"
    )]
    NoCommonMode(String),
    /// Callers are asked for, and only some have them.
    #[error(
        "{without} has no call stacks, so its callers cannot be compared with those of {with}; record both with the same --call-graph, or compare functions alone"
    )]
    NoStacks {
        /// A recording that has them.
        with: String,
        /// One that does not.
        without: String,
    },
    /// Cycles of blocks are asked for, and one has none.
    #[error(
        "{0} has no branch stacks with cycle counts; record with -b on a CPU that counts them, such as Intel's since Skylake"
    )]
    NoCycles(String),
}

/// An event as one run recorded it.
struct Recorded<'a> {
    /// Its place among the recording's events.
    index: usize,
    event: &'a Event,
    /// `None` if it has no samples.
    profile: Option<&'a EventProfile>,
}

/// An event that every run recorded.
pub(crate) struct CommonEvent<'a> {
    pub name: &'a str,
    pub description: EventDescription,
    /// By side and run.
    runs: Vec<Vec<Recorded<'a>>>,
    /// The modes that some run left out, and others did not.
    dropped: AttrFlags,
}

impl<'a> CommonEvent<'a> {
    pub fn counts_time(&self) -> bool {
        self.description.unit() == Unit::Nanoseconds
    }

    pub fn index(&self, id: RunId) -> usize {
        self.runs[id.side][id.run].index
    }

    pub fn profile(&self, id: RunId) -> Option<&'a EventProfile> {
        self.runs[id.side][id.run].profile
    }

    /// Whether samples at `top` could have been taken in every run.
    pub fn is_comparable(&self, catalog: &Catalog, top: LocationId) -> bool {
        if self.dropped.is_empty() {
            return true;
        }
        let place = catalog[top].place;
        let in_kernel = catalog[place.module].key.is_kernel()
            || place.module == ModuleId::UNKNOWN && place.offset.0 >> 63 == 1;
        let mode = if in_kernel { AttrFlags::EXCLUDE_KERNEL } else { AttrFlags::EXCLUDE_USER };
        !self.dropped.contains(mode)
    }

    /// The entries of a run that can be compared.
    pub fn entries(&self, id: RunId, catalog: &Catalog) -> impl Iterator<Item = &'a Entry> {
        self.profile(id).into_iter().flat_map(|profile| &profile.entries).filter(move |entry| {
            catalog.pop(entry.stack).is_some_and(|(_, top)| self.is_comparable(catalog, top))
        })
    }

    /// Refuses if some runs have call stacks and others do not.
    pub fn check_stacks(&self, sides: &[Vec<Run>]) -> Result<(), Incomparable> {
        let named = |wanted: bool| {
            let has_stacks = |id: RunId| has_stacks(&self.runs[id.side][id.run].event.attr);
            each_run(sides)
                .find(|(id, _)| has_stacks(*id) == wanted)
                .map(|(_, run)| run.name.into())
        };
        match (named(true), named(false)) {
            (Some(with), Some(without)) => Err(Incomparable::NoStacks { with, without }),
            _ => Ok(()),
        }
    }

    /// Whether a run has the last taken branches, and not just the calls among them.
    pub fn has_branches(&self, id: RunId) -> bool {
        !self.runs[id.side][id.run].event.attr.branches_are_call_stack()
            && self.profile(id).is_some_and(|profile| !profile.branches.is_empty())
    }
}

fn has_stacks(attr: &Attr) -> bool {
    attr.sample_type.intersects(SampleType::CALLCHAIN | SampleType::STACK_USER)
}

/// Whether two events count the same, whatever their rates and modifiers.
fn count_alike(a: &Event, b: &Event) -> bool {
    let is_generic = [EventType::HARDWARE, EventType::SOFTWARE, EventType::CACHE];
    match a.attr.kind {
        _ if a.description().is_stretch() || b.description().is_stretch() => false,
        _ if a.attr.is_clock() => b.attr.is_clock(),
        kind if is_generic.contains(&kind) => (kind, a.attr.config) == (b.attr.kind, b.attr.config),
        // The numbers of tracepoints and of other units change with the boot.
        EventType::TRACEPOINT => false,
        _ => {
            let bare =
                |name: &str| name.trim_end_matches(['u', 'k', 'h', 'p', 'P', ':']).to_owned();
            a.attr.config == b.attr.config && bare(&a.name) == bare(&b.name)
        }
    }
}

/// The event of `run` that goes with `wanted`: that of its name, or the only one that is alike.
fn counterpart<'a>(wanted: &Event, run: &Run<'a>) -> Option<(usize, &'a Event)> {
    let events = run.profile.recording.shown_events();
    let mut alike = events.clone().filter(|(_, event)| count_alike(wanted, event));
    let named = events.clone().find(|(_, event)| event.name == wanted.name);
    named.or_else(|| alike.next().filter(|_| alike.next().is_none()))
}

/// The events to compare, in the old recording's order.
pub(crate) fn common_events<'a>(
    sides: &[Vec<Run<'a>>],
    warnings: &mut Vec<String>,
) -> Result<Vec<CommonEvent<'a>>, Incomparable> {
    let first = &sides[0][0];
    let mut common = Vec::new();
    let mut used = HashSet::new();
    for (index, wanted) in first.profile.recording.shown_events() {
        let find = |run: &Run<'a>| {
            let (at, event) = counterpart(wanted, run)?;
            let is_mutual = counterpart(event, first)?.0 == index;
            let profile = run.profile.events.iter().find(|candidate| candidate.name == event.name);
            is_mutual.then_some(Recorded { index: at, event, profile })
        };
        let runs: Option<Vec<Vec<_>>> =
            sides.iter().map(|side| side.iter().map(find).collect()).collect();
        let Some(runs) = runs else { continue };
        let Some(sampled) = runs.iter().flatten().find_map(|recorded| recorded.profile) else {
            continue;
        };
        let modes = AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_USER;
        let excluded = runs.iter().flatten().map(|recorded| recorded.event.attr.flags & modes);
        let dropped = excluded.clone().collect::<AttrFlags>()
            - excluded.fold(modes, |all, flags| all & flags);
        if dropped == modes {
            return Err(Incomparable::NoCommonMode(wanted.name.clone()));
        } else if !dropped.is_empty() {
            let mode =
                if dropped == AttrFlags::EXCLUDE_KERNEL { "the kernel" } else { "user code" };
            warnings.push(format!(
                "not every recording sampled {} in {mode}, so those samples are left out of all",
                wanted.name
            ));
        }
        used.extend(each_run(sides).map(|(id, _)| (id, &*runs[id.side][id.run].event.name)));
        common.push(CommonEvent {
            name: &wanted.name,
            description: sampled.description(),
            runs,
            dropped,
        });
    }
    let mut left_out: Vec<_> = each_run(sides)
        .flat_map(|(id, run)| run.profile.events.iter().map(move |event| (id, run.name, event)))
        .filter(|(id, _, event)| !used.contains(&(*id, &*event.name)))
        .map(|(_, name, event)| format!("{} in {name}", event.name))
        .collect();
    left_out.dedup();
    if common.is_empty() {
        return Err(Incomparable::NoCommonEvent(left_out.join(", ")));
    } else if !left_out.is_empty() {
        warnings
            .push(format!("not compared, as not every recording has it: {}", left_out.join(", ")));
    }
    Ok(common)
}
