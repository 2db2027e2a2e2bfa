//! Go's frames, by the table that its runtime keeps, and its switches between stacks.
//!
//! The runtime, the vDSO and C code run on a thread's own stack while the goroutine waits on its.
//! Only one of the two is copied, and the kernel's chain of frame pointers leads to the other.

use std::ops::Range;

use super::Cut;
use super::rule::{Formula, Recovery, Row, Rule};
use crate::address::ElfAddress;
use crate::arch::{Architecture, Preceding, X86_64};
use crate::binary::{Binary, GoFunction, GoTable};

/// The check for room on the stack, and all else that comes before the frame pointer is set.
const MAX_PROLOGUE_BYTES: usize = 96;

/// How the callers are reached from a frame that may have left their stack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Switch {
    /// The frame pointer points to this frame's record.
    ByRecord,
    /// It points to the caller's, as it does before Go 1.21.
    ByCallersRecord,
    /// The stack is being grown, and nothing leads back to it, or the goroutine was put aside.
    Growth,
    /// C has called back into Go. This frame, which has no size, stands for the C frames.
    Callback,
    Lost,
}

/// The rule for the instruction that holds `within`, if that is Go's.
pub(super) fn rule<A: Architecture>(
    binary: &Binary,
    within: u64,
    returned_to: bool,
) -> Option<Rule> {
    let table = binary.go()?;
    let next = within.wrapping_add(returned_to.into());
    let code = |address| binary.bytes_at(ElfAddress(address));
    // These are made return addresses without a call, some by their first byte.
    if let Some(next_function) = table.function_at(next) {
        match next_function.name() {
            b"runtime.sigreturn" | b"runtime.sigreturn__sigaction" => {
                return A::find_exit(&code, next, returned_to).map(Rule::from_exit::<A>);
            }
            b"runtime.systemstack_switch" if next_function.range.start == next => {
                return Some(Rule::Switch(Switch::Callback));
            }
            _ => {}
        }
    }
    let function = table.function_at(within)?;
    let name = function.name().strip_prefix(b"runtime.").unwrap_or_default();
    // What `mcall` runs is the scheduler, which works for no one goroutine.
    if matches!(name, b"goexit" | b"mstart" | b"rt0_go" | b"mcall") {
        return Some(Rule::Outermost);
    }
    if returned_to
        && name != b"systemstack_switch"
        && A::preceding(&code, next) == Some(Preceding::Other)
    {
        return Some(Rule::Invalid(Cut::BadTables));
    }
    // C code that Go's own linker took in is listed without sizes.
    let size = i64::from(function.frame_size(within)?);
    let prologue = record_set_at::<A>(&function, code(function.range.start)?);
    let has_record = size > 0 && prologue.is_some_and(|end| next >= end);
    let leaves_stack = function.writes_stack_pointer()
        || matches!(name, b"systemstack" | b"asmcgocall" | b"nanotime1" | b"walltime1");
    let is_injected = matches!(name, b"asyncPreempt" | b"sigpanic" | b"sigpanic0");
    let switch = match name {
        b"morestack" => Some(Switch::Growth),
        _ if is_injected && A::LINK_REGISTER.is_some() => Some(Switch::Lost),
        // The former's frame has the same size on both stacks, and the latter switches in the child.
        b"cgocallback" | b"clone" => None,
        _ if !leaves_stack => None,
        _ if has_record => (!is_leaving::<A>(code(next)?, returned_to)).then_some(Switch::ByRecord),
        _ if prologue.is_some() && !returned_to => None,
        b"systemstack" | b"asmcgocall" => Some(Switch::ByCallersRecord),
        _ => Some(Switch::Lost),
    };
    let row = || Row { signal: is_injected, ..row::<A>(size, has_record) };
    Some(switch.map_or_else(|| Rule::from_table::<A>(row(), || has_record), Rule::Switch))
}

