//! Records, which are the same whether the kernel or a file gave them.

use std::fmt;

use super::{BuildId, ByteOrder, Cursor, Malformed, Sample, Words};

/// The type in a record's header. The kernel writes types below 64, and recorders the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordKind(pub u32);

macro_rules! record_kinds {
    ($($name:ident = $number:literal),*) => {
        impl RecordKind {
            $(
                #[doc = concat!("`PERF_RECORD_", stringify!($name), "`.")]
                pub const $name: Self = Self($number);
            )*

            /// The type's name, if it is a known one.
            pub fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($number => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }
    };
}

record_kinds! {
    MMAP = 1, LOST = 2, COMM = 3, EXIT = 4, THROTTLE = 5, UNTHROTTLE = 6, FORK = 7, READ = 8,
    SAMPLE = 9, MMAP2 = 10, AUX = 11, ITRACE_START = 12, LOST_SAMPLES = 13, SWITCH = 14,
    SWITCH_CPU_WIDE = 15, NAMESPACES = 16, KSYMBOL = 17, BPF_EVENT = 18, CGROUP = 19,
    TEXT_POKE = 20, AUX_OUTPUT_HW_ID = 21, CALLCHAIN_DEFERRED = 22, HEADER_ATTR = 64,
    HEADER_EVENT_TYPE = 65, HEADER_TRACING_DATA = 66, HEADER_BUILD_ID = 67,
    FINISHED_ROUND = 68, ID_INDEX = 69, AUXTRACE_INFO = 70, AUXTRACE = 71,
    AUXTRACE_ERROR = 72, THREAD_MAP = 73, CPU_MAP = 74, STAT_CONFIG = 75, STAT = 76,
    STAT_ROUND = 77, EVENT_UPDATE = 78, TIME_CONV = 79, HEADER_FEATURE = 80, COMPRESSED = 81,
    FINISHED_INIT = 82, COMPRESSED2 = 83, BPF_METADATA = 84, SCHEDSTAT_CPU = 85,
    SCHEDSTAT_DOMAIN = 86
}

impl RecordKind {
    /// Whether this is a known type of the kernel's, which belongs to an event and has a time.
    #[inline]
    pub fn is_from_kernel(self) -> bool {
        (Self::MMAP.0..=Self::CALLCHAIN_DEFERRED.0).contains(&self.0)
    }
}

impl fmt::Display for RecordKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.pad(name),
            None => f.pad(&format!("type {}", self.0)),
        }
    }
}

/// Bits of a header's `misc` field. Their meaning depends on the record's type.
pub mod misc {
    /// A mapping is not executable.
    pub const MMAP_DATA: u16 = 1 << 13;
    /// A name was given by exec; a fork describes a process that already existed.
    pub const EXEC: u16 = 1 << 13;
    /// A thread leaves its CPU.
    pub const SWITCH_OUT: u16 = 1 << 13;
    /// It could have gone on running.
    pub const SWITCH_PREEMPTED: u16 = 1 << 14;
    /// A sample's address is that of the instruction that caused it.
    pub const EXACT_IP: u16 = 1 << 14;
    /// A mapping holds a build id in place of an inode.
    pub const MMAP_BUILD_ID: u16 = 1 << 14;
    /// A build id's length is stated.
    pub const BUILD_ID_SIZE: u16 = 1 << 15;
}

/// Whose code a record is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum CpuMode {
    /// Not stated.
    #[default]
    Unknown = 0,
    /// The kernel.
    Kernel = 1,
    /// A process.
    User = 2,
    /// The hypervisor.
    Hypervisor = 3,
    /// A guest's kernel.
    GuestKernel = 4,
    /// A guest's process.
    GuestUser = 5,
}

impl CpuMode {
    #[inline]
    pub(crate) fn from_misc(misc: u16) -> Self {
        match misc & 7 {
            1 => Self::Kernel,
            2 => Self::User,
            3 => Self::Hypervisor,
            4 => Self::GuestKernel,
            5 => Self::GuestUser,
            _ => Self::Unknown,
        }
    }
}

/// A record whose body is not decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawRecord<'a> {
    /// Its type.
    pub kind: RecordKind,
    /// Its CPU mode and [`misc`] bits.
    pub misc: u16,
    /// What follows the header.
    pub body: &'a [u8],
}

impl<'a> RawRecord<'a> {
    /// The size of a record's header.
    pub const HEADER_SIZE: usize = 8;
    /// The longest body that keeps records aligned.
    pub const MAX_BODY: usize = (u16::MAX as usize & !7) - Self::HEADER_SIZE;

