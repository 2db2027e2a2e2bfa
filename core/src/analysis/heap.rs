//! The figures that stand beside the bytes of a heap's rows.

use hashbrown::HashMap;

use super::flat::{self, FlatOptions, Row};
use crate::load::{FunctionId, Recording};
use crate::profile::{EventProfile, Figure, LabelValue, Profile};

/// Standard errors that cover 95%.
const REACH: f64 = 1.96;

/// Estimates for a row or a whole event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Allocations {
    /// How many blocks.
    pub allocations: u64,
    /// How many of them were freed before their thread allocated anything else. It is only known
    /// for `heap-allocated`.
    pub short_lived: u64,
    /// The true bytes lie this close to the estimate in 95% of recordings.
    pub margin_bytes: u64,
}

const FIGURES: [Figure; 3] = [Figure::Allocations, Figure::ShortLived, Figure::Variance];

impl Allocations {
    /// Those of a whole event; `None` unless it is of a heap that has samples.
    pub fn of_event(recording: &Recording, event: &EventProfile) -> Option<Self> {
        let [all, short_lived, variance] =
            FIGURES.map(|figure| recording.heap_figure(event, figure));
        Some(Self::new(event, [all?, short_lived?, variance?].map(|sums| sums.total.period)))
    }

    fn new(event: &EventProfile, periods: [u64; 3]) -> Self {
        let value = |figure: Figure| periods[figure as usize] as f64 * figure.unit(&event.attr);
        Self {
            allocations: value(Figure::Allocations).round() as u64,
            short_lived: value(Figure::ShortLived).round() as u64,
            margin_bytes: (REACH * value(Figure::Variance).sqrt()).round() as u64,
        }
    }
}

type Identity = (Vec<LabelValue>, Option<FunctionId>, Option<std::sync::Arc<str>>);

/// The [`Allocations`] of the rows that [`flat::rows`] gives for the same arguments.
pub struct RowAllocations(HashMap<Identity, [Allocations; 2]>);

impl RowAllocations {
    /// `None` unless `event` is of a heap that has samples.
    pub fn new(profile: &Profile, event: &EventProfile, options: &FlatOptions) -> Option<Self> {
        let mut periods: HashMap<Identity, [[u64; 3]; 2]> = HashMap::new();
        for figure in FIGURES {
            for row in flat::rows(profile, profile.recording.heap_figure(event, figure)?, options) {
                let [own, total] = periods.entry(identity(&row)).or_default();
                (own[figure as usize], total[figure as usize]) = (row.own.period, row.total.period);
            }
        }
        let estimate = |sums: [[u64; 3]; 2]| sums.map(|sums| Allocations::new(event, sums));
        Some(Self(periods.into_iter().map(|(row, sums)| (row, estimate(sums))).collect()))
    }

    /// What the row's own code allocated, and what it did with its callees.
    pub fn own_and_total(&self, row: &Row) -> [Allocations; 2] {
        self.0.get(&identity(row)).copied().unwrap_or_default()
    }
}

fn identity(row: &Row) -> Identity {
    (row.values.clone(), row.function, row.file.clone())
}
