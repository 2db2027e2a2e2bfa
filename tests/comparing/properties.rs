//! What must hold for any two profiles.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use selfprof_core::analysis::diff::{
    DiffOptions, EventChange, LineMap, Matching, Row, Run, compare, normalize,
};
use selfprof_core::analysis::statistics::Verdict;
use selfprof_core::analysis::streams::{EventStreams, StreamOptions, compare_streams};
use selfprof_core::profile::{Profile, Weight};

use super::model::{FUNCTIONS, Samples, profile, samples};

fn sides<'a>(old: &'a Profile, new: &'a Profile) -> [Vec<Run<'a>>; 2] {
    [vec![Run::new("old", old)], vec![Run::new("new", new)]]
}

fn changes(old: &Profile, new: &Profile, children: bool) -> EventChange {
    let (sides, options) = (sides(old, new), DiffOptions { children, ..DiffOptions::default() });
    compare(&sides, &Matching::new(&sides, &[]), &options).unwrap().events.remove(0)
}

fn by_name(event: &EventChange) -> BTreeMap<String, &Row> {
    let rows: BTreeMap<_, _> =
        event.rows.iter().map(|row| (row.values[1].1.to_string(), row)).collect();
    assert_eq!(rows.len(), event.rows.len(), "a function has two rows");
    rows
}

fn streams(old: &Profile, new: &Profile) -> EventStreams {
    let (sides, all) = (sides(old, new), StreamOptions { top: usize::MAX, percent_limit: 0.0 });
    compare_streams(&sides, &[], &Matching::new(&sides, &[]), all).unwrap().events.remove(0)
}

fn distinct_stacks(samples: &Samples) -> usize {
    samples.iter().map(|(stack, _)| stack).collect::<BTreeSet<_>>().len()
}

fn is_close(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() < 1e-9 * a.abs().max(1.0)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn nothing_changes_between_builds_of_one_program(
        drawn in samples(), seeds: [u64; 2], rate in 1..9_u64, children: bool,
    ) {
        for seed in seeds {
            let event = changes(&profile(&drawn, seeds[0], 1), &profile(&drawn, seed, rate), children);
            for change in event.rows.iter().map(|row| row.change).chain([event.total]) {
                prop_assert_eq!((change.ratio.ratio, change.ratio.verdict), (1.0, Verdict::Unclear));
            }
            prop_assert!(event.rows.iter().all(|row| row.delta == 0.0 && !row.ambiguous));
        }
    }

    #[test]
    fn swapping_sides_mirrors_the_result(old in samples(), new in samples(), children: bool) {
        let (old, new) = (profile(&old, 1, 1), profile(&new, 2, 3));
        let (forth, back) = (changes(&old, &new, children), changes(&new, &old, children));
        prop_assert_eq!(forth.rows.len(), back.rows.len());
        for (name, row) in by_name(&forth) {
            let mirrored = by_name(&back)[&name];
            let (a, b) = (row.change, mirrored.change);
            prop_assert_eq!((a.old, a.new, row.delta), (b.new, b.old, -mirrored.delta));
            prop_assert!(is_close(a.ratio.low, 1.0 / b.ratio.high));
            prop_assert!(is_close(a.ratio.p_value, b.ratio.p_value));
            prop_assert_eq!(a.ratio.verdict == Verdict::Slower, b.ratio.verdict == Verdict::Faster);
        }
    }

    #[test]
    fn every_sample_is_in_the_one_row_of_its_function(old in samples(), new in samples(), seeds: [u64; 2]) {
        let event = changes(&profile(&old, seeds[0], 1), &profile(&new, seeds[1], 1), false);
        for (side, samples) in [old, new].iter().enumerate() {
            for function in 0..FUNCTIONS {
                let own = samples.iter().filter(|(stack, _)| stack.last().unwrap().0 == function);
                let row = by_name(&event).remove(&format!("f{function}"));
                let found = row.map_or(0, |row| row.change.costs()[side].samples);
                prop_assert_eq!(found, own.map(|(_, count)| count).sum::<u64>());
            }
            let sum: Weight = event.rows.iter().map(|row| row.change.costs()[side]).sum();
            prop_assert_eq!(sum, event.total.costs()[side]);
        }
    }

    #[test]
    fn builds_and_rates_change_no_ratio(
        old in samples(), new in samples(), seeds: [u64; 2], rate in 1..9_u64, children: bool,
    ) {
        let ratios = |event: EventChange| -> Vec<_> {
            by_name(&event).into_iter().map(|(name, row)| (name, row.change.ratio.ratio, row.delta)).collect()
        };
        let plain = changes(&profile(&old, 1, 1), &profile(&new, 2, 1), children);
        let disguised = changes(&profile(&old, seeds[0], 1), &profile(&new, seeds[1], rate), children);
        prop_assert_eq!(ratios(plain), ratios(disguised));
    }

    #[test]
    fn normalising_twice_equals_once(
        name in r"(f|é|::|\.|\.cold|\.isra|\.llvm|\.7| \[clone |\]|::h0123456789abcdef){0,9}",
    ) {
        prop_assert_eq!(normalize(normalize(&name)), normalize(&name));
        prop_assert_eq!(normalize(&name).is_empty(), name.is_empty());
    }

    #[test]
    fn streams_match_under_inserted_lines(drawn in samples(), seeds: [u64; 2], rate in 1..9_u64) {
        let found = streams(&profile(&drawn, seeds[0], 1), &profile(&drawn, seeds[1], rate));
        prop_assert!(found.old_only.is_empty() && found.new_only.is_empty());
        prop_assert_eq!(found.matched.len(), distinct_stacks(&drawn));
        prop_assert!(found.matched.iter().all(|[old, new]| is_close(old.hits, new.hits)));
    }

    #[test]
    fn every_stream_is_listed_once(old in samples(), more in samples(), seeds: [u64; 2]) {
        let new = [&old[1..], &more].concat();
        let found = streams(&profile(&old, seeds[0], 1), &profile(&new, seeds[1], 1));
        for (side, (samples, alone)) in [(old, found.old_only), (new, found.new_only)].iter().enumerate() {
            let all = found.matched.iter().map(|pair| &pair[side]).chain(alone);
            prop_assert_eq!(all.clone().count(), distinct_stacks(samples));
            prop_assert!(is_close(all.map(|stream| stream.hits).sum(), 100.0));
        }
        for [old, new] in &found.matched {
            prop_assert!(old.frames.iter().map(|frame| &frame.symbol).eq(new.frames.iter().map(|frame| &frame.symbol)));
        }
    }

    #[test]
    fn lines_are_paired_one_to_one(
        old in prop::collection::vec("[ab}]{0,2}", 0..20),
        new in prop::collection::vec("[ab}]{0,2}", 0..20),
    ) {
        let map = LineMap::between(&old, &new);
        for (line, text) in (1..).zip(&old) {
            let Some(partner) = map.new_line(line) else { continue };
            prop_assert_eq!(map.old_line(partner), Some(line));
            prop_assert_eq!(map.is_old_changed(line), *text != new[partner as usize - 1]);
        }
    }
}
