//! What is known of code that a program made while it ran: from its jitdump, and from the memory of
//! the process while that is being recorded.

mod dump;
mod step;

use std::sync::Arc;

use dump::{Dump, Dumped};
use gimli::UnwindContext;
use hashbrown::{HashMap, HashSet};

use super::rule::Row;
use super::tables::Function;
use crate::address::CodeAddress;
use crate::arch::{Architecture, Exit, Preceding};
use crate::binary::Binaries;
use crate::event::Origin;
use crate::process::AddressSpace;
use crate::sys::copy_memory;

/// How much code around an address is read, to find a way to its function's return.
const BYTES_BEFORE: u64 = 2 << 10;
const BYTES_AFTER: u64 = 6 << 10;
/// Runtimes reuse memory, so after this long the code at an address is compared again.
const TRUSTED_NS: u64 = 200_000_000;
const COMPARED_BYTES: usize = 32;

const MAX_ADDRESSES: usize = 50_000;
/// What has not been asked for so long is forgotten, since its process has probably ended.
const UNUSED_NS: u64 = 60_000_000_000;
const MAX_PROCESSES: usize = 64;

/// What is known about the frames at one address.
#[derive(Clone, Default)]
pub(super) struct Facts {
    row: Option<Arc<Row>>,
    /// Whether the runtime stated the row; otherwise the instructions show it.
    is_stated: bool,
    /// Whether the code was seen, and no call ends there.
    follows_no_call: bool,
}

struct Known {
    facts: Facts,
    /// The function of the jitdump that was there.
    dumped: Option<usize>,
    /// The code that was there, and when.
    code: Option<[u8; COMPARED_BYTES]>,
    seen_at: u64,
}

pub(super) struct Generated {
    binaries: Arc<Binaries>,
    /// By process: the version of its mappings that was searched, and the jitdump among them.
    dumps: HashMap<i32, (u64, Option<Dump>)>,
    known: HashMap<(i32, CodeAddress), Known>,
    /// The processes whose generated code was seen to use the frame pointer for other things.
    without_frame_pointers: HashSet<i32>,
    swept_at: u64,
    context: UnwindContext<usize>,
}

impl Generated {
    pub fn new(binaries: Arc<Binaries>) -> Self {
        let (dumps, known, without_frame_pointers) = Default::default();
        Self {
            binaries,
            dumps,
            known,
            without_frame_pointers,
            swept_at: 0,
            context: UnwindContext::new(),
        }
    }

    fn facts<A: Architecture>(
        &mut self,
        origin: &Origin,
        space: &AddressSpace,
        at: CodeAddress,
    ) -> Facts {
        let &Origin { pid, time, .. } = origin;
        let (CodeAddress::Sampled(next) | CodeAddress::Return(next)) = at;
        if self.dumps.len() >= MAX_PROCESSES && !self.dumps.contains_key(&pid) {
            self.dumps.clear();
        }
        let (searched, dump) = self.dumps.entry(pid).or_default();
        if dump.is_none() && std::mem::replace(searched, space.version()) != space.version() {
            *dump =
                space.jitdump().and_then(|key| self.binaries.open_jitdump(key, pid)).map(Dump::new);
        }
        let dumped =
            dump.as_mut().and_then(|dump| dump.function_at(at.within_instruction().0, time));
        let id = dumped.as_ref().map(|function| function.id);
        let live = |address, length| {
            self.binaries.are_live().then(|| copy_memory(pid, address, length)).flatten()
        };
        let compared = || live(next.0, COMPARED_BYTES)?.try_into().ok();
        if let Some(known) = self.known.get_mut(&(pid, at)).filter(|known| known.dumped == id) {
            if time.abs_diff(known.seen_at) < TRUSTED_NS {
                return known.facts.clone();
            }
            // What was learnt while the process lived is the best there is once it has ended.
            if compared().is_none_or(|code| Some(code) == known.code) {
                known.seen_at = time;
                return known.facts.clone();
            }
        }
        let memory = space.find(at.within_instruction()).and_then(|mapping| {
            let start = next.0.saturating_sub(BYTES_BEFORE).max(mapping.start.0);
            let end = next.0.saturating_add(BYTES_AFTER).min(mapping.end.0);
            Some((start, live(start, end.checked_sub(start)? as usize)?))
        });
        let memory = memory.as_ref().map(|(start, bytes)| (*start, &bytes[..]));
        let facts = work_out::<A>(at, dumped, memory, &mut self.context);
        let code =
            memory.and_then(|(start, bytes)| bytes.get((next.0 - start) as usize..)?.first_chunk());
        if time.saturating_sub(self.swept_at) > UNUSED_NS {
            self.known.retain(|_, known| known.seen_at >= self.swept_at);
            self.swept_at = time;
        }
        if self.known.len() >= MAX_ADDRESSES {
            self.known.clear();
        }
        let known = Known { facts: facts.clone(), dumped: id, code: code.copied(), seen_at: time };
        self.known.insert((pid, at), known);
        facts
    }
}

/// `memory` is an address near `at`, and what the live process has there.
fn work_out<A: Architecture>(
    at: CodeAddress,
    dumped: Option<Dumped>,
    memory: Option<(u64, &[u8])>,
    context: &mut UnwindContext<usize>,
) -> Facts {
    let (CodeAddress::Sampled(next) | CodeAddress::Return(next)) = at;
    let within = at.within_instruction().0;
    let stated = dumped.as_ref().and_then(|function| {
        let find = |tables| Function::<A>::of_generated(tables, &function.range, within);
        let (entry, address) = function.tables.into_iter().find_map(find)?;
        entry.row(address, context)
    });
    // The dump has the code of the sample's moment, and memory that of a little later.
    let dumped = dumped.map(|function| (function.range.start, function.code));
    let Some((start, bytes)) = dumped.filter(|(_, code)| !code.is_empty()).or(memory) else {
        return Facts {
            is_stated: stated.is_some(),
            row: stated.map(Arc::new),
            ..Facts::default()
        };
    };
    let code = |address: u64| bytes.get(usize::try_from(address.checked_sub(start)?).ok()?..);
    let returned_to = matches!(at, CodeAddress::Return(_));
    let inferred = || match A::find_exit(&code, next.0, returned_to)? {
        Exit::Return(exit) => Some(Row::of_return::<A>(exit)),
        _ => None,
    };
    // A direct call is only recognised if its target is there.
    let anywhere = |address| {
        code(address).or_else(|| (address > next.0 || address < start).then_some(&[][..]))
    };
    Facts {
        is_stated: stated.is_some(),
        row: stated.or_else(inferred).map(Arc::new),
        follows_no_call: A::preceding(&anywhere, next.0) == Some(Preceding::Other),
    }
}
