//! What the unwinder needs to know of an architecture.

use crate::event::Registers;

/// A CPU and its calling convention. The defaults suit one whose instructions are not read.
pub(crate) trait Architecture: Copy + 'static {
    const ELF_MACHINE: u16;
    const DWARF_VENDOR: gimli::Vendor = gimli::Vendor::Default;
    /// The bytes of an address.
    const WORD: u64 = 8;
    /// What the stack pointer is a multiple of at a call.
    const STACK_ALIGNMENT: u64 = 16;
    /// perf's number of each register.
    const PERF_NUMBERS: &[u32];
    const PERF_IP: u32;
    const STACK_POINTER: u16;
    const FRAME_POINTER: u16;
    /// The register under which rules say where the caller goes on: the instruction pointer.
    const RETURN_ADDRESS: u16;
    /// The registers that a function leaves as it found them, the frame pointer first.
    const PRESERVED: &[u16];
    /// The register in which a call leaves its return address, unless it pushes that. With such a
    /// register, a frame record may lie anywhere in its frame, and a leaf needs none.
    const LINK_REGISTER: Option<u16> = None;
    /// Whether the high bits of a return address may hold a signature.
    const SIGNS_RETURN_ADDRESSES: bool = false;

    /// Whether a process of this architecture gave these registers.
    fn gave(registers: &Registers) -> bool;

    /// Whether a thread that is in the kernel is known to have come by a system call. It must be
    /// known for those that take a process's memory away.
    fn in_system_call(registers: &Registers) -> bool;

    /// What ends at `address`, if the code is there. It never misses a call.
    fn preceding(code: Code, address: u64) -> Option<Preceding>;

    /// Whether `code` only passes a call on, as the entries of a procedure linkage table do.
    fn is_stub(code: &[u8]) -> bool;

    /// How the code at `address` leaves its frame. `returned_to` says that it is a return address.
    fn find_exit(code: Code, address: u64, returned_to: bool) -> Option<Exit>;

    /// The same where tables are known to be wrong. They describe a function that begins at
    /// `start`, and say whether it `has_frame` at `address`.
    fn exit_despite_tables(
        _code: Code,
        _start: u64,
        _address: u64,
        _returned_to: bool,
        _has_frame: bool,
    ) -> Option<Exit> {
        None
    }

    /// Whether a function that has saved its caller's frame pointer has also, in `code`, pointed
    /// its own there. It is asked only if the tables count from the stack pointer.
    fn sets_frame_pointer(_code: &[u8]) -> bool {
        false
    }

    /// How far above the stack pointer the frame pointer points at `address` in `function`, if its
    /// instructions fix that.
    fn frame_size(_code: Code, _function: std::ops::Range<u64>, _address: u64) -> Option<u64> {
        None
    }

    /// Whether `clone` has just made this thread, which is about to run `code`.
    fn is_new_thread<'a>(_registers: &Registers, _code: impl FnOnce() -> Option<&'a [u8]>) -> bool {
        false
    }

    /// Whether a C library's indirect call is that of `main` or of a thread's function. Those alone
    /// have their result passed on, by the code `after` them, in a `function` that never returns.
    fn runs_main_or_thread(_code: Code, _after: u64, _function: Option<&[u8]>) -> bool {
        false
    }
}

/// A binary's machine code: the bytes from an address to the end of its segment.
pub(crate) type Code<'a> = &'a dyn Fn(u64) -> Option<&'a [u8]>;

/// The instruction that ends at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Preceding {
    /// A call of this address.
    DirectCall(u64),
    /// A call through a register or memory.
    IndirectCall,
    /// A system call.
    SystemCall,
    /// Anything else, so that nothing returns here.
    Other,
}

/// How code without unwind tables leaves its frame, as its instructions show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    /// It returns, or hands its return address on to another function.
    Return(Return),
    /// It jumps through a register, which may leave the function or not. If it does, the caller's
    /// stack pointer comes out aligned.
    Jump(Return),
    /// It returns from a signal handler: each register lies at an offset from the stack pointer.
    Signal(Vec<(u16, u16)>),
    /// It ends its thread, which it also began.
    EndOfThread,
}

/// Where the caller's registers are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Return {
    /// The caller's stack pointer is this register plus `offset`.
    pub base: u16,
    pub offset: i64,
    pub address: ReturnAddress,
    /// Registers that change on the way, and from where they are loaded, if that is known: an
    /// offset from the caller's stack pointer.
    pub restored: Vec<(u16, Option<i64>)>,
}

/// Where a frame's return address is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReturnAddress {
    /// In this register.
    In(u16),
    /// At this offset from the caller's stack pointer.
    SavedAt(i64),
}
