//! The page of one recording.

use std::collections::BTreeMap;

use super::code::Code;
use super::graph::{Graph, Samples, Sliced};
use super::merging::{Merged, Merger, Names, Times};
use super::slices::Row;
use super::source::Listing;
use super::tracks::Tracks;
use super::{Page, TimeSlices};
use crate::analysis::annotate::Annotation;
use crate::analysis::threads::Threads;
use crate::event::{EventKind, Unit, WALL_CLOCK};
use crate::load::{Catalog, FunctionId, Recording};

impl Page {
    /// The page of one recording, with the instructions of `annotations`.
    pub fn of_recording(
        recording: &Recording,
        slices: TimeSlices,
        threads: &Threads,
        annotations: &[(FunctionId, Annotation)],
    ) -> Self {
        let _phase = tracing::info_span!("report.analyze").entered();
        let catalog = &recording.catalog;
        let span = slices.span;
        let doublings = slices.doublings;
        let mut rows = slices.into_rows();
        let mut totals = vec![0_u64; recording.metadata.events.len()];
        for Row { key, weight, .. } in &mut rows {
            let (event, period) = recording.shown_as(key.event as usize, weight.period);
            (key.event, weight.period) = (event as u32, period);
            totals[event] = totals[event].saturating_add(period);
        }
        let (mut tracks, lanes) =
            Tracks::of(threads, &thread_weights(catalog, &rows, &totals), span);
        if let Some(heap) = recording.heap_timeline() {
            let points = heap.points().into_iter().map(|(time, bytes)| (time, bytes as f64));
            tracks.add_curve("Live bytes", "bytes", &points.collect::<Vec<_>>());
        }
        let merger = Merger::new(catalog, &rows, &totals, &lanes);
        let times = doublings.map_or(Times::Exact(tracks.origin()), |_| Times::Dropped);
        let Merged { mut names, samples, least, .. } = merger.fit(&Names::new(), 0, 0.0, times);
        let mut graphs: Vec<_> = (samples.into_iter().enumerate())
            .map(|(event, samples)| Graph::of(recording, event, samples, least))
            .collect();
        if let Some((doublings, first)) = doublings.zip(rows.first().map(|row| row.time)) {
            let rows_before = graphs.iter().map(|graph| graph.samples.stack.len()).sum();
            let timed =
                merger.fit(&names, rows_before, least, Times::Sliced { first, doublings: 0 });
            let more =
                if let Times::Sliced { doublings, .. } = timed.times { doublings } else { 0 };
            let start = (first << doublings).wrapping_sub(tracks.origin()) as i64;
            for (graph, mut samples) in graphs.iter_mut().zip(timed.samples) {
                samples.merged = Merger::describe(timed.least);
                let length = (1_u64 << doublings).saturating_mul(1 << more);
                graph.sliced = Some(Sliced { start, length, samples });
            }
            names = timed.names;
        }
        if least > 0.0 {
            for (event, graph) in (0..).zip(&mut graphs) {
                let of_event = rows.iter().filter(|row| row.key.event == event);
                graph.totals = Some(true_totals(catalog, of_event, &names));
            }
        }
        graphs.retain(|graph| !graph.samples.stack.is_empty());
        // The first event stays the one that the page opens with.
        if let Some(wall) = graphs.iter().skip(1).position(|graph| graph.name == WALL_CLOCK) {
            graphs[1..=wall + 1].rotate_right(1);
        }
        name_twins(&mut graphs);

        let mut page = Self::default();
        page.warnings.clone_from(&recording.warnings);
        page.codes = vec![code_of(names, annotations)];
        (page.graphs, page.tracks) = (graphs, Some(tracks));
        page
    }

    /// The nanoseconds that the recording covers.
    #[doc(hidden)]
    pub fn elapsed(&self) -> u64 {
        self.tracks.as_ref().map_or(0, Tracks::length)
    }
}

impl Graph {
    fn of(recording: &Recording, event: usize, mut samples: Samples, least: f32) -> Self {
        let event = recording.shown_event(event);
        let description = event.description();
        let label = match description.kind() {
            EventKind::Wall => "Wall time",
            EventKind::Allocated => "Allocated",
            EventKind::LiveAtPeak => "Live at the peak",
            EventKind::LiveAtEnd => "Leaked",
            EventKind::Blocked => "Blocked time",
            EventKind::Clock | EventKind::Cycles if description.unit() == Unit::Nanoseconds => {
                if recording.is_weighed_by_elapsed_time() {
                    "Elapsed time"
                } else {
                    "CPU time"
                }
            }
            _ => &event.name,
        };
        samples.merged = Merger::describe(least);
        Self {
            name: event.name.clone(),
            label: label.into(),
            unit: description.unit(),
            is_stretch: description.is_stretch(),
            samples,
            ..Self::default()
        }
    }
}

/// Events of one kind go by their names.
fn name_twins(graphs: &mut [Graph]) {
    let labels: Vec<_> = graphs.iter().map(|graph| graph.label.clone()).collect();
    for graph in graphs {
        if labels.iter().filter(|label| **label == graph.label).count() > 1 {
            graph.label.clone_from(&graph.name);
        }
    }
}

/// By thread, its share of the first event that has samples.
fn thread_weights(catalog: &Catalog, rows: &[Row], totals: &[u64]) -> Vec<f64> {
    let first = totals.iter().position(|total| *total > 0);
    let mut weights = vec![0.0; catalog.threads.len()];
    for Row { key, weight, .. } in rows.iter().filter(|row| Some(row.key.event as usize) == first) {
        weights[key.thread.0 as usize] += weight.period as f64 / totals[key.event as usize] as f64;
    }
    weights
}

/// The cost with callees of the real functions that the page names, from whole stacks.
fn true_totals<'a>(
    catalog: &Catalog,
    rows: impl Iterator<Item = &'a Row>,
    names: &Names,
) -> BTreeMap<u32, u64> {
    let hosts: Vec<_> = catalog.locations.iter().map(|place| place.physical_function()).collect();
    // With each sum, the last row that was added to it: recursion counts once.
    let mut sums = vec![(0_u64, usize::MAX); catalog.functions.len()];
    for (number, Row { key, weight, .. }) in rows.enumerate() {
        catalog.walk(key.stack).for_each(|location| {
            let (sum, last) = &mut sums[hosts[location.0 as usize].0 as usize];
            if std::mem::replace(last, number) != number {
                *sum = sum.saturating_add(weight.period);
            }
        });
    }
    let totals = names.functions.iter().map(|(function, id)| (*id, sums[function.0 as usize].0));
    totals.filter(|(_, total)| *total > 0).collect()
}

fn code_of(names: Names, annotations: &[(FunctionId, Annotation)]) -> Code {
    let mut code = names.builder.finish();
    let listing = |(function, annotation): &(FunctionId, Annotation)| {
        Some((*names.functions.get(function)?, Listing::of(annotation)?))
    };
    code.listings = annotations.iter().filter_map(listing).collect();
    code.modules = names.modules.into_iter().collect();
    code
}
