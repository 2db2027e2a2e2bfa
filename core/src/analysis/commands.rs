//! Which commands the time went to, in words short enough to read.

use std::cmp::Reverse;

use hashbrown::HashMap;

use crate::load::Recording;
use crate::process::{ThreadId, brief};
use crate::profile::{EventProfile, Weight};

/// The processes whose command lines are alike in [brief](brief).
#[derive(Clone, Debug)]
pub struct Command {
    /// That brief form.
    pub name: String,
    /// How many ran it and have samples.
    pub processes: usize,
    /// Their samples.
    pub weight: Weight,
}

/// The commands of `event`, heaviest first; none if the recording holds no arguments. A process
/// counts under the title that it had longest.
pub fn commands(recording: &Recording, event: &EventProfile) -> Vec<Command> {
    let processes = &recording.processes;
    if !processes.has_arguments() {
        return Vec::new();
    }
    let mut by_thread = vec![Weight::default(); recording.catalog.threads.len()];
    event.entries.iter().for_each(|entry| by_thread[entry.thread.0 as usize] += entry.weight);
    let mut by_program = HashMap::new();
    for (thread, weight) in (0..).map(ThreadId).zip(by_thread).filter(|(_, sum)| sum.samples > 0) {
        let program = processes.program_of(thread).ok_or(thread);
        by_program.entry(program).or_insert((thread, Weight::default())).1 += weight;
    }
    let end = recording.sampled_span.map_or(0, |(_, last)| last);
    let mut by_name = HashMap::<String, (usize, Weight)>::new();
    for (thread, weight) in by_program.into_values() {
        let unknown = || format!("[{}]", recording.catalog[thread].name());
        let name = processes.usual_cmdline(thread, end).map_or_else(unknown, |line| brief(&line));
        let (processes, sum) = by_name.entry(name).or_default();
        *processes += 1;
        *sum += weight;
    }
    let command = |(name, (processes, weight))| Command { name, processes, weight };
    let mut commands: Vec<_> = by_name.into_iter().map(command).collect();
    commands.sort_by(|a, b| (Reverse(a.weight), &a.name).cmp(&(Reverse(b.weight), &b.name)));
    commands
}
