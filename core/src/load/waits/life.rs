//! Shares out one thread's time among its samples.

use super::{Part, Seen};
use crate::capture::ThreadAccount;
use crate::event::Origin;
use crate::load::window::Window;
use crate::process::ThreadId;
use crate::schedule::{State, Stretch};

/// Running time that samples leave over is carried on, up to so many of their periods.
const CARRIED_PERIODS: u64 = 4;
const MAX_UNPLACED: usize = 4096;

#[derive(Default)]
pub(super) struct Life {
    /// Its ids and its CPU, and the last time of it that the window shows.
    pub origin: Origin,
    pub thread: ThreadId,
    /// Whether it was there before the recording, and has not been seen to do anything.
    pub is_unseen: bool,
    pub has_ended: bool,
    counted_until: u64,
    last_seen: Option<Seen>,
    /// The running time that no sample stands for yet, and how much of that the window shows.
    ran: u64,
    ran_in_window: u64,
    /// The times for which it was preempted since its last sample.
    unplaced: Vec<(u64, u64)>,
    /// By its switch records, within the window.
    pub blocked: u64,
    /// By state: what samples stand for.
    pub given: [u64; 4],
    pub accounts: Vec<ThreadAccount>,
}

impl Life {
    /// Counts the part of `stretch` that is new.
    pub fn count(
        &mut self,
        stretch: Stretch,
        has_waits: bool,
        window: &Window,
        parts: &mut Vec<Part>,
    ) {
        let (state, start) = (stretch.state, stretch.start.max(self.counted_until));
        if stretch.end <= start {
            return;
        }
        (self.counted_until, self.origin.cpu) = (stretch.end, stretch.cpu);
        if state == State::Running {
            self.ran = self.ran.saturating_add(stretch.end - start);
        }
        for (start, end) in window.parts(self.origin.tid, start, stretch.end) {
            self.origin.time = end;
            match state {
                State::Running => self.ran_in_window += end - start,
                State::Preempted => self.unplaced.push((start, end)),
                State::Blocked if has_waits => self.blocked += end - start,
                State::Blocked | State::Unknown => self.give(state, end - start, end, None, parts),
            }
        }
        if self.unplaced.len() >= MAX_UNPLACED {
            self.place_preemptions(None, parts);
        }
    }

    /// Gives a sample its share of the time since the last.
    pub fn place(
        &mut self,
        seen: Seen,
        now: u64,
        period: Option<u64>,
        window: &Window,
        parts: &mut Vec<Part>,
    ) {
        // A sample from outside a call says nothing of what happened in it.
        let is_telling = !window.follows_calls() || window.contains(self.origin.tid, now);
        self.last_seen = is_telling.then_some(seen);
        self.place_preemptions(self.last_seen, parts);
        let period = period.unwrap_or(u64::MAX);
        self.give_running(period.min(self.ran), now, Some(seen), window, parts);
        if self.ran > period.saturating_mul(CARRIED_PERIODS) {
            self.give_running(self.ran, now, None, window, parts);
        }
    }

    fn place_preemptions(&mut self, seen: Option<Seen>, parts: &mut Vec<Part>) {
        for (start, end) in std::mem::take(&mut self.unplaced) {
            self.give(State::Preempted, end - start, end, seen, parts);
        }
    }

    fn give_running(
        &mut self,
        length: u64,
        now: u64,
        seen: Option<Seen>,
        window: &Window,
        parts: &mut Vec<Part>,
    ) {
        let shown = share(self.ran_in_window, length, self.ran);
        (self.ran, self.ran_in_window) = (self.ran - length, self.ran_in_window - shown);
        match window.follows_calls() {
            // Calls may be far shorter than a period, so a sample is in one or is not.
            true if window.contains(self.origin.tid, now) => {
                self.give(State::Running, length, now, seen, parts);
            }
            true => {}
            false => self.give(State::Running, shown, self.origin.time, seen, parts),
        }
    }

    /// Gives out what followed its last sample.
    pub fn close(&mut self, window: &Window, parts: &mut Vec<Part>) {
        self.place_preemptions(self.last_seen, parts);
        self.give_running(self.ran, self.counted_until, None, window, parts);
        self.last_seen = None;
    }

    /// Without switches, a sample stands for its `period`, and for as large a share of the time
    /// for which the thread was preempted.
    pub fn weigh(
        &mut self,
        seen: Seen,
        now: u64,
        period: u64,
        window: &Window,
        parts: &mut Vec<Part>,
    ) {
        if !window.contains(self.origin.tid, now) {
            return;
        }
        let usages = self.accounts.iter().map(|account| account.usage);
        let [running, queued] = usages.fold([0_u64; 2], |[running, queued], usage| {
            [running.saturating_add(usage.running_ns), queued.saturating_add(usage.queued_ns)]
        });
        let left = running.saturating_sub(self.given[State::Running as usize]);
        let period = if self.accounts.is_empty() { period } else { period.min(left) };
        self.give(State::Running, period, now, Some(seen), parts);
        self.give(State::Preempted, share(queued, period, running), now, Some(seen), parts);
    }

    /// Gives out what its accounts have beyond its samples.
    pub fn settle_accounts(&mut self, window: &Window, parts: &mut Vec<Part>) {
        let mut lifetime = 0_u64;
        let mut owed = [0_u64; 4];
        let mut end = 0;
        for account in &self.accounts {
            for part in window.parts(account.tid, account.start, account.end) {
                (lifetime, end) = (lifetime.saturating_add(part.1 - part.0), part.1);
            }
            let usage = account.usage;
            let has_blocked = usage.voluntary_switches > 0 || account.began_blocked;
            let blocked = if has_blocked { u64::MAX } else { 0 };
            let totals = [usage.running_ns, usage.queued_ns, blocked, account.held_ns];
            for (sum, total) in owed.iter_mut().zip(totals) {
                *sum = sum.saturating_add(total);
            }
        }
        let mut left = self.given.into_iter().fold(lifetime, u64::saturating_sub);
        // Accounts tell how long, but not when.
        let states = [State::Running, State::Preempted, State::Unknown, State::Blocked];
        for state in states.into_iter().filter(|_| window.is_whole()) {
            let length = owed[state as usize].saturating_sub(self.given[state as usize]).min(left);
            self.give(state, length, end, None, parts);
            left -= length;
        }
        self.give(State::Unknown, left, end, None, parts);
    }

    pub fn give(
        &mut self,
        state: State,
        length: u64,
        time: u64,
        seen: Option<Seen>,
        parts: &mut Vec<Part>,
    ) {
        if length > 0 {
            self.given[state as usize] = self.given[state as usize].saturating_add(length);
            let origin = Origin { time, ..self.origin };
            let thread = self.thread;
            parts.push(Part { origin, thread, state, length, seen });
        }
    }
}

/// The share of `value` that `part` is of `whole`.
fn share(value: u64, part: u64, whole: u64) -> u64 {
    (u128::from(value) * u128::from(part)).checked_div(whole.into()).unwrap_or(0) as u64
}
