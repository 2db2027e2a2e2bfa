//! The names in one binary.

use std::sync::Arc;

use rayon::prelude::*;

use super::lines::Lines;
use super::table::SymbolTable;
use super::{Detail, Resolved, Symbol, elf_symbols, extent};
use crate::address::ElfAddress;
use crate::binary::{Binary, ModuleKind};

const ADDRESSES_PER_TASK: usize = 2048;

/// The functions and lines of one binary, by ELF address.
pub struct Names {
    binary: Arc<Binary>,
    table: SymbolTable,
    complete: bool,
    lines: Lines,
}

impl Names {
    /// Reads the symbol tables, and nothing of the DWARF.
    pub fn new(binary: Arc<Binary>) -> Self {
        let _span = tracing::info_span!("report.symbols").entered();
        let (table, complete) = elf_symbols::read(&binary);
        Self { binary, table, complete, lines: Lines::new() }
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
        let index = self.table.find(address)?;
        let entry = &self.table.entries()[index];
        // A symbol without a size must not swallow a neighbour that has lost its own.
        let is_other = !entry.sized
            && extent::function_around(&self.binary, address)
                .is_some_and(|it| it.start > entry.start);
        (!is_other).then(|| self.table.symbol(index))
    }

    /// The addresses of the function around `address`, by the unwind tables, which stripping leaves.
    pub fn extent_at(&self, address: ElfAddress) -> Option<std::ops::Range<u64>> {
        extent::function_around(&self.binary, address.0)
    }

    /// One answer for each address, in their order.
    pub fn resolve(&self, addresses: &[ElfAddress], detail: Detail) -> Vec<Resolved> {
        self.resolve_known(addresses.iter().copied().map(Some), detail)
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
                one.symbol = one.address.and_then(|address| self.function_at(address)).cloned();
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
        }
        resolved
    }

    pub(super) fn landmark(&self, name: &str) -> Option<u64> {
        self.table.landmark(name)
    }

    /// Why functions lack names, and the remedy.
    pub fn problem(&self) -> Option<String> {
        let lack = match self.binary.key.kind {
            _ if self.complete => return None,
            ModuleKind::Vdso => "the vDSO names only the functions that it exports",
            _ => "it is stripped of the names of its own functions",
        };
        Some(self.with_remedy(lack))
    }

    /// Why there are no lines, and the remedy.
    pub fn line_problem(&self) -> Option<String> {
        (!self.binary.has_dwarf()).then(|| self.with_remedy("it has no debug information"))
    }

    fn with_remedy(&self, lack: &str) -> String {
        let refused = self.binary.refused_debug_files().map(|why| format!("; not used: {why}"));
        let remedy = match self.binary.key.kind {
            ModuleKind::File => {
                "build it with -g and do not strip it (for cargo, set \
                 CARGO_PROFILE_RELEASE_DEBUG=true and CARGO_PROFILE_RELEASE_STRIP=none), or \
                 install its debug package"
            }
            _ => "install the kernel's debug package",
        };
        let server = match self.binary.build_id() {
            Some(id) => format!(", or set DEBUGINFOD_URLS (build id {id})"),
            None => String::new(),
        };
        format!("{lack}{}; {remedy}{server}", refused.collect::<String>())
    }
}
