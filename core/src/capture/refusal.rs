//! Why this process may open no perf event at all, and what would let it.

use std::fmt;

use nix::errno::Errno;
use nix::unistd::{geteuid, gettid};

use super::EventSpec;
use crate::sys::{PerfEvent, TaskStatus, Watched, perf_setting};

/// Above this, the kernels of Debian and Ubuntu ask for `CAP_SYS_ADMIN`; `CAP_PERFMON` will not do.
const HIGHEST_OPEN_LEVEL: i64 = 2;
/// The level that is asked for by what only root can do.
pub(super) const ONLY_ROOT: i64 = -1;

/// Why no perf event can be opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    is_filtered: bool,
    /// `None` if the kernel has no such setting.
    paranoid: Option<i64>,
    is_root: bool,
}

impl Refusal {
    /// `None` if this user can open the least of events on their own thread.
    pub fn find() -> Option<Self> {
        let least = EventSpec::dummy().attr.to_bytes();
        let error = PerfEvent::open(&least, &Watched::Thread(0), None, None).err()?;
        let errno = Errno::from_raw(error.raw_os_error()?);
        matches!(errno, Errno::EACCES | Errno::EPERM | Errno::ENOSYS).then(|| {
            let status = TaskStatus::read(gettid().as_raw());
            let has_filter = status.is_ok_and(|status| status.has_seccomp_filter());
            Self {
                is_filtered: has_filter && !PerfEvent::call_is_reached(),
                paranoid: perf_setting("perf_event_paranoid"),
                is_root: geteuid().is_root(),
            }
        })
    }

    /// What refuses them.
    pub fn cause(&self) -> String {
        match (self.is_filtered, self.closed_level()) {
            _ if self.paranoid.is_none() => "this kernel or sandbox has no perf events".into(),
            (true, None) => "a seccomp filter forbids perf events".into(),
            (true, Some(level)) => {
                format!(
                    "a seccomp filter and kernel.perf_event_paranoid={level} forbid perf events"
                )
            }
            (false, Some(level)) => {
                format!("kernel.perf_event_paranoid={level} forbids perf events")
            }
            (false, None) => "a security module, such as SELinux, forbids perf events".into(),
        }
    }

    /// What lets this user sample their own programs with them, the kernel's part included.
    pub fn remedy(&self) -> String {
        self.remedy_for(1)
    }

    /// The cause, and the remedy for something that anyone may do up to the paranoia `level`.
    pub(super) fn advice_for(&self, level: i64) -> String {
        format!("{}; {}", self.cause(), self.remedy_for(level))
    }

    fn remedy_for(&self, level: i64) -> String {
        let setting = |level| format!("`sudo sysctl kernel.perf_event_paranoid={level}`");
        // A container's capabilities are its root's alone.
        let is_closed_to_users = self.paranoid.is_some_and(|paranoid| paranoid > level);
        let needs_root = !self.is_root && (is_closed_to_users || level == ONLY_ROOT);
        let as_root = if needs_root { ", and be root in it" } else { "" };
        match (self.is_filtered, self.closed_level()) {
            _ if self.paranoid.is_none() => "use a kernel built with CONFIG_PERF_EVENTS".into(),
            (true, None) if level != ONLY_ROOT => {
                format!("start the container with `--cap-add PERFMON`{as_root}")
            }
            (true, _) => format!("start the container with `--cap-add SYS_ADMIN`{as_root}"),
            (false, Some(_)) if self.is_root => {
                format!("give the container CAP_SYS_ADMIN, or run {} on its host", setting(level))
            }
            (false, Some(_)) if level == ONLY_ROOT => "run as root".into(),
            (false, Some(_)) => format!("run as root, or after {}", setting(level)),
            (false, None) => "allow perf_event in its policy".into(),
        }
    }

    fn closed_level(&self) -> Option<i64> {
        self.paranoid.filter(|level| *level > HIGHEST_OPEN_LEVEL)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.advice_for(HIGHEST_OPEN_LEVEL))
    }
}

#[cfg(test)]
mod tests {
    use super::{ONLY_ROOT, Refusal};

    fn remedy(is_filtered: bool, paranoid: i64, is_root: bool, level: i64) -> String {
        Refusal { is_filtered, paranoid: Some(paranoid), is_root }.remedy_for(level)
    }

    #[test]
    fn root_alone_does_not_pass_a_filter() {
        assert_eq!(remedy(true, 2, false, 2), "start the container with `--cap-add PERFMON`");
        assert!(remedy(true, 2, false, 1).ends_with("PERFMON`, and be root in it"));
        assert!(!remedy(true, 2, true, 1).contains("root"));
    }

    #[test]
    fn cap_perfmon_does_not_pass_the_strictest_levels() {
        for (is_filtered, is_root) in [(true, true), (true, false), (false, true), (false, false)] {
            let text = remedy(is_filtered, 3, is_root, 2);
            assert!(!text.contains("PERFMON"), "{text}");
            assert_eq!(text.contains("SYS_ADMIN"), is_filtered || is_root, "{text}");
        }
        assert!(remedy(false, 4, false, 0).ends_with("perf_event_paranoid=0`"));
        assert_eq!(remedy(false, 4, false, ONLY_ROOT), "run as root");
    }
}
