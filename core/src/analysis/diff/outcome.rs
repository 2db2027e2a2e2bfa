//! The result of a comparison, as one value that every format is made from.

use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::Renamed;
use crate::analysis::statistics::Ratio;
use crate::event::{HeapEvent, Unit};
use crate::profile::{LabelValue, Weight};

/// What changed between the old side and each of the others.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The names of each side's recordings; the old side is first.
    pub sides: Vec<Vec<String>>,
    /// What rows are told apart by.
    pub keys: Vec<String>,
    /// Whether the rows' costs include their callees.
    pub children: bool,
    /// For each event, one of these for each side after the old.
    pub events: Vec<EventChange>,
    /// The binaries that were paired in spite of their names.
    pub renamed: Vec<Renamed>,
    /// What the reader should know.
    pub warnings: Vec<String>,
}

/// What changed in one event between the old side and one other.
#[derive(Clone, Debug, Serialize)]
pub struct EventChange {
    /// The event's name on the old side.
    pub name: String,
    /// The index of the other side.
    pub side: usize,
    /// Whether its periods are nanoseconds.
    pub counts_time: bool,
    /// How many runs the old and the new side have. Without repeats, intervals hold only the noise
    /// of sampling.
    pub runs: [usize; 2],
    /// The change of the whole.
    #[serde(flatten)]
    pub total: Change,
    /// Largest change of cost first.
    pub rows: Vec<Row>,
}

impl EventChange {
    /// What its periods are measured in.
    pub fn unit(&self) -> Unit {
        match self.counts_time {
            true => Unit::Nanoseconds,
            false if HeapEvent::ALL.iter().any(|event| event.name() == self.name) => Unit::Bytes,
            false => Unit::Count,
        }
    }

    /// The mean old and new cost of a run.
    pub fn per_run(&self, [old, new]: [Weight; 2]) -> [f64; 2] {
        [old.period as f64 / self.runs[0] as f64, new.period as f64 / self.runs[1] as f64]
    }

    /// A row's percentages of the old and the new total.
    pub fn shares(&self, row: &Change) -> [f64; 2] {
        [(row.old, self.total.old), (row.new, self.total.new)]
            .map(|(part, whole)| 100.0 * part.period as f64 / whole.period.max(1) as f64)
    }
}

/// A cost on two sides.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Change {
    /// The sum over the old runs.
    pub old: Weight,
    /// The sum over the new runs.
    pub new: Weight,
    /// The mean cost of a new run over that of an old one.
    #[serde(flatten)]
    pub ratio: Ratio,
}

impl Change {
    /// The old and the new sum.
    pub fn costs(&self) -> [Weight; 2] {
        [self.old, self.new]
    }
}

/// Which sides have samples of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Presence {
    /// Both.
    Both,
    /// Only the new.
    New,
    /// Only the old.
    Gone,
}

/// The samples that agree in every key.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Row {
    /// The same for this row in the event's comparisons with other sides.
    #[serde(skip)]
    pub id: usize,
    /// Each key with its value.
    #[serde(flatten, serialize_with = "as_map")]
    pub values: Vec<(Arc<str>, LabelValue)>,
    /// The source file of a function whose name others have too.
    pub file: Option<String>,
    /// Its cost, with its callees' if those were asked for.
    #[serde(flatten)]
    pub change: Change,
    /// The change of its share of the total, in percentage points.
    pub delta: f64,
    /// Which sides have samples of it.
    pub presence: Presence,
    /// Whether its function could not be matched for certain.
    pub ambiguous: bool,
    /// Its old and new cost without its callees, if `change` has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own: Option<[Weight; 2]>,
}

fn as_map<S: Serializer>(values: &[(Arc<str>, LabelValue)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(values.iter().map(|(key, value)| (&**key, value)))
}
