//! The letters after an event's name, and the words that choose branches.

use super::EventSpec;
use crate::event::{Attr, AttrFlags as F, ReadFormat, SampleType};

const LEVELS: [(char, F); 3] =
    [('u', F::EXCLUDE_USER), ('k', F::EXCLUDE_KERNEL), ('h', F::EXCLUDE_HV)];
const MACHINES: [(char, F); 2] = [('H', F::EXCLUDE_HOST), ('G', F::EXCLUDE_GUEST)];
const SWITCHES: [(char, F); 3] = [('I', F::EXCLUDE_IDLE), ('D', F::PINNED), ('e', F::EXCLUSIVE)];
const LETTERS: &str = "ukhHGIDepPS";

/// The words of `-j`, by their bit in `branch_sample_type`.
const BRANCH_WORDS: [&str; 19] = [
    "u",
    "k",
    "hv",
    "any",
    "any_call",
    "any_ret",
    "ind_call",
    "abort_tx",
    "in_tx",
    "no_tx",
    "cond",
    "stack",
    "ind_jmp",
    "call",
    "no_flags",
    "no_cycles",
    "save_type",
    "hw_index",
    "priv",
];
const BRANCH_KINDS: u64 = 0x7ff << 3;

pub(super) fn are_modifiers(text: &str) -> bool {
    text.chars().all(|letter| LETTERS.contains(letter))
}

pub(super) fn apply(event: &mut EventSpec, letters: &str) -> Result<(), String> {
    if !are_modifiers(letters) {
        return Err(format!("`{letters}` is not made of the modifiers {LETTERS}"));
    }
    // Naming some of a set excludes the others.
    for set in [&LEVELS[..], &MACHINES] {
        if set.iter().any(|(letter, _)| letters.contains(*letter)) {
            for (letter, exclusion) in set {
                event.attr.flags.set(*exclusion, !letters.contains(*letter));
            }
        }
    }
    event
        .attr
        .flags
        .extend(SWITCHES.iter().filter(|switch| letters.contains(switch.0)).map(|switch| switch.1));
    event.needs_kernel |= letters.contains('k');
    match letters.matches('p').count() {
        0 => {}
        precision @ 1..=3 => event.attr.set_precision(precision as u8),
        _ => return Err("the highest precision is `ppp`".into()),
    }
    if letters.contains('P') && event.is_hardware() {
        event.best_precision = true;
        event.attr.set_precision(3);
    }
    if letters.contains('S') {
        event.attr.sample_type |= SampleType::READ;
        event.attr.read_format |= ReadFormat::ID;
    }
    Ok(())
}

/// Parses the value of `-j`, such as `any_call,u`, into a `branch_sample_type`.
pub fn parse_branch_filter(text: &str) -> Result<u64, String> {
    let mut filter = 0;
    for word in text.split(',') {
        let bit = BRANCH_WORDS.iter().position(|known| known.eq_ignore_ascii_case(word));
        filter |= 1 << bit.ok_or_else(|| format!("the choices are {}", BRANCH_WORDS.join(", ")))?;
    }
    Ok(if filter & BRANCH_KINDS == 0 { filter | Attr::BRANCH_ANY } else { filter })
}
