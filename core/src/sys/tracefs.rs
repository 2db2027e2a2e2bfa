//! The kernel's tracing files, whether or not they are mounted.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use nix::errno::Errno;

use super::wait::own_descriptor;

const CLOSE_ON_EXEC: libc::c_uint = 1;
const CREATE: libc::c_uint = 6;

/// The root of tracefs.
#[derive(Debug)]
pub struct Tracefs(OwnedFd);

impl Tracefs {
    /// Mounts it where no other process sees it, until this value is dropped. A user who may not
    /// mount gets the usual mount, if that was opened to them.
    pub fn open() -> io::Result<Self> {
        mount_privately().map(Self).or_else(|refusal| {
            let shared = File::open("/sys/kernel/tracing").map(|root| Self(root.into()));
            shared
                .ok()
                .filter(|tracefs| fs::read_dir(tracefs.path("events")).is_ok())
                .ok_or(refusal)
        })
    }

    /// The path of a file in it, such as `uprobe_events`, valid while this value lives.
    pub fn path(&self, file: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{file}", self.0.as_raw_fd()).into()
    }

    /// The text that describes a tracepoint's fields.
    pub(crate) fn format(&self, system: &str, name: &str) -> io::Result<String> {
        fs::read_to_string(self.path(&format!("events/{system}/{name}/format")))
    }

    /// The names of the subsystems, sorted.
    pub(crate) fn systems(&self) -> io::Result<Vec<String>> {
        self.folders("events")
    }

    /// The names of a subsystem's tracepoints, sorted.
    pub(crate) fn tracepoints(&self, system: &str) -> io::Result<Vec<String>> {
        self.folders(&format!("events/{system}"))
    }

    fn folders(&self, parent: &str) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(self.path(parent))? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        names.sort();
        Ok(names)
    }
}

fn mount_privately() -> io::Result<OwnedFd> {
    let none = std::ptr::null::<libc::c_char>();
    // SAFETY: the only pointers are a static string and the nulls that `CREATE` requires;
    // fsopen and fsmount return new descriptors.
    unsafe {
        let context =
            own_descriptor(libc::syscall(libc::SYS_fsopen, c"tracefs".as_ptr(), CLOSE_ON_EXEC))?;
        Errno::result(libc::syscall(
            libc::SYS_fsconfig,
            context.as_raw_fd(),
            CREATE,
            none,
            none,
            0,
        ))?;
        own_descriptor(libc::syscall(libc::SYS_fsmount, context.as_raw_fd(), CLOSE_ON_EXEC, 0))
    }
}
