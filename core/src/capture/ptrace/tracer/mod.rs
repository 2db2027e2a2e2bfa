//! The tracer's loop: it looks for running threads and interrupts them, and serves every stop.

mod lives;
mod looks;
mod stops;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use hashbrown::{HashMap, HashSet};
use tracing::info_span;

use super::attach::Tracees;
use super::attention::Attention;
use super::handle::Shared;
use super::pace::Pace;
use super::placement::Placement;
use super::sampling::Sampling;
use super::thread::Thread;
use super::{ThreadAccount, TracerTotals};
use crate::capture::pipeline::GivenUp;
use crate::sys::trace::{Follow, StopSignals, Ticker, Tracee, next_stop, waiting_stop};
use crate::sys::{TaskStatus, favour_this_thread, now};

/// How long an interrupted thread gets to stop, once the tracer is to leave.
const PATIENCE_AT_END: u64 = 1_000_000_000;

/// What the tracer leaves behind.
#[derive(Default)]
pub(in crate::capture) struct Traced {
    pub end: u64,
    /// Those that went into no recording.
    pub accounts: Vec<ThreadAccount>,
    pub given_up: GivenUp,
    pub warnings: Vec<String>,
}

pub(super) struct Tracer {
    shared: Arc<Shared>,
    follow: Follow,
    /// `None` if threads are followed only for their accounts.
    sampling: Option<Sampling>,
    pace: Pace,
    placement: Placement,
    threads: HashMap<i32, Thread>,
    attention: Attention,
    /// The threads whose system call is being made again.
    replaying: HashSet<i32>,
    /// The only thread that the last look interrupted, until it has been waited for.
    expected: Option<Tracee>,
    /// Asked for once there are many threads.
    stop_signals: Option<Option<StopSignals>>,
    awaits_exec: bool,
    is_enabled: bool,
    is_leaving: bool,
    accounts: Vec<ThreadAccount>,
    totals: TracerTotals,
    warnings: BTreeSet<String>,
}

impl Tracer {
    pub fn new(
        shared: Arc<Shared>,
        ticker: Ticker,
        tracees: &Tracees,
        sampling: Option<Sampling>,
    ) -> Self {
        Self {
            shared,
            follow: tracees.follow,
            pace: Pace::new(ticker, sampling.as_ref().map(Sampling::period), now()),
            sampling,
            placement: Placement::new(),
            threads: HashMap::new(),
            attention: Attention::default(),
            replaying: HashSet::new(),
            expected: None,
            stop_signals: None,
            awaits_exec: tracees.is_launched,
            is_enabled: false,
            is_leaving: false,
            accounts: Vec::new(),
            totals: TracerTotals::default(),
            warnings: BTreeSet::new(),
        }
    }

    /// Runs until it is told to end. The kernel lets the tracees go when this thread ends, which
    /// unlike detaching needs no stop.
    pub fn run(mut self, seized: &BTreeSet<i32>) -> Traced {
        favour_this_thread();
        for &tid in seized {
            self.add(TaskStatus::read(tid).ok().and_then(|status| status.get("Tgid")), tid);
        }
        let mut with_dead = true;
        while !self.shared.must_end.load(SeqCst) {
            let stop = self.await_stop(with_dead);
            let _phase = info_span!("record.sample").entered();
            self.enable_if_told();
            with_dead =
                stop.is_none_or(|(tracee, stopped)| self.serve(tracee, stopped) && with_dead);
            self.do_what_is_due(stop.is_none());
        }
        info_span!("record.sample").in_scope(|| self.leave())
    }

    fn enable_if_told(&mut self) {
        if !self.is_enabled && !self.awaits_exec && self.shared.is_enabled.load(SeqCst) {
            self.is_enabled = true;
            let time = now();
            self.threads.values_mut().for_each(|thread| thread.begin_tally(time));
        }
    }

    /// Sees interrupted calls through, since nobody would mend them afterwards.
    fn leave(mut self) -> Traced {
        self.is_leaving = true;
        let deadline = now() + PATIENCE_AT_END;
        let is_busy = |thread: &Thread| thread.interrupt.is_some() || thread.replayer.is_active();
        while now() < deadline
            && let Some(busy) = self.threads.values().find(|thread| is_busy(thread))
        {
            let tracee = Tracee(busy.tid);
            if busy.interrupt.is_none() {
                tracee.interrupt();
            }
            next_stop(Some(tracee), true).inspect(|(_, stopped)| _ = self.serve(tracee, *stopped));
        }
        for _ in 0..self.threads.len() {
            let Some((tracee, stopped)) = waiting_stop(None, false) else { break };
            self.serve(tracee, stopped);
        }
        for mut thread in std::mem::take(&mut self.threads).into_values() {
            self.close_account(&mut thread, false);
        }
        let end = now();
        let mut given_up = GivenUp::default();
        if let Some(mut sampling) = self.sampling.take() {
            self.warnings.extend(sampling.closed_process.take().map(|name| {
                format!(
                    "{name} is not dumpable, so its stacks and mappings could not be read; run \
                     selfprof as root"
                )
            }));
            if !sampling.leaves_out_kernel() {
                self.warnings.extend(self.pace.warnings(&self.totals));
            }
            given_up = sampling.finish(&mut self.accounts, &self.totals);
        }
        Traced {
            end,
            accounts: self.accounts,
            given_up,
            warnings: self.warnings.into_iter().collect(),
        }
    }
}
