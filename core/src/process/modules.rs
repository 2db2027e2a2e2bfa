//! The distinct bodies of code that a recording maps.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use hashbrown::HashMap;

use crate::binary::{ModuleKey, ModuleKind};
use crate::event::{BuildId, CpuMode, Mmap};

/// The name of the made-up mapping, and of the frame, that ends a cut stack.
pub const TRUNCATED_NAME: &str = "[truncated]";

/// So many modules are added between two searches for unused ones.
const MODULES_BETWEEN_SEARCHES: u32 = 256;

const KERNEL_NAME: &str = "[kernel.kallsyms]";

/// A module's index, in order of first appearance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleId(pub u32);

impl ModuleId {
    /// The module of addresses that no mapping holds.
    pub const UNKNOWN: Self = Self(0);
    /// The module of the frames that end cut stacks.
    pub const TRUNCATED: Self = Self(1);
}

/// A body of code: a binary, the kernel, or a process's JIT code.
#[derive(Debug, PartialEq, Eq)]
pub struct Module {
    /// Its index.
    pub id: ModuleId,
    /// Its identity.
    pub key: ModuleKey,
    /// The name that views show.
    pub name: Arc<str>,
}

#[derive(Debug)]
pub(super) struct Modules {
    pub all: Vec<Arc<Module>>,
    by_key: HashMap<ModuleKey, Arc<Module>>,
    next_id: u32,
    /// What that was at the last search.
    searched_at: u32,
    /// Recordings whose mappings lack build ids list them by path.
    pub listed_build_ids: HashMap<PathBuf, BuildId>,
}

impl Default for Modules {
    fn default() -> Self {
        let (all, by_key, listed_build_ids) = Default::default();
        let mut modules = Self { all, by_key, next_id: 0, searched_at: 0, listed_build_ids };
        modules.intern(ModuleKey::new(ModuleKind::Unknown, "[unknown]"));
        modules.intern(ModuleKey::new(ModuleKind::Truncated, TRUNCATED_NAME));
        modules
    }
}

impl Modules {
    pub fn intern(&mut self, key: ModuleKey) -> Arc<Module> {
        let module = self.by_key.entry(key).or_insert_with_key(|key| {
            let id = ModuleId(self.next_id);
            self.next_id += 1;
            let module = Arc::new(Module { id, key: key.clone(), name: key.short_name().into() });
            self.all.push(module.clone());
            module
        });
        module.clone()
    }

    pub fn forget_unused(&mut self) -> Vec<Arc<Module>> {
        if self.next_id - self.searched_at < MODULES_BETWEEN_SEARCHES {
            return Vec::new();
        }
        self.searched_at = self.next_id;
        // The list and the table each hold one reference.
        let is_unused = |module: &mut Arc<Module>| {
            module.id > ModuleId::TRUNCATED && Arc::strong_count(module) == 2
        };
        let unused: Vec<_> = self.all.extract_if(.., is_unused).collect();
        unused.iter().for_each(|module| _ = self.by_key.remove(&module.key));
        unused
    }

    pub fn of(&mut self, mmap: &Mmap) -> Arc<Module> {
        let kind = kind_of(mmap);
        let path = match kind {
            ModuleKind::Kernel { .. } => KERNEL_NAME.into(),
            ModuleKind::Anonymous { pid } => format!("/tmp/perf-{pid}.map").into(),
            // A 32-bit process gets other code under the same name.
            ModuleKind::Vdso if mmap.start <= u32::MAX.into() => "[vdso32]".into(),
            _ => PathBuf::from(OsStr::from_bytes(mmap.path)),
        };
        let build_id = mmap.build_id.or_else(|| self.listed_build_ids.get(&path).copied());
        let inode = mmap.inode.filter(|_| kind == ModuleKind::File);
        self.intern(ModuleKey { kind, path, build_id, inode })
    }
}

fn kind_of(mmap: &Mmap) -> ModuleKind {
    const ANONYMOUS: [&[u8]; 8] = [
        b"//anon",
        b"/dev/zero",
        b"/anon_hugepage",
        b"/SYSV",
        b"[heap]",
        b"[stack",
        b"[anon:",
        b"[anon_shmem:",
    ];
    if mmap.mode == CpuMode::Kernel {
        return match mmap.path.strip_prefix(KERNEL_NAME.as_bytes()) {
            Some(symbol) => ModuleKind::Kernel {
                anchor: (!symbol.is_empty() && mmap.file_offset != 0)
                    .then(|| (String::from_utf8_lossy(symbol).into_owned(), mmap.file_offset)),
            },
            None if matches!(mmap.path.first(), Some(b'/' | b'[')) => {
                ModuleKind::KernelModule { start: mmap.start }
            }
            // Such as the entry trampolines, which are copies of the kernel's own code.
            None => ModuleKind::Kernel { anchor: None },
        };
    }
    match mmap.path {
        b"[vdso]" => ModuleKind::Vdso,
        path if path == TRUNCATED_NAME.as_bytes() => ModuleKind::Truncated,
        path if path.is_empty() || ANONYMOUS.iter().any(|prefix| path.starts_with(prefix)) => {
            ModuleKind::Anonymous { pid: mmap.pid }
        }
        path if path.starts_with(b"/memfd:") && mmap.build_id.is_none() => {
            ModuleKind::Anonymous { pid: mmap.pid }
        }
        [b'[', ..] => ModuleKind::Unknown,
        _ => ModuleKind::File,
    }
}
