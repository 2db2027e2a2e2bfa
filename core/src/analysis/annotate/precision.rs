//! How far an event's samples lie from their cause, judged by what they are and not by what was
//! asked for.

use serde::Serialize;

use crate::event::{EventType, Unit};
use crate::perfdata::Metadata;
use crate::profile::EventProfile;

/// `HW_BREAKPOINT_X`.
const BREAK_ON_EXECUTION: u32 = 4;
/// Even precise hardware leaves a few samples unflagged.
const EXACT_PERCENT: u128 = 95;

/// Whether samples lie on the instruction that caused them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// They do.
    Exact,
    /// They lie after it.
    Skids,
}

/// How far samples lie after the instruction that caused them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Skid {
    /// Not at all.
    None,
    /// Mostly one instruction.
    Instruction,
    /// Any number of instructions, so that only a block can be named.
    Block,
}

impl Skid {
    /// The coarser verdict.
    pub(super) fn precision(self) -> Precision {
        if self == Self::None { Precision::Exact } else { Precision::Skids }
    }
}

/// What is made of an event's samples.
pub(super) struct Verdict {
    pub skid: Skid,
    /// Whether any may be moved. Exact ones never are, and once summed they cannot be told apart.
    pub shifts: bool,
    pub explanation: String,
}

pub(super) fn judge(event: &EventProfile, metadata: &Metadata) -> Verdict {
    let attr = &event.attr;
    let flagged = event.exact_samples;
    let all = event.total.samples;
    let is_probe = ["uprobe", "kprobe"].iter().any(|pmu| event.name.starts_with(pmu));
    let is_x86 =
        (metadata.arch.as_deref()).is_none_or(|arch| arch == "x86_64" || arch.ends_with("86"));
    let exact = || (Skid::None, "each sample lies on the instruction that caused it".to_owned());
    let (skid, explanation) = match attr.kind {
        _ if event.description().is_stretch() => {
            (Skid::None, "each sample lies where its thread stopped".to_owned())
        }
        _ if event.description().unit() == Unit::Bytes => {
            (Skid::None, "each sample lies on a call of the allocator".to_owned())
        }
        _ if attr.is_clock() => {
            let ignored = if attr.precision() > 0 { "; `:p` does nothing for a timer" } else { "" };
            let cause = "a timer's sample lands on the instruction after the slow one";
            (Skid::Instruction, format!("{cause}{ignored}"))
        }
        EventType::SOFTWARE | EventType::TRACEPOINT => exact(),
        EventType::BREAKPOINT if attr.bp_type == BREAK_ON_EXECUTION || !is_x86 => exact(),
        EventType::BREAKPOINT => {
            (Skid::Instruction, "a watchpoint fires after the access that it saw".to_owned())
        }
        _ if is_probe => exact(),
        _ if flagged > 0 => {
            let enough = u128::from(flagged) * 100 >= u128::from(all) * EXACT_PERCENT;
            let rest = if flagged < all { "; the rest skid, and none is moved" } else { "" };
            let text = format!("the CPU flagged {flagged} of {all} samples as exact{rest}");
            (if enough { Skid::None } else { Skid::Block }, text)
        }
        // Only x86 refuses a precision that it lacks, so only there does the request prove anything.
        _ if attr.precision() > 0 && is_x86 => {
            let text = "no sample is flagged as exact: the CPU noted the instruction after the \
                        cause; `:pp` corrects that where the CPU can";
            (Skid::Instruction, text.to_owned())
        }
        _ => (Skid::Block, format!("{}; {}", effect(&event.name), remedy(event, metadata))),
    };
    Verdict { skid, shifts: skid != Skid::None && flagged == 0, explanation }
}

fn effect(name: &str) -> &'static str {
    let name = name.to_lowercase();
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    if has(&["branch", "br_"]) {
        "the counter interrupts many instructions late, so a branch's samples land in the code \
         that it led to"
    } else if has(&["cache", "llc", "tlb", "mem_"]) {
        "the counter interrupts many instructions late, so an access's samples land on later \
         instructions, even ones that touch no memory"
    } else if has(&["cycles"]) {
        "the counter interrupts many instructions late, most often after the next slow one"
    } else {
        "the counter interrupts many instructions late, and its samples gather after slow \
         instructions, whether or not those caused the event"
    }
}

fn remedy(event: &EventProfile, metadata: &Metadata) -> String {
    let cpu = metadata.cpu_description.as_deref().unwrap_or_default();
    let arch = metadata.arch.as_deref().unwrap_or_default();
    let advice = if arch.starts_with("arm") || arch == "aarch64" {
        "no modifier helps on Arm, whose counters ignore `:p`".to_owned()
    } else if cpu.contains("AMD") {
        "on this AMD CPU no modifier helps other counters than cycles; record `-e cycles:P`"
            .to_owned()
    } else if event.name.contains("cache") && cpu.contains("Intel") {
        "on this Intel CPU add `:P` to an event that counts retired loads, such as \
         mem_load_retired.l3_miss"
            .to_owned()
    } else {
        "add `:P` to the event for the best precision that the CPU has".to_owned()
    };
    let stacks = if advice.contains(":P`") { ", with `--call-graph fp` or `none`" } else { "" };
    format!("{advice}{stacks} (`selfprof doctor --skid` measures it)")
}
