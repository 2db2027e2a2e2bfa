//! What a page holds. `page/types.d.ts` describes the same for the scripts.

use std::collections::BTreeMap;

use serde::Serialize;

use super::TimeSlices;
use crate::analysis::annotate::{Annotation, Row, RowOptions};
use crate::analysis::threads::{State, Threads};
use crate::event::Unit;
use crate::export::flames::{Flames, Key, Stacks, StacksBuilder};
use crate::load::{FunctionId, Recording};

/// A page. Each part is shown if it is there.
#[derive(Default, Serialize)]
pub struct Page {
    /// Its heading.
    pub title: String,
    /// Lines below the heading.
    pub notes: Vec<String>,
    /// What was lost, cut or unnamed.
    pub warnings: Vec<String>,
    /// What happened when.
    pub timeline: Option<Timeline>,
    /// Tables and text, below all else.
    pub sections: Vec<Section>,
    stacks: Vec<Stacks>,
    graphs: Vec<Graph>,
    /// By the function's index in the first of `stacks`.
    annotations: BTreeMap<u32, Vec<Row>>,
}

/// A flame graph's samples, in columns of equal length.
#[derive(Default, Serialize)]
struct Graph {
    name: String,
    counts_time: bool,
    is_change: bool,
    stacks: usize,
    node: Vec<u32>,
    width: Vec<f64>,
    /// Samples and periods; for a change, the old and the new cost.
    figures: [Vec<f64>; 2],
    /// Empty for a change.
    lane: Vec<u32>,
    slice: Vec<u32>,
}

/// Lanes over time. Times are nanoseconds from its start.
#[derive(Default, Serialize)]
pub struct Timeline {
    /// Its length.
    pub length: u64,
    /// What stretches can be.
    pub kinds: Vec<String>,
    /// Its lanes.
    pub lanes: Vec<Lane>,
    /// The time of each drain of a ring, and how full that was, from 0 to 1.
    pub fills: Vec<(u64, f64)>,
    /// Where the first slice of samples starts, and the length of each.
    slices: Option<(i64, u64)>,
}

/// A thread over time.
#[derive(Serialize)]
pub struct Lane {
    /// Its label.
    pub name: String,
    /// Each stretch's start, its end, and an index into [`Timeline::kinds`].
    pub stretches: Vec<(u64, u64, usize)>,
}

/// A heading, with any of lines, a sortable table, and text of fixed width.
#[derive(Default, Serialize)]
pub struct Section {
    /// The heading.
    pub title: String,
    /// The lines.
    pub lines: Vec<String>,
    /// The names of the table's columns.
    pub columns: Vec<String>,
    /// Its rows.
    pub rows: Vec<Vec<Cell>>,
    /// The text of fixed width.
    pub verbatim: Vec<String>,
}

/// A cell's text and, for a figure, the number that it sorts by.
#[derive(Serialize)]
pub struct Cell(pub String, pub Option<f64>);

impl Page {
    /// The page of one recording. `annotations` are embedded with their source text.
    pub fn of_recording(
        recording: &Recording,
        slices: TimeSlices,
        threads: &Threads,
        annotations: &[(FunctionId, Annotation)],
    ) -> Self {
        let mut builder = StacksBuilder::new();
        let nodes = builder.add(&recording.catalog);
        let mut lanes = vec![u32::MAX; recording.catalog.threads.len()];
        for (lane, thread) in (0..).zip(&threads.threads) {
            thread.ids.iter().for_each(|id| lanes[id.0 as usize] = lane);
        }
        let mut timeline = Timeline::of(threads);
        timeline.slices =
            Some((slices.start().wrapping_sub(threads.start) as i64, slices.length()));
        let mut graphs: BTreeMap<usize, Graph> = BTreeMap::new();
        let sums =
            slices.sum_by(|thread, stack| (lanes[thread.0 as usize], nodes[stack.0 as usize]));
        for ((event, slice, (lane, node)), weight) in sums {
            let (event, period) = recording.shown_as(event, weight.period);
            let graph = graphs.entry(event).or_insert_with(|| {
                let event = recording.shown_event(event);
                let counts_time = event.description().unit() == Unit::Nanoseconds;
                Graph { name: event.name.clone(), counts_time, ..Graph::default() }
            });
            graph.push(node, period as f64, [weight.samples as f64, period as f64]);
            graph.lane.push(lane);
            graph.slice.push(slice);
        }
        let annotate = |(function, annotation): &(FunctionId, Annotation)| {
            Some((
                *builder.function_ids.get(&Key::Named(*function))?,
                annotation.rows(RowOptions::default()),
            ))
        };
        Self {
            annotations: annotations.iter().filter_map(annotate).collect(),
            stacks: vec![builder.stacks],
            graphs: graphs.into_values().collect(),
            timeline: Some(timeline),
            warnings: recording.warnings.clone(),
            ..Self::default()
        }
    }

    /// Adds a differential flame graph; `flames` must have two sides.
    pub fn add_change(&mut self, name: String, flames: Flames) {
        let (counts_time, stacks) = (flames.counts_time, self.stacks.len());
        let mut graph = Graph { name, counts_time, is_change: true, stacks, ..Graph::default() };
        for (node, width) in
            flames.widths().into_iter().enumerate().filter(|(_, width)| *width > 0.0)
        {
            let cost = |side: usize| flames.costs.get(side).map_or(0.0, |costs| costs[node]);
            graph.push(node as u32, width, [cost(0), cost(1)]);
        }
        self.stacks.push(flames.stacks);
        self.graphs.push(graph);
    }
}

impl Graph {
    fn push(&mut self, node: u32, width: f64, figures: [f64; 2]) {
        self.node.push(node);
        self.width.push(width);
        self.figures.iter_mut().zip(figures).for_each(|(column, figure)| column.push(figure));
    }
}

impl Timeline {
    fn of(threads: &Threads) -> Self {
        let since = |time: u64| time.saturating_sub(threads.start);
        let lanes = threads.threads.iter().map(|thread| Lane {
            name: format!("{} {}", thread.comm, thread.tid),
            stretches: thread
                .intervals
                .iter()
                .map(|it| (since(it.start), since(it.end), it.state() as usize))
                .collect(),
        });
        let kinds = State::ALL.map(|state| state.name().into()).into();
        Self { length: since(threads.end), kinds, lanes: lanes.collect(), ..Self::default() }
    }
}
