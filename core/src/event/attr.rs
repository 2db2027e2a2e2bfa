//! `perf_event_attr`: what an event counts, and what its records hold.

use bitflags::bitflags;

use super::{ByteOrder, Cursor, Malformed};

bitflags! {
    /// The fields of a sample.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct SampleType: u64 {
        /// The instruction's address.
        const IP = 1 << 0;
        /// Process and thread.
        const TID = 1 << 1;
        /// The time.
        const TIME = 1 << 2;
        /// The data address.
        const ADDR = 1 << 3;
        /// Counter values.
        const READ = 1 << 4;
        /// The call chain.
        const CALLCHAIN = 1 << 5;
        /// The event's id, in the middle of the record.
        const ID = 1 << 6;
        /// The CPU.
        const CPU = 1 << 7;
        /// How many events the sample stands for.
        const PERIOD = 1 << 8;
        /// The id of the inherited copy of the event.
        const STREAM_ID = 1 << 9;
        /// A tracepoint's fields.
        const RAW = 1 << 10;
        /// The last branches.
        const BRANCH_STACK = 1 << 11;
        /// User registers.
        const REGS_USER = 1 << 12;
        /// A copy of the user stack.
        const STACK_USER = 1 << 13;
        /// A cost, such as a load's latency.
        const WEIGHT = 1 << 14;
        /// Where in the memory hierarchy the data was.
        const DATA_SRC = 1 << 15;
        /// The event's id, at a place that does not depend on the other fields.
        const IDENTIFIER = 1 << 16;
        /// Why a memory transaction aborted.
        const TRANSACTION = 1 << 17;
        /// The registers at the interrupt.
        const REGS_INTR = 1 << 18;
        /// The physical data address.
        const PHYS_ADDR = 1 << 19;
        /// A piece of a hardware trace.
        const AUX = 1 << 20;
        /// The cgroup's id.
        const CGROUP = 1 << 21;
        /// The size of the data's page.
        const DATA_PAGE_SIZE = 1 << 22;
        /// The size of the code's page.
        const CODE_PAGE_SIZE = 1 << 23;
        /// Three costs in place of `WEIGHT`.
        const WEIGHT_STRUCT = 1 << 24;
    }
}

bitflags! {
    /// The fields of a counter reading.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct ReadFormat: u64 {
        /// How long the event was enabled.
        const TIME_ENABLED = 1 << 0;
        /// How long it was counting.
        const TIME_RUNNING = 1 << 1;
        /// Each counter's id.
        const ID = 1 << 2;
        /// All counters of the group.
        const GROUP = 1 << 3;
        /// Each counter's lost samples.
        const LOST = 1 << 4;
    }
}

bitflags! {
    /// An event's switches.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct AttrFlags: u64 {
        /// Off until enabled.
        const DISABLED = 1 << 0;
        /// Follows new threads and children.
        const INHERIT = 1 << 1;
        /// Never multiplexed.
        const PINNED = 1 << 2;
        /// Alone on its PMU.
        const EXCLUSIVE = 1 << 3;
        /// Ignores user code.
        const EXCLUDE_USER = 1 << 4;
        /// Ignores the kernel.
        const EXCLUDE_KERNEL = 1 << 5;
        /// Ignores the hypervisor.
        const EXCLUDE_HV = 1 << 6;
        /// Ignores the idle task.
        const EXCLUDE_IDLE = 1 << 7;
        /// Reports executable mappings.
        const MMAP = 1 << 8;
        /// Reports names of threads.
        const COMM = 1 << 9;
        /// The period is a frequency.
        const FREQ = 1 << 10;
        /// Keeps counts for each thread.
        const INHERIT_STAT = 1 << 11;
        /// Starts at the next exec.
        const ENABLE_ON_EXEC = 1 << 12;
        /// Reports forks and exits.
        const TASK = 1 << 13;
        /// Wakes the reader by bytes, not by samples.
        const WATERMARK = 1 << 14;
        /// Two bits; see [`Attr::precision`].
        const PRECISE_IP = 3 << 15;
        /// Reports data mappings.
        const MMAP_DATA = 1 << 17;
        /// Every record ends with its origin.
        const SAMPLE_ID_ALL = 1 << 18;
        /// Ignores the host.
        const EXCLUDE_HOST = 1 << 19;
        /// Ignores guests.
        const EXCLUDE_GUEST = 1 << 20;
        /// No kernel frames.
        const EXCLUDE_CALLCHAIN_KERNEL = 1 << 21;
        /// No user frames.
        const EXCLUDE_CALLCHAIN_USER = 1 << 22;
        /// Mappings come with their file's identity.
        const MMAP2 = 1 << 23;
        /// A name given by exec is marked.
        const COMM_EXEC = 1 << 24;
        /// Times are on the clock `clockid`.
        const USE_CLOCKID = 1 << 25;
        /// Reports switches.
        const CONTEXT_SWITCH = 1 << 26;
        /// Fills the ring from its end.
        const WRITE_BACKWARD = 1 << 27;
        /// Reports namespaces.
        const NAMESPACES = 1 << 28;
        /// Reports kernel symbols made at run time.
        const KSYMBOL = 1 << 29;
        /// Reports BPF programs.
        const BPF_EVENT = 1 << 30;
        /// Reports cgroups.
        const CGROUP = 1 << 32;
        /// Mappings come with their build id.
        const BUILD_ID = 1 << 34;
        /// Follows threads but not children.
        const INHERIT_THREAD = 1 << 35;
        /// Ends at the next exec.
        const REMOVE_ON_EXEC = 1 << 36;
        /// User frames may follow in a record of their own.
        const DEFER_CALLCHAIN = 1 << 38;
    }
}

