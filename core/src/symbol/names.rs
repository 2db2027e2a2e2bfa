//! The names in one binary.

use std::sync::{Arc, Mutex};

use hashbrown::HashMap;
use rayon::prelude::*;

use super::extent::Bounds;
use super::lines::Lines;
use super::table::SymbolTable;
use super::{Detail, Resolved, SourceFrame, Symbol, elf_symbols, remedy};
use crate::address::ElfAddress;
use crate::binary::{Binary, GoTable, ModuleKind, lock};

const ADDRESSES_PER_TASK: usize = 2048;
/// About 20 MB.
const MAX_REMEMBERED: usize = 100_000;

/// The functions and lines of one binary, by ELF address.
pub struct Names {
    binary: Arc<Binary>,
    table: SymbolTable,
    complete: bool,
    bounds: Bounds,
    lines: Lines,
    remembered: Mutex<HashMap<Option<ElfAddress>, Resolved>>,
}

impl Names {
    /// Reads the symbol tables, and nothing of the DWARF.
    pub fn new(binary: Arc<Binary>) -> Self {
        let _span = tracing::info_span!("report.symbols").entered();
        let bounds = Bounds::of(binary.clone());
        let (table, complete) = elf_symbols::read(&binary, &bounds);
        Self { binary, table, complete, bounds, lines: Lines::new(), remembered: Mutex::default() }
    }

    /// The binary that they describe.
    pub fn binary(&self) -> &Arc<Binary> {
        &self.binary
    }

    /// Every function and PLT stub, by address, each under the best of its aliases.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = &Arc<Symbol>> {
        (0..self.table.entries().len()).map(|index| self.table.symbol(index))
    }

    /// The function that holds `address`.
    pub fn function_at(&self, ElfAddress(address): ElfAddress) -> Option<&Arc<Symbol>> {
        Some(self.table.symbol(self.index_at(address)?))
    }

    fn index_at(&self, address: u64) -> Option<usize> {
        let index = self.table.find(address)?;
        let entry = &self.table.entries()[index];
        // A symbol without a size must not swallow a neighbour that has lost its own.
        let is_other = !entry.sized
            && self
                .bounds
                .function_around(address)
                .is_some_and(|function| function.start > entry.start);
        (!is_other).then_some(index)
    }

    /// The addresses of the function around `address`, by the unwind tables, which stripping leaves.
    pub fn extent_at(&self, address: ElfAddress) -> Option<std::ops::Range<u64>> {
        self.bounds.function_around(address.0)
    }

    /// One answer for each address, in their order.
    pub fn resolve(&self, addresses: &[ElfAddress], detail: Detail) -> Vec<Resolved> {
        self.resolve_known(addresses.iter().copied().map(Some), detail)
    }

    /// The answers with lines, for a caller who asks for mostly the same addresses again and again.
    pub(super) fn resolve_remembering(&self, addresses: Vec<Option<ElfAddress>>) -> Vec<Resolved> {
        // The lock is not held during the work, in which rayon may run another task of this binary.
        let mut remembered = std::mem::take(&mut *lock(&self.remembered));
        if remembered.len() > MAX_REMEMBERED {
            remembered.clear();
        }
        let new: Vec<_> =
            addresses.iter().copied().filter(|address| !remembered.contains_key(address)).collect();
        if !new.is_empty() {
            let answers = self.resolve_known(new.iter().copied(), Detail::Lines);
            remembered.extend(new.into_iter().zip(answers));
        }
        let answers = addresses.iter().map(|address| remembered[address].clone()).collect();
        *lock(&self.remembered) = remembered;
        answers
    }

    pub(super) fn resolve_known(
        &self,
        addresses: impl Iterator<Item = Option<ElfAddress>>,
        detail: Detail,
    ) -> Vec<Resolved> {
        let mut resolved: Vec<_> =
            addresses.map(|address| Resolved { address, ..Resolved::default() }).collect();
        let name = |batch: &mut [Resolved]| {
            for one in batch {
                let index = one.address.and_then(|address| self.index_at(address.0));
                one.symbol = index.map(|index| self.table.sampled_symbol(index).clone());
            }
        };
        match resolved.len() {
            ..=ADDRESSES_PER_TASK => name(&mut resolved),
            _ => resolved.par_chunks_mut(ADDRESSES_PER_TASK).for_each(|batch| {
                tracing::info_span!("report.symbols").in_scope(|| name(batch));
            }),
        }
        if detail == Detail::Lines && self.binary.has_dwarf() {
            self.lines.fill(&self.binary, &mut resolved);
        } else if let Some(go) = (detail == Detail::Lines).then(|| self.binary.go()).flatten() {
            resolved.iter_mut().for_each(|one| one.frames = go_frames(go, one).unwrap_or_default());
        }
        // Whatever was read since may be zeros.
        if self.binary.elf.bytes.has_shrunk() {
            resolved.fill(Resolved::default());
        }
        resolved
    }

    pub(super) fn landmark(&self, name: &str) -> Option<u64> {
        self.table.landmark(name)
    }

    /// Why functions lack names, and the remedy.
    pub fn problem(&self) -> Option<String> {
        let lack = match self.binary.key.kind {
            _ if self.binary.elf.bytes.has_shrunk() => {
                return Some("it was overwritten while it was read; run this again".into());
            }
            _ if self.complete => return None,
            _ if self.binary.go().is_some() => "it is stripped of all names but those of Go code",
            ModuleKind::Vdso => "the vDSO names only the functions that it exports",
            _ => "it is stripped",
        };
        Some(self.with_remedy(lack))
    }

    /// Why there are no lines, and the remedy.
    pub fn line_problem(&self) -> Option<String> {
        let has_lines = self.binary.has_dwarf() || self.binary.go().is_some();
        (!has_lines).then(|| self.with_remedy("it has no debug information"))
    }

    fn with_remedy(&self, lack: &str) -> String {
        let refused = self.binary.refused_debug_files().map(|why| format!("; not used: {why}"));
        let remedy = remedy::for_missing_debug_information(&self.binary);
        format!("{lack}{}; {remedy}", refused.collect::<String>())
    }
}

fn go_frames(go: &GoTable, resolved: &Resolved) -> Option<Vec<SourceFrame>> {
    let ElfAddress(address) = resolved.address?;
    let text = |bytes| Arc::from(String::from_utf8_lossy(bytes));
    let frames = go.function_at(address)?.frames(address).into_iter().map(|frame| SourceFrame {
        name: text(frame.name),
        file: frame.file.map(text),
        line: frame.line,
    });
    Some(frames.collect())
}
