//! One run of counting, from start to end.

use std::time::{Duration, Instant};

use super::counters::{Counter, starts_at_exec};
use super::exits::Exits;
use super::period::count_until_end;
use super::presence::Presence;
use super::{Count, Counts, ThreadCounts, accounted};
use crate::capture::ending::Endings;
use crate::capture::workload::{PausedWorkload, end_workload};
use crate::capture::{Ending, Error, Options, Refusal, Scope, Target};
use crate::sys::{Stop, Watched, raise_file_limit, thread_name};

/// What is counted unless the user says otherwise.
pub const DEFAULT_EVENTS: &str = "task-clock,context-switches,cpu-migrations,page-faults,cycles,\
                                  instructions,branches,branch-misses";
/// What tells of the caches.
pub const DETAILED_EVENTS: &str = "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses";

const BETWEEN_DRAINS: Duration = Duration::from_millis(5);

/// Counts the `events` of `options` until its target or command ends, its duration is over, or
/// `stop` is requested. The options about samples and the output are not used.
///
/// Where perf events are refused, it counts CPU time, page faults and switches from the kernel's
/// accounts. For all but a command's totals it then traces the target, as
/// [`Sampler::Ptrace`](crate::capture::Sampler::Ptrace) does.
pub fn count(options: &Options, per_thread: bool, stop: &Stop) -> Result<Counts, Error> {
    raise_file_limit().map_err(Error::failed_to("raise the limit on open files"))?;
    if let Some(refusal) = Refusal::find() {
        return accounted::count(options, per_thread, stop, &refusal);
    }
    let waiting = PausedWorkload::start(options)?;
    let pid = waiting.as_ref().map(PausedWorkload::pid);
    let scope = Scope::resolve(&options.target, pid, options.cpus.as_deref())?;
    let followed = pid.filter(|_| per_thread && options.target == Target::Command);
    let presence = Presence::plan(options);
    let mut counters = Counter::open_all(&presence.events, options, &scope, followed.is_some())?;
    let mut exits = followed.map(|pid| Exits::watch(pid, &scope.cpus, &counters)).transpose()?;
    let threads = if per_thread { existing_threads(&scope) } else { Vec::new() };

    let started = Instant::now();
    if options.delay.is_zero() && !starts_at_exec(options) {
        counters.iter_mut().try_for_each(Counter::enable)?;
    }
    let workload = waiting.map(PausedWorkload::release).transpose()?;
    let mut endings = Endings::new([stop, stop], workload.as_ref(), &options.target);
    let (ending, started) = count_until_end(
        options,
        started,
        &mut counters,
        |counters| counters.iter_mut().try_for_each(Counter::enable),
        |counters, deadline| wait(&mut endings, deadline, exits.as_mut(), counters),
    )?;
    counters.iter_mut().try_for_each(Counter::disable)?;
    let elapsed = started.elapsed();
    let workload = workload.map(|child| end_workload(child, ending)).transpose()?;

    exits.iter_mut().for_each(|exits| exits.drain(&counters));
    let readings: Vec<Vec<Count>> = counters
        .iter()
        .map(|counter| counter.read(scope.watched.len()))
        .collect::<Result<_, _>>()?;
    let of_watched = |index: usize| readings.iter().map(|counts| counts[index]).collect();
    let mut warnings = Vec::new();
    let threads = match exits {
        Some(exits) => exits.finish(&counters, of_watched(0), &mut warnings),
        None => (threads.into_iter().enumerate())
            .map(|(index, thread)| ThreadCounts { counts: of_watched(index), ..thread })
            .collect(),
    };
    let events =
        counters.into_iter().zip(&readings).map(|(counter, counts)| counter.conclude(counts));
    let events = events.collect();
    Ok(presence.apply(Counts { events, threads, elapsed, ending, workload, warnings }))
}

fn existing_threads(scope: &Scope) -> Vec<ThreadCounts> {
    let describe = |watched: &Watched| {
        let &Watched::Thread(tid) = watched else { return None };
        Some(ThreadCounts { tid, comm: thread_name(tid), counts: Vec::new() })
    };
    scope.watched.iter().filter_map(describe).collect()
}

fn wait(
    endings: &mut Endings,
    deadline: Option<Instant>,
    exits: Option<&mut Exits>,
    counters: &[Counter],
) -> Result<Ending, Error> {
    let Some(exits) = exits else { return endings.wait(deadline) };
    loop {
        let next = Instant::now() + BETWEEN_DRAINS;
        let ending = endings.wait(Some(deadline.map_or(next, |deadline| deadline.min(next))))?;
        exits.drain(counters);
        if ending != Ending::TimeUp || deadline.is_some_and(|deadline| deadline <= next) {
            return Ok(ending);
        }
    }
}
