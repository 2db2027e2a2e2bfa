//! How long threads were on the CPUs that a counter has.
//!
//! The kernel takes a thread's time on another kind of core for a turn that the counter lost. An
//! event that counts nothing, on the same CPUs, tells the two apart.

use super::{Count, Counts};
use crate::capture::{EventSpec, Options, Target};

/// Events start one after another, so their times differ a little in any case.
const WHOLE_TIME_PERCENT: u128 = 98;

pub(super) struct Presence {
    /// The events that were asked for, and then one for each set of CPUs.
    pub events: Vec<EventSpec>,
    /// For each that was asked for, the index of the one on its CPUs.
    companions: Vec<Option<usize>>,
}

impl Presence {
    pub fn plan(options: &Options) -> Self {
        let watches_threads = !matches!(options.target, Target::System | Target::Cgroups(_));
        let (mut events, asked) = (options.events.clone(), options.events.len());
        let companion = |event: &EventSpec| {
            let cpus = event.cpus.as_ref().or(options.cpus.as_ref());
            let cpus = cpus.filter(|_| watches_threads && event.is_hardware())?;
            let known = events[asked..].iter().position(|other| other.cpus.as_ref() == Some(cpus));
            Some(known.map(|index| asked + index).unwrap_or_else(|| {
                events.push(EventSpec { cpus: Some(cpus.clone()), ..EventSpec::dummy() });
                events.len() - 1
            }))
        };
        let companions = options.events.iter().map(companion).collect();
        Self { events, companions }
    }

    /// Gives each counter the time for which it could have counted, and takes the companions out.
    pub fn apply(&self, mut counts: Counts) -> Counts {
        for (event, companion) in self.companions.iter().enumerate() {
            let Some(companion) = *companion else { continue };
            if let (Ok(there), Ok(count)) =
                (counts.events[companion].total.clone(), &mut counts.events[event].total)
            {
                *count = within(*count, there);
            }
            for thread in &mut counts.threads {
                thread.counts[event] = within(thread.counts[event], thread.counts[companion]);
            }
        }
        counts.events.truncate(self.companions.len());
        counts.threads.iter_mut().for_each(|thread| thread.counts.truncate(self.companions.len()));
        counts
    }
}

fn within(count: Count, there: Count) -> Count {
    let is_whole =
        u128::from(count.running) * 100 >= u128::from(there.running) * WHOLE_TIME_PERCENT;
    Count { enabled: if is_whole { count.running } else { there.running }, ..count }
}
