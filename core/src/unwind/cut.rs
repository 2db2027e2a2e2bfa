//! Why a stack is not whole, and how that is written in a call chain.

use std::fmt;

use crate::address::FileOffset;

/// Why a stack ends before its outermost frame. The numbers are stored in recordings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cut {
    /// A cause that this version does not know.
    Unknown = 0,
    /// The stack is larger than its copy.
    CopyEnded = 1,
    /// The recorder gave up the copy to keep pace.
    CopyDropped = 2,
    /// The copy stopped early, at a page that was not in memory.
    CopyStopped = 3,
    /// Code has neither tables nor a frame pointer.
    NoTables = 4,
    /// The binary that holds the tables cannot be read.
    NoBinary = 5,
    /// The tables cannot be followed, or lead to something that is no return address.
    BadTables = 6,
    /// No known mapping holds the code.
    Unmapped = 7,
    /// The process is of an architecture that is not unwound.
    Foreign = 8,
    /// The callers are on another stack.
    OtherStack = 9,
    /// The kernel put off the process's frames, and their record is missing.
    FramesNeverCame = 10,
    /// The kernel stopped following frame pointers at its limit, or the CPU its record of calls.
    DepthLimit = 11,
}

/// x86 notes a precise sample's registers at once, and its stack only at the interrupt after.
pub(crate) const PRECISE_STACKS: &str = "stacks may be cut or wrong, since a precise sample has its \
    registers and its stack from different moments; record without :p, or with `--call-graph fp`";

/// Each cause has a few addresses, so that it survives a reader's subtracting one.
const SPACING: u64 = 16;

impl Cut {
    /// The start of the `[truncated]` mapping: a page that no process can map.
    pub const MAPPING_START: u64 = 0x00ff_ffff_ffff_f000;
    /// Its length.
    pub const MAPPING_LENGTH: u64 = 0x1000;

    /// Every cause.
    pub const ALL: [Self; 12] = [
        Self::Unknown,
        Self::CopyEnded,
        Self::CopyDropped,
        Self::CopyStopped,
        Self::NoTables,
        Self::NoBinary,
        Self::BadTables,
        Self::Unmapped,
        Self::Foreign,
        Self::OtherStack,
        Self::FramesNeverCame,
        Self::DepthLimit,
    ];

    /// The last entry of a call chain that was cut for this cause.
    pub fn address(self) -> u64 {
        Self::MAPPING_START + self as u64 * SPACING + SPACING / 2
    }

    /// The cause that an offset in the `[truncated]` mapping stands for.
    pub fn from_offset(offset: FileOffset) -> Self {
        let number = offset.0 / SPACING;
        Self::ALL.into_iter().find(|cut| *cut as u64 == number).unwrap_or(Self::Unknown)
    }
}

impl fmt::Display for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unknown => "the cause is unknown to this version; read it with a newer selfprof",
            Self::CopyEnded => {
                "the stack goes on past its copy; record with --call-graph dwarf,65528, or build \
                 with frame pointers"
            }
            Self::CopyDropped => {
                "the recorder fell behind and gave up the stack copy; lower the rate with -F"
            }
            Self::CopyStopped => {
                "the stack copy stopped at a page that the program had not touched yet, as in a \
                 large local array; build with -fstack-clash-protection or frame pointers"
            }
            Self::NoTables => {
                "code has neither unwind tables nor frame pointers; build it with \
                 -fasynchronous-unwind-tables or -fno-omit-frame-pointer"
            }
            Self::NoBinary => {
                "a binary is missing or has changed, and its unwind tables with it; restore it, or \
                 point --symfs to it"
            }
            Self::BadTables => {
                "unwind tables do not match the stack, as in assembly code or \
                 during a jump to an exception handler; if this is frequent, add .cfi directives to the \
                 assembly"
            }
            Self::Unmapped => {
                "an address is in no known mapping, because records were lost, a return probe \
                 replaced it or unwind tables are wrong; after a loss, record with a larger -m"
            }
            Self::Foreign => {
                "the process is of an architecture that is not unwound, such as 32-bit Arm; record \
                 it with --call-graph fp"
            }
            Self::FramesNeverCame => {
                "the kernel deferred the process's frames and they never came, because records \
                 were lost or the recording ended first; after a loss, record with a larger -m"
            }
            Self::DepthLimit => {
                "the chain of frame pointers reached kernel.perf_event_max_stack, or the CPU's \
                 record of calls was full; record with --call-graph dwarf"
            }
            Self::OtherStack => {
                "the callers are on another stack, as under sigaltstack, and only one is copied; \
                 frame pointers help"
            }
        })
    }
}
