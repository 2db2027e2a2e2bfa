//! The rules for addresses, worked out once.
//!
//! They are kept by module and offset, so that all processes share them. In front of that stands a
//! small table by runtime address, which spares most frames the search for their mapping.

use std::sync::{Arc, Weak};

use gimli::UnwindContext;
use hashbrown::HashMap;

use super::generated::Generated;
use super::go::Switch;
use super::image::{Call, Image};
use super::rule::Rule;
use super::{Cut, go};
use crate::address::{CodeAddress, ElfAddress, FileOffset, RuntimeAddress};
use crate::arch::Architecture;
use crate::binary::{Binaries, ModuleKind};
use crate::process::{AddressSpace, Module, ModuleId};

const RECENT_BITS: u32 = 13;

/// A cache that reaches this many entries (about 6 MB) starts again.
const MAX_ENTRIES: usize = 100_000;

#[derive(Clone)]
struct Recent {
    /// The version of the address space, shifted left; the low bit marks a return address.
    tag: u64,
    address: u64,
    rule: Rule,
}

pub(super) struct Rules<A> {
    recent: Box<[Recent]>,
    rules: HashMap<(ModuleId, bool, FileOffset), Rule>,
    calls: HashMap<(ModuleId, FileOffset), Call>,
    /// By the ELF addresses that [`go::skipped_caller`] was asked for.
    skipped: HashMap<(ModuleId, u64, u64, Option<u64>), Option<u64>>,
    frame_sizes: HashMap<(ModuleId, u64), Option<u64>>,
    pub generated: Generated,
    images: Images<A>,
    context: UnwindContext<usize>,
}

/// A module's image, or why it has none. It is kept while the module lives.
type Opened<A> = (Weak<Module>, Result<Image<A>, Cut>);

struct Images<A> {
    binaries: Arc<Binaries>,
    opened: HashMap<ModuleId, Opened<A>>,
    /// When there are so many, those of modules that the recorder has forgotten are closed.
    crowded_at: usize,
}

impl<A: Architecture> Images<A> {
    fn of(&mut self, module: &Arc<Module>) -> Result<&Image<A>, Cut> {
        let image = self.opened.entry(module.id);
        let open = || (Arc::downgrade(module), Image::open(&self.binaries, module));
        image.or_insert_with(open).1.as_ref().map_err(|cut| *cut)
    }

    /// The image that holds `address`, and the address in its own terms.
    fn at(&mut self, space: &AddressSpace, address: u64) -> Option<(ModuleId, &Image<A>, u64)> {
        let mapping = space.find(RuntimeAddress(address))?;
        let image = self.of(&mapping.module).ok()?;
        let ElfAddress(own) =
            image.binary().address_of(mapping.offset_of(RuntimeAddress(address)))?;
        Some((mapping.module.id, image, own))
    }
}

impl<A: Architecture> Rules<A> {
    pub fn new(binaries: Arc<Binaries>) -> Self {
        let unused = Recent { tag: 0, address: 0, rule: Rule::Invalid(Cut::Unmapped) };
        Self {
            recent: vec![unused; 1 << RECENT_BITS].into(),
            rules: HashMap::new(),
            calls: HashMap::new(),
            skipped: HashMap::new(),
            frame_sizes: HashMap::new(),
            generated: Generated::new(binaries.clone()),
            images: Images { binaries, opened: HashMap::new(), crowded_at: 0 },
            context: UnwindContext::new(),
        }
    }