    /// The record at the start of `bytes`, or `None` if they end before it does.
    #[inline]
    pub fn first(bytes: &'a [u8], order: ByteOrder) -> Result<Option<Self>, Malformed> {
        let mut cursor = Cursor::new(bytes, order);
        let (Ok(kind), Ok(misc), Ok(size)) = (cursor.u32(), cursor.u16(), cursor.u16()) else {
            return Ok(None);
        };
        let length = usize::from(size)
            .checked_sub(Self::HEADER_SIZE)
            .ok_or(Malformed("its size is smaller than a record's header"))?;
        Ok(cursor.rest.get(..length).map(|body| Self { kind: RecordKind(kind), misc, body }))
    }

    /// Its size, with the header.
    #[inline]
    pub fn size(&self) -> usize {
        Self::HEADER_SIZE + self.body.len()
    }

    /// Appends it to `out`, in this machine's byte order.
    pub fn write_to(&self, out: &mut Vec<u8>) {
        out.extend(self.kind.0.to_ne_bytes());
        out.extend(self.misc.to_ne_bytes());
        out.extend((self.size() as u16).to_ne_bytes());
        out.extend(self.body);
    }
}

/// Where and when a record arose. Fields that the event does not record keep their defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The process, or -1.
    pub pid: i32,
    /// The thread, or -1.
    pub tid: i32,
    /// Nanoseconds on the event's clock, or 0.
    pub time: u64,
    /// The CPU.
    pub cpu: Option<u32>,
    /// The id of the event's instance, or 0.
    pub id: u64,
    /// The id of its inherited copy, or 0.
    pub stream_id: u64,
}

impl Default for Origin {
    #[inline]
    fn default() -> Self {
        Self { pid: -1, tid: -1, time: 0, cpu: None, id: 0, stream_id: 0 }
    }
}

/// A decoded record of the kernel's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(
    clippy::large_enum_variant,
    reason = "most records are samples; a box would cost each one"
)]
pub enum Record<'a> {
    /// A sample.
    Sample(Sample<'a>),
    /// A new mapping.
    Mmap(Mmap<'a>),
    /// A thread's new name.
    Comm(Comm<'a>),
    /// A new thread or process.
    Fork(Task),
    /// The end of a thread.
    Exit(Task),
    /// A thread got or left a CPU.
    Switch(Switch),
    /// Records that did not fit in a ring.
    Lost {
        /// The instance that owns the ring.
        id: u64,
        /// How many.
        count: u64,
    },
    /// How many samples the hardware or the recorder dropped.
    LostSamples(u64),
    /// The kernel paused (`true`) or resumed an event that fired too often.
    Throttle(bool),
    /// Kernel code made or freed at run time, such as a BPF program.
    KernelSymbol {
        /// Its first byte.
        address: u64,
        /// Its length.
        length: u32,
        /// Its name.
        name: &'a [u8],
        /// Whether it was freed.
        removed: bool,
    },
    /// The user frames of earlier samples that end with `cookie`.
    DeferredChain {
        /// What those samples hold in their place.
        cookie: u64,
        /// The frames.
        chain: Words<'a>,
    },
    /// A type that nothing here needs.
    Other,
}

/// A file on the machine that recorded.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct Inode {
    /// The device's major number.
    pub major: u32,
    /// The device's minor number.
    pub minor: u32,
    /// The inode's number.
    pub number: u64,
    /// How often that number was reused, or 0 if unknown.
    pub generation: u64,
}

/// A new mapping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mmap<'a> {
    /// Whether it is the kernel's or a process's.
    pub mode: CpuMode,
    /// The process.
    pub pid: i32,
    /// The thread.
    pub tid: i32,
    /// Its first address.
    pub start: u64,
    /// Its length.
    pub length: u64,
    /// Where in the file it starts.
    pub file_offset: u64,
    /// The file's build id; a record holds this or `inode`.
    pub build_id: Option<BuildId>,
    /// The file's inode.
    pub inode: Option<Inode>,
    /// Whether it holds code.
    pub executable: bool,
    /// The file's path, or a name such as `[vdso]` or `//anon`.
    pub path: &'a [u8],
}

/// A thread's new name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Comm<'a> {
    /// The process.
    pub pid: i32,
    /// The thread.
    pub tid: i32,
    /// The name.
    pub name: &'a [u8],
    /// Whether exec gave it.
    pub exec: bool,
}

/// A thread that starts or ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Task {
    /// The process.
    pub pid: i32,
    /// The thread.
    pub tid: i32,
    /// The process that made it.
    pub parent_pid: i32,
    /// The thread that made it.
    pub parent_tid: i32,
    /// When.
    pub time: u64,
    /// Whether a recorder describes a thread that existed before the recording.
    pub preexisting: bool,
}

/// The thread in the record's [`Origin`] got or left a CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Switch {
    /// Whether it left.
    pub out: bool,
    /// Whether it left while it could have gone on running.
    pub preempted: bool,
    /// The process and thread that came after it, or before it, if the whole CPU was recorded.
    pub other: Option<(i32, i32)>,
}