/// The PMU that counts an event. Types not named here are numbered at boot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct EventType(pub u32);

impl EventType {
    /// Generic hardware events, such as cycles.
    pub const HARDWARE: Self = Self(0);
    /// Events that the kernel counts, such as clocks and page faults.
    pub const SOFTWARE: Self = Self(1);
    /// Tracepoints, and probes defined in tracefs.
    pub const TRACEPOINT: Self = Self(2);
    /// Generic cache events.
    pub const CACHE: Self = Self(3);
    /// Events given by the CPU's own number.
    pub const RAW: Self = Self(4);
    /// Hardware breakpoints.
    pub const BREAKPOINT: Self = Self(5);
}

/// An event of a recording.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Event {
    /// What users call it.
    pub name: String,
    /// What it counts, and the layout of its records.
    pub attr: Attr,
    /// The kernel's ids of its instances, by which records name it.
    pub ids: Vec<u64>,
}

/// The first 128 bytes of `perf_event_attr`, with the field names of perf_event_open(2).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the manual page defines each field")]
pub struct Attr {
    pub kind: EventType,
    pub config: u64,
    /// A frequency if `flags` has `FREQ`.
    pub sample_period: u64,
    pub sample_type: SampleType,
    pub read_format: ReadFormat,
    pub flags: AttrFlags,
    /// Bytes if `flags` has `WATERMARK`, else samples.
    pub wakeup: u32,
    pub bp_type: u32,
    pub config1: u64,
    pub config2: u64,
    pub branch_sample_type: u64,
    pub sample_regs_user: u64,
    pub sample_stack_user: u32,
    pub clockid: i32,
    pub sample_regs_intr: u64,
    pub aux_watermark: u32,
    pub sample_max_stack: u16,
    pub aux_sample_size: u32,
    pub sig_data: u64,
}

const PRECISION_SHIFT: u32 = 15;

/// The `sample_regs_user` that goes with a chain of frame pointers on 64-bit Arm.
pub(crate) const LINK_REGISTER_ALONE: u64 = 1 << 30;

impl Attr {
    /// The size of what is written; perf 6.1 refuses more.
    pub const SIZE: usize = 128;
    /// The size of the first published layout, which a size of zero stands for.
    pub(crate) const FIRST_SIZE: usize = 64;
    /// The `config` of the software event that counts nothing.
    pub(crate) const DUMMY: u64 = 9;
    /// The bit of `branch_sample_type` for branches of every kind.
    pub(crate) const BRANCH_ANY: u64 = 1 << 3;
    /// Its bit for only the calls that have not returned.
    pub(crate) const BRANCH_CALL_STACK: u64 = 1 << 11;

    /// Decodes an attribute of any size: missing fields are zero, and unknown ones are ignored.
    pub fn parse(bytes: &[u8], order: ByteOrder) -> Result<Self, Malformed> {
        if bytes.len() < Self::FIRST_SIZE {
            return Err(Malformed("an event's attributes take at least 64 bytes"));
        }
        let mut padded = [0; Self::SIZE];
        let known = bytes.len().min(Self::SIZE);
        padded[..known].copy_from_slice(&bytes[..known]);
        let mut cursor = Cursor::new(&padded, order);
        Ok(Self {
            kind: EventType(cursor.u32()?),
            config: cursor.take(4).and_then(|_size| cursor.u64())?,
            sample_period: cursor.u64()?,
            sample_type: SampleType::from_bits_retain(cursor.u64()?),
            read_format: ReadFormat::from_bits_retain(cursor.u64()?),
            flags: AttrFlags::from_bits_retain(mirror_flags(cursor.u64()?, order)),
            wakeup: cursor.u32()?,
            bp_type: cursor.u32()?,
            config1: cursor.u64()?,
            config2: cursor.u64()?,
            branch_sample_type: cursor.u64()?,
            sample_regs_user: cursor.u64()?,
            sample_stack_user: cursor.u32()?,
            clockid: cursor.i32()?,
            sample_regs_intr: cursor.u64()?,
            aux_watermark: cursor.u32()?,
            sample_max_stack: cursor.u16()?,
            aux_sample_size: cursor.take(2).and_then(|_reserved| cursor.u32())?,
            sig_data: cursor.take(4).and_then(|_reserved| cursor.u64())?,
        })
    }

