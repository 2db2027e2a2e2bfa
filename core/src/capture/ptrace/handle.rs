//! The tracer's thread, as the rest of the recorder sees it. Only the thread that has seized a
//! tracee may touch it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

use super::attach::Quarry;
use super::sampling::Sampling;
use super::tracer::{Traced, Tracer};
use crate::capture::pipeline::{join, spawn};
use crate::capture::{Error, Options, Scope, Target};
use crate::sys::Watched;
use crate::sys::trace::{Follow, Ticker, TracerSignals};

/// What the two threads tell each other.
#[derive(Default)]
pub(super) struct Shared {
    pub is_enabled: AtomicBool,
    pub must_end: AtomicBool,
    pub all_ended: AtomicBool,
    pub running_ns: AtomicU64,
}

/// Dropping it lets the tracees go.
pub(in crate::capture) struct TracerThread {
    shared: Arc<Shared>,
    start: Option<Sender<Sampling>>,
    thread: Option<JoinHandle<Traced>>,
    _signals: TracerSignals,
}

impl TracerThread {
    /// Seizes the threads of `scope`. It must be started soon, since they may be waiting for it.
    pub fn attach(options: &Options, scope: &Scope) -> Result<Self, Error> {
        let tid =
            |watched: &Watched| if let Watched::Thread(tid) = watched { Some(*tid) } else { None };
        let quarry = Quarry {
            threads: scope.watched.iter().filter_map(tid).collect(),
            processes: match &options.target {
                Target::Processes(pids) => pids.clone(),
                _ => Vec::new(),
            },
            follow: match options.target.is_inherited() {
                false => Follow::Nothing,
                true if options.threads_only => Follow::Threads,
                true => Follow::ThreadsAndChildren,
            },
            is_launched: options.target == Target::Command,
        };
        let _signals = TracerSignals::install();
        let shared = Arc::new(Shared::default());
        let ((start, started), (report, attached)) = (channel(), channel());
        let theirs = shared.clone();
        let trace = move || {
            let ticker = Ticker::new().map_err(Error::failed_to("make a timer"));
            match ticker.and_then(|ticker| Ok((ticker, quarry.seize()?))) {
                Ok((ticker, threads)) => {
                    let _ = report.send(Ok(()));
                    Tracer::new(theirs, ticker, &quarry, started.recv().ok()).run(&threads)
                }
                Err(error) => {
                    let _ = report.send(Err(error));
                    Traced::default()
                }
            }
        };
        let thread = spawn("trace", trace).map_err(Error::failed_to("start the tracer"))?;
        let tracer = Self { shared, start: Some(start), thread: Some(thread), _signals };
        attached.recv().unwrap_or(Err(Error::Gone)).map(|()| tracer)
    }

    pub(super) fn start_sampling(&mut self, sampling: Sampling) {
        self.start.take().inspect(|start| drop(start.send(sampling)));
    }

    /// Follows the threads only for their accounts.
    pub fn start_counting(&mut self) {
        self.start = None;
    }

    /// Samples and accounts begin now, or with a launched command's exec.
    pub fn enable(&self) {
        self.shared.is_enabled.store(true, SeqCst);
        self.thread.iter().for_each(Ticker::wake);
    }

    /// Nanoseconds that the tracees have run, until all have ended.
    pub fn time_of_living(&self) -> Option<u64> {
        (!self.shared.all_ended.load(SeqCst)).then(|| self.shared.running_ns.load(SeqCst))
    }

    /// Lets the tracees go.
    pub fn finish(&mut self) -> Traced {
        self.shared.must_end.store(true, SeqCst);
        self.start = None;
        self.thread.take().inspect(Ticker::wake).map(join).unwrap_or_default()
    }
}

impl Drop for TracerThread {
    fn drop(&mut self) {
        self.finish();
    }
}
