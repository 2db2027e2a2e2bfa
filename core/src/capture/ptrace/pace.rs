//! When to look at the threads: at the rate that was asked for, as long as the tracer can keep it.

use crate::sys::thread_cpu_time;

use super::TracerTotals;
use crate::sys::trace::Ticker;

const SECOND: u64 = 1_000_000_000;
/// However low the rate, the tracer has its other duties this often.
const LONGEST_TICK: u64 = 50_000_000;
/// The tick while a crowd of threads sleeps, unless the rate is lower anyway.
const DOZING_TICK: u64 = 5_000_000;
/// A stop takes about as long as this.
const SHORTEST_INTERVAL: u64 = 50_000;
/// The tracer's use of a CPU is judged this often. Above its share, threads queue for the tracer
/// and the rate is lowered; below half of that, it is raised again.
const WINDOW: u64 = 100_000_000;
const SHARE: f64 = 0.5;
const SHARE_OF_ONLY_CPU: f64 = 0.2;

/// A tracer that comes no later than this, or than thrice its best on a slow machine, has taken its
/// CPU at a moment of its own choosing.
const PROMPTLY: u64 = 150_000;

/// A moment at which the threads are looked at.
#[derive(Clone, Copy)]
pub(super) struct Tick {
    pub due: u64,
    pub is_prompt: bool,
}

pub(super) struct Pace {
    ticker: Ticker,
    asked: u64,
    interval: u64,
    next_look: u64,
    /// When the window began, by the clock and by the tracer's CPU time.
    window: (u64, u64),
    share: f64,
    was_lowered: bool,
    least_delay: u64,
    is_dozing: bool,
}

impl Pace {
    /// `asked` is the nanoseconds between samples, if any are taken.
    pub fn new(ticker: Ticker, asked: Option<u64>, now: u64) -> Self {
        let asked = asked.unwrap_or(LONGEST_TICK);
        let window = (now, thread_cpu_time());
        let has_company = std::thread::available_parallelism().is_ok_and(|cpus| cpus.get() > 1);
        let mut pace = Self {
            ticker,
            asked,
            interval: 0,
            next_look: 0,
            window,
            share: if has_company { SHARE } else { SHARE_OF_ONLY_CPU },
            was_lowered: false,
            least_delay: u64::MAX,
            is_dozing: false,
        };
        pace.set_interval(asked, now);
        pace
    }

    /// The nanoseconds between looks.
    pub fn interval(&self) -> u64 {
        self.interval
    }

    /// The next tick, once it is due.
    pub fn take_tick(&mut self, now: u64, was_woken_by_timer: bool) -> Option<Tick> {
        let due = self.next_look;
        self.next_look += (1 + now.checked_sub(due)? / self.interval) * self.interval;
        if now - self.window.0 >= WINDOW {
            self.adapt(now);
        }
        if was_woken_by_timer {
            self.least_delay = self.least_delay.min(now - due);
        }
        Some(Tick { due, is_prompt: now - due <= self.least_delay.saturating_mul(3).max(PROMPTLY) })
    }

    /// Makes the ticks rare, or as usual again.
    pub fn doze(&mut self, dozes: bool, now: u64) {
        if std::mem::replace(&mut self.is_dozing, dozes) != dozes {
            self.set_interval(self.interval, now);
        }
    }

    fn adapt(&mut self, now: u64) {
        let (began, cpu_before) = std::mem::replace(&mut self.window, (now, thread_cpu_time()));
        let load = self.window.1.saturating_sub(cpu_before) as f64 / (now - began) as f64;
        // A storm of signals keeps the tracer busy at any rate.
        let longest = self.asked.max(LONGEST_TICK);
        let wanted = match load / self.share {
            excess @ 1.0.. => ((self.interval as f64 * 1.5 * excess) as u64).min(longest),
            ..0.5 => (self.interval * 2 / 3).max(self.asked),
            _ => self.interval,
        };
        if wanted != self.interval {
            self.set_interval(wanted, now);
        }
    }

    fn set_interval(&mut self, interval: u64, now: u64) {
        self.interval = interval.max(SHORTEST_INTERVAL);
        self.was_lowered |= self.interval > self.asked;
        self.next_look = now + self.interval;
        let tick = self.interval.div_ceil(self.interval.div_ceil(LONGEST_TICK));
        self.ticker.tick_every(if self.is_dozing { tick.max(DOZING_TICK) } else { tick });
    }

    /// Says so if the samples are markedly fewer than was asked for, or miss much of the time.
    pub fn warnings(&self, totals: &TracerTotals) -> impl Iterator<Item = String> {
        let unsampled = totals.running_ns.saturating_sub(totals.sampled_ns);
        let is_much = unsampled > totals.running_ns / 10 && unsampled / 20 > self.asked;
        let missed = is_much.then(|| {
            format!(
                "{:.1} ms of {:.1} ms of running time went unsampled, in threads that ran too \
                 briefly for the ptrace sampler; `selfprof threads` has their exact times",
                unsampled as f64 / 1e6,
                totals.running_ns as f64 / 1e6
            )
        });
        let skewed = (totals.skewed_ns > totals.sampled_ns / 10).then(|| {
            format!(
                "the CPUs were so busy that {}% of the time was sampled where the scheduler had \
                 preempted a thread, which favours system calls; leave the ptrace sampler a CPU",
                100 * totals.skewed_ns / totals.sampled_ns.max(1)
            )
        });
        [self.rate_warning(totals), skewed, missed].into_iter().flatten()
    }

    fn rate_warning(&self, totals: &TracerTotals) -> Option<String> {
        let mean_interval = totals.sampled_ns.checked_div(totals.samples)?;
        let tolerated = if self.was_lowered { self.asked * 11 / 10 } else { self.asked * 3 / 2 };
        let cause = match self.was_lowered {
            true => "lowered its rate, because it could not keep up",
            false => "often had to wait, for a CPU or for a thread in a long system call",
        };
        (mean_interval > tolerated && totals.sampled_ns > 100 * self.asked).then(|| {
            format!(
                "the ptrace sampler {cause}: it took {} samples a second in place of {}. Each \
                 weighs more, so times hold; a lower -F gives even samples",
                SECOND / mean_interval,
                SECOND / self.asked
            )
        })
    }
}
