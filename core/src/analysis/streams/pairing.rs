//! Pairs every stream of the old side with the same stream of the new, and keeps the hottest.

use std::sync::Arc;

use super::BranchPaths;
use super::trie::{Grower, Trie};
use crate::analysis::diff::{
    CommonEvent, Incomparable, Matching, Position, Run, Sites, common_events, each_run, follow,
};
use crate::symbol::Source;

/// Which streams to keep, in each of the three lists.
#[derive(Clone, Copy, Debug)]
pub struct StreamOptions {
    /// The hottest so many.
    pub top: usize,
    /// Those with at least this percentage on some side.
    pub percent_limit: f64,
}

/// The streams of the old and the new side.
#[derive(Clone, Debug)]
pub struct StreamComparison {
    /// In the old recording's order.
    pub events: Vec<EventStreams>,
    /// What the reader should know.
    pub warnings: Vec<String>,
}

/// What streams are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamKind {
    /// The targets and sources of the last taken branches.
    Branches,
    /// Call chains.
    Calls,
}

/// The streams of one event; each list has the hottest first.
#[derive(Clone, Debug)]
pub struct EventStreams {
    /// The event's name.
    pub name: String,
    /// What its streams are made of.
    pub kind: StreamKind,
    /// Those that both sides have.
    pub matched: Vec<StreamPair>,
    /// Those that only the old side has.
    pub old_only: Vec<Stream>,
    /// Those that only the new side has.
    pub new_only: Vec<Stream>,
}

/// The old and the new form of a stream, which have equally many frames.
pub type StreamPair = [Stream; 2];

/// A path that samples share.
#[derive(Clone, Debug, PartialEq)]
pub struct Stream {
    /// Its percentage of the side's samples.
    pub hits: f64,
    /// The mean cycles of one pass along it, if the CPU told them.
    pub cycles: Option<f64>,
    /// Newest or innermost first.
    pub frames: Vec<StreamFrame>,
}

/// A step of a stream.
#[derive(Clone, Debug, PartialEq)]
pub struct StreamFrame {
    /// The binary.
    pub dso: Arc<str>,
    /// The function.
    pub symbol: Arc<str>,
    /// The source file, if the line is known.
    pub file: Option<Arc<str>>,
    /// The line.
    pub line: Option<u32>,
    /// For a branch without a line, how far into the function it is.
    pub offset: Option<u64>,
    /// The line's text.
    pub source: Option<Source<Arc<str>>>,
    /// Whether both sources are at hand, and the other lacks this line.
    pub changed: bool,
}

/// Compares the first two sides. `paths` holds what each run's branch stacks gave, by side and run.
pub fn compare_streams(
    sides: &[Vec<Run>],
    paths: &[Vec<BranchPaths>],
    matching: &Matching,
    options: StreamOptions,
) -> Result<StreamComparison, Incomparable> {
    let _phase = tracing::info_span!("report.analyze").entered();
    let mut events = Vec::new();
    let mut warnings = matching.warnings.clone();
    for event in common_events(sides, &mut warnings)? {
        let lacking = each_run(sides).find(|(id, _)| !event.has_branches(*id));
        if let Some((_, run)) = lacking {
            event.check_stacks(sides)?;
            if each_run(sides).any(|(id, _)| event.has_branches(id)) {
                let name = run.name;
                warnings.push(format!("{name} has no branch stacks, so streams are call chains"));
            }
        }
        let paths = lacking.is_none().then_some(paths);
        events.push(compare_event(sides, paths, matching, &event, options));
    }
    Ok(StreamComparison { events, warnings })
}

fn compare_event(
    sides: &[Vec<Run>],
    paths: Option<&[Vec<BranchPaths>]>,
    matching: &Matching,
    event: &CommonEvent,
    options: StreamOptions,
) -> EventStreams {
    let (mut tries, mut sites): ([Trie; 2], [Sites; 2]) = Default::default();
    for (id, run) in each_run(&sides[..2]) {
        let mut grower = Grower::new(&mut tries[id.side], &mut sites[id.side], matching, (id, run));
        match paths {
            Some(paths) => grower.add_branches(event, &paths[id.side][id.run]),
            None => grower.add_calls(event),
        }
    }
    tries.iter().zip(&mut sites).for_each(|(trie, sites)| trie.describe(sites));
    let [old, new] = &tries;
    let partners = old.partners_in(new, &follow(matching, [&sides[0], &sides[1]], &mut sites));

    let mut is_left: Vec<bool> = new.hits.iter().map(|hits| hits.weight > 0.0).collect();
    let (mut matched, mut old_only) = (Vec::new(), Vec::new());
    for (node, partner) in (0..).zip(partners).filter(|(node, _)| old.share(*node) > 0.0) {
        match partner.filter(|candidate| std::mem::take(&mut is_left[*candidate as usize])) {
            Some(partner) => {
                matched.push((old.share(node).max(new.share(partner)), [node, partner]))
            }
            None => old_only.push((old.share(node), node)),
        }
    }
    let left = (0..).zip(is_left).filter(|(_, is_left)| *is_left);
    let new_only = left.map(|(node, _)| (new.share(node), node)).collect();

    let stream = |side: usize, node: u32| {
        let hits = tries[side].hits[node as usize];
        let frames =
            tries[side].sites(node).map(|site| frame(matching, &sides[side], &sites[side], site));
        Stream {
            hits: tries[side].share(node),
            cycles: (hits.timed > 0.0).then(|| hits.cycles / hits.timed),
            frames: frames.collect(),
        }
    };
    EventStreams {
        name: event.name.into(),
        kind: if paths.is_some() { StreamKind::Branches } else { StreamKind::Calls },
        matched: hottest(matched, options).map(|[a, b]| [stream(0, a), stream(1, b)]).collect(),
        old_only: hottest(old_only, options).map(|node| stream(0, node)).collect(),
        new_only: hottest(new_only, options).map(|node| stream(1, node)).collect(),
    }
}

fn hottest<T>(mut streams: Vec<(f64, T)>, options: StreamOptions) -> impl Iterator<Item = T> {
    streams.retain(|(share, _)| *share >= options.percent_limit);
    streams.sort_by(|a, b| b.0.total_cmp(&a.0));
    streams.into_iter().take(options.top).map(|(_, stream)| stream)
}

fn frame(matching: &Matching, runs: &[Run], sites: &Sites, site: u32) -> StreamFrame {
    let usage = &sites.usage[site as usize];
    let site = sites.numbered[site];
    let (run, frame) = (&runs[usage.run], usage.frame);
    let (line, offset) = match site.position {
        Position::Anywhere => (None, None),
        Position::Line(line) => (Some(line), None),
        Position::Offset(offset) => (None, Some(offset)),
    };
    let (file, module) = (line.and(frame.file.clone()), run.catalog().module_of(frame.function));
    let text = || Some(run.sources?.line(&module.key, file.as_ref()?, line?));
    let function = &matching[site.function];
    StreamFrame {
        dso: matching[function.binary].name.clone(),
        symbol: function.name.clone(),
        source: text(),
        file,
        line,
        offset,
        changed: usage.changed,
    }
}