    #[inline]
    pub fn at(&mut self, space: &AddressSpace, at: CodeAddress) -> &Rule {
        let returned_to = matches!(at, CodeAddress::Return(_));
        let address = at.within_instruction().0;
        let tag = space.version() << 1 | u64::from(returned_to);
        let hash = (address ^ tag << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let index = (hash >> (u64::BITS - RECENT_BITS)) as usize;
        if (self.recent[index].tag, self.recent[index].address) != (tag, address) {
            let rule = self.find(space, RuntimeAddress(address), returned_to);
            self.recent[index] = Recent { tag, address, rule };
        }
        &self.recent[index].rule
    }

    #[inline(never)]
    fn find(&mut self, space: &AddressSpace, address: RuntimeAddress, returned_to: bool) -> Rule {
        let Some(mapping) = space.find(address).filter(|at| at.module.id != ModuleId::TRUNCATED)
        else {
            return Rule::Invalid(Cut::Unmapped);
        };
        if matches!(mapping.module.key.kind, ModuleKind::Anonymous { .. }) {
            return Rule::Generated;
        }
        if self.images.opened.len() >= self.images.crowded_at {
            let Images { opened, crowded_at, .. } = &mut self.images;
            opened.retain(|_, (module, _)| module.strong_count() > 0);
            self.rules.retain(|(module, ..), _| opened.contains_key(module));
            self.calls.retain(|(module, _), _| opened.contains_key(module));
            *crowded_at = opened.len() + 32;
        }
        let image = match self.images.of(&mapping.module) {
            Ok(image) => image,
            Err(cut) => return Rule::Unknown(cut),
        };
        if self.rules.len() >= MAX_ENTRIES {
            self.rules.clear();
        }
        let offset = mapping.offset_of(address);
        let rule = self.rules.entry((mapping.module.id, returned_to, offset));
        rule.or_insert_with(|| image.rule(offset, returned_to, &mut self.context)).clone()
    }

    /// About the call that returns to `address`.
    pub fn call_before(&mut self, space: &AddressSpace, address: u64) -> Call {
        let within = RuntimeAddress(address.wrapping_sub(1));
        let Some(mapping) = space.find(within) else { return Call::Other };
        let Ok(image) = self.images.of(&mapping.module) else { return Call::Other };
        if self.calls.len() >= MAX_ENTRIES {
            self.calls.clear();
        }
        let offset = mapping.offset_of(within);
        let call = self.calls.entry((mapping.module.id, offset));
        *call.or_insert_with(|| image.call(offset).unwrap_or(Call::Other))
    }

    /// [`Image::calls`], for addresses in a process.
    pub fn calls(&mut self, space: &AddressSpace, caller: u64, callee: u64) -> Option<bool> {
        let (_, image, own) = self.images.at(space, caller.wrapping_sub(1))?;
        let next = own.wrapping_add(1);
        image.calls(next, callee.wrapping_sub(caller).wrapping_add(next))
    }

    /// [`Image::frame_size`], for an address in a process.
    pub fn frame_size(&mut self, space: &AddressSpace, at: CodeAddress) -> Option<u64> {
        let (module, image, within) = self.images.at(space, at.within_instruction().0)?;
        let address = within.wrapping_add(matches!(at, CodeAddress::Return(_)).into());
        if self.frame_sizes.len() >= MAX_ENTRIES {
            self.frame_sizes.clear();
        }
        let size = self.frame_sizes.entry((module, address));
        *size.or_insert_with(|| image.frame_size(within, address))
    }

    pub fn is_in_python(&mut self, space: &AddressSpace, address: u64) -> bool {
        self.images.at(space, address).is_some_and(|(_, image, _)| image.holds_python)
    }

    pub fn is_in_go_scheduler(&mut self, space: &AddressSpace, address: u64) -> bool {
        let Some((_, image, address)) = self.images.at(space, address) else { return false };
        image.binary().go().is_some_and(|table| go::is_scheduler(table, address))
    }

    /// [`go::skipped_caller`], for addresses in a process.
    pub fn skipped_caller(
        &mut self,
        space: &AddressSpace,
        frameless: CodeAddress,
        resumed: u64,
        callee: Option<u64>,
    ) -> Option<u64> {
        let callee = match self.at(space, frameless) {
            Rule::Switch(Switch::ByCallersRecord) => callee,
            Rule::Compact(_) => None,
            _ => return None,
        };
        let frameless = frameless.within_instruction().0;
        let (module, image, own) = self.images.at(space, frameless)?;
        let table = image.binary().go()?;
        let shift = frameless.wrapping_sub(own);
        let callee = callee.and_then(|callee| table.function_at(callee.wrapping_sub(shift)));
        let (resumed, callee) =
            (resumed.wrapping_sub(shift), callee.map(|callee| callee.range.start));
        if self.skipped.len() >= MAX_ENTRIES {
            self.skipped.clear();
        }
        let find = || go::skipped_caller::<A>(image.binary(), own, resumed, callee);
        let found = *self.skipped.entry((module, own, resumed, callee)).or_insert_with(find);
        Some(found?.wrapping_add(shift))
    }

    /// The machine code from `address` on.
    pub fn code_at(&mut self, space: &AddressSpace, address: u64) -> Option<&[u8]> {
        let mapping = space.find(RuntimeAddress(address))?;
        self.images.of(&mapping.module).ok()?.code_at(mapping.offset_of(RuntimeAddress(address)))
    }
}
