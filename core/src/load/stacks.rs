//! Turns call chains of runtime addresses into the catalog's stacks.

use std::hash::{BuildHasher, Hasher};

use foldhash::quality::RandomState;
use hashbrown::HashMap;

use super::{Catalog, LocationId, Place, StackId};
use crate::address::{CodeAddress, FileOffset, RuntimeAddress};
use crate::binary::ModuleKind;
use crate::event::{CpuMode, Words, context};
use crate::process::{AddressSpace, ModuleId};
use crate::unwind::Cut;

/// The memo is only a short cut; when it is this large, it starts afresh.
const MAX_REMEMBERED: usize = 200_000;

/// What gives a sample's addresses their meaning.
#[derive(Clone, Copy)]
pub struct Spaces<'a> {
    pub user: &'a AddressSpace,
    pub kernel: &'a AddressSpace,
    pub jit_epoch: u64,
}

impl Spaces<'_> {
    fn version(&self) -> [u64; 3] {
        [self.user.version(), self.kernel.version(), self.jit_epoch]
    }

    fn place(&self, mode: CpuMode, address: CodeAddress) -> Place {
        let within = address.within_instruction();
        let mapping = match mode {
            CpuMode::Kernel => self.kernel.find(within),
            CpuMode::User => self.user.find(within),
            CpuMode::Unknown => self.user.find(within).or_else(|| self.kernel.find(within)),
            _ => None,
        };
        let is_jit =
            mapping.is_some_and(|it| matches!(it.module.key.kind, ModuleKind::Anonymous { .. }));
        Place {
            module: mapping.map_or(ModuleId::UNKNOWN, |mapping| mapping.module.id),
            offset: mapping.map_or(FileOffset(within.0), |mapping| mapping.offset_of(within)),
            is_call: matches!(address, CodeAddress::Return(_)),
            epoch: if is_jit { self.jit_epoch } else { 0 },
        }
    }

    /// The location of an address whose mode is not recorded, such as a branch's.
    pub fn locate(&self, address: u64, catalog: &mut Catalog) -> LocationId {
        catalog.intern_location(
            self.place(CpuMode::Unknown, CodeAddress::Sampled(RuntimeAddress(address))),
        )
    }
}

/// A sampled address, and the call chain that goes with it.
#[derive(Clone, Copy)]
pub struct Chain<'a> {
    pub mode: CpuMode,
    pub ip: u64,
    pub entries: Words<'a>,
    pub cut: Option<Cut>,
}

#[derive(Clone, Copy)]
pub struct Interned {
    pub stack: StackId,
    pub top: LocationId,
    pub cut: Option<Cut>,
}

#[derive(Default)]
pub struct Stacks {
    /// Chains by their sampled address and a randomly seeded 64-bit hash, which spares storing them.
    memo: HashMap<[u64; 2], Interned>,
    seed: RandomState,
    frames: Vec<(CpuMode, CodeAddress)>,
    /// The last chain from its root up, since the next one mostly has the same callers.
    last: Vec<((CpuMode, CodeAddress), Interned)>,
    last_version: [u64; 3],
    last_cut: Option<Cut>,
}

impl Stacks {
    #[inline]
    pub fn intern(&mut self, chain: Chain, spaces: Spaces, catalog: &mut Catalog) -> Interned {
        let mut hasher = self.seed.build_hasher();
        hasher.write(chain.entries.as_bytes());
        let facts = [chain.mode as u64, chain.cut.map_or(0, Cut::address)];
        spaces.version().into_iter().chain(facts).for_each(|word| hasher.write_u64(word));
        let key = [chain.ip, hasher.finish()];
        if let Some(known) = self.memo.get(&key) {
            return *known;
        }
        if self.memo.len() == MAX_REMEMBERED {
            self.memo.clear();
        }
        let interned = self.intern_frames(chain, spaces, catalog);
        self.memo.insert(key, interned);
        interned
    }

    #[inline(never)]
    fn intern_frames(&mut self, chain: Chain, spaces: Spaces, catalog: &mut Catalog) -> Interned {
        split_frames(chain, &mut self.frames);
        if (self.last_version, self.last_cut) != (spaces.version(), chain.cut) {
            (self.last_version, self.last_cut) = (spaces.version(), chain.cut);
            self.last.clear();
        }
        let same = self.frames.iter().rev().zip(&self.last).take_while(|(new, old)| **new == old.0);
        let shared = same.count();
        self.last.truncate(shared);
        let mut below = match self.last.last() {
            Some((_, below)) => *below,
            None => root(chain.cut, catalog),
        };
        for &(mode, address) in self.frames.iter().rev().skip(shared) {
            let place = spaces.place(mode, address);
            below = if place.module == ModuleId::TRUNCATED && place.is_call {
                root(Some(Cut::from_offset(place.offset)), catalog)
            } else {
                let top = catalog.intern_location(place);
                Interned { stack: catalog.intern_stack(below.stack, top), top, cut: below.cut }
            };
            self.last.push(((mode, address), below));
        }
        below
    }
}

/// What lies below a stack's outermost frame: nothing, or the one frame that marks a cut.
fn root(cut: Option<Cut>, catalog: &mut Catalog) -> Interned {
    if cut.is_none() {
        return Interned { stack: StackId::EMPTY, top: LocationId(0), cut };
    }
    let place =
        Place { module: ModuleId::TRUNCATED, offset: FileOffset(0), is_call: false, epoch: 0 };
    let top = catalog.intern_location(place);
    Interned { stack: catalog.intern_stack(StackId::EMPTY, top), top, cut }
}

/// The frames of a chain, innermost first. The first is always the sampled address.
fn split_frames(chain: Chain, frames: &mut Vec<(CpuMode, CodeAddress)>) {
    frames.clear();
    frames.push((chain.mode, CodeAddress::Sampled(RuntimeAddress(chain.ip))));
    let (mut mode, mut starts_context, mut is_first) = (chain.mode, true, true);
    for entry in chain.entries.iter() {
        if entry >= context::FIRST_MARKER {
            starts_context = true;
            mode = match entry {
                context::KERNEL => CpuMode::Kernel,
                context::USER => CpuMode::User,
                // What follows is a cookie, whose frames never came.
                context::USER_DEFERRED => return,
                _ => CpuMode::Hypervisor,
            };
            continue;
        }
        let address = RuntimeAddress(entry);
        let is_marker = entry.wrapping_sub(Cut::MAPPING_START) < Cut::MAPPING_LENGTH;
        // A chain repeats the sampled address, or with precise events one that skidded from it.
        let repeats_ip = is_first && (entry == chain.ip || mode == chain.mode) && !is_marker;
        if !repeats_ip && entry != 0 {
            let interrupted = starts_context && !is_marker;
            frames.push((
                mode,
                if interrupted {
                    CodeAddress::Sampled(address)
                } else {
                    CodeAddress::Return(address)
                },
            ));
        }
        (starts_context, is_first) = (false, false);
    }
}
