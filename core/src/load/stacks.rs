//! Turns call chains of runtime addresses into the catalog's stacks.

use hashbrown::HashMap;

use super::chain::Chain;
use super::{Catalog, LocationId, Place, StackId};
use crate::address::{CodeAddress, FileOffset, RuntimeAddress};
use crate::binary::ModuleKind;
use crate::event::CpuMode;
use crate::process::{AddressSpace, ModuleId};
use crate::unwind::Cut;

/// A memo is only a short cut; when it is this large, it starts afresh.
const MAX_REMEMBERED: usize = 200_000;

/// What gives a sample's addresses their meaning.
#[derive(Clone, Copy)]
pub struct Spaces<'a> {
    pub user: &'a AddressSpace,
    pub kernel: &'a AddressSpace,
    pub jit_epoch: u64,
}

impl Spaces<'_> {
    #[inline]
    fn version(&self) -> u64 {
        let epoch = self.jit_epoch.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.user.version() ^ self.kernel.version().rotate_left(32) ^ epoch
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

#[derive(Clone, Copy)]
pub struct Interned {
    pub stack: StackId,
    pub top: LocationId,
    pub cut: Option<Cut>,
}

type Frame = (CpuMode, CodeAddress);
/// The stack below a frame, and why it is cut.
type Callers = (StackId, Option<Cut>);

#[derive(Default)]
pub struct Stacks {
    /// By a chain's fingerprint mixed with the version of its spaces, and by its sampled address.
    chains: HashMap<(u64, u64), Interned>,
    /// By the former alone: most new chains differ from an earlier one only in that address.
    callers: HashMap<u64, Callers>,
    frames: Vec<Frame>,
    /// The last new chain from its root up, since the next one mostly starts alike.
    last: Vec<(Frame, Callers)>,
    last_context: (u64, Option<Cut>),
}

impl Stacks {
    #[inline]
    pub fn intern(&mut self, chain: &Chain, spaces: &Spaces, catalog: &mut Catalog) -> Interned {
        let key = (chain.fingerprint ^ spaces.version(), chain.ip);
        match self.chains.get(&key) {
            Some(known) => *known,
            None => self.intern_new(key, chain, spaces, catalog),
        }
    }

    #[inline(never)]
    fn intern_new(
        &mut self,
        key: (u64, u64),
        chain: &Chain,
        spaces: &Spaces,
        catalog: &mut Catalog,
    ) -> Interned {
        let (below, cut) = self.callers.get(&key.0).copied().unwrap_or_else(|| {
            let callers = self.intern_callers(chain, spaces, catalog);
            remember(&mut self.callers, key.0, callers)
        });
        let sampled = CodeAddress::Sampled(RuntimeAddress(chain.ip));
        let top = catalog.intern_location(spaces.place(chain.mode, sampled));
        let stack = catalog.intern_stack(below, top);
        remember(&mut self.chains, key, Interned { stack, top, cut })
    }

    fn intern_callers(&mut self, chain: &Chain, spaces: &Spaces, catalog: &mut Catalog) -> Callers {
        self.frames.clear();
        chain.push_callers(&mut self.frames);
        if self.last_context != (spaces.version(), chain.cut) {
            self.last_context = (spaces.version(), chain.cut);
            self.last.clear();
        }
        let same = self.frames.iter().rev().zip(&self.last).take_while(|(new, old)| **new == old.0);
        let shared = same.count();
        self.last.truncate(shared);
        let mut below = self.last.last().map_or_else(|| root(chain.cut, catalog), |it| it.1);
        for &(mode, address) in self.frames.iter().rev().skip(shared) {
            let place = spaces.place(mode, address);
            below = if place.module == ModuleId::TRUNCATED && place.is_call {
                root(Some(Cut::from_offset(place.offset)), catalog)
            } else {
                let top = catalog.intern_location(place);
                (catalog.intern_stack(below.0, top), below.1)
            };
            self.last.push(((mode, address), below));
        }
        below
    }
}

fn remember<K: Eq + std::hash::Hash, V: Copy>(memo: &mut HashMap<K, V>, key: K, value: V) -> V {
    if memo.len() == MAX_REMEMBERED {
        memo.clear();
    }
    memo.insert(key, value);
    value
}

/// What lies below a stack's outermost frame: nothing, or the one frame that marks a cut.
fn root(cut: Option<Cut>, catalog: &mut Catalog) -> Callers {
    if cut.is_none() {
        return (StackId::EMPTY, None);
    }
    let place =
        Place { module: ModuleId::TRUNCATED, offset: FileOffset(0), is_call: false, epoch: 0 };
    let top = catalog.intern_location(place);
    (catalog.intern_stack(StackId::EMPTY, top), cut)
}
