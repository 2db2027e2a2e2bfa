//! Names in the kernel and its modules, which must come from the kernel that was recorded.

mod kallsyms;
mod running;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use kallsyms::Kallsyms;
pub(super) use running::keep_symbols;
pub use running::{KernelMapping, running_kernel};
use serde::{Deserialize, Serialize};

use super::symbolizer::{Memo, name_each};
use super::{Detail, Names, Query, Resolved, Symbolizer};
use crate::address::ElfAddress;
use crate::binary::{Digest, ModuleKey, ModuleKind, Part};
use crate::perfdata::{Note, NoteBody};

/// Which file in the cache holds the symbols of the recorded boot.
#[derive(Serialize, Deserialize)]
struct KeptSymbols {
    digest: Digest,
}

impl NoteBody for KeptSymbols {
    const KIND: &'static str = "kallsyms";
}

type Loaded = Result<Arc<Kallsyms>, String>;

/// The lists of symbols that have been read.
#[derive(Default)]
pub(super) struct Listings {
    cached: Memo<String, Option<Arc<Kallsyms>>>,
    running: OnceLock<Loaded>,
    files: Memo<PathBuf, Loaded>,
}

pub(super) struct Kernel {
    kept: Option<Digest>,
    read: Arc<Listings>,
    chosen: Memo<ModuleKey, Result<Listing, String>>,
}

/// The symbols that fit one module.
#[derive(Clone)]
struct Listing {
    symbols: Arc<Kallsyms>,
    /// What to take from a recorded address to get the listed one.
    slide: u64,
    /// Whether it is of the recorded boot, so that it also places modules that no record maps.
    same_boot: bool,
}

impl Kernel {
    pub fn new(read: Arc<Listings>) -> Self {
        Self { kept: None, read, chosen: Memo::default() }
    }

    pub fn learn(&mut self, note: &Note) {
        if let Some(KeptSymbols { digest }) = note.get() {
            (self.kept, self.chosen) = (Some(digest), Memo::default());
        }
    }
}

impl Symbolizer {
    pub(super) fn resolve_kernel(
        &self,
        module: &ModuleKey,
        queries: &[Query],
        detail: Detail,
    ) -> Option<Vec<Resolved>> {
        let options = &self.binaries().search.options;
        let prefer_file = options.vmlinux.is_some() && options.kallsyms.is_none();
        let listing = || self.listing(module).ok();
        let file = (prefer_file || detail == Detail::Lines || listing().is_none())
            .then(|| self.vmlinux(module).ok())
            .flatten();
        let mut resolved = file.map(|(names, slide)| {
            let addresses =
                queries.iter().map(|query| Some(ElfAddress(query.offset.0.wrapping_sub(slide))));
            names.resolve_known(addresses, detail)
        });
        if !(prefer_file && resolved.is_some())
            && let Some(Listing { symbols, slide, same_boot }) = listing()
        {
            let name = module_name(module);
            let listed = name_each(queries, |query| {
                let any_module = same_boot && name.is_none();
                symbols.find(query.offset.0.wrapping_sub(slide), name.as_deref(), any_module)
            });
            let resolved = resolved.get_or_insert_with(|| vec![Resolved::default(); queries.len()]);
            for (one, mut listed) in resolved.iter_mut().zip(listed) {
                listed.address =
                    listed.address.map(|address| ElfAddress(address.0.wrapping_sub(slide)));
                // The file's answer has lines, but it knows nothing of what was loaded later.
                if one.symbol.is_none() {
                    *one = listed;
                }
            }
        }
        resolved
    }

    pub(super) fn kernel_problem(&self, module: &ModuleKey) -> Option<String> {
        let mut why = self.listing(module).err()?;
        let file = self.vmlinux(module).err()?;
        if self.binaries().search.options.vmlinux.is_some() && module_name(module).is_none() {
            why = file;
        }
        Some(format!(
            "{why}; pass --kallsyms a copy of /proc/kallsyms that root made on the recorded kernel, \
             or --vmlinux its file"
        ))
    }

