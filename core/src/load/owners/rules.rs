//! What binaries, source paths and names say about whose code a function is.

use super::Owner;
use crate::binary::ModuleKind;
use crate::load::shape::{FOLDED_FILE, ROOT_NAME};
use crate::load::{Function, FunctionKind};
use crate::process::Module;

/// Shared libraries, by what precedes the first dot or dash of their names.
const RUNTIME_BINARIES: &str = "ld libc libm libmvec libdl librt libpthread libgcc_s libstdc++ \
    libc++ libc++abi libunwind libstd libgomp libomp libiomp5 libtbb libselfprof";
const RUNTIME_FOLDERS: [&str; 11] = [
    "/rustc/",
    "/rust/deps/",
    "/rustlib/src/",
    "/include/c++/",
    "/lib/gcc/",
    "/lib/clang/",
    "/libstdc++-v3/",
    "/libgcc/",
    "/sysdeps/",
    "-linux-gnu/bits/",
    "/usr/include/bits/",
];
const LIBRARY_FOLDERS: [&str; 11] = [
    "/registry/src/",
    "/git/checkouts/",
    "/pkg/mod/",
    "/vendor/",
    "/third_party/",
    "/_deps/",
    "/.conan",
    "/vcpkg",
    "/usr/include/",
    "/usr/local/include/",
    "/nix/store/",
];
const INSTALLED_BINARIES: [&str; 7] =
    ["/usr", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store", "/snap"];
const STANDARD_CRATES: &str = "std core alloc hashbrown compiler_builtins panic_unwind __rustc";
const EXECUTOR_CRATES: &str = "tokio tokio_util mio rayon rayon_core crossbeam_deque \
    crossbeam_epoch crossbeam_utils futures futures_core futures_executor futures_lite \
    futures_task futures_util async_std async_executor async_io async_task smol actix_rt";
const STANDARD_NAMESPACES: &str = "std __gnu_cxx __cxxabiv1";
const STANDARD_GO_PACKAGES: &str = "bufio bytes cmp compress container context crypto database \
    encoding errors fmt hash internal io iter log maps math net os path reflect regexp runtime \
    slices sort strconv strings sync syscall testing text time unicode";
/// What a static C library and the compilers put into a program's own binary.
const START_UP: &str = "_start start_thread clone clone3 __clone __clone3 \
    execute_native_thread_routine";
const START_UP_PREFIXES: [&str; 4] = ["__libc_", "__rust_", "__rdl_", "__pthread_"];

/// What a binary was mostly written in, where that changes how its names are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Language {
    Rust,
    Go,
    Other,
}

impl Language {
    pub fn of(function: &Function) -> Self {
        let FunctionKind::Physical(symbol) = &function.kind else { return Self::Other };
        let name = symbol.linkage_name.split('.').next().unwrap_or_default();
        let whole = &*symbol.linkage_name;
        let has_hash = |name: &str| {
            let name = name.split(".llvm.").next().unwrap_or(name).as_bytes();
            name.len() > 20 && name[name.len() - 20..].starts_with(b"17h") && name.ends_with(b"E")
        };
        if whole.starts_with("_RN") || whole.starts_with("_RI") || has_hash(whole) {
            Self::Rust
        } else if name != whole && (whole.starts_with("main.main") || name == "runtime") {
            Self::Go
        } else {
            Self::Other
        }
    }
}

fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub(super) fn owner(name: &str, file: Option<&str>, module: &Module, language: Language) -> Owner {
    match module.key.kind {
        _ if name == ROOT_NAME || file == Some(FOLDED_FILE) => return Owner::Runtime,
        _ if module.key.is_kernel() => return Owner::Kernel,
        ModuleKind::Truncated | ModuleKind::Unknown => return Owner::Unknown,
        ModuleKind::Vdso => return Owner::Runtime,
        ModuleKind::Anonymous { .. } => return Owner::Own,
        _ => {}
    }
    let is_shared = module.name.ends_with(".so") || module.name.contains(".so.");
    if is_shared && lists(RUNTIME_BINARIES, module.name.split(['.', '-']).next().unwrap_or("")) {
        return Owner::Runtime;
    }
    let is_installed = || INSTALLED_BINARIES.iter().any(|top| module.key.path.starts_with(top));
    let by_code = match file {
        _ if language == Language::Go && is_standard_go(name, file) => Owner::Runtime,
        Some(file) => by_source(name, file, &module.name),
        None => by_name(name, language),
    };
    if by_code == Owner::Own && is_shared && is_installed() { Owner::Library } else { by_code }
}

fn by_source(name: &str, file: &str, binary: &str) -> Owner {
    let is_in = |folders: &[&str]| folders.iter().any(|folder| file.contains(folder));
    let is_standard_rust = file.starts_with("library/") && file.ends_with(".rs");
    if is_standard_rust || is_in(&RUNTIME_FOLDERS) {
        return Owner::Runtime;
    }
    if !is_in(&LIBRARY_FOLDERS) {
        return Owner::Own;
    }
    // `cargo install` and `go install` build a program among its dependencies.
    if name.starts_with("main.") || root_of(name) == binary.replace('-', "_") {
        return Owner::Own;
    }
    let is_executor = |folder: &str| lists(EXECUTOR_CRATES, &crate_of_folder(folder));
    let package = file.rsplit_once("/src/").and_then(|(above, _)| above.rsplit('/').next());
    if package.is_some_and(is_executor) { Owner::Runtime } else { Owner::Library }
}