/// The row for a frame of `size` bytes.
pub(super) fn row<A: Architecture>(size: i64, has_record: bool) -> Row {
    let word = A::WORD as i64;
    let saved = |offset| Recovery::SavedAt(Formula::FromCfa(offset));
    // With a link register, the return address is at the bottom of the frame.
    let (size, return_address) = match A::LINK_REGISTER {
        Some(_) => (size, (size > 0).then_some(-size)),
        None => (size + word, Some(-word)),
    };
    let record =
        return_address.filter(|_| has_record).map(|at| (A::FRAME_POINTER, saved(at - word)));
    let registers =
        return_address.map(|at| (A::RETURN_ADDRESS, saved(at))).into_iter().chain(record);
    let cfa = Formula::FromRegister(A::STACK_POINTER, size);
    Row { cfa, registers: registers.collect(), signal: false }
}

/// The address after the instruction that points the frame pointer at the function's own record.
fn record_set_at<A: Architecture>(function: &GoFunction, code: &[u8]) -> Option<u64> {
    let Range { start, end } = function.range;
    let length = ((end - start) as usize).min(code.len()).min(MAX_PROLOGUE_BYTES);
    (0..length).find_map(|at| {
        let size = match code[at..length] {
            // `sub x29, sp, #8`
            [0xfd, 0x23, 0x00, 0xd1, ..] if A::LINK_REGISTER.is_some() => 4,
            _ if A::ELF_MACHINE != X86_64::ELF_MACHINE => return None,
            // `mov %rsp, %rbp`, and `lea N(%rsp), %rbp` in its three lengths
            [0x48, 0x89, 0xe5, ..] => 3,
            [0x48, 0x8d, 0x2c, 0x24, ..] => 4,
            [0x48, 0x8d, 0x6c, 0x24, ..] => 5,
            [0x48, 0x8d, 0xac, 0x24, ..] => 8,
            _ => return None,
        };
        start.checked_add(at as u64 + size)
    })
}

/// Whether `code` frees the frame and returns, so that the frame pointer is the caller's again.
fn is_leaving<A: Architecture>(code: &[u8], returned_to: bool) -> bool {
    !returned_to && A::LINK_REGISTER.is_none() && matches!(code, [0x48, 0x83, 0xc4, _, 0xc3, ..])
}

/// Whether the code at `address` has put its goroutine aside, to run others.
pub(super) fn is_scheduler(table: &GoTable, address: u64) -> bool {
    let name = table.function_at(address).map(|function| function.name());
    matches!(name, Some(b"runtime.goschedImpl" | b"runtime.preemptPark"))
}

/// A return address in the function that a chain of frame pointers skips, because the function at
/// `frameless` has no record. The chain goes on at `resumed`, and `callee` is what `frameless` runs.
///
/// That function is the one which the call before `resumed` names, or the one in which the closure
/// `callee` was written. Either must hold a call of `frameless`.
pub(super) fn skipped_caller<A: Architecture>(
    binary: &Binary,
    frameless: u64,
    resumed: u64,
    callee: Option<u64>,
) -> Option<u64> {
    let table = binary.go()?;
    let code = |address| binary.bytes_at(ElfAddress(address));
    let target = Preceding::DirectCall(table.function_at(frameless)?.range.start);
    let call_in = |function: GoFunction| {
        let Range { start, end } = function.range;
        let ends = (start + 1..=end).take(code(start)?.len());
        let mut calls = ends.filter(|after| A::preceding(&code, *after) == Some(target));
        let first = calls.next()?;
        // Among several calls none is picked: the frame then has the function's first line.
        Some(if calls.next().is_none() { first } else { start + 1 })
    };
    if let Some(Preceding::DirectCall(called)) = A::preceding(&code, resumed)
        && let Some(found) = table.function_at(called).and_then(call_in)
    {
        return Some(found);
    }
    let closure = table.function_at(callee?)?.name();
    let parent = &closure[..memchr::memmem::rfind(closure, b".func")?];
    table.functions().filter(|function| function.name() == parent).find_map(call_in)
}
