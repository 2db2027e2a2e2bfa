//! Times from the kernel's accounts, which the ptrace sampler notes in place of switches. They
//! tell how long a thread was in each state, but not when.

use hashbrown::HashMap;

use super::{State, StateTimes, ThreadTimes};
use crate::capture::ThreadAccount;
use crate::perfdata::Note;

/// By thread number.
pub(super) struct Accounts(HashMap<i32, Vec<ThreadAccount>>);

impl Accounts {
    pub fn of(notes: &[Note]) -> Self {
        let mut by_tid = HashMap::<_, Vec<_>>::new();
        for account in notes.iter().filter_map(Note::get::<Vec<ThreadAccount>>).flatten() {
            by_tid.entry(account.tid).or_default().push(account);
        }
        Self(by_tid)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, tid: i32) -> bool {
        self.0.contains_key(&tid)
    }

    /// Fills in the figures of a thread, of which the whole life is wanted.
    pub fn apply(&self, thread: &mut ThreadTimes) {
        let mut of_number = self.0.get(&thread.tid).into_iter().flatten();
        let life = thread.start..=thread.end;
        let Some(account) = of_number.find(|account| life.contains(&account.end)) else { return };
        let usage = account.usage;
        let figures = &mut thread.figures;
        (thread.start, thread.end) = (account.start.min(account.end), account.end);
        // The time that the sampler took is unknown, and is all the rest if it never blocked.
        let has_blocked = usage.voluntary_switches > 0 || account.began_blocked;
        let blocked = if has_blocked { u64::MAX } else { 0 };
        let mut left = thread.end - thread.start;
        figures.times = StateTimes::default();
        for (state, time) in [
            (State::Running, usage.running_ns),
            (State::Preempted, usage.queued_ns),
            (State::Unknown, account.held_ns),
            (State::Blocked, blocked),
            (State::Unknown, u64::MAX),
        ] {
            figures.times[state] += time.min(left);
            left -= time.min(left);
        }
        figures.voluntary_switches = usage.voluntary_switches;
        figures.forced_switches = usage.forced_switches;
        // Its samples stand for its time in the kernel too.
        let ticks = u128::from(usage.user_ticks) + u128::from(usage.kernel_ticks);
        let in_kernel = u128::from(figures.user_samples) * u128::from(usage.kernel_ticks);
        let in_kernel = in_kernel.checked_div(ticks).unwrap_or(0) as u64;
        figures.user_samples -= in_kernel;
        figures.kernel_samples += in_kernel;
    }
}
