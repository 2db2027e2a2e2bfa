//! Completes a chain of frame pointers on Arm. A function that has not saved its return address
//! has no frame record, so the chain passes over its caller.

use super::Cut;
use super::rule::{Formula, Recovery, Rule};
use super::rules::Rules;
use super::walk::{returned_to, sampled};
use crate::arch::{Aarch64, Architecture};
use crate::event::{Words, context};
use crate::process::AddressSpace;

/// The default of `kernel.perf_event_max_stack`.
const DEPTH_LIMIT: usize = 127;

/// Appends the kernel's `recorded` chain, with the address in the link register where it belongs.
pub(super) fn add_caller(
    recorded: Words,
    link: u64,
    rules: &mut Rules<Aarch64>,
    space: &AddressSpace,
    chain: &mut Vec<u64>,
) -> Option<Cut> {
    let start = chain.len();
    chain.extend(recorded.iter());
    let marker = recorded.iter().position(|entry| entry == context::USER);
    if let Some(marker) = marker
        && let Some(ip) = recorded.get(marker + 1)
        && is_in_link_register(rules.at(space, sampled(ip)))
        && !matches!(rules.at(space, returned_to(link)), Rule::Invalid(_))
    {
        chain.insert(start + marker + 2, link);
    }
    let depth = recorded.iter().filter(|entry| *entry < context::FIRST_MARKER).count();
    (depth == DEPTH_LIMIT).then_some(Cut::DepthLimit)
}

fn is_in_link_register(rule: &Rule) -> bool {
    let (Rule::General(row) | Rule::Inferred { row, .. }) = rule else { return false };
    row.recovery(Aarch64::RETURN_ADDRESS).is_none_or(|recovery| {
        matches!(recovery, Recovery::Is(Formula::FromRegister(register, 0))
            if Some(*register) == Aarch64::LINK_REGISTER)
    })
}
