//! Turns call chains of runtime addresses into the catalog's stacks.

use std::hash::BuildHasher;

use hashbrown::HashMap;

use super::chain::{Chain, SEED, marks_cut};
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
        SEED.hash_one((self.user.version(), self.kernel.version(), self.jit_epoch))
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

    fn cut_marked_by(&self, (mode, address): Frame) -> Option<Cut> {
        let is_marker = matches!(address, CodeAddress::Return(RuntimeAddress(it)) if marks_cut(it));
        let place = is_marker.then(|| self.place(mode, address))?;
        (place.module == ModuleId::TRUNCATED).then(|| Cut::from_offset(place.offset))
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
    /// By a chain's fingerprint and the version of its spaces. Most samples differ from an earlier
    /// one only in the sampled address.
    callers: HashMap<u64, Callers>,
    /// By address, and by its kind and the version of its spaces.
    locations: HashMap<(u64, u64), LocationId>,
    frames: Vec<Frame>,
    /// The last new chain from its root up, since the next one mostly starts alike.
    last: Vec<(Frame, Callers)>,
    last_context: (u64, Option<Cut>),
}

impl Stacks {
    #[inline]
    pub fn intern(&mut self, chain: &Chain, spaces: &Spaces, catalog: &mut Catalog) -> Interned {
        let version = spaces.version();
        let (below, cut) = match self.callers.get(&(chain.fingerprint ^ version)) {
            Some(known) => *known,
            None => self.intern_callers(chain, spaces, catalog),
        };
        let frame = (chain.mode, CodeAddress::Sampled(RuntimeAddress(chain.ip)));
        let top = self.locate(frame, version, spaces, catalog);
        Interned { stack: catalog.intern_stack(below, top), top, cut }
    }

    #[inline]
    fn locate(
        &mut self,
        (mode, address): Frame,
        version: u64,
        spaces: &Spaces,
        catalog: &mut Catalog,
    ) -> LocationId {
        let kind = (mode as u64) << 1 | u64::from(matches!(address, CodeAddress::Return(_)));
        let key = (address.within_instruction().0, version ^ kind);
        match self.locations.get(&key) {
            Some(known) => *known,
            None => {
                let location = catalog.intern_location(spaces.place(mode, address));
                remember(&mut self.locations, key, location)
            }
        }
    }

    #[inline(never)]
    fn intern_callers(&mut self, chain: &Chain, spaces: &Spaces, catalog: &mut Catalog) -> Callers {
        let (version, mut frames) = (spaces.version(), std::mem::take(&mut self.frames));
        frames.clear();
        chain.push_callers(&mut frames);
        if self.last_context != (version, chain.cut) {
            self.last_context = (version, chain.cut);
            self.last.clear();
        }
        let same = frames.iter().rev().zip(&self.last).take_while(|(new, old)| **new == old.0);
        let shared = same.count();
        self.last.truncate(shared);
        let mut below = self.last.last().map_or_else(|| root(chain.cut, catalog), |it| it.1);
        for &frame in frames.iter().rev().skip(shared) {
            below = match spaces.cut_marked_by(frame) {
                Some(cut) => root(Some(cut), catalog),
                None => {
                    let top = self.locate(frame, version, spaces, catalog);
                    (catalog.intern_stack(below.0, top), below.1)
                }
            };
            self.last.push((frame, below));
        }
        self.frames = frames;
        remember(&mut self.callers, chain.fingerprint ^ version, below)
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
