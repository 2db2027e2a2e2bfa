//! What a recording says about a body of code.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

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
    pub(crate) fn is_kernel(&self) -> bool {
        use ModuleKind::{Kernel, KernelGenerated, KernelModule};
        matches!(self.kind, Kernel { .. } | KernelModule { .. } | KernelGenerated { .. })
    }

    /// Whether this is the file in which a runtime describes its code. The runtime maps it, so that
    /// the recording tells where it is.
    pub(crate) fn is_jitdump(&self) -> bool {
        let name = self.file_path().file_name().unwrap_or_default().as_bytes();
        self.kind == ModuleKind::File && name.starts_with(b"jit-") && name.ends_with(b".dump")
    }

    /// The path without the mark that the kernel adds once a file is deleted.
    pub(crate) fn file_path(&self) -> &Path {
        let path = self.path.as_os_str().as_bytes();
        Path::new(OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)))
    }

    /// A short stored name for the module. It leaves out a build id that a reader may have added
    /// from the recording's list, which the recorder's own key lacks.
    pub(crate) fn identity(&self) -> String {
        let evidence = match (&self.kind, self.inode, self.build_id) {
            (ModuleKind::File, Some(Inode { major, minor, number, generation }), _) => {
                format!("{major}:{minor}:{number}:{generation}")
            }
            (ModuleKind::File, None, Some(id)) => hex::encode(id.padded()),
            _ => String::new(),
        };
        let text = [evidence.as_bytes(), b" ", self.path.as_os_str().as_bytes()].concat();
        blake3::hash(&text).to_hex()[..32].into()
    }

    /// The name that views show: a file's base name, or a name in brackets.
    pub(crate) fn short_name(&self) -> String {
        let base = self.path.file_name().unwrap_or(self.path.as_os_str()).to_string_lossy();
        match self.kind {
            ModuleKind::Kernel { .. } => "[kernel.kallsyms]".into(),
            ModuleKind::Vdso => "[vdso]".into(),
            ModuleKind::Anonymous { pid } => format!("[JIT] tid {pid}"),
            ModuleKind::KernelModule { .. } => match base.split_once(".ko") {
                Some((name, _)) => format!("[{}]", name.replace('-', "_")),
                None => base.into_owned(),
            },
            _ => base.strip_suffix(" (deleted)").unwrap_or(&base).into(),
        }
    }
}
