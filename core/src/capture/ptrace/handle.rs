//! The tracer's thread, as the rest of the recorder sees it. Only the thread that has seized a
//! tracee may touch it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::channel;
use std::thread::JoinHandle;

use super::attach::Tracees;
use super::sampling::Sampling;
use super::tracer::{Traced, Tracer};
use crate::capture::pipeline::{join, spawn};
use crate::capture::{Error, Options, Scope};
use crate::sys::trace::{Ticker, TracerSignals};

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
    thread: Option<JoinHandle<Traced>>,
    _signals: TracerSignals,
}

impl TracerThread {
    /// Follows the threads of `scope` only for their accounts.
    pub fn counting(options: &Options, scope: &Scope) -> Result<Self, Error> {
        Self::start(Tracees::new(options, scope), None)
    }

    pub(super) fn start(tracees: Tracees, sampling: Option<Sampling>) -> Result<Self, Error> {
        let _signals = TracerSignals::install();
        let shared = Arc::new(Shared::default());
        let theirs = shared.clone();
        let (report, attached) = channel();
        let trace = move || {
            let ticker = Ticker::new().map_err(Error::failed_to("make a timer"));
            match ticker.and_then(|ticker| Ok((ticker.while_seizing(|| tracees.seize())?, ticker)))
            {
                Ok((threads, ticker)) => {
                    let _ = report.send(Ok(()));
                    Tracer::new(theirs, ticker, &tracees, sampling).run(&threads)
                }
                Err(error) => {
                    let _ = report.send(Err(error));
                    Traced::default()
                }
            }
        };
        let thread = spawn("trace", trace).map_err(Error::failed_to("start the tracer"))?;
        let tracer = Self { shared, thread: Some(thread), _signals };
        attached.recv().unwrap_or(Err(Error::Gone)).map(|()| tracer)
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
        self.thread.take().inspect(Ticker::wake).map(join).unwrap_or_default()
    }
}

impl Drop for TracerThread {
    fn drop(&mut self) {
        self.finish();
    }
}
