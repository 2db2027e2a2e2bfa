//! The places that every search shares.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

use super::cache::Cache;
use super::debuginfod::Debuginfod;
use super::{Digest, ModuleKey, ModuleKind, SearchOptions, under};

/// One of the files that name a module's code.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Part {
    Code,
    Debug,
    /// What dwz moved out of the debug file.
    Supplement,
    /// A package of split DWARF.
    Package,
    /// One unit of split DWARF, by its id.
    Unit(u64),
    /// A listing: kallsyms or a perf map.
    Symbols,
}

impl Part {
    /// Its name in an archive. Nothing that a recording says reaches this name unhashed.
    pub fn file_name(self, key: &ModuleKey) -> String {
        let loaded_at = match key.kind {
            ModuleKind::Kernel { anchor: Some((_, start)) }
            | ModuleKind::KernelModule { start } => start,
            _ => 0,
        };
        let id = key.build_id.map(|id| hex::encode(id.padded())).unwrap_or_default();
        let hash =
            Digest::of(format!("{} {id} {loaded_at}", key.identity()).as_bytes()).to_string();
        let module = &hash[..32];
        match self {
            Self::Code => format!("{module}.elf"),
            Self::Debug => format!("{module}.debug"),
            Self::Supplement => format!("{module}.sup"),
            Self::Package => format!("{module}.dwp"),
            Self::Unit(id) => format!("{module}.{id:016x}.dwo"),
            Self::Symbols => format!("{module}.symbols"),
        }
    }
}

pub(crate) struct Search {
    pub options: SearchOptions,
    pub(super) debuginfod: Debuginfod,
    cache: OnceLock<Result<Cache, String>>,
}

impl Search {
    pub fn new(options: SearchOptions) -> Self {
        let debuginfod = Debuginfod::new(&options.debuginfod_urls);
        Self { options, debuginfod, cache: OnceLock::new() }
    }

    /// The cache, which is made on first use.
    pub fn cache(&self) -> io::Result<&Cache> {
        let open = || {
            let path = self.options.cache.as_ref().ok_or("there is no home folder for a cache")?;
            Cache::open(path, self.options.invoking_user, self.options.cache_limit)
                .map_err(|error| format!("the cache {} cannot be used: {error}", path.display()))
        };
        self.cache.get_or_init(open).as_ref().map_err(|why| io::Error::other(why.clone()))
    }

    pub fn digest_of(&self, file: &File) -> io::Result<Digest> {
        match self.cache() {
            Ok(cache) => cache.digest_of(file),
            Err(_) => Digest::of_file(file),
        }
    }

    /// Where an unpacked archive would hold a part of a module.
    pub fn unpacked(&self, key: &ModuleKey, part: Part) -> Option<PathBuf> {
        Some(self.options.origin.unpacked.as_ref()?.join(part.file_name(key)))
    }

    /// An absolute path inside `--symfs`, then on this machine.
    pub fn rooted(&self, path: PathBuf) -> impl Iterator<Item = PathBuf> + use<> {
        self.options.symfs.as_ref().map(|root| under(root, &path)).into_iter().chain([path])
    }

    /// The places where files are filed under a build id.
    pub fn by_build_id(&self, id: &str) -> Vec<PathBuf> {
        let Some((head, tail)) = id.split_at_checked(2) else { return Vec::new() };
        let entry = PathBuf::from(format!(".build-id/{head}/{tail}"));
        let mut places = Vec::new();
        let folders =
            self.options.debug_folders.iter().flat_map(|folder| self.rooted(folder.clone()));
        for folder in self.options.symfs.iter().cloned().chain(folders) {
            places.extend([folder.join(&entry).with_extension("debug"), folder.join(&entry)]);
        }
        for folder in self.options.symfs.iter().chain(&self.options.perf_cache) {
            places.extend(["debug", "elf", "vdso"].map(|name| folder.join(&entry).join(name)));
        }
        places
    }
}
