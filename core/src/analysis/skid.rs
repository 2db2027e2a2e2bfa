//! Where samples land in a loop whose slow instruction is known.

use std::ops::ControlFlow;

use serde::Serialize;

use crate::arch::instructions::Landmarks;
use crate::load::{LoadedSample, Recording, Sink};

/// How many samples landed where.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Landings {
    /// All those in the loop.
    pub samples: u64,
    /// On the slow instruction.
    pub on_culprit: u64,
    /// On the one after it.
    pub on_next: u64,
    /// Further on.
    pub later: u64,
    /// In instructions.
    pub median_skid: Option<u64>,
}

/// The sink that counts [`Landings`].
pub struct LandingsBuilder {
    landmarks: Landmarks,
    distances: Vec<u64>,
}

impl LandingsBuilder {
    /// For the loop that has these landmarks.
    pub fn new(landmarks: Landmarks) -> Self {
        Self { landmarks, distances: Vec::new() }
    }

    /// Counts the samples that it has seen.
    pub fn finish(self) -> Landings {
        let mut distances = self.distances;
        distances.sort_unstable();
        let from = |least| distances.iter().filter(|distance| **distance >= least).count() as u64;
        Landings {
            samples: from(0),
            on_culprit: from(0) - from(1),
            on_next: from(1) - from(2),
            later: from(2),
            median_skid: distances.get(distances.len() / 2).copied(),
        }
    }
}

impl Sink for LandingsBuilder {
    fn sample(&mut self, _: &Recording, sample: &LoadedSample) -> ControlFlow<()> {
        self.distances.extend(self.landmarks.distance(sample.recorded.ip));
        ControlFlow::Continue(())
    }
}
