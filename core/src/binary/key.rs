//! What a recording says about a body of code.

use std::path::PathBuf;

use crate::event::{BuildId, Inode};

/// Where code comes from, which decides how it is named.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ModuleKind {
    /// A mapped file.
    File,
    /// The code that the kernel maps into each process.
    Vdso,
    /// The kernel.
    Kernel {
        /// A symbol and its address while recording, which tell where the kernel was loaded.
        anchor: Option<(String, u64)>,
    },
    /// A module of the kernel.
    KernelModule {
        /// Where it was loaded.
        start: u64,
    },
    /// One function that the kernel made at run time; the path is its name.
    KernelGenerated {
        /// Its first address.
        start: u64,
    },
    /// Executable memory without a file, such as the output of a JIT compiler.
    Anonymous {
        /// The process that mapped it, as the recorder sees it.
        pid: i32,
    },
    /// The made-up mapping whose addresses end cut stacks.
    Truncated,
    /// Code that nothing describes.
    Unknown,
}

/// The identity of a body of code, as far as a recording states it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ModuleKey {
    /// Where it comes from.
    pub kind: ModuleKind,
    /// The path as the process saw it, or a name such as `[vdso]`.
    pub path: PathBuf,
    /// The build id that it claims.
    pub build_id: Option<BuildId>,
    /// Its inode on the machine that recorded.
    pub inode: Option<Inode>,
}

impl ModuleKey {
    /// A module known by its kind and path alone.
    pub fn new(kind: ModuleKind, path: impl Into<PathBuf>) -> Self {
        Self { kind, path: path.into(), build_id: None, inode: None }
    }

    /// Whether this is code of the kernel's.
    pub fn is_kernel(&self) -> bool {
        use ModuleKind::{Kernel, KernelGenerated, KernelModule};
        matches!(self.kind, Kernel { .. } | KernelModule { .. } | KernelGenerated { .. })
    }

    /// The name that views show: a file's base name, or a name in brackets.
    pub fn short_name(&self) -> String {
        let base = self.path.file_name().unwrap_or(self.path.as_os_str()).to_string_lossy();
        match self.kind {
            ModuleKind::Kernel { .. } => "[kernel.kallsyms]".into(),
            ModuleKind::Anonymous { pid } => format!("[JIT] tid {pid}"),
            ModuleKind::KernelModule { .. } => match base.split_once(".ko") {
                Some((name, _)) => format!("[{}]", name.replace('-', "_")),
                None => base.into_owned(),
            },
            _ => base.strip_suffix(" (deleted)").unwrap_or(&base).into(),
        }
    }
}
