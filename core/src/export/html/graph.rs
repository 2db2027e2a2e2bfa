//! The samples of one event, in columns.

use std::collections::BTreeMap;

use serde::Serialize;

use super::as_steps;
use super::change::Change;
use crate::event::Unit;
use crate::profile::Weight;

#[derive(Default, Serialize)]
pub(super) struct Graph {
    pub name: String,
    /// What the switch of events calls it.
    pub label: String,
    pub unit: Unit,
    pub is_stretch: bool,
    /// The index of its code in the page.
    pub code: usize,
    pub samples: Samples,
    /// If `samples` has no times: the same by slices of time, with fewer stacks.
    pub sliced: Option<Sliced>,
    /// Where stacks are merged: each function's true cost with its callees.
    pub totals: Option<BTreeMap<u32, u64>>,
    pub change: Option<Change>,
}

#[derive(Serialize)]
pub(super) struct Sliced {
    /// That of slice 0, which may be before the page's time starts.
    pub start: i64,
    pub length: u64,
    pub samples: Samples,
}

#[derive(Default, Serialize)]
pub(super) struct Samples {
    pub stack: Vec<u32>,
    lane: Vec<u32>,
    count: Vec<u64>,
    #[serde(rename = "period_step", serialize_with = "as_steps")]
    pub period: Vec<u64>,
    /// A sample's end, or the number of its slice.
    #[serde(rename = "time_step", serialize_with = "as_steps")]
    time: Vec<u64>,
    /// What was merged to fit the page, in words.
    pub merged: Option<String>,
}

impl Samples {
    /// Returns the new row, which weighs nothing yet.
    pub fn push(&mut self, stack: u32, lane: u32, time: Option<u64>) -> usize {
        self.stack.push(stack);
        self.lane.push(lane);
        self.time.extend(time);
        self.count.push(0);
        self.period.push(0);
        self.stack.len() - 1
    }

    pub fn add(&mut self, row: usize, weight: Weight) {
        self.count[row] = self.count[row].saturating_add(weight.samples);
        self.period[row] = self.period[row].saturating_add(weight.period);
    }
}
