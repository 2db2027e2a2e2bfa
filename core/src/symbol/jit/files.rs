//! JIT code that a runtime keeps in a file, in a recording whose recorder did not find that out.

use std::ops::Range;

use hashbrown::HashMap;

use super::Jit;
use crate::address::FileOffset;
use crate::binary::{ModuleKey, ModuleKind, Search};
use crate::process::Mapping;
use crate::symbol::{Query, Resolved};

const MAX_PLACES: usize = 256;

/// Where a process mapped some offsets of a file.
#[derive(PartialEq)]
pub(super) struct Place {
    pid: i32,
    offsets: Range<u64>,
    /// What to add to an offset to get its address.
    shift: u64,
}

pub(super) type Places = HashMap<ModuleKey, Vec<Place>>;

impl Jit {
    pub fn mapped(&mut self, pid: i32, mapping: &Mapping) {
        let key = &mapping.module.key;
        if key.kind == ModuleKind::File && key.build_id.is_none() {
            let offsets = mapping.offset.0..mapping.offset_of(mapping.end).0;
            let place =
                Place { pid, offsets, shift: mapping.start.0.wrapping_sub(mapping.offset.0) };
            let places = self.files.entry(key.clone()).or_default();
            if places.len() < MAX_PLACES && !places.contains(&place) {
                places.push(place);
            }
        }
    }

    /// For a file that is no binary. Samples do not say which of its mappings they hit, so an offset
    /// is named only if all that name it agree.
    pub fn resolve_in_file(
        &self,
        key: &ModuleKey,
        queries: &[Query],
        search: &Search,
    ) -> Option<Vec<Resolved>> {
        let places = self.files.get(key).filter(|places| places.len() < MAX_PLACES)?;
        let mut described: Vec<_> = places.iter().collect();
        described.retain(|place| self.problem(place.pid, search).is_none());
        let answer = |query: &Query| {
            let holders = described.iter().filter(|place| place.offsets.contains(&query.offset.0));
            let answers = holders.flat_map(|place| {
                let offset = FileOffset(query.offset.0.wrapping_add(place.shift));
                self.resolve(place.pid, &[Query { offset, ..*query }], search)
            });
            let mut named = answers.filter_map(|answer| Some((answer.symbol.clone()?, answer)));
            let (symbol, first) = named.next()?;
            named.all(|(other, _)| other.name == symbol.name).then_some(first)
        };
        Some(queries.iter().map(|query| answer(query).unwrap_or_default()).collect())
    }
}
