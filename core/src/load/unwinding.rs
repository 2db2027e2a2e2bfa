//! Unwinds the stack copies of a recording, on all cores.

use std::sync::Arc;

use rayon::prelude::*;

use crate::arch::prefetch;
use crate::binary::Binaries;
use crate::event::Sample;
use crate::process::Machine;
use crate::unwind::{Cut, Unwinder};

/// Fewer are unwound sooner than another thread wakes up.
const SAMPLES_FOR_A_THREAD: usize = 64;

#[derive(Clone, Default)]
pub struct Unwound {
    pub chain: Vec<u64>,
    pub cut: Option<Cut>,
}

pub struct Unwinders {
    binaries: Arc<Binaries>,
    unwinders: Vec<Unwinder>,
}

impl Unwinders {
    pub fn new(binaries: Arc<Binaries>) -> Self {
        Self { binaries, unwinders: Vec::new() }
    }

    /// One result for each sample. The mappings must not change between the samples.
    pub fn unwind(&mut self, samples: &[&Sample], machine: &Machine) -> Vec<Unwound> {
        let threads = match samples.len() / SAMPLES_FOR_A_THREAD {
            0 | 1 => 1,
            useful => useful.min(rayon::current_num_threads()),
        };
        while self.unwinders.len() < threads {
            self.unwinders.push(Unwinder::new(self.binaries.clone()));
        }
        let work = |(unwinder, share): (&mut Unwinder, &[&Sample])| {
            let _phase = tracing::info_span!("report.unwind", records = share.len()).entered();
            let one = |(index, sample): (usize, &&Sample)| {
                prefetch(share.get(index + 1).map_or(&[], |next| next.stack), 16);
                let mut chain = Vec::with_capacity(64);
                let cut = unwinder.unwind(sample, machine.space(sample.origin.pid), &mut chain);
                Unwound { chain, cut }
            };
            share.iter().enumerate().map(one).collect::<Vec<_>>()
        };
        if threads == 1 {
            return work((&mut self.unwinders[0], samples));
        }
        let shares = samples.par_chunks(samples.len().div_ceil(threads));
        self.unwinders.par_iter_mut().zip(shares).flat_map_iter(work).collect()
    }
}
