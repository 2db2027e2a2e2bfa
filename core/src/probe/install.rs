//! Defining probes in tracefs, and removing them.
//!
//! Definitions are global and outlive their maker. So each recorder has a group of its own,
//! `selfprof_NUMBER`, and holds a lock on that byte of the list of probes. The kernel releases it
//! however the recorder ends, in whichever container: a group whose byte is free is abandoned.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};

use super::description::Encoding;
use super::error::{Error, refuse};
use super::fetch::Layout;
use super::{Description, Probe, Site, kernel};
use crate::event::TracepointFormat;
use crate::sys::Tracefs;

const GROUP_PREFIX: &str = "selfprof_";
const USER_LIST: &str = "uprobe_events";
const KERNEL_LIST: &str = "kprobe_events";
/// The kernel's limit on the name of an event is 63.
const MAX_NAME_BYTES: usize = 48;

/// Probes that are defined in tracefs until this is dropped, which must follow the closing of
/// their events.
#[derive(Debug)]
pub(crate) struct Installed {
    tracefs: Tracefs,
    lists: Vec<List>,
    number: u32,
    defined: usize,
}

/// `uprobe_events` or `kprobe_events`. Truncating one would remove everybody's probes.
#[derive(Debug)]
struct List {
    name: &'static str,
    file: File,
}

impl Installed {
    /// Removes what killed recorders have left. Fails for a user who may not define probes.
    pub fn new() -> io::Result<Self> {
        let tracefs = Tracefs::open()?;
        let mut lists = Vec::new();
        for name in [USER_LIST, KERNEL_LIST] {
            match File::options().append(true).open(tracefs.path(name)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                file => lists.push(List { name, file: file? }),
            }
        }
        let number = loop {
            let number = fastrand::u32(..1 << 31);
            if lists
                .iter()
                .try_fold(true, |all, list| list.claim(number).map(|claimed| all && claimed))?
            {
                break number;
            }
        };
        for list in &lists {
            list.remove(&tracefs, |group| list.is_free(group));
        }
        Ok(Self { tracefs, lists, number, defined: 0 })
    }

    /// Whether the kernel has probes for programs.
    pub fn has_user_probes(&self) -> bool {
        self.lists.iter().any(|list| list.name == USER_LIST)
    }

    /// Defines a probe, and returns its event and how to read that.
    pub fn add(&mut self, probe: &Probe) -> Result<(TracepointFormat, Description), Error> {
        self.defined += 1;
        self.define(probe).map_err(|error| error.in_probe(&probe.text))
    }

    fn define(&self, probe: &Probe) -> Result<(TracepointFormat, Description), Error> {
        let (list, option) = match probe.file {
            Some(_) => (USER_LIST, "CONFIG_UPROBE_EVENTS"),
            None => (KERNEL_LIST, "CONFIG_KPROBE_EVENTS"),
        };
        let Some(list) = self.lists.iter().find(|candidate| candidate.name == list) else {
            refuse!(
                "this kernel was built without {option}; tracepoints, with -e, may serve instead"
            );
        };
        let failed = |action: &str, cause: io::Error| Error(format!("cannot {action}: {cause}"));
        // By its descriptor, a file may have any characters in its path.
        let file = probe.file.as_ref().map(File::open).transpose();
        let file = file.map_err(|cause| failed("open the binary", cause))?;
        let group = format!("{GROUP_PREFIX}{}", self.number);
        let word = probe.name.rsplit(':').next().unwrap_or_default();
        let event = format!("p{}_{word:.MAX_NAME_BYTES$}", self.defined);
        let kind = if probe.diverts_return { 'r' } else { 'p' };
        let layout = Layout::of(probe);
        for (site, (arguments, ..)) in probe.sites.iter().zip(&layout.sites) {
            let command =
                format!("{kind}:{group}/{event} {} {arguments}", place(site, file.as_ref()));
            list.command(&command).map_err(|cause| refusal(site, &cause))?;
        }
        let text = self
            .tracefs
            .format(&group, &event)
            .map_err(|error| failed("read its format", error))?;
        let start = text.split_once(" site;").and_then(|(_, rest)| {
            rest.trim_start().strip_prefix("offset:")?.split_once(';')?.0.parse().ok()
        });
        let (Some(start), Ok(format)) = (start, TracepointFormat::parse(&group, &text)) else {
            refuse!("the kernel describes its fields in a way that is not known");
        };
        let description = Description {
            event: probe.name.clone(),
            text: probe.text.clone(),
            values: probe.values.clone(),
            sites: layout
                .sites
                .into_iter()
                .map(|(_, contents, fetches)| (contents, fetches))
                .collect(),
            encoding: Encoding::Fetched {
                start,
                strings: layout.strings,
                faults_give_zero: file.is_some(),
            },
        };
        Ok((format, description))
    }
}

