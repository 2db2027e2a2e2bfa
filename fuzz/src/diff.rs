//! Comparing two recordings that are well formed but make little sense.

use std::sync::Arc;

use selfprof_core::analysis::diff::{
    Comparison, DiffOptions, Matching, Run, compare, compare_blocks,
};
use selfprof_core::analysis::statistics::Verdict;
use selfprof_core::analysis::streams::{BranchPaths, StreamOptions, compare_streams};
use selfprof_core::binary::{Binaries, SearchOptions};
use selfprof_core::load::{Filters, LoadOptions, Loader};
use selfprof_core::perfdata::Reader;
use selfprof_core::profile::{Profile, ProfileBuilder, Weight};
use selfprof_core::symbol::Detail;

use crate::Recording;

fn load(recording: &Recording) -> (Profile, BranchPaths) {
    let reader = Reader::from_bytes(&recording.to_bytes()).expect("what is written can be opened");
    let search = SearchOptions::nowhere().for_recording("-".as_ref(), reader.metadata());
    let (binaries, filters) = (Arc::new(Binaries::new(search)), Filters::default());
    let options = LoadOptions {
        binaries,
        detail: Detail::Lines,
        branches: true,
        filters,
        ..Default::default()
    };
    let (mut builder, mut paths) = (ProfileBuilder::new(Vec::new()), BranchPaths::default());
    let loaded = Loader::new(reader, options)
        .and_then(|loader| loader.stream(&mut (&mut builder, &mut paths)))
        .expect("what is written can be loaded");
    (builder.finish(loaded, &Filters::default()), paths)
}

fn rows(sides: &[Vec<Run>], children: bool) -> Option<Comparison> {
    let options = DiffOptions { children, ..DiffOptions::default() };
    compare(sides, &Matching::new(sides, &[]), &options).ok()
}

/// Rows must account for every sample, and nothing may differ from itself.
pub fn check(recordings: &[Recording; 2]) {
    let [(old, old_paths), (new, new_paths)] = recordings.each_ref().map(load);
    let (old, new) = (Run::new("old", &old), Run::new("new", &new));

    let sides = [vec![old], vec![new]];
    for event in rows(&sides, false).iter().flat_map(|comparison| &comparison.events) {
        for (side, total) in event.total.costs().into_iter().enumerate() {
            let costs = event.rows.iter().map(|row| row.change.costs()[side]);
            assert_eq!(costs.sum::<Weight>(), total);
        }
    }
    let matching = Matching::new(&sides, &[]);
    compare_blocks(&sides, &matching).ok();
    let all = StreamOptions { top: usize::MAX, percent_limit: 0.0 };
    let streams = compare_streams(&sides, &[vec![old_paths], vec![new_paths]], &matching, all);
    for event in streams.iter().flat_map(|comparison| &comparison.events) {
        let olds = event.matched.iter().map(|[old, _]| old).chain(&event.old_only);
        assert!(olds.map(|stream| stream.hits).sum::<f64>() < 100.001);
        assert!(event.matched.iter().all(|[old, new]| old.frames.len() == new.frames.len()));
    }

    for sides in [[vec![old], vec![old]], [vec![old, new], vec![new, old]]] {
        for event in rows(&sides, true).iter().flat_map(|comparison| &comparison.events) {
            let changes = event.rows.iter().map(|row| row.change).chain([event.total]);
            changes.for_each(|change| assert_eq!(change.ratio.verdict, Verdict::Unclear));
        }
    }
}
