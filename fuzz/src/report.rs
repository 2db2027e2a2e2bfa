//! Loading and reporting, on recordings that are well formed but make little sense.

use std::sync::Arc;

use selfprof_core::analysis::branches;
use selfprof_core::analysis::flat::{self, FlatOptions, SortKey};
use selfprof_core::analysis::tree::{self, TreeOptions};
use selfprof_core::binary::{Binaries, SearchOptions};
use selfprof_core::export::folded::{self, FoldedOptions};
use selfprof_core::load::{LoadOptions, Loader};
use selfprof_core::perfdata::Reader;
use selfprof_core::profile::{Label, Profile, Weight};
use selfprof_core::symbol::Detail;

use crate::Recording;

/// Loads `recording` as a report does.
pub fn load(recording: &Recording) -> Profile {
    let reader = Reader::from_bytes(&recording.to_bytes()).expect("what is written can be opened");
    // It comes from another machine, so nothing is named from this one.
    let search = SearchOptions::nowhere().for_recording("-".as_ref(), reader.metadata());
    let binaries = Arc::new(Binaries::new(search));
    let options =
        LoadOptions { binaries, detail: Detail::Lines, branches: true, ..Default::default() };
    let labels = vec![Label::Cpu, Label::Field("text".into())];
    let profile = Loader::new(reader, options).and_then(|loader| Profile::load(loader, labels));
    profile.expect("what is written can be loaded")
}

/// Every view must account for every sample.
pub fn check(recording: &Recording) {
    let profile = load(recording);
    let catalog = &profile.recording.catalog;
    for event in &profile.events {
        let all = event.entries.iter().map(|entry| entry.weight).sum::<Weight>().samples;

        let by_thread = vec![SortKey::Comm, SortKey::Tid, SortKey::Label(Label::Cpu)];
        for keys in [vec![SortKey::Dso, SortKey::Symbol, SortKey::SrcLine], by_thread] {
            let rows =
                flat::rows(&profile, event, &FlatOptions { keys, inline: true, children: true });
            assert_eq!(rows.iter().map(|row| row.own.samples).sum::<u64>(), all);
            assert!(rows.iter().all(|row| (row.own.samples..=all).contains(&row.total.samples)));
        }

        let nodes = tree::callees(catalog, event, TreeOptions::default());
        let roots = nodes.iter().filter(|node| node.depth == 0);
        assert_eq!(roots.map(|node| node.total.samples).sum::<u64>(), all);
        if let Some(last) = nodes.last() {
            tree::callers(catalog, event, &[last.frame.function], TreeOptions::default());
        }
        branches::rows(catalog, event, true);

        let mut text = Vec::new();
        folded::write(catalog, event, FoldedOptions::default(), &mut text).unwrap();
        let count = |line: &str| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap();
        assert_eq!(String::from_utf8(text).unwrap().lines().map(count).sum::<u64>(), all);
    }
}