    /// The kernel's layout, in this machine's byte order.
    pub fn to_bytes(&self) -> Vec<u8> {
        [
            &self.kind.0.to_ne_bytes()[..],
            &(Self::SIZE as u32).to_ne_bytes(),
            &self.config.to_ne_bytes(),
            &self.sample_period.to_ne_bytes(),
            &self.sample_type.bits().to_ne_bytes(),
            &self.read_format.bits().to_ne_bytes(),
            &self.flags.bits().to_ne_bytes(),
            &self.wakeup.to_ne_bytes(),
            &self.bp_type.to_ne_bytes(),
            &self.config1.to_ne_bytes(),
            &self.config2.to_ne_bytes(),
            &self.branch_sample_type.to_ne_bytes(),
            &self.sample_regs_user.to_ne_bytes(),
            &self.sample_stack_user.to_ne_bytes(),
            &self.clockid.to_ne_bytes(),
            &self.sample_regs_intr.to_ne_bytes(),
            &self.aux_watermark.to_ne_bytes(),
            &self.sample_max_stack.to_ne_bytes(),
            &[0; 2],
            &self.aux_sample_size.to_ne_bytes(),
            &[0; 4],
            &self.sig_data.to_ne_bytes(),
        ]
        .concat()
    }

    /// The precision that was asked for, from 0 (any skid) to 3 (none).
    pub fn precision(&self) -> u8 {
        ((self.flags & AttrFlags::PRECISE_IP).bits() >> PRECISION_SHIFT) as u8
    }

    /// Asks for a precision from 0 to 3.
    pub fn set_precision(&mut self, precision: u8) {
        let bits = AttrFlags::from_bits_retain(u64::from(precision.min(3)) << PRECISION_SHIFT);
        self.flags = self.flags.difference(AttrFlags::PRECISE_IP) | bits;
    }

    /// Samples a second, unless the event is sampled at a fixed period.
    pub fn frequency(&self) -> Option<u64> {
        self.flags.contains(AttrFlags::FREQ).then_some(self.sample_period)
    }

    /// Whether this is `cpu-clock` or `task-clock`, whose periods are nanoseconds.
    pub fn is_clock(&self) -> bool {
        self.kind == EventType::SOFTWARE && self.config <= 1
    }

    /// Whether it counts nothing, and is only there to carry mappings and switches.
    pub(crate) fn is_dummy(&self) -> bool {
        self.kind == EventType::SOFTWARE && self.config == Self::DUMMY
    }

    /// Whether its samples have what it takes to unwind them.
    pub(crate) fn has_stack_copy(&self) -> bool {
        self.sample_type.contains(SampleType::REGS_USER | SampleType::STACK_USER)
    }

    /// Whether a reader makes its samples' chains: from a copy, or on Arm by adding the caller of a
    /// leaf to a chain of frame pointers.
    pub(crate) fn is_left_to_unwind(&self) -> bool {
        self.has_stack_copy()
            || (self.sample_type.contains(SampleType::REGS_USER | SampleType::CALLCHAIN)
                && self.sample_regs_user == LINK_REGISTER_ALONE)
    }

    /// The kernel's own events accept a precision too, and ignore it.
    pub(crate) fn asks_hardware_for_precision(&self) -> bool {
        use EventType as E;
        self.precision() > 0 && !matches!(self.kind, E::SOFTWARE | E::TRACEPOINT | E::BREAKPOINT)
    }

    /// Whether its branches are the calls that have not returned, as with `--call-graph lbr`.
    pub(crate) fn branches_are_call_stack(&self) -> bool {
        self.branch_sample_type & Self::BRANCH_CALL_STACK != 0
    }
}

/// Big-endian compilers fill a bit field from its top, keeping each member's own bits in order.
fn mirror_flags(bits: u64, order: ByteOrder) -> u64 {
    if order == ByteOrder::Little {
        return bits;
    }
    let mirrored = bits.reverse_bits();
    let precision_bits_differ =
        (mirrored >> PRECISION_SHIFT ^ mirrored >> (PRECISION_SHIFT + 1)) & 1;
    mirrored ^ (precision_bits_differ * AttrFlags::PRECISE_IP.bits())
}
