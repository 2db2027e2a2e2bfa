//! Turns call chains of runtime addresses into the catalog's stacks.

use std::hash::BuildHasher;
use std::ops::{ControlFlow, Range};

use hashbrown::{DefaultHashBuilder, HashSet, HashTable};

use super::chain::Chain;
use super::places::{Contexts, RecentAddresses, Spaces};
use super::{Catalog, LocationId, Place, StackId};
use crate::address::{CodeAddress, FileOffset, RuntimeAddress};
use crate::process::ModuleId;
use crate::unwind::Cut;

/// The memo of chains is only a short cut; when it holds this much, it starts afresh.
const MAX_REMEMBERED_BYTES: usize = 1 << 20;
const MAX_REMEMBERED_CHAINS: usize = 1 << 14;
/// If few chains came again by then, so many go past it before it is tried again.
const CHAINS_PAST_MEMO: u32 = 1 << 16;

/// So many chains are followed before every second one is, and as many again before every fourth.
const CHAINS_A_STRIDE: u32 = 1024;

/// How much of each sample's call chain goes into its stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Whole,
    /// See [`Callers::Estimated`](super::Callers::Estimated).
    SometimesWhole,
    /// The sampled address; the callers are put in [`Stacks::caller_places`].
    TopNotingCallers,
    Top,
}

#[derive(Clone, Copy)]
pub struct Interned {
    pub stack: StackId,
    pub top: LocationId,
    pub cut: Option<Cut>,
}

/// The stack below a frame, and why it is cut.
type Callers = (StackId, Option<Cut>);

struct Remembered {
    hash: u64,
    context: u32,
    header: [u64; 2],
    bytes: Range<u32>,
    callers: Callers,
}

#[derive(Default)]
pub struct Stacks {
    pub caller_places: HashSet<Place>,
    contexts: Contexts,
    locations: RecentAddresses,
    noted: RecentAddresses,
    /// Recent chains. They are compared in full, so a collision of hashes changes no result.
    chains: HashTable<Remembered>,
    chain_bytes: Vec<u8>,
    hasher: DefaultHashBuilder,
    chains_found: usize,
    chains_to_pass: u32,
    /// The locations of the chain in hand, innermost first.
    pub path: Vec<LocationId>,
    /// The last new stack from its root up, since the next one mostly starts alike.
    last: Vec<(LocationId, StackId)>,
    /// By sampled location, for [`Depth::SometimesWhole`]: its last whole stack.
    examples: Vec<Option<StackId>>,
    chains_followed: u32,
    chains_to_skip: u32,
}

impl Stacks {
    #[inline]
    pub fn intern(
        &mut self,
        chain: &Chain,
        depth: Depth,
        spaces: &Spaces,
        catalog: &mut Catalog,
    ) -> Interned {
        let context = self.context(spaces);
        let (below, cut) = match depth {
            Depth::SometimesWhole => return self.intern_sometimes(chain, context, spaces, catalog),
            Depth::Top => root(chain.marked_cut(), catalog),
            _ => self.callers(chain, depth, context, spaces, catalog),
        };
        let top = self.locate_top(chain, context, spaces, catalog);
        Interned { stack: catalog.intern_stack(below, top), top, cut }
    }

    #[inline]
    fn intern_sometimes(
        &mut self,
        chain: &Chain,
        context: u32,
        spaces: &Spaces,
        catalog: &mut Catalog,
    ) -> Interned {
        let (top, cut) = (self.locate_top(chain, context, spaces, catalog), chain.marked_cut());
        if let Some(fewer) = self.chains_to_skip.checked_sub(1) {
            self.chains_to_skip = fewer;
            let example = self.examples.get(top.0 as usize).copied().flatten();
            let stack = example.unwrap_or_else(|| catalog.intern_stack(StackId::EMPTY, top));
            return Interned { stack, top, cut };
        }
        self.chains_followed += 1;
        self.chains_to_skip = 2_u32.saturating_pow(self.chains_followed / CHAINS_A_STRIDE) - 1;
        let (below, _) = self.callers(chain, Depth::Whole, context, spaces, catalog);
        let stack = catalog.intern_stack(below, top);
        self.examples.resize(catalog.locations.len(), None);
        self.examples[top.0 as usize] = Some(stack);
        Interned { stack, top, cut }
    }

    /// Fills [`Stacks::path`], and returns the sampled location and why the chain is cut.
    pub fn locate(
        &mut self,
        chain: &Chain,
        spaces: &Spaces,
        catalog: &mut Catalog,
    ) -> (LocationId, Option<Cut>) {
        let context = self.context(spaces);
        let top = self.locate_top(chain, context, spaces, catalog);
        self.path.clear();
        self.path.push(top);
        (top, self.locate_callers(chain, context, spaces, catalog))
    }

    /// The stack of [`Stacks::path`].
    pub fn intern_path(&mut self, catalog: &mut Catalog) -> StackId {
        let pairs = self.path.iter().rev().zip(&self.last);
        let shared = pairs.take_while(|(new, old)| **new == old.0).count();
        self.last.truncate(shared);
        let mut stack = self.last.last().map_or(StackId::EMPTY, |(_, stack)| *stack);
        self.last.extend(self.path.iter().rev().skip(shared).map(|&location| {
            stack = catalog.intern_stack(stack, location);
            (location, stack)
        }));
        stack
    }