impl Drop for Installed {
    fn drop(&mut self) {
        let _span = tracing::info_span!("record.probes").entered();
        for list in &self.lists {
            list.remove(&self.tracefs, |group| group == self.number);
        }
    }
}

fn place(site: &Site, file: Option<&File>) -> String {
    if let Some((symbol, start)) = &site.anchor {
        return format!("{symbol}+{}", site.address.0.wrapping_sub(*start));
    }
    let semaphore = site.semaphore.map(|offset| format!("({:#x})", offset.0)).unwrap_or_default();
    format!("/proc/self/fd/{}:{:#x}{semaphore}", file.map_or(-1, File::as_raw_fd), site.offset.0)
}

fn refusal(site: &Site, cause: &io::Error) -> Error {
    let unknown = site.anchor.as_ref().and_then(|(symbol, _)| kernel::unknown_function(symbol));
    let remedy = match cause.raw_os_error().map(Errno::from_raw) {
        Some(Errno::E2BIG) => "ask for fewer values",
        Some(Errno::EILSEQ) => "no instruction begins there",
        Some(Errno::EADDRNOTAVAIL) => {
            "several functions have that name; choose by --kprobe-image and FUNC@FILE"
        }
        _ if site.anchor.is_some() => "it may be code that probes themselves need; try its caller",
        _ => "`error_log` in tracefs may say why, and probes need Linux 5.4",
    };
    Error(
        unknown.unwrap_or_else(|| {
            format!("the kernel refuses it at {}: {cause}; {remedy}", site.place)
        }),
    )
}

impl List {
    fn command(&self, text: &str) -> io::Result<()> {
        (&self.file).write_all(format!("{text}\n").as_bytes())
    }

    fn claim(&self, group: u32) -> io::Result<bool> {
        match fcntl(&self.file, FcntlArg::F_OFD_SETLK(&lock_on(group))) {
            Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
            result => Ok(result.map(|_| true)?),
        }
    }

    /// Whether no other recorder holds it.
    fn is_free(&self, group: u32) -> bool {
        let mut lock = lock_on(group);
        let asked = fcntl(&self.file, FcntlArg::F_OFD_GETLK(&mut lock));
        asked.is_ok() && lock.l_type == libc::F_UNLCK as libc::c_short
    }

    /// What cannot be removed now is still open somewhere, and is left to the next recorder.
    fn remove(&self, tracefs: &Tracefs, chosen: impl Fn(u32) -> bool) {
        let listed = fs::read(tracefs.path(self.name)).unwrap_or_default();
        let listed = String::from_utf8_lossy(&listed);
        let events =
            listed.lines().filter_map(|line| Some(line.split(' ').next()?.split_once(':')?.1));
        for event in events.collect::<BTreeSet<_>>() {
            let group = event
                .strip_prefix(GROUP_PREFIX)
                .and_then(|rest| rest.split_once('/')?.0.parse().ok());
            if group.is_some_and(&chosen) {
                let _ = self.command(&format!("-:{event}"));
            }
        }
    }
}

fn lock_on(byte: u32) -> libc::flock {
    libc::flock {
        l_type: libc::F_WRLCK as libc::c_short,
        l_whence: libc::SEEK_SET as libc::c_short,
        l_start: byte.into(),
        l_len: 1,
        l_pid: 0,
    }
}
