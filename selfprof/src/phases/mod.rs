//! Records this process's phases when a supervisor asks for them.
//!
//! Otherwise no subscriber exists, and a span costs a load and a branch.

mod journal;
mod layer;

use std::fs::File;
use std::os::fd::{FromRawFd, RawFd};
use std::sync::Arc;

use tracing_subscriber::layer::SubscriberExt;

pub use self::journal::{Entry, EntryKind, Fields, Journal};
use self::layer::{JournalLayer, JournalWriter};

/// The variable in which a supervisor names the descriptor of its journal.
pub const REQUEST: &str = "SELFPROF_JOURNAL_FD";

/// Runs `work`, which is all of `main`: no other thread may exist yet.
pub fn around<T>(work: impl FnOnce() -> T) -> T {
    let Some(journal) = take_request() else { return work() };
    let writer = Arc::new(JournalWriter(journal));
    let subscriber = tracing_subscriber::registry().with(JournalLayer(writer.clone()));
    tracing::subscriber::set_global_default(subscriber).expect("nothing else subscribes");
    let result = work();
    writer.write_end();
    result
}

/// Neither the variable nor the descriptor may reach the workload, which may be selfprof again.
fn take_request() -> Option<File> {
    let request = std::env::var_os(REQUEST)?;
    // SAFETY: this is the only thread so far.
    unsafe { std::env::remove_var(REQUEST) };
    let fd: RawFd = request.to_str()?.parse().ok().filter(|fd| *fd > libc::STDERR_FILENO)?;
    // SAFETY: the call takes no pointers, and fails unless `fd` is open. If it is, it was
    // inherited, so nothing in this process owns it.
    unsafe {
        (libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) == 0).then(|| File::from_raw_fd(fd))
    }
}