/// A package's folder is its name, with or without a version.
pub(super) fn crate_of_folder(folder: &str) -> String {
    let versioned = folder.split_once('.').and_then(|(start, _)| start.rsplit_once('-'));
    versioned.map_or(folder, |(package, _)| package).replace('-', "_")
}

fn by_name(name: &str, language: Language) -> Owner {
    let is_runtime_crate = |root| lists(STANDARD_CRATES, root) || lists(EXECUTOR_CRATES, root);
    let is_runtime = match language {
        _ if lists(START_UP, name) => true,
        _ if START_UP_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => true,
        // rustc writes this one; the program's own has its crate's name before it.
        Language::Rust => name == "main" || is_runtime_crate(root_of(name)),
        Language::Go => false,
        Language::Other => name.contains("::") && lists(STANDARD_NAMESPACES, namespace_of(name)),
    };
    if is_runtime { Owner::Runtime } else { Owner::Own }
}

fn is_standard_go(name: &str, file: Option<&str>) -> bool {
    // Routines in assembly, such as `memeqbody`, have no package.
    let is_assembly = |file: &str| {
        file.ends_with(".s") && (file.contains("runtime/") || file.contains("internal/"))
    };
    let path = name.split(['[', '(']).next().unwrap_or(name);
    let root = path.split_once('/').or_else(|| path.split_once('.'));
    root.is_some_and(|(package, _)| lists(STANDARD_GO_PACKAGES, package))
        || file.is_some_and(is_assembly)
}

/// The crate of a Rust function: that of `<Type as Trait>` is the type's, if the type has a path.
pub(super) fn root_of(name: &str) -> &str {
    let before = name.split_once("::").map_or("", |(before, _)| before);
    before.rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or("")
}

/// The outermost namespace of a C++ function, whose name may follow its return type.
fn namespace_of(name: &str) -> &str {
    let mut depth = 0_usize;
    let mut start = 0;
    for (at, letter) in name.char_indices() {
        match letter {
            'o' if depth == 0 && name[at..].starts_with("operator") => break,
            '(' if depth == 0 && !name[start..].starts_with("decltype") => break,
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.saturating_sub(1),
            ' ' if depth == 0 && !name[..at].ends_with("decltype") => start = at + 1,
            _ => {}
        }
    }
    name[start..].split_once("::").map_or("", |(namespace, _)| namespace)
}

#[cfg(test)]
mod tests {
    use super::Language::{Go, Other, Rust};
    use super::Owner::{Library, Own, Runtime};
    use super::*;
    use crate::binary::ModuleKey;
    use crate::process::ModuleId;

    #[test]
    fn paths_names_and_binaries_tell_the_owner() {
        let registry = |package| format!("/h/.cargo/registry/src/index-1a/{package}/src/lib.rs");
        let [tokio, serde, ripgrep] =
            ["tokio-1.4.0", "serde-1.0.1", "ripgrep-15.0.0"].map(registry);
        let cases = [
            ("app::f", Some("/h/app/src/main.rs"), "/h/app", Rust, Own),
            ("tokio::f", Some("/h/tokio/src/lib.rs"), "/h/app", Rust, Own),
            ("tokio::f", Some(&tokio), "/h/app", Rust, Runtime),
            ("serde::f", Some(&serde), "/h/app", Rust, Library),
            ("rg::f", Some(&ripgrep), "/h/rg", Rust, Own),
            ("core::f", Some("/rustc/1a/library/core/src/a.rs"), "/h/app", Rust, Runtime),
            ("<app::T as core::fmt::Debug>::fmt", None, "/h/app", Rust, Own),
            ("<&T as core::fmt::Debug>::fmt", None, "/h/app", Rust, Runtime),
            ("main", None, "/h/app", Rust, Runtime),
            ("main", None, "/h/app", Other, Own),
            ("core::f(int)", None, "/h/app", Other, Own),
            ("std::vector<int> app::f<int>(std::string)", None, "/h/app", Other, Own),
            ("void std::sort<app::T*>(app::T*)", None, "/h/app", Other, Runtime),
            ("std::sort", Some("/usr/include/c++/12/bits/algo.h"), "/h/app", Other, Runtime),
            ("sort.part.0", None, "/h/app", Other, Own),
            ("sort.Slice", None, "/h/app", Go, Runtime),
            ("time.example/clock.Now", None, "/h/app", Go, Own),
            ("main.work", Some("/h/main.go"), "/h/app", Go, Own),
            ("malloc", None, "/lib/libc.so.6", Other, Runtime),
            ("deflate", Some("./deflate.c"), "/usr/lib/libz.so.1", Other, Library),
            ("plug", None, "/h/libplug.so", Other, Own),
            ("ExecScan", None, "/usr/lib/postgresql/bin/postgres", Other, Own),
        ];
        for (name, file, path, language, expected) in cases {
            let key = ModuleKey::new(ModuleKind::File, path);
            let module = Module { id: ModuleId(2), name: key.short_name().into(), key };
            assert_eq!(owner(name, file, &module, language), expected, "{name} in {file:?}");
        }
    }
}
