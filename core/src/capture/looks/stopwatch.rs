//! How long waits last, where no switch records tell.
//!
//! The kernel says how long a thread has run and waited for a CPU, so the rest of the time between
//! two looks was blocked. Only the share of each wait in it is a guess: the one that ended gets
//! half, the one that began no more than half the interval, and short waits get what is left, since
//! they stand for those that were not seen.

/// A wait of this length has an error of at most 5%.
pub(in crate::capture) const LONG_WAIT: u64 = 10_000_000;
/// If the looks were held up for longer, no wait gets more than this for the time between them.
const LONGEST_GUESS: i64 = 10_000_000;
/// What is left over is kept up to so many intervals. More comes from stops and a busy hypervisor.
const INTERVALS_KEPT: i64 = 16;

/// A moment, and how long the thread had run or waited for a CPU by then.
#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    pub time: u64,
    pub busy: u64,
}

impl Reading {
    fn blocked(self) -> i64 {
        self.time as i64 - self.busy as i64
    }
}

#[derive(Default)]
pub(super) struct Stopwatch {
    /// The blocked time that has been given out.
    settled: i64,
    left_over: i64,
    /// Of the present wait: its start, and the part that has been reported.
    start: u64,
    reported: u64,
}

impl Stopwatch {
    pub fn new(first: Reading) -> Self {
        Self { settled: first.blocked(), ..Self::default() }
    }

    /// The thread is in a wait `now`, and was not at the time of the look `before`.
    pub fn begin(&mut self, before: u64, now: Reading, usual_interval: u64) {
        let interval = now.time.saturating_sub(before) as i64;
        let owed = now.blocked() - self.settled;
        let head = owed.clamp(0, (interval / 2).min(LONGEST_GUESS));
        let kept = INTERVALS_KEPT * usual_interval as i64;
        self.left_over = (self.left_over + owed - head).clamp(-kept, kept);
        self.begin_at(now.time - head as u64);
    }

    pub fn begin_at(&mut self, start: u64) {
        (self.start, self.reported) = (start, 0);
    }

    /// The length of the wait up to `now` that has not been reported.
    pub fn piece(&mut self, now: u64) -> u64 {
        let length = now.saturating_sub(self.start + self.reported);
        self.reported += length;
        length
    }

    /// The wait held at the `last` look, and does not `now`. Returns its end, the length that has
    /// not been reported, and whether that is an estimate.
    pub fn end(&mut self, last: Reading, now: Reading) -> (u64, u64, bool) {
        // It is less than nothing if the thread had been woken, and waited for a CPU.
        let between = now.blocked() - last.blocked();
        let tail = if between > 0 { (between / 2).min(LONGEST_GUESS) } else { between };
        let tail = tail.max(self.start as i64 - last.time as i64);
        self.settled = last.blocked() + tail;
        let end = last.time.saturating_add_signed(tail);
        let (length, whole) = (self.piece(end), end - self.start);
        let is_short = whole <= 2 * now.time.saturating_sub(last.time) && whole < LONG_WAIT;
        let extra = if is_short { self.left_over.max(0) } else { 0 };
        self.left_over -= extra;
        (end, length + extra as u64, whole < LONG_WAIT)
    }
}