    /// Empties the catalog of its stacks.
    pub fn forget(&mut self, catalog: &mut Catalog) {
        catalog.stacks = Default::default();
        self.last.clear();
        self.forget_chains();
    }

    fn forget_chains(&mut self) {
        self.chains_found = 0;
        self.chains.clear();
        self.chain_bytes.clear();
    }

    #[inline]
    fn context(&mut self, spaces: &Spaces) -> u32 {
        if self.contexts.is_full() {
            (self.contexts, self.locations, self.noted) = Default::default();
            self.forget_chains();
        }
        self.contexts.number(spaces)
    }

    #[inline]
    fn locate_top(
        &mut self,
        chain: &Chain,
        context: u32,
        spaces: &Spaces,
        catalog: &mut Catalog,
    ) -> LocationId {
        let address = CodeAddress::Sampled(RuntimeAddress(chain.ip));
        let look_up = || catalog.intern_location(spaces.place(chain.mode, address)).0;
        LocationId(self.locations.get(context, chain.mode, address, look_up))
    }

    #[inline]
    fn callers(
        &mut self,
        chain: &Chain,
        depth: Depth,
        context: u32,
        spaces: &Spaces,
        catalog: &mut Catalog,
    ) -> Callers {
        if self.chains_to_pass > 0 {
            self.chains_to_pass -= 1;
            return self.new_callers(chain, depth, context, spaces, catalog);
        }
        let (header, bytes) = chain.identity();
        let hash = self.hasher.hash_one((context, header[0], header[1], bytes));
        let is_same = |known: &Remembered| {
            (known.hash, known.context, known.header) == (hash, context, header)
                && self.chain_bytes[known.bytes.start as usize..known.bytes.end as usize] == *bytes
        };
        if let Some(known) = self.chains.find(hash, is_same) {
            self.chains_found += 1;
            return known.callers;
        }
        let callers = self.new_callers(chain, depth, context, spaces, catalog);
        if self.chain_bytes.len() >= MAX_REMEMBERED_BYTES
            || self.chains.len() >= MAX_REMEMBERED_CHAINS
        {
            self.chains_to_pass =
                if 2 * self.chains_found < self.chains.len() { CHAINS_PAST_MEMO } else { 0 };
            self.forget_chains();
        }
        let start = self.chain_bytes.len() as u32;
        self.chain_bytes.extend_from_slice(bytes);
        let bytes = start..self.chain_bytes.len() as u32;
        let remembered = Remembered { hash, context, header, bytes, callers };
        self.chains.insert_unique(hash, remembered, |known| known.hash);
        callers
    }

    fn new_callers(
        &mut self,
        chain: &Chain,
        depth: Depth,
        context: u32,
        spaces: &Spaces,
        catalog: &mut Catalog,
    ) -> Callers {
        if depth != Depth::Whole {
            self.note_callers(chain, context, spaces);
            return root(chain.marked_cut(), catalog);
        }
        self.path.clear();
        let cut = self.locate_callers(chain, context, spaces, catalog);
        (self.intern_path(catalog), cut)
    }

    /// Appends the callers to the path, with the one frame that marks a cut if there is one.
    #[inline(never)]
    fn locate_callers(
        &mut self,
        chain: &Chain,
        context: u32,
        spaces: &Spaces,
        catalog: &mut Catalog,
    ) -> Option<Cut> {
        /// With the mark's offset in its mapping, this stands for a mark among locations.
        const MARK: u32 = 1 << 31;
        let marked = chain.visit_callers(
            #[inline(always)]
            |mode, address| {
                let look_up = || match spaces.place(mode, address) {
                    Place { module: ModuleId::TRUNCATED, is_call: true, offset, .. } => {
                        MARK | offset.0 as u32
                    }
                    place => catalog.intern_location(place).0,
                };
                match self.locations.get(context, mode, address, look_up) {
                    mark @ MARK.. => ControlFlow::Break(FileOffset((mark - MARK).into())),
                    location => {
                        self.path.push(LocationId(location));
                        ControlFlow::Continue(())
                    }
                }
            },
        );
        let cut = marked.break_value().map(Cut::from_offset).or(chain.cut);
        self.path.extend(cut.map(|_| cut_location(catalog)));
        cut
    }

    #[inline(never)]
    fn note_callers(&mut self, chain: &Chain, context: u32, spaces: &Spaces) {
        let _ = chain.visit_callers(
            #[inline(always)]
            |mode, address| {
                self.noted.get(context, mode, address, || {
                    self.caller_places.insert(spaces.place(mode, address));
                    0
                });
                ControlFlow::<()>::Continue(())
            },
        );
    }
}

/// What lies below a stack's outermost frame: nothing, or the one frame that marks a cut.
#[inline]
fn root(cut: Option<Cut>, catalog: &mut Catalog) -> Callers {
    if cut.is_none() {
        return (StackId::EMPTY, None);
    }
    let top = cut_location(catalog);
    (catalog.intern_stack(StackId::EMPTY, top), cut)
}

fn cut_location(catalog: &mut Catalog) -> LocationId {
    let place =
        Place { module: ModuleId::TRUNCATED, offset: FileOffset(0), is_call: false, epoch: 0 };
    catalog.intern_location(place)
}
