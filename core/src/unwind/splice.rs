//! Goes on past the stack copy with the chain of frame pointers that the kernel followed.
//!
//! The kernel follows the register whether or not it is a frame pointer. So its chain is used only
//! from the very record at which our walk stopped, and only through functions that keep a record.

use super::frame::Stack;
use super::go::Switch;
use super::image::Call;
use super::rule::Rule;
use super::rules::Rules;
use crate::address::{CodeAddress, RuntimeAddress};
use crate::arch::Architecture;
use crate::event::{Words, context};
use crate::process::AddressSpace;

/// The addresses of the process in a chain of the kernel's, the sampled one first.
pub(super) fn user_addresses(chain: Words) -> impl Iterator<Item = u64> {
    let from_marker = chain.iter().skip_while(|entry| *entry != context::USER);
    from_marker.skip(1).take_while(|entry| *entry < context::FIRST_MARKER)
}

/// How many frame records the kernel passed on its way from the one at `first` to that at `wanted`,
/// if it came by there.
pub(super) fn records_before<A: Architecture>(
    chain: Words,
    stack: Stack<A>,
    first: u64,
    wanted: u64,
) -> Option<usize> {
    let mut callers = user_addresses(chain).skip(1);
    let mut record = first;
    let mut passed = 0;
    while record != wanted {
        if callers.next()? != stack.read_return_address(record.wrapping_add(A::WORD)).ok()? {
            return None;
        }
        (record, passed) = (stack.read(record).ok()?, passed + 1);
    }
    Some(passed)
}

/// Appends as many of `callers` as are sure, and says whether that makes the stack whole.
pub(super) fn append<A: Architecture>(
    callers: impl Iterator<Item = u64>,
    rules: &mut Rules<A>,
    space: &AddressSpace,
    chain: &mut Vec<u64>,
) -> bool {
    let mut callers = callers.peekable();
    while let Some(address) = callers.next() {
        let rule = rules.at(space, CodeAddress::Return(RuntimeAddress(address)));
        let goes_on = rule.has_frame_record::<A>();
        match rule {
            Rule::Invalid(_) | Rule::StackBottom | Rule::Switch(Switch::Callback) => return false,
            _ if rule.is_signal() => return false,
            Rule::Outermost => {
                chain.push(address);
                return true;
            }
            Rule::Compact(_) if goes_on => chain.push(address),
            _ => {
                chain.push(address);
                // Only the C library's own start-up code is beyond, mostly without frame pointers.
                if rules.call_before(space, address) == Call::OfMainOrThread {
                    return true;
                }
            }
        }
        if !goes_on {
            let callee = chain.iter().rev().nth(1).copied();
            let at = CodeAddress::Return(RuntimeAddress(address));
            match callers
                .peek()
                .and_then(|resumed| rules.skipped_caller(space, at, *resumed, callee))
            {
                Some(skipped) => chain.push(skipped),
                None => break,
            }
        }
    }
    false
}
