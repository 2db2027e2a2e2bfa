//! JIT functions by address and time. Where they overlap, the one loaded last wins.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;

use super::JitSymbol;
use crate::address::ElfAddress;
use crate::symbol::{Query, Symbol, demangle};

#[derive(Default)]
pub(super) struct JitTable {
    /// In the order of loading.
    loaded: Vec<(JitSymbol, OnceLock<Arc<Symbol>>)>,
    /// A function of up to 2^n bytes is filed under n and each of the two blocks of that size that
    /// it touches, so a lookup tries one block for each n.
    blocks: HashMap<(u32, u64), Vec<usize>>,
    used_sizes: u64,
    /// The ends of all the ranges that ever held code, merged, by their starts.
    occupied: BTreeMap<u64, u64>,
    /// When code was loaded over other code.
    epochs: Vec<u64>,
}

impl JitTable {
    pub fn is_empty(&self) -> bool {
        self.loaded.is_empty()
    }

    pub fn extend(&mut self, symbols: Vec<JitSymbol>) {
        for mut symbol in symbols {
            let end = symbol.start.checked_add(symbol.size);
            let Some(end) = end.filter(|_| (1..1 << 40).contains(&symbol.size)) else { continue };
            symbol.time = symbol.time.max(self.loaded.last().map_or(0, |(last, _)| last.time));
            if symbol.time != 0 && self.occupy(symbol.start, end) {
                self.epochs.push(symbol.time);
            }
            let bits = symbol.size.next_power_of_two().trailing_zeros();
            self.used_sizes |= 1 << bits;
            for block in symbol.start >> bits..=(end - 1) >> bits {
                self.blocks.entry((bits, block)).or_default().push(self.loaded.len());
            }
            self.loaded.push((symbol, OnceLock::new()));
        }
    }

    /// Whether any of the range held code before.
    fn occupy(&mut self, start: u64, end: u64) -> bool {
        let mut merged = start..end;
        let mut overlapped = false;
        while let Some((&first, &last)) = self.occupied.range(..end).next_back()
            && last > start
        {
            self.occupied.remove(&first);
            (merged, overlapped) = (merged.start.min(first)..merged.end.max(last), true);
        }
        self.occupied.insert(merged.start, merged.end);
        overlapped
    }

    pub fn epoch(&self, time: u64) -> u64 {
        self.epochs[..self.epochs.partition_point(|epoch| *epoch <= time)]
            .last()
            .copied()
            .unwrap_or(0)
    }

    pub fn find(&self, query: &Query) -> Option<Arc<Symbol>> {
        let address = query.offset.0;
        let next_epoch =
            self.epochs.get(self.epochs.partition_point(|epoch| *epoch <= query.epoch));
        let in_time =
            |index: &usize| next_epoch.is_none_or(|epoch| self.loaded[*index].0.time < *epoch);
        let holds = |index: &&usize| {
            let symbol = &self.loaded[**index].0;
            address >= symbol.start && address - symbol.start < symbol.size
        };
        let sizes = (0..64).filter(|bits| self.used_sizes >> bits & 1 == 1);
        let latest = sizes.filter_map(|bits| {
            let filed = self.blocks.get(&(bits, address >> bits))?;
            filed[..filed.partition_point(in_time)].iter().rfind(holds)
        });
        let (symbol, shared) = &self.loaded[*latest.max()?];
        let share = || {
            Arc::new(Symbol {
                name: demangle(&symbol.name).into(),
                linkage_name: symbol.name.as_str().into(),
                start: ElfAddress(symbol.start),
                size: symbol.size,
                unit: None,
            })
        };
        Some(shared.get_or_init(share).clone())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::address::FileOffset;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn an_address_has_the_name_that_it_had_at_that_time(
            ranges in prop::collection::vec((0..200u64, 1..70u64), 1..20),
        ) {
            let symbols: Vec<JitSymbol> = (1..).zip(ranges)
                .map(|(time, (start, size))| (time, start, size, format!("f{time}")).into())
                .collect();
            let mut table = JitTable::default();
            table.extend(symbols.clone());
            for (time, address) in (1..=20).flat_map(|time| (0..270).map(move |at| (time, at))) {
                let holds = |symbol: &&JitSymbol| (symbol.start..symbol.start + symbol.size).contains(&address);
                let query = Query { offset: FileOffset(address), epoch: table.epoch(time) };
                let found = table.find(&query);
                match symbols.iter().filter(|symbol| symbol.time <= time).rfind(holds) {
                    Some(expected) => prop_assert_eq!(&*found.unwrap().name, &expected.name),
                    None => prop_assert!(found.is_none() || symbols.iter().any(|symbol| holds(&symbol))),
                }
            }
        }
    }
}
