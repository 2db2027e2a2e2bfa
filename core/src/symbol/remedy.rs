//! How to get the names and lines that a binary lacks, in the terms of whoever built it.

use std::path::Path;

use crate::binary::{Binary, ModuleKind};

pub(super) fn for_missing_debug_information(binary: &Binary) -> String {
    let is_under = |folders: &[&str]| folders.iter().any(|top| binary.path().starts_with(top));
    let is_system = is_under(&["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"])
        && !binary.path().starts_with(Path::new("/usr/local"));
    let server = binary.build_id().map(|id| format!(", or set DEBUGINFOD_URLS (build id {id})"));
    let server = server.unwrap_or_default();
    if binary.key.kind != ModuleKind::File {
        format!("install the kernel's debug package{server}")
    } else if is_system || is_java_runtime(binary) {
        format!("install its debug package{server}")
    } else if binary.go().is_some() {
        "build it without -ldflags='-s -w', and do not strip it".into()
    } else if is_rust(binary) {
        format!(
            "build it with CARGO_PROFILE_RELEASE_DEBUG=true and \
             CARGO_PROFILE_RELEASE_STRIP=none{server}"
        )
    } else {
        format!("build it with -g and do not strip it, or install its debug package{server}")
    }
}

fn is_java_runtime(binary: &Binary) -> bool {
    binary.path().file_name().is_some_and(|name| name == "libjvm.so")
}

/// rustc signs its output, and the paths in its library's panic messages survive any stripping.
fn is_rust(binary: &Binary) -> bool {
    let holds = |section, text: &[u8]| {
        let bytes = binary.elf.contents_of(section);
        bytes.is_some_and(|bytes| memchr::memmem::find(bytes, text).is_some())
    };
    holds(".comment", b"rustc") || holds(".rodata", b"/library/core/src/")
}
