//! What a recorder knows of a wait beyond its stack. It travels as the sample's raw data.

use super::{Attr, Event, EventType, SampleType};

/// The name of the event that a loader makes of running, preempted and blocked time.
pub const WALL_CLOCK: &str = "wall-clock";

impl Event {
    /// It has the numbers of context switches, from which it is made.
    pub(crate) fn wall_clock() -> Self {
        use SampleType as T;
        let sample_type = T::IP | T::TID | T::TIME | T::PERIOD | T::CALLCHAIN;
        let (kind, config) = (EventType::SOFTWARE, 3);
        let attr = Attr { kind, config, sample_type, sample_period: 1, ..Attr::default() };
        Self { name: WALL_CLOCK.into(), attr, ids: Vec::new() }
    }
}

/// What a thread waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WaitKind {
    /// Anything else, or it is not known.
    #[default]
    Other,
    /// Any futex: a mutex, a condition variable, a channel, another thread's end.
    Lock,
    /// Time to pass.
    Sleep,
    /// A file's contents, or a page of memory.
    Disk,
    /// A socket.
    Socket,
    /// A pipe.
    Pipe,
    /// Any of several descriptors.
    Poll,
    /// A child process.
    Child,
}

impl WaitKind {
    /// In the order of their numbers, which recordings store.
    const ALL: [Self; 8] = [
        Self::Other,
        Self::Lock,
        Self::Sleep,
        Self::Disk,
        Self::Socket,
        Self::Pipe,
        Self::Poll,
        Self::Child,
    ];

    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        ["other", "lock", "sleep", "disk", "socket", "pipe", "poll", "child"][self as usize]
    }
}

const TAG: u8 = b'w';
const NO_KIND: u8 = u8::MAX;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct WaitDetail<'a> {
    /// `None` if the system call was not seen.
    pub kind: Option<WaitKind>,
    /// Whether its length is an estimate, which also stands for short waits that were not seen.
    pub is_sampled: bool,
    /// Between a source and the pipeline: whether it began before the recording, or has not ended.
    pub is_open: bool,
    /// Whether it is for the end of another thread.
    pub is_join: bool,
    /// The system call's first argument, which for a lock is its address.
    pub argument: u64,
    /// The file that it waits for, if that has a name.
    pub path: &'a [u8],
}

impl<'a> WaitDetail<'a> {
    pub fn parse(raw: &'a [u8]) -> Option<Self> {
        let (&[TAG, kind, flags, _], rest) = raw.split_first_chunk()? else { return None };
        let (argument, rest) = rest.split_first_chunk()?;
        Some(Self {
            kind: WaitKind::ALL.get(usize::from(kind)).copied(),
            is_sampled: flags & 1 != 0,
            is_open: flags & 2 != 0,
            is_join: flags & 4 != 0,
            argument: u64::from_le_bytes(*argument),
            path: rest.split(|byte| *byte == 0).next()?,
        })
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let kind = self.kind.map_or(NO_KIND, |kind| kind as u8);
        let flags =
            u8::from(self.is_sampled) | u8::from(self.is_open) << 1 | u8::from(self.is_join) << 2;
        [&[TAG, kind, flags, 0][..], &self.argument.to_le_bytes(), self.path].concat()
    }
}
