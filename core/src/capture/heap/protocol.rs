//! The layout of the shared memory and of its messages, as `preload/protocol.h` has it. The
//! workload can write anything there, so all of it is input.

use crate::arch::{Architecture, Host};
use crate::event::{ByteOrder, Cursor, Malformed, Words};

pub(super) const SETTINGS_VARIABLE: &str = "SELFPROF_HEAP";

pub(super) const RINGS: usize = 64;
pub(super) const RING_BYTES: usize = 512 << 10;
pub(super) const LONGEST_MESSAGE: usize = 64 << 10;
pub(super) const HEADER_BYTES: usize = 24;
pub(super) const SHARED_BYTES: usize = ring_offset(RINGS);

const FIRST_RING: usize = 128;
const RING_CONTROL_BYTES: usize = 128;
/// The return address and the stack pointer come before the preserved ones.
const REGISTERS: usize = 2 + Host::PRESERVED.len();
const NAME_BYTES: u64 = 16;
/// No address space is larger.
const LARGEST_BLOCK: u64 = 1 << 57;

#[derive(Clone, Copy)]
pub(super) enum State {
    Sampling = 1,
    Closed,
}

/// A word of the shared memory.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Token,
    Interval,
    StackBytes,
    WantsMappings,
    OnlyPid,
    State,
    Heartbeat,
    Dropped,
    ProcDevice,
    PidNamespace,
    Writer(usize),
    Head(usize),
    Tail(usize),
}

impl Field {
    pub fn offset(self) -> usize {
        let of_ring = |ring: usize| FIRST_RING + ring * RING_CONTROL_BYTES;
        match self {
            Self::Token => 0,
            Self::Interval => 8,
            Self::StackBytes => 16,
            Self::WantsMappings => 24,
            Self::OnlyPid => 32,
            Self::State => 40,
            Self::Heartbeat => 48,
            Self::Dropped => 64,
            Self::ProcDevice => 88,
            Self::PidNamespace => 96,
            Self::Writer(ring) => of_ring(ring),
            Self::Head(ring) => of_ring(ring) + 8,
            Self::Tail(ring) => of_ring(ring) + 64,
        }
    }
}

pub(super) const fn ring_offset(ring: usize) -> usize {
    FIRST_RING + RINGS * RING_CONTROL_BYTES + ring * (RING_BYTES + LONGEST_MESSAGE)
}

/// A file's device and inode.
pub(super) type Program = (u64, u64);

pub(super) struct Message<'a> {
    pub pid: i32,
    pub tid: i32,
    pub time: u64,
    pub body: Body<'a>,
}

pub(super) enum Body<'a> {
    Started {
        parent: i32,
        is_exec: bool,
        program: Program,
        name: &'a [u8],
    },
    /// A piece of /proc/PID/maps.
    Mappings(&'a [u8]),
    Allocated(Allocation<'a>),
    Freed {
        block: u64,
        was_short_lived: bool,
    },
    HasOwnMalloc,
    /// It was alive until now, at least.
    Exiting,
}

pub(super) struct Allocation<'a> {
    pub block: u64,
    pub size: u64,
    pub cpu: Option<u32>,
    pub thread_name: &'a [u8],
    /// Those of the allocator's caller.
    pub registers: Words<'a>,
    pub stack: &'a [u8],
}

/// The length and the time that a message's header states.
pub(super) fn length_and_time(header: &[u8; HEADER_BYTES]) -> (usize, u64) {
    let length = u32::from_ne_bytes([header[0], header[1], header[2], header[3]]);
    (length as usize, Words::new(header, ByteOrder::NATIVE).get(2).unwrap_or(0))
}

impl<'a> Message<'a> {
    /// It gets `time` in place of its own.
    pub fn parse(bytes: &'a [u8], time: u64) -> Result<Self, Malformed> {
        let cursor = &mut Cursor::new(bytes, ByteOrder::NATIVE);
        let (_length, kind) = (cursor.u32()?, cursor.u32()?);
        let (pid @ 1.., tid @ 1.., _time) = (cursor.i32()?, cursor.i32()?, cursor.u64()?) else {
            return Err(Malformed("it is from no thread"));
        };
        let body = match kind {
            1 => Body::Started {
                parent: cursor.i32()?,
                is_exec: cursor.u32()? != 0,
                program: (cursor.u64()?, cursor.u64()?),
                name: name(cursor)?,
            },
            2 => Body::Mappings(cursor.rest),
            3 => Body::Allocated(Allocation {
                block: cursor.u64()?,
                size: (Some(cursor.u64()?).filter(|size| *size < LARGEST_BLOCK))
                    .ok_or(Malformed("no block is that large"))?,
                cpu: u16::try_from(cursor.u64()?).ok().map(u32::from),
                thread_name: name(cursor)?,
                registers: cursor.words(REGISTERS as u64)?,
                stack: cursor.rest,
            }),
            4 => Body::Freed { block: cursor.u64()?, was_short_lived: cursor.u64()? != 0 },
            5 => Body::HasOwnMalloc,
            6 => Body::Exiting,
            _ => return Err(Malformed("its kind is unknown")),
        };
        Ok(Self { pid, tid, time, body })
    }
}

fn name<'a>(cursor: &mut Cursor<'a>) -> Result<&'a [u8], Malformed> {
    Ok(cursor.take(NAME_BYTES)?.split(|byte| *byte == 0).next().unwrap_or_default())
}
