//! How one thread goes from state to state.

/// What a thread was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// It had a CPU.
    Running,
    /// It could have run, and waited for a CPU: it was pushed off one, or was new.
    Preempted,
    /// It left its CPU to wait for something, and has not run since.
    Blocked,
    /// The records that would tell were lost, or never made.
    Unknown,
}

impl State {
    /// All four.
    pub const ALL: [Self; 4] = [Self::Running, Self::Preempted, Self::Blocked, Self::Unknown];

    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        ["running", "preempted", "blocked", "unknown"][self as usize]
    }
}

/// A time that a thread seemed to spend in one state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stretch {
    /// The state.
    pub state: State,
    /// Its first nanosecond.
    pub start: u64,
    /// The one after its last.
    pub end: u64,
    /// The CPU that the thread had, or had last.
    pub cpu: Option<u32>,
}

impl Stretch {
    /// Its nanoseconds.
    pub fn length(&self) -> u64 {
        self.end - self.start
    }
}

/// The state that a thread is in. Each change returns the stretch that it ends.
#[derive(Clone, Copy)]
pub(crate) struct Standing {
    pub state: State,
    pub since: u64,
    pub cpu: Option<u32>,
}

impl Standing {
    pub fn new(state: State, since: u64) -> Self {
        Self { state, since, cpu: None }
    }

    /// The stretch is unknown unless it `fits` what ends it.
    pub fn change(&mut self, fits: bool, next: State, now: u64) -> Stretch {
        let state = if fits { self.state } else { State::Unknown };
        let stretch = Stretch { state, start: self.since, end: now.max(self.since), cpu: self.cpu };
        (self.state, self.since) = (next, stretch.end);
        stretch
    }

    pub fn enter(&mut self, cpu: Option<u32>, now: u64) -> Stretch {
        let stretch = self.change(self.state != State::Running, State::Running, now);
        self.cpu = cpu;
        stretch
    }

    pub fn leave(&mut self, cpu: Option<u32>, preempted: bool, now: u64) -> Stretch {
        let fits = self.state == State::Running && self.cpu.is_none_or(|own| Some(own) == cpu);
        self.cpu = cpu;
        self.change(fits, if preempted { State::Preempted } else { State::Blocked }, now)
    }

    /// Takes a sign of life, such as a sample, which ends a time of not knowing.
    pub fn see_running(&mut self, cpu: Option<u32>, now: u64) -> Option<Stretch> {
        let ended = (self.state == State::Unknown).then(|| self.enter(cpu, now));
        self.cpu = self.cpu.or(cpu);
        ended
    }

    /// Takes the end of a loss on `cpu`, after which nobody knows who runs there.
    pub fn doubt(&mut self, cpu: Option<u32>, now: u64) -> Option<Stretch> {
        let is_in_doubt = self.state == State::Running && may_be_same(self.cpu, cpu);
        is_in_doubt.then(|| self.change(true, State::Unknown, now))
    }
}

pub(super) fn may_be_same(one: Option<u32>, other: Option<u32>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}
