//! What a thread that takes looks knows of the stacks that it is told of.

use std::ops::Range;
use std::path::PathBuf;

use hashbrown::HashMap;

use super::MOST_REMEMBERED;
use super::look::PAGE;
use crate::capture::existing::parse_mapping;
use crate::sys::now;

/// Fibers change stacks all the time, and finding one takes a reading of all mappings. So the next
/// search waits so many times as long as the last took.
const REST_AFTER_SEARCH: u64 = 20;
/// Work that seems to call for a longer rest has probably been preempted.
const LONGEST_REST: u64 = 50_000_000;

/// A sample that is not unwound yet.
pub(in crate::capture::pipeline) struct Expected {
    pub(super) time: u64,
    pub(super) copied: Range<u64>,
    /// Whether the copy ended for lack of room, and not at a page that was never touched.
    pub(super) is_full: bool,
}

impl Expected {
    /// Its copy has `length` bytes from `sp` on, and had `room` for so many.
    pub fn new(time: u64, sp: u64, length: usize, room: usize) -> Self {
        let copied = sp..sp.saturating_add(length as u64);
        Self { time, copied, is_full: length + PAGE as usize > room }
    }
}

/// Where a thread's stack is, and the program that it runs.
#[derive(Clone, Default)]
pub(super) struct Stack {
    pub mapping: Range<u64>,
    pub program: PathBuf,
}

impl Stack {
    pub fn around(tid: i32, address: u64) -> Option<Self> {
        let maps = std::fs::read(format!("/proc/{tid}/maps")).ok()?;
        let lines = maps.split(|byte| *byte == b'\n');
        let mut mappings = (lines.filter_map(|line| parse_mapping(tid, line)))
            .map(|mmap| mmap.start..mmap.start + mmap.length);
        Some(Self {
            mapping: mappings.find(|mapping| mapping.contains(&address))?,
            program: std::fs::read_link(format!("/proc/{tid}/exe")).unwrap_or_default(),
        })
    }
}

#[derive(Default)]
pub(in crate::capture::pipeline) struct Lookout {
    /// By thread, with the time at which it may be searched for again.
    stacks: HashMap<i32, (Stack, u64)>,
    pub(super) buffer: Vec<u8>,
}

impl Lookout {
    /// The stack of `tid` that holds `address`, unless it is too soon to search for it.
    pub(super) fn stack_of(&mut self, tid: i32, address: u64) -> Option<&Stack> {
        if self.stacks.len() > MOST_REMEMBERED {
            self.stacks.clear();
        }
        let (stack, next_search) = self.stacks.entry(tid).or_default();
        if !stack.mapping.contains(&address) {
            let began = Some(now()).filter(|time| time >= next_search)?;
            let unreadable = || Stack { mapping: 0..u64::MAX, ..Stack::default() };
            *stack = Stack::around(tid, address).unwrap_or_else(unreadable);
            *next_search = after_rest(began, REST_AFTER_SEARCH);
        }
        Some(stack)
    }
}

/// The end of a rest that is so many `times` as long as the work that `began` then.
pub(super) fn after_rest(began: u64, times: u64) -> u64 {
    let ended = now();
    ended + ((ended - began) * times).min(LONGEST_REST)
}
