//! Turns runtime addresses into places, and remembers the recent ones.

use hashbrown::HashMap;

use super::{Catalog, LocationId, Place};
use crate::address::{CodeAddress, FileOffset, RuntimeAddress};
use crate::binary::ModuleKind;
use crate::event::CpuMode;
use crate::process::{AddressSpace, ModuleId};

/// As many slots as fit a core's own cache.
const SLOT_BITS: u32 = 14;
const MAX_CONTEXTS: usize = 1 << 16;

/// What gives a sample's addresses their meaning.
#[derive(Clone, Copy)]
pub struct Spaces<'a> {
    pub user: &'a AddressSpace,
    pub kernel: &'a AddressSpace,
    pub jit_epoch: u64,
}

impl Spaces<'_> {
    #[inline(never)]
    pub fn place(&self, mode: CpuMode, address: CodeAddress) -> Place {
        let within = address.within_instruction();
        let mapping = match mode {
            CpuMode::Kernel => self.kernel.find(within),
            CpuMode::User => self.user.find(within),
            CpuMode::Unknown => self.user.find(within).or_else(|| self.kernel.find(within)),
            _ => None,
        };
        let is_jit = mapping
            .is_some_and(|mapping| matches!(mapping.module.key.kind, ModuleKind::Anonymous { .. }));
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

/// Numbers the distinct [`Spaces`], from 1.
#[derive(Default)]
pub struct Contexts {
    numbers: HashMap<[u64; 3], u32>,
    last: Option<([u64; 3], u32)>,
}

impl Contexts {
    #[inline]
    pub fn number(&mut self, spaces: &Spaces) -> u32 {
        let versions = [spaces.user.version(), spaces.kernel.version(), spaces.jit_epoch];
        match self.last {
            Some((last, number)) if last == versions => number,
            _ => {
                let next = self.numbers.len() as u32 + 1;
                let number = *self.numbers.entry(versions).or_insert(next);
                self.last = Some((versions, number));
                number
            }
        }
    }

    /// Whether it is time to start afresh, with all that was remembered by these numbers.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.numbers.len() >= MAX_CONTEXTS
    }
}

/// The numbers of recent addresses. A new one takes the slot of another.
pub struct RecentAddresses {
    /// An address, what gives it its meaning, and its number.
    slots: Box<[(u64, u32, u32); 1 << SLOT_BITS]>,
}

impl Default for RecentAddresses {
    fn default() -> Self {
        let slots = vec![(0, 0, 0); 1 << SLOT_BITS].try_into();
        Self { slots: slots.expect("the length is the array's") }
    }
}

impl RecentAddresses {
    #[inline(always)]
    pub fn get(
        &mut self,
        context: u32,
        mode: CpuMode,
        address: CodeAddress,
        look_up: impl FnOnce() -> u32,
    ) -> u32 {
        let (CodeAddress::Sampled(RuntimeAddress(plain))
        | CodeAddress::Return(RuntimeAddress(plain))) = address;
        let is_call = matches!(address, CodeAddress::Return(_));
        let meaning = context << 8 | (mode as u32) << 1 | u32::from(is_call);
        let mixed = (plain ^ u64::from(meaning)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = &mut self.slots[(mixed >> (u64::BITS - SLOT_BITS)) as usize];
        if (slot.0, slot.1) != (plain, meaning) {
            *slot = (plain, meaning, out_of_line(look_up));
        }
        slot.2
    }
}

/// Keeps the loop over a chain's frames small.
#[cold]
#[inline(never)]
fn out_of_line(look_up: impl FnOnce() -> u32) -> u32 {
    look_up()
}
