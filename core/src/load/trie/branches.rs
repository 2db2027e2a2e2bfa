//! The first node of each run, by its parent and its label.
//!
//! A new stack looks up a few of these one after another, in a table that outgrows every cache. With
//! key and value in one slot, each costs one wait for memory; a general table's costs two.

use std::hash::BuildHasher;

use hashbrown::DefaultHashBuilder;

const FIRST_SLOTS: usize = 16;

#[derive(Clone, Debug, Default)]
pub(super) struct Branches {
    /// A parent, a label and a node, which is 0 in a free slot. A quarter or more are free.
    slots: Vec<[u32; 3]>,
    count: usize,
    hasher: DefaultHashBuilder,
}

impl Branches {
    /// The slot that has this key, or else the free one where it belongs. By the hash's upper bits,
    /// so that growing fills the new table from one end to the other.
    #[inline]
    fn slot_of(&self, parent: u32, label: u32) -> usize {
        let hash = self.hasher.hash_one(u64::from(parent) << 32 | u64::from(label));
        let mut index = (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15)
            >> (u64::BITS - self.slots.len().ilog2())) as usize;
        loop {
            match self.slots[index] {
                [.., 0] => return index,
                [known_parent, known_label, _]
                    if (known_parent, known_label) == (parent, label) =>
                {
                    return index;
                }
                _ => index = (index + 1) & (self.slots.len() - 1),
            }
        }
    }

    /// The node of this key, which becomes `new` if it has none.
    #[inline]
    pub fn get_or_insert(&mut self, parent: u32, label: u32, new: u32) -> u32 {
        if 4 * self.count >= 3 * self.slots.len() {
            self.grow();
        }
        let index = self.slot_of(parent, label);
        if self.slots[index][2] == 0 {
            self.slots[index] = [parent, label, new];
            self.count += 1;
        }
        self.slots[index][2]
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![[0; 3]; FIRST_SLOTS.max(2 * self.slots.len())];
        for slot in
            std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot[2] != 0)
        {
            let index = self.slot_of(slot[0], slot[1]);
            self.slots[index] = slot;
        }
    }
}
