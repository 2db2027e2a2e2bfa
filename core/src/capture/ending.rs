//! Waiting for a recording's end.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use super::source::Source;
use super::{Ending, Error, Progress, Target};
use crate::sys::{Child, Stop, TaskStat, process_descriptor, wait_readable};

/// How often what has no descriptor to wait on is looked at.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Children that outlive the command count as idle if they run less than `WORK` in `PATIENCE`.
const PATIENCE: Duration = Duration::from_millis(200);
const WORK: Duration = Duration::from_millis(2);

/// Everything that can end a recording.
pub(super) struct Endings<'a> {
    /// The caller's request, and the pipeline's when it cannot write.
    stops: [&'a Stop; 2],
    workload: Option<&'a Child>,
    /// The attached processes or threads that still run; `None` for other targets.
    processes: Option<Vec<OwnedFd>>,
    threads: Option<Vec<i32>>,
}

impl<'a> Endings<'a> {
    pub fn new(stops: [&'a Stop; 2], workload: Option<&'a Child>, target: &Target) -> Self {
        let (processes, threads) = match target {
            Target::Processes(pids) => {
                (Some(pids.iter().filter_map(|pid| process_descriptor(*pid).ok()).collect()), None)
            }
            Target::Threads(tids) => (None, Some(tids.clone())),
            _ => (None, None),
        };
        Self { stops, workload, processes, threads }
    }

    /// Waits for an end, or until `deadline`.
    pub fn wait(&mut self, deadline: Option<Instant>) -> Result<Ending, Error> {
        loop {
            if let Some(threads) = &mut self.threads {
                threads.retain(|tid| is_running(*tid));
            }
            let process = self.processes.as_ref().map(|all| all.last());
            if matches!(process, Some(None)) || self.threads.as_ref().is_some_and(Vec::is_empty) {
                return Ok(Ending::Exited);
            }
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                return Ok(Ending::TimeUp);
            }
            let timeout =
                left.into_iter().chain(self.threads.as_ref().map(|_| POLL_INTERVAL)).min();
            let mut fds = self.stops.map(AsFd::as_fd).to_vec();
            fds.extend(self.workload.map(AsFd::as_fd));
            let process_index = fds.len();
            fds.extend(process.flatten().map(AsFd::as_fd));
            match wait(&fds, timeout)? {
                Some(0 | 1) => return Ok(Ending::Stopped),
                Some(index) if index < process_index => return Ok(Ending::Exited),
                Some(_) => drop(self.processes.as_mut().map(Vec::pop)),
                None => {}
            }
        }
    }
}

/// Waits while descendants of the command, which has ended, are working. One that only sits in
/// the background, such as a build tool's server, does not keep the recording open.
pub(super) fn wait_for_children(
    stops: [&Stop; 2],
    source: &dyn Source,
    deadline: Option<Instant>,
    progress: &mut dyn FnMut(Progress),
) -> Result<(), Error> {
    let Some(mut worked) = source.time_of_living() else { return Ok(()) };
    let started = Instant::now();
    let mut last_work = started;
    let mut announced = false;
    while last_work.elapsed() < PATIENCE
        && deadline.is_none_or(|deadline| Instant::now() < deadline)
        && wait(&stops.map(AsFd::as_fd), Some(POLL_INTERVAL))?.is_none()
        && let Some(time) = source.time_of_living()
    {
        if Duration::from_nanos(time.saturating_sub(worked)) >= WORK {
            (worked, last_work) = (time, Instant::now());
            if started.elapsed() > PATIENCE && !std::mem::replace(&mut announced, true) {
                progress(Progress::ChildrenOutlive);
            }
        }
    }
    Ok(())
}

fn wait(fds: &[BorrowedFd], timeout: Option<Duration>) -> Result<Option<usize>, Error> {
    wait_readable(fds, timeout).map_err(Error::failed_to("wait for the recording's end"))
}

fn is_running(tid: i32) -> bool {
    TaskStat::read(tid, |stat| Some(stat.has_ended())) == Some(false)
}
