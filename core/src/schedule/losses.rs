//! The times whose records are missing.

use hashbrown::HashMap;

use super::standing::may_be_same;
use super::{Spans, State, Stretch};
use crate::event::Origin;

#[derive(Default)]
pub(crate) struct Losses {
    pub gaps: Spans,
    /// The same by the CPU whose records are missing, where that is known.
    gaps_by_cpu: HashMap<Option<u32>, Spans>,
    /// When each ring, known by its CPU or else its event, last but one and last told of a switch
    /// or a sample.
    last_heard: HashMap<(Option<u32>, u64), [u64; 2]>,
}

impl Losses {
    fn ring_of(&mut self, origin: &Origin) -> &mut [u64; 2] {
        let ring = (origin.cpu, if origin.cpu.is_some() { 0 } else { origin.id });
        self.last_heard.entry(ring).or_default()
    }

    /// Takes a switch or a sample.
    pub fn hear(&mut self, origin: &Origin) {
        let times = self.ring_of(origin);
        *times = [times[1], origin.time];
    }

    /// Takes the report of a loss, and returns when the gap began. The first record after a loss
    /// takes its time just before the report does, and so sorts before it: the gap begins one
    /// record earlier.
    pub fn lose(&mut self, origin: &Origin) -> u64 {
        let since = self.ring_of(origin)[0].min(origin.time);
        self.gaps.add(since, origin.time);
        self.gaps_by_cpu.entry(origin.cpu).or_default().add(since, origin.time);
        since
    }

    /// A running thread may have left its CPU in a gap of that CPU, and a waiting one may have run in
    /// a gap of any.
    pub fn certain_part(&self, stretch: Stretch) -> Stretch {
        let start_of_first = |gaps: &Spans| Some(gaps.within(stretch.start, stretch.end).next()?.0);
        let gap = start_of_first(&self.gaps).and_then(|start| match stretch.state {
            State::Running => {
                let own =
                    self.gaps_by_cpu.iter().filter(|(cpu, _)| may_be_same(stretch.cpu, **cpu));
                own.filter_map(|(_, gaps)| start_of_first(gaps)).min()
            }
            _ => Some(start),
        });
        Stretch { end: gap.unwrap_or(stretch.end), ..stretch }
    }
}