    /// The lines of kallsyms that name a module, for an archive.
    pub(super) fn kernel_listing(&self, module: &ModuleKey) -> Option<Vec<u8>> {
        Some(self.listing(module).ok()?.symbols.lines_of(module_name(module).as_deref()))
    }

    /// The kernel's ELF file, and what to take from a recorded address to get one of its own.
    fn vmlinux(&self, module: &ModuleKey) -> Result<(Arc<Names>, u64), String> {
        let ModuleKind::Kernel { anchor } = &module.kind else { return Err(String::new()) };
        let names = self.names(module).map_err(|missing| missing.cause().to_owned())?;
        let slide = match anchor {
            Some((name, address)) => names.landmark(name).map(|own| address.wrapping_sub(own)),
            None => self.binaries().search.options.vmlinux.is_some().then_some(0),
        };
        Ok((names, slide.ok_or("nothing tells where the kernel was loaded")?))
    }

    fn listing(&self, module: &ModuleKey) -> Result<Listing, String> {
        self.kernel.chosen.get(module, || {
            let search = &self.binaries().search;
            let file =
                |path: &Path| self.kernel.read.files.get(&path.into(), || Kallsyms::read(path));
            let unpacked = search.unpacked(module, Part::Symbols).filter(|path| path.exists());
            if let Some(path) = search.options.kallsyms.clone().or(unpacked) {
                let symbols = file(&path)?;
                let slide = slide(&symbols, module).unwrap_or(0);
                return Ok(Listing { symbols, slide, same_boot: false });
            }
            if let Some(digest) = &self.kernel.kept {
                let load = || Kallsyms::of_file(&search.cache().ok()?.get(*digest)?).ok();
                if let Some(symbols) = self.kernel.read.cached.get(&digest.to_string(), load) {
                    return Ok(Listing { symbols, slide: 0, same_boot: true });
                }
            }
            let perf_copy = Option::zip(search.options.perf_cache.as_ref(), module.build_id)
                .map(|(folder, id)| folder.join(format!("[kernel.kallsyms]/{id}/kallsyms")));
            // The kernel takes longer to print its symbols than most reports take.
            let perf_copy = perf_copy.and_then(|path| file(&path).ok());
            let symbols = perf_copy.map_or_else(|| self.running_symbols(module), Ok)?;
            let slide = slide(&symbols, module)
                .ok_or("the recording does not say where the kernel was loaded")?;
            // Without a build id, an equal address is the last evidence that there is.
            if module.build_id.is_none() && slide != 0 {
                return Err("it has no build id, and was loaded elsewhere than now".into());
            }
            Ok(Listing { symbols, slide, same_boot: false })
        })
    }

    fn running_symbols(&self, module: &ModuleKey) -> Loaded {
        let is_running = match module.build_id {
            Some(id) => running::build_id(module_name(module).as_deref()) == Some(id),
            None => !self.binaries().search.options.origin.foreign,
        };
        if !is_running {
            return Err("another kernel was recorded than the one that runs here".into());
        }
        let load = || {
            let _span = tracing::info_span!("report.kallsyms").entered();
            let text = running::symbols(&self.binaries().search)?;
            Kallsyms::parse(text)
        };
        let why = |error| format!("/proc/kallsyms cannot be used: {error}");
        self.kernel.read.running.get_or_init(|| load().map_err(why)).clone()
    }
}

fn module_name(module: &ModuleKey) -> Option<String> {
    let is_module = matches!(module.kind, ModuleKind::KernelModule { .. });
    is_module.then(|| module.short_name().trim_matches(['[', ']']).to_owned())
}

/// Each boot loads the kernel and its modules elsewhere.
fn slide(symbols: &Kallsyms, module: &ModuleKey) -> Option<u64> {
    match &module.kind {
        ModuleKind::Kernel { anchor: Some((name, address)) } => {
            Some(address.wrapping_sub(symbols.landmark(name)?))
        }
        ModuleKind::KernelModule { start } => {
            let first = symbols.first_address(&module_name(module)?)?;
            Some((start & !0xfff).wrapping_sub(first & !0xfff))
        }
        _ => None,
    }
}
