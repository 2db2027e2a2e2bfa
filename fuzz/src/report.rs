//! Loading and reporting, on recordings that are well formed but make little sense.

use std::sync::Arc;

use selfprof_core::analysis::flat::{self, FlatOptions, SortKey};
use selfprof_core::analysis::threads::{ThreadsBuilder, process_tree};
use selfprof_core::analysis::tree::{self, TreeOptions};
use selfprof_core::analysis::{branches, commands};
use selfprof_core::binary::{Binaries, SearchOptions};
use selfprof_core::export::folded::{self, FoldedOptions};
use selfprof_core::load::{Filters, LoadOptions, Loader};
use selfprof_core::perfdata::Reader;
use selfprof_core::profile::{Label, Profile, ProfileBuilder, Weight};
use selfprof_core::symbol::Detail;

use crate::Recording;

/// Loads `recording` as a report does.
pub fn load(recording: &Recording) -> Profile {
    let labels = vec![Label::Cpu, Label::Field("text".into())];
    Profile::load(loader(recording), labels).expect("what is written can be loaded")
}

fn loader(recording: &Recording) -> Loader {
    let reader = Reader::from_bytes(&recording.to_bytes()).expect("what is written can be opened");
    // It comes from another machine, so nothing is named from this one.
    let search = SearchOptions::nowhere().for_recording("-".as_ref(), reader.metadata());
    let binaries = Arc::new(Binaries::new(search));
    let options =
        LoadOptions { binaries, detail: Detail::Lines, branches: true, ..Default::default() };
    Loader::new(reader, options).expect("what is written can be loaded")
}

/// The commands account for every sample, and the tree of processes for every thread.
fn check_processes(recording: &Recording) {
    let filters = Filters::default();
    let mut builder = ProfileBuilder::new(Vec::from_iter(Label::named("cmdline")));
    let mut threads = ThreadsBuilder::keeping_intervals(&filters, 0);
    let loader = loader(recording).with_elapsed_weights(true);
    let loaded = loader.stream(&mut (&mut builder, &mut threads)).expect("it can be loaded");
    let profile = builder.finish(loaded, &filters);
    for event in &profile.events {
        let commands = commands::commands(&profile.recording, event);
        let samples: u64 = commands.iter().map(|command| command.weight.samples).sum();
        assert!(commands.is_empty() || samples == event.total.samples);
    }
    let threads = threads.finish(&profile.recording);
    let tree = process_tree(&threads, &profile.recording);
    let listed: usize = tree.iter().map(|process| process.threads.len()).sum();
    assert_eq!(listed, threads.threads.len());
}

/// Every view must account for every sample.
pub fn check(recording: &Recording) {
    check_processes(recording);
    check_profile(&load(recording));
    let with_waits = loader(recording).with_wall_clock().with_charged_waits();
    check_profile(&Profile::load(with_waits, Vec::new()).expect("it can be loaded"));
}

fn check_profile(profile: &Profile) {
    let catalog = &profile.recording.catalog;
    for event in &profile.events {
        let all = event.entries.iter().map(|entry| entry.weight).sum::<Weight>().samples;

        let by_thread = vec![SortKey::Comm, SortKey::Tid, SortKey::Label(Label::Cpu)];
        for keys in [vec![SortKey::Dso, SortKey::Symbol, SortKey::SrcLine], by_thread] {
            let rows =
                flat::rows(profile, event, &FlatOptions { keys, inline: true, children: true });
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
