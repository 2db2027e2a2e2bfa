//! What a supervised process tells its supervisor: lines of JSON in a file in memory.
//!
//! Each line is written as it happens, so a crash loses none. One build of selfprof may supervise
//! another, so later versions may only add optional fields.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::os::fd::AsRawFd;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A moment of one thread.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub tid: i32,
    /// On the samples' clock.
    pub time: u64,
    /// The thread's CPU time and page faults so far.
    pub cpu_ns: u64,
    pub faults: u64,
    /// The CPU time that the journal took since the thread's previous entry.
    #[serde(default)]
    pub bookkeeping_ns: u64,
    pub what: EntryKind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    Enter(String),
    /// The thread's innermost phase ends.
    Leave(Fields),
    /// A ring was emptied by a thread on this CPU.
    Drain(Fields, Option<u32>),
    /// `main` returns. The figures are the whole process's.
    End {
        cpu_ns: u64,
        faults: u64,
        peak_rss_bytes: u64,
    },
}

/// The values of a span or an event.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fields(pub(super) BTreeMap<String, Value>);

impl Fields {
    pub fn number(&self, name: &str) -> Option<u64> {
        self.0.get(name)?.as_u64()
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }
}

/// The supervisor's end. Every child that starts while it exists inherits it.
pub struct Journal(File);

impl Journal {
    pub fn new() -> io::Result<Self> {
        let file = memfd_create("selfprof-journal", MFdFlags::empty())?;
        // Lines of different threads then never overwrite each other.
        fcntl(&file, FcntlArg::F_SETFL(OFlag::O_APPEND))?;
        Ok(Self(file.into()))
    }

    /// The value of [`REQUEST`](super::REQUEST) that leads a child to it.
    pub fn request(&self) -> String {
        self.0.as_raw_fd().to_string()
    }

    /// The entries that this version understands, in each thread's order.
    pub fn read(mut self) -> io::Result<Vec<Entry>> {
        self.0.rewind()?;
        let mut entries = Vec::new();
        for line in BufReader::new(self.0).split(b'\n') {
            entries.extend(serde_json::from_slice::<Entry>(&line?).ok());
        }
        Ok(entries)
    }
}
