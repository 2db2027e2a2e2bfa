//! What is known of each thread's life. All times are nanoseconds.

use std::ops::{AddAssign, Index, IndexMut};

use super::Interval;
use crate::process::ThreadId;
use crate::schedule::State;

/// The time spent in each state. Index it with a [`State`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StateTimes([u64; 4]);

impl StateTimes {
    /// So much time in one state.
    pub(super) fn of(state: State, time: u64) -> Self {
        let mut times = Self::default();
        times[state] = time;
        times
    }

    /// The time in all states.
    pub fn total(&self) -> u64 {
        self.0.into_iter().fold(0, u64::saturating_add)
    }
}

impl Index<State> for StateTimes {
    type Output = u64;

    fn index(&self, state: State) -> &u64 {
        &self.0[state as usize]
    }
}

impl IndexMut<State> for StateTimes {
    fn index_mut(&mut self, state: State) -> &mut u64 {
        &mut self.0[state as usize]
    }
}

impl AddAssign for StateTimes {
    fn add_assign(&mut self, other: Self) {
        self.0 = std::array::from_fn(|state| self.0[state].saturating_add(other.0[state]));
    }
}

/// One stay off the CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    /// When it began.
    pub start: u64,
    /// How long it took.
    pub length: u64,
    /// Preempted or blocked.
    pub state: State,
}

/// The times from being woken to running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Delays {
    /// How many wake-ups.
    pub count: u64,
    /// The sum of their delays.
    pub total: u64,
    /// The longest.
    pub longest: u64,
}

impl AddAssign for Delays {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.total = self.total.saturating_add(other.total);
        self.longest = self.longest.max(other.longest);
    }
}

/// The figures of a thread, which can be summed over several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    /// Its lifetime, as far as it was recorded and passed the filters, by state.
    pub times: StateTimes,
    /// How often it blocked.
    pub voluntary_switches: u64,
    /// How often it was preempted.
    pub forced_switches: u64,
    /// How often it ran on another CPU than the time before.
    pub migrations: u64,
    /// Its longest stay off the CPU.
    pub longest_wait: Option<Wait>,
    /// Its samples by time in its own code.
    pub user_samples: u64,
    /// Its samples by time in the kernel.
    pub kernel_samples: u64,
    /// The part of its blocked time that followed a wake-up.
    pub wake_ups: Delays,
}

impl Figures {
    pub(super) fn note_wait(&mut self, wait: Wait) {
        if self.longest_wait.is_none_or(|longest| longest.length < wait.length) {
            self.longest_wait = Some(wait);
        }
    }
}

impl AddAssign for Figures {
    fn add_assign(&mut self, other: Self) {
        self.times += other.times;
        self.voluntary_switches += other.voluntary_switches;
        self.forced_switches += other.forced_switches;
        self.migrations += other.migrations;
        other.longest_wait.into_iter().for_each(|wait| self.note_wait(wait));
        self.user_samples += other.user_samples;
        self.kernel_samples += other.kernel_samples;
        self.wake_ups += other.wake_ups;
    }
}

/// One thread from its start to its end, under all its names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ThreadTimes {
    /// Its process, or -1.
    pub pid: i32,
    /// Its number.
    pub tid: i32,
    /// Its last name.
    pub comm: String,
    /// What its samples call it: one id for each name that it had.
    pub ids: Vec<ThreadId>,
    /// When it or the recording began.
    pub start: u64,
    /// When it or the recording ended.
    pub end: u64,
    /// What it did.
    pub figures: Figures,
    /// The same in time order, if intervals were kept.
    pub intervals: Vec<Interval>,
}

/// Who ended a wait.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Waker {
    /// A timer or a device.
    Interrupt,
    /// A thread, which need not be among those recorded.
    Thread {
        /// Its number.
        tid: i32,
        /// Its name at the time.
        comm: String,
    },
}

/// All the times that one waker woke one thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WakeUps {
    /// Who did it.
    pub waker: Waker,
    /// An index into [`Threads::threads`].
    pub woken: usize,
    /// How long it then took the thread to run.
    pub delays: Delays,
}

/// How many threads ran at once, while any was alive.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parallelism {
    /// At index N, the time during which exactly N threads ran.
    pub levels: Vec<u64>,
    /// The time for which records are missing.
    pub unknown: u64,
}

/// The threads of a recording.
#[derive(Clone, Debug, Default)]
pub struct Threads {
    /// Those that pass the filters, in the order in which they began.
    pub threads: Vec<ThreadTimes>,
    /// The earliest start among them.
    pub start: u64,
    /// The latest end.
    pub end: u64,
    /// How many ran at once.
    pub parallelism: Parallelism,
    /// Who woke whom, most often first.
    pub wake_ups: Vec<WakeUps>,
    /// Whether the recording tells of switches. If not, all time is unknown, unless
    /// [`Threads::knows_states`] says otherwise.
    pub has_switches: bool,
    /// Whether it tells on which CPUs they were, without which no migration is seen.
    pub has_cpus: bool,
    /// Whether it tells of wake-ups.
    pub has_wake_ups: bool,
    /// The running time that a sample by time stands for, if there are such samples.
    pub sample_period: Option<u64>,
    /// Whether those samples cover the kernel.
    pub samples_kernel: bool,
    /// What is missing, and how to get it.
    pub warnings: Vec<String>,
}

impl Threads {
    /// Whether these figures tell the time in each state and the number of switches. Without
    /// records of switches they may, from the kernel's accounts.
    pub fn knows_states(&self, figures: &Figures) -> bool {
        self.has_switches || figures.times.total() > figures.times[State::Unknown]
    }

    /// Estimates the time in user code and in the kernel from samples, as far as they tell.
    pub fn user_and_kernel(&self, figures: &Figures) -> (Option<u64>, Option<u64>) {
        let (user, kernel) = (figures.user_samples, figures.kernel_samples);
        let Some(period) = self.sample_period.filter(|_| user + kernel > 0) else {
            return (None, None);
        };
        let running = figures.times[State::Running];
        if self.knows_states(figures) && (self.samples_kernel || !self.has_switches) {
            let share = u128::from(running) * u128::from(kernel) / u128::from(user + kernel);
            return (Some(running - share as u64), Some(share as u64));
        }
        let limit = if self.has_switches { running } else { u64::MAX };
        let time = |samples: u64| samples.saturating_mul(period).min(limit);
        (Some(time(user)), self.samples_kernel.then(|| time(kernel)))
    }
}
