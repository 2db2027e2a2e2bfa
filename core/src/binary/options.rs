//! Where to look for binaries and their debug information.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use nix::unistd::{Uid, User};

use super::debuginfod;
use crate::perfdata::Metadata;

const DEFAULT_CACHE_MEGABYTES: u64 = 4096;

/// Where to look for binaries and their debug information. The default is the user's usual places,
/// as the environment states them.
#[derive(Clone, Debug)]
pub struct SearchOptions {
    /// A copy of the recorded machine's files, searched before this machine's.
    pub symfs: Option<PathBuf>,
    /// A copy of the recorded kernel's `/proc/kallsyms`.
    pub kallsyms: Option<PathBuf>,
    /// The recorded kernel's ELF file.
    pub vmlinux: Option<PathBuf>,
    /// The cache of binaries.
    pub cache: Option<PathBuf>,
    /// The bytes that the cache may hold.
    pub cache_limit: u64,
    /// perf's cache of binaries.
    pub perf_cache: Option<PathBuf>,
    /// Folders laid out like `/usr/lib/debug`.
    pub debug_folders: Vec<PathBuf>,
    /// The addresses of debuginfod servers.
    pub debuginfod_urls: Vec<String>,
    /// The user and group that ran sudo, to whom the cache belongs.
    pub invoking_user: Option<(u32, u32)>,
    pub(crate) debuginfod: debuginfod::Settings,
    pub(crate) origin: Origin,
}

/// What is known of the recording whose binaries are sought.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    /// Whether another machine or another release of the kernel made it.
    pub foreign: bool,
    pub release: Option<String>,
    pub written: Option<SystemTime>,
    pub owner: Option<u32>,
    /// The folder of binaries that its archive held.
    pub unpacked: Option<PathBuf>,
}

impl SearchOptions {
    /// Options that search no folder and no server: only the recorded paths are tried.
    pub fn nowhere() -> Self {
        Self {
            symfs: None,
            kallsyms: None,
            vmlinux: None,
            cache: None,
            cache_limit: DEFAULT_CACHE_MEGABYTES << 20,
            perf_cache: None,
            debug_folders: Vec::new(),
            debuginfod_urls: Vec::new(),
            invoking_user: None,
            debuginfod: debuginfod::Settings::default(),
            origin: Origin::default(),
        }
    }

    /// Adapts the search to the recording at `path`, which may be a pipe. This decides whether
    /// files of this machine may stand for code that has no build id.
    pub fn for_recording(mut self, path: &Path, metadata: &Metadata) -> Self {
        let this_machine = nix::sys::utsname::uname().is_ok_and(|this| {
            metadata.hostname.as_deref() == this.nodename().to_str()
                && metadata.os_release.as_deref() == this.release().to_str()
        });
        let file = path.metadata().ok().filter(|file| file.is_file());
        self.origin = Origin {
            foreign: !this_machine,
            release: metadata.os_release.clone(),
            written: file.as_ref().and_then(|file| file.modified().ok()),
            owner: file.map(|file| file.uid()),
            unpacked: Some(path.with_added_extension("binaries")).filter(|folder| folder.is_dir()),
        };
        self
    }
}

/// The bytes that `SELFPROF_CACHE_MB` allows, or why it cannot be read.
#[doc(hidden)]
pub fn stated_cache_limit() -> Result<u64, String> {
    let text = env::var_os("SELFPROF_CACHE_MB").unwrap_or_default();
    let text = text.to_string_lossy();
    cache_bytes(&text).ok_or_else(|| {
        format!(
            "SELFPROF_CACHE_MB={text} is no size; give megabytes such as 500, or a unit as in 2G"
        )
    })
}

fn cache_bytes(text: &str) -> Option<u64> {
    let text = text.trim().to_lowercase();
    if text.is_empty() {
        return Some(DEFAULT_CACHE_MEGABYTES << 20);
    }
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit {
        "k" | "kb" | "kib" => 10,
        "" | "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        "t" | "tb" | "tib" => 40,
        _ => return None,
    };
    let number = number.trim_end().parse::<f64>().ok().filter(|number| *number >= 0.0)?;
    Some((number * (1_u64 << shift) as f64) as u64)
}

impl Default for SearchOptions {
    fn default() -> Self {
        let text = |name| env::var(name).unwrap_or_default();
        let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let invoking_user =
            Option::zip(text("SUDO_UID").parse().ok(), text("SUDO_GID").parse().ok())
                .filter(|(uid, _)| *uid != 0 && Uid::effective().is_root());
        let home = match invoking_user {
            Some((uid, _)) => {
                User::from_uid(Uid::from_raw(uid)).ok().flatten().map(|user| user.dir)
            }
            None => env::home_dir(),
        };
        let caches = folder("XDG_CACHE_HOME").or_else(|| Some(home.as_ref()?.join(".cache")));
        Self {
            debuginfod: debuginfod::Settings::from_environment(caches.clone()),
            cache: folder("SELFPROF_CACHE").or_else(|| Some(caches?.join("selfprof"))),
            cache_limit: stated_cache_limit().unwrap_or(DEFAULT_CACHE_MEGABYTES << 20),
            perf_cache: folder("PERF_BUILDID_DIR").or_else(|| Some(home?.join(".debug"))),
            debug_folders: vec!["/usr/lib/debug".into()],
            debuginfod_urls: text("DEBUGINFOD_URLS").split_whitespace().map(Into::into).collect(),
            invoking_user,
            ..Self::nowhere()
        }
    }
}
