//! Which commands the time went to, in words short enough to read.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::file_name;
use crate::load::Recording;
use crate::process::ThreadId;
use crate::profile::{EventProfile, Weight};

/// A command line of at most so many bytes is short enough as it is.
const SHORT: usize = 60;
const SOURCE_ENDINGS: [&str; 20] = [
    "c", "cc", "cpp", "cxx", "c++", "C", "cppm", "cu", "m", "mm", "S", "rs", "go", "zig", "f",
    "f90", "java", "py", "js", "ts",
];
/// What follows these is not what a compiler reads, whatever it ends with.
const NOT_BEFORE_INPUT: [&str; 6] =
    ["-o", "-dumpbase", "-dumpbase-ext", "-main-file-name", "-include", "-MT"];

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

/// A command line without its program's folder. Of a long one that compiles or links, only what
/// tells it from the others of a build is left: `cc1 … big.c`.
pub fn brief(cmdline: &str) -> String {
    let (program, arguments) = cmdline.split_at(cmdline.find(' ').unwrap_or(cmdline.len()));
    let program = if program.starts_with('[') { program } else { file_name(program) };
    let words: Vec<_> = arguments.split(' ').collect();
    let pairs = || words.array_windows().map(|[before, word]| (*before, *word));
    let with_value = |flag| {
        pairs()
            .find(|(before, _)| *before == flag)
            .map(|(_, value)| format!("{flag} {}", end_of(value)))
    };
    let is_source = |(before, word): &(&str, &str)| {
        !word.starts_with('-')
            && !NOT_BEFORE_INPUT.contains(before)
            && word.rsplit_once('.').is_some_and(|(_, ending)| SOURCE_ENDINGS.contains(&ending))
    };
    let sources = || {
        let sources: Vec<_> = pairs().filter(is_source).map(|(_, word)| end_of(word)).collect();
        (!sources.is_empty()).then(|| sources.join(" "))
    };
    let gist = || with_value("--crate-name").or_else(sources).or_else(|| with_value("-o"));
    match (program.len() + arguments.len() > SHORT).then(gist).flatten() {
        Some(gist) => format!("{program} … {gist}"),
        None => format!("{program}{arguments}"),
    }
}

/// A long path's file with the two folders above it.
fn end_of(path: &str) -> &str {
    let third_last_slash = path.rmatch_indices('/').nth(2).filter(|_| path.len() > SHORT / 2);
    third_last_slash.map_or(path, |(at, _)| &path[at + 1..])
}
