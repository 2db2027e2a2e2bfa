//! The mappings of one process, or of the kernel, at one moment.

use std::sync::Arc;

use rpds::RedBlackTreeMapSync;

use super::Module;
use crate::address::{FileOffset, RuntimeAddress};
use crate::binary::ModuleKey;

/// A range of addresses, and the code in it.
#[derive(Clone, Debug)]
pub struct Mapping {
    /// Its first address.
    pub start: RuntimeAddress,
    /// The address after its last.
    pub end: RuntimeAddress,
    /// What `start` corresponds to in the module.
    pub offset: FileOffset,
    /// The code.
    pub module: Arc<Module>,
}

impl Mapping {
    /// What `address` corresponds to in the module.
    #[inline]
    pub fn offset_of(&self, address: RuntimeAddress) -> FileOffset {
        FileOffset(address.0.wrapping_sub(self.start.0).wrapping_add(self.offset.0))
    }

    /// Whether it holds `address`.
    #[inline]
    pub fn contains(&self, address: RuntimeAddress) -> bool {
        self.start <= address && address < self.end
    }
}

/// Mappings that do not overlap. Clones share them, so a snapshot or a fork costs next to nothing.
#[derive(Clone, Debug, Default)]
pub struct AddressSpace {
    by_start: RedBlackTreeMapSync<RuntimeAddress, Mapping>,
    version: u64,
    jitdump: Option<Arc<Module>>,
}

impl AddressSpace {
    /// The mapping that holds `address`.
    #[inline]
    pub fn find(&self, address: RuntimeAddress) -> Option<&Mapping> {
        let (_, mapping) = self.by_start.range(..=address).next_back()?;
        mapping.contains(address).then_some(mapping)
    }

    /// The highest mapping that starts below `address`.
    pub(crate) fn last_below(&self, address: RuntimeAddress) -> Option<&Mapping> {
        self.by_start.range(..address).next_back().map(|(_, mapping)| mapping)
    }

    /// The mappings, lowest first.
    pub fn mappings(&self) -> impl ExactSizeIterator<Item = &Mapping> {
        self.by_start.values()
    }

    /// A number that two spaces of one [`Machine`](super::Machine) share only if they are equal.
    #[inline]
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The file in which the process describes the code that it generates.
    pub(crate) fn jitdump(&self) -> Option<&ModuleKey> {
        self.jitdump.as_ref().map(|module| &module.key)
    }

    /// The mappings that hold any of `start..end`, highest first.
    pub(super) fn overlapping(
        &self,
        start: RuntimeAddress,
        end: RuntimeAddress,
    ) -> impl Iterator<Item = &Mapping> {
        let below_end = self.by_start.range(..end).rev().map(|(_, mapping)| mapping);
        below_end.take_while(move |mapping| mapping.end > start)
    }

    /// Whether adding `new` would change nothing.
    pub(super) fn has(&self, new: &Mapping) -> bool {
        self.find(new.start).is_some_and(|old| {
            old.module.id == new.module.id
                && old.offset_of(new.start) == new.offset
                && old.end >= new.end
        })
    }

    /// Adds `new`, which replaces whatever it overlaps, as in mmap(2).
    pub(crate) fn insert(&mut self, new: Mapping, version: u64) {
        self.version = version;
        if new.module.key.is_jitdump() {
            self.jitdump = Some(new.module.clone());
        }
        while let Some((_, old)) = self.by_start.range(..new.end).next_back()
            && old.end > new.start
        {
            let old = old.clone();
            self.by_start.remove_mut(&old.start);
            if old.end > new.end {
                let offset = old.offset_of(new.end);
                self.add(Mapping { start: new.end, offset, ..old.clone() });
            }
            if old.start < new.start {
                self.add(Mapping { end: new.start, ..old });
            }
        }
        self.add(new);
    }

    fn add(&mut self, mapping: Mapping) {
        self.by_start.insert_mut(mapping.start, mapping);
    }
}
