//! Trees against sums of paths that are written out in full.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;
use crate::address::FileOffset;
use crate::load::{Function, FunctionKind, Place, StackId};
use crate::process::{ModuleId, ThreadId};
use crate::profile::{Entry, LabelsId};

/// The functions of each location, innermost first.
const LOCATIONS: [&[u32]; 5] = [&[0], &[0], &[1], &[2, 0], &[1, 2, 3]];

/// Own and total periods, by path.
type Paths = BTreeMap<Vec<u32>, [u64; 2]>;

/// A stack of period 0 belongs to another event.
fn build(stacks: &[(Vec<usize>, u64)]) -> (Catalog, EventProfile) {
    let mut catalog = Catalog::default();
    let mut event = EventProfile::default();
    let module = ModuleId::UNKNOWN;
    let function = |name: &str| Function { name: name.into(), module, kind: FunctionKind::Inlined };
    catalog.functions = ["a", "b", "c", "d"].map(function).into();
    for (path, period) in stacks {
        let stack = path.iter().fold(StackId::EMPTY, |callers, &index| {
            let place =
                Place { module, offset: FileOffset(index as u64), is_call: false, epoch: 0 };
            let location = catalog.intern_location(place);
            let frame = |id: &u32| Frame { function: FunctionId(*id), file: None, line: None };
            catalog.locations[location.0 as usize].frames =
                LOCATIONS[index].iter().map(frame).collect();
            catalog.intern_stack(callers, location)
        });
        let weight = Weight { period: *period, samples: 1 };
        let entry = Entry { thread: ThreadId(0), stack, labels: LabelsId(0), weight };
        event.entries.extend((*period > 0).then_some(entry));
    }
    (catalog, event)
}

fn expected(paths: impl Iterator<Item = (Vec<u32>, u64)>, percent: f64) -> Paths {
    let (mut sums, mut whole) = (Paths::new(), 0);
    for (path, period) in paths.filter(|(path, period)| !path.is_empty() && *period > 0) {
        whole += period;
        (1..=path.len()).for_each(|end| sums.entry(path[..end].into()).or_default()[1] += period);
        sums.entry(path).or_default()[0] += period;
    }
    sums.retain(|_, [_, total]| 100.0 * *total as f64 >= percent * whole as f64);
    sums
}

fn found(nodes: &[Node]) -> Paths {
    let mut paths = Paths::new();
    let mut path = Vec::new();
    let mut totals = Vec::new();
    for node in nodes {
        assert!(totals.get(node.depth).is_none_or(|sibling| *sibling >= node.total));
        path.truncate(node.depth);
        totals.truncate(node.depth);
        path.push(node.frame.function.0);
        totals.push(node.total);
        assert!(paths.insert(path.clone(), [node.own.period, node.total.period]).is_none());
    }
    paths
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn both_trees_have_the_sums_of_all_paths_above_the_limit(
        stacks in prop::collection::vec((prop::collection::vec(0..5_usize, 1..7), 0..9_u64), 0..40),
        percent in prop::sample::select(&[0.0, 3.0, 20.0][..]),
        inline in any::<bool>(),
    ) {
        let (catalog, event) = build(&stacks);
        let options = TreeOptions { inline, by_line: false };
        let downwards = || stacks.iter().map(|(path, period)| {
            let shown = if inline { usize::MAX } else { 1 };
            let functions = path.iter().flat_map(|index| LOCATIONS[*index].iter().rev().take(shown));
            (functions.copied().collect::<Vec<_>>(), *period)
        });
        let callees = callees_above(&catalog, &event, options, percent);
        prop_assert_eq!(found(&callees), expected(downwards(), percent));
        let upwards = downwards().map(|(path, period)| {
            (path.into_iter().rev().skip_while(|function| *function != 1).collect(), period)
        });
        let callers = callers_above(&catalog, &event, &[FunctionId(1)], options, percent);
        prop_assert_eq!(found(&callers), expected(upwards, percent));
    }
}
