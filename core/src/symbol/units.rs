//! What the address ranges of DWARF units tell before any unit is parsed.

use std::sync::Arc;

use gimli::{AbbreviationsCacheStrategy, DebugInfoOffset, Dwarf, Range, UnitHeader};
use hashbrown::HashSet;

use crate::binary::{Binary, DwarfReader};

/// With fewer units than this, parsing every header costs little.
const MANY_UNITS: usize = 1000;

fn indexed_ranges(dwarf: &Dwarf<DwarfReader>) -> impl Iterator<Item = (DebugInfoOffset, Range)> {
    let mut sets = dwarf.debug_aranges.headers();
    std::iter::from_fn(move || sets.next().ok()?).flat_map(|set| {
        let unit = set.debug_info_offset();
        let mut entries = set.entries();
        std::iter::from_fn(move || Some((unit, entries.next().ok()??.range())))
    })
}

/// The units that the index speaks of. clang writes none.
fn indexed_units(dwarf: &Dwarf<DwarfReader>) -> HashSet<DebugInfoOffset> {
    let mut sets = dwarf.debug_aranges.headers();
    std::iter::from_fn(|| sets.next().ok()?).map(|set| set.debug_info_offset()).collect()
}

/// Those of `units`, and the others.
fn split_units(
    dwarf: &Dwarf<DwarfReader>,
    units: &HashSet<DebugInfoOffset>,
) -> (Vec<UnitHeader<DwarfReader>>, Vec<UnitHeader<DwarfReader>>) {
    let mut headers = dwarf.units();
    std::iter::from_fn(|| headers.next().ok()?).partition(|header| {
        header.debug_info_offset().is_some_and(|offset| units.contains(&offset))
    })
}

/// A linker leaves the entries of each function that it drops, and moves them to address 0. A long
/// one reaches over real code, whose lines then cannot be told from its own.
pub(super) fn dropped_code_end(binary: &Binary) -> Option<u64> {
    let dwarf = whole(binary)?;
    let mut ranges: Vec<_> = indexed_ranges(&dwarf).map(|(_, range)| range).collect();
    let (_, unindexed) = split_units(&dwarf, &indexed_units(&dwarf));
    let units = unindexed.into_iter().filter_map(|header| dwarf.unit(header).ok());
    for mut own in units.filter_map(|unit| dwarf.unit_ranges(&unit).ok()) {
        ranges.extend(std::iter::from_fn(|| own.next().ok()?));
    }
    ranges.iter().filter(|range| range.begin == 0).map(|range| range.end).max()
}

/// The DWARF with all units. After link-time optimisation, hundreds share one table of abbreviations.
pub(super) fn whole(binary: &Binary) -> Option<Dwarf<DwarfReader>> {
    let mut dwarf = binary.dwarf_for_lines()?;
    dwarf.populate_abbreviations_cache(AbbreviationsCacheStrategy::Duplicates);
    Some(dwarf)
}

/// The DWARF with only the units that may hold some of the sorted `addresses`, if those are few of
/// many. addr2line parses the header of every unit first, which for the C library's thousands takes
/// more time and memory than the lookups. It skips those that are given no abbreviations here, and
/// a reference into one of them is an error. Also returns the code of the units that it has, in order.
pub(super) fn narrowed_to(
    binary: &Binary,
    addresses: &[u64],
) -> Option<(Dwarf<DwarfReader>, Vec<Range>)> {
    let mut dwarf = whole(binary)?;
    let is_hit = |range: &Range| {
        addresses
            .get(addresses.partition_point(|address| *address < range.begin))
            .is_some_and(|address| *address < range.end)
    };
    let hit: HashSet<_> = indexed_ranges(&dwarf)
        .filter(|indexed| is_hit(&indexed.1))
        .map(|indexed| indexed.0)
        .collect();
    let (others, wanted) = split_units(&dwarf, &(&indexed_units(&dwarf) - &hit));
    if others.len() < MANY_UNITS.max(4 * wanted.len()) {
        return None;
    }
    let shared: HashSet<_> = wanted.iter().map(|header| header.debug_abbrev_offset()).collect();
    let none = Arc::new(gimli::Abbreviations::default());
    for offset in others
        .iter()
        .map(|header| header.debug_abbrev_offset())
        .filter(|offset| !shared.contains(offset))
    {
        dwarf.abbreviations_cache.set::<DwarfReader>(offset, none.clone());
    }
    let of_hit = indexed_ranges(&dwarf).filter(|(unit, _)| hit.contains(unit));
    let mut code: Vec<_> = of_hit.map(|(_, range)| range).collect();
    code.sort_unstable_by_key(|range| range.begin);
    Some((dwarf, code))
}
