//! The variables by which elfutils' own client is configured.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

const DEFAULT_TIMEOUT_SECONDS: i64 = 90;
const DEFAULT_RETRIES: i64 = 2;
const DEFAULT_MISS_SECONDS: u64 = 600;
const MAX_DOWNLOAD_BYTES: u64 = 8 << 30;

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    /// The cache that gdb and other clients share.
    pub(super) shared_cache: Option<PathBuf>,
    /// Whether the user chose that folder, so that downloads belong there.
    pub(super) fills_shared_cache: bool,
    /// How long a server may take for its first 100 kB, or fall silent.
    pub(super) timeout: Option<Duration>,
    pub(super) max_time: Option<Duration>,
    pub(super) max_bytes: u64,
    pub(super) retries: u64,
    pub(super) headers_file: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self::from(|_| None, None)
    }
}

impl Settings {
    /// `caches` is the user's folder of caches.
    pub fn from_environment(caches: Option<PathBuf>) -> Self {
        Self::from(|name| env::var(name).ok().filter(|value| !value.is_empty()), caches)
    }

    fn from(variable: impl Fn(&str) -> Option<String>, caches: Option<PathBuf>) -> Self {
        let number = |name, default: i64| {
            let number = variable(name).and_then(|text| text.trim().parse().ok());
            u64::try_from(number.unwrap_or(default)).ok().filter(|number| *number > 0)
        };
        // A time of centuries would overflow the clock.
        let time = |name, default| {
            number(name, default).map(|seconds| Duration::from_secs(seconds.min(u32::MAX.into())))
        };
        let chosen = variable("DEBUGINFOD_CACHE_PATH").map(PathBuf::from);
        let max_bytes = number("DEBUGINFOD_MAXSIZE", 0).unwrap_or(u64::MAX);
        Self {
            fills_shared_cache: chosen.is_some(),
            shared_cache: chosen.or_else(|| Some(caches?.join("debuginfod_client"))),
            timeout: time("DEBUGINFOD_TIMEOUT", DEFAULT_TIMEOUT_SECONDS),
            max_time: time("DEBUGINFOD_MAXTIME", 0),
            max_bytes: max_bytes.min(MAX_DOWNLOAD_BYTES),
            retries: number("DEBUGINFOD_RETRY_LIMIT", DEFAULT_RETRIES).unwrap_or(0),
            headers_file: variable("DEBUGINFOD_HEADERS_FILE").map(PathBuf::from),
        }
    }

    /// For how long the answer that no server has a file is remembered.
    pub(super) fn miss_time(&self) -> Duration {
        let stated = self.shared_cache.as_ref().and_then(|folder| {
            std::fs::read_to_string(folder.join("cache_miss_s")).ok()?.trim().parse().ok()
        });
        Duration::from_secs(stated.unwrap_or(DEFAULT_MISS_SECONDS))
    }
}
