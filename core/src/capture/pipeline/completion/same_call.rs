//! Recognising in an earlier look the very calls that a sample's copy holds. Their callers cannot
//! have changed since, however late the next look came.
//!
//! Return addresses alone may repeat. So the registers saved beside them must be equal too, and
//! one must hold a value that no look before those calls had there, such as a node being visited.

use std::sync::Arc;

use super::cut_sample::{CutSample, Slot};
use super::look::Look;
use crate::address::RuntimeAddress;

const FEWEST_FRAMES: usize = 3;
const MOST_FRAMES: usize = 48;
/// It takes so many looks without a value to call it new.
const FEWEST_EARLIER_LOOKS: usize = 4;
/// And so many in all, for other callers of the same frames to have shown in one.
const FEWEST_LOOKS: usize = 16;
/// Smaller values are flags and counts, which repeat.
const SMALLEST_TELLING: u64 = 1 << 20;
/// In words from the return address: where the first registers are saved.
const SAVED: [i64; 2] = if cfg!(target_arch = "aarch64") { [1, 2] } else { [-1, -2] };

/// Whether `looks[before]` saw the sample's own calls. `copied` is the chain that the copy gives,
/// and `callers` is what that look adds.
pub(super) fn is_shown(
    case: &CutSample,
    copied: &[u64],
    looks: &[Arc<Look>],
    before: usize,
    callers: &[Slot],
) -> bool {
    let mut returns = Vec::new();
    let mut saved = Vec::new();
    for slot in case.return_slots(copied).take(MOST_FRAMES) {
        let beside = SAVED.map(|words| slot.0.wrapping_add_signed(words * case.width as i64));
        let registers: Vec<_> = beside.into_iter().filter_map(|at| case.slot(at)).collect();
        if !case.shows(&looks[before], &[slot]) || !case.shows(&looks[before], &registers) {
            break;
        }
        returns.push(slot);
        saved.extend(registers);
    }
    // The innermost differ soonest.
    returns.reverse();
    let has_other_callers =
        |look: &Arc<Look>| case.shows(look, &returns) && !case.shows(look, callers);
    returns.len() >= FEWEST_FRAMES
        && looks.len() >= FEWEST_LOOKS
        && saved.iter().rev().any(|slot| is_new(case, *slot, &looks[..before]))
        && !looks.iter().any(has_other_callers)
}

fn is_new(case: &CutSample, slot @ (_, value): Slot, earlier: &[Arc<Look>]) -> bool {
    let has_it = |look: &Arc<Look>| case.shows(look, &[slot]);
    let is_data = value >= SMALLEST_TELLING
        && value.abs_diff(case.sp) > super::LONGEST_STACK
        && case.space.find(RuntimeAddress(value)).is_none();
    is_data && {
        let first = earlier.iter().position(has_it).unwrap_or(earlier.len());
        let covers = |look: &&Arc<Look>| look.word(slot.0, case.width).is_some();
        earlier[..first].iter().filter(covers).count() >= FEWEST_EARLIER_LOOKS
            && earlier[first..].iter().all(has_it)
    }
}
