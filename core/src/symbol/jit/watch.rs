//! Follows the perf maps and jitdumps of live processes. Anyone can write to `/tmp`, so a file is
//! read only if it is a regular one, in the process's own root, and belongs to the process's user.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use procfs::process::Process;

use super::parse::{DumpParser, parse_finished_perf_map};
use super::{JitNames, JitSymbol, MAX_MAP_BYTES, map_path, parse_perf_map};
use crate::binary::{Binaries, ModuleKey, ModuleKind, Root, too_large};
use crate::event::Malformed;
use crate::perfdata::Note;
use crate::sys::TaskStatus;

const MAX_DUMP_BYTES: u64 = 4 << 30;
const CHUNK_BYTES: u64 = 4 << 20;
const MAX_RECORD_BYTES: usize = 64 << 20;
/// File times and process start times are both coarse.
const CLOCK_SLACK: Duration = Duration::from_secs(1);
/// Samples reach the watcher late, so an ended process is kept for this many polls.
const POLLS_AFTER_EXIT: u32 = 40;

pub(in crate::symbol) struct Watcher {
    binaries: Arc<Binaries>,
    began: SystemTime,
    targets: BTreeMap<i32, Target>,
    warnings: Vec<String>,
}

struct Target {
    process: Option<Process>,
    root: Option<Arc<Root>>,
    users: Vec<u32>,
    started: SystemTime,
    files: Vec<Followed>,
    sampled: bool,
    announced: bool,
    polls_since_exit: u32,
}

#[derive(Default)]
struct Followed {
    path: PathBuf,
    dump: Option<DumpParser>,
    file: Option<File>,
    read: u64,
    /// The last bytes read, which tell a file that grew from one that was rewritten.
    tail: Vec<u8>,
    unparsed: Vec<u8>,
    refusal: Option<String>,
    damage: Option<Malformed>,
}

impl Watcher {
    pub fn new(binaries: Arc<Binaries>) -> Self {
        Self { binaries, began: SystemTime::now(), targets: BTreeMap::new(), warnings: Vec::new() }
    }

    pub fn mapped(&mut self, pid: i32, key: &ModuleKey) {
        let path = key.file_path();
        if key.is_jitdump() {
            let files = &mut self.target(pid).files;
            if files.len() < 16 && files.iter().all(|file| file.path != path) {
                let dump = Some(DumpParser::default());
                files.push(Followed { path: path.into(), dump, ..Followed::default() });
            }
        } else if let ModuleKind::Anonymous { pid } = key.kind {
            self.target(pid);
        }
    }

    pub fn sampled(&mut self, pid: i32) {
        self.target(pid).sampled = true;
    }

    fn target(&mut self, pid: i32) -> &mut Target {
        self.targets.entry(pid).or_insert_with(|| {
            let process = Process::new(pid).ok();
            let status = process.as_ref().and_then(status_of);
            let inner_pid = status.as_ref().and_then(TaskStatus::inner_pid);
            let path = map_path(inner_pid.unwrap_or(pid)).into();
            // Of a process that has already ended, assume what is true of one that we launched.
            let own_root = || Root::at(Path::new("/")).ok().map(Arc::new);
            let this_user = nix::unistd::geteuid().as_raw();
            Target {
                root: self.binaries.root_of(pid).or_else(own_root),
                users: status.and_then(|status| status.users()).map_or(vec![this_user], Vec::from),
                started: process.as_ref().and_then(start_time).unwrap_or(self.began),
                process,
                files: vec![Followed { path, ..Followed::default() }],
                sampled: false,
                announced: false,
                polls_since_exit: 0,
            }
        })
    }

    /// The names written since the last call.
    pub fn poll(&mut self) -> Vec<Note> {
        let mut notes = Vec::new();
        self.targets.retain(|&pid, target| {
            target.poll(|dump, symbols| notes.push(Note::new(&JitNames { pid, dump, symbols })));
            let keep = target.polls_since_exit < POLLS_AFTER_EXIT;
            if !keep {
                self.warnings.extend(target.refusals());
            }
            keep
        });
        notes
    }

    pub fn finish(mut self) -> (Vec<Note>, Vec<String>) {
        let notes = self.poll();
        self.warnings.extend(self.targets.values().flat_map(Target::refusals));
        (notes, self.warnings)
    }
}

impl Target {
    fn poll(&mut self, mut emit: impl FnMut(bool, Vec<JitSymbol>)) {
        let status = self.process.as_ref().and_then(status_of);
        match status.filter(|status| !status.has_process_ended()).and_then(|status| status.users())
        {
            // A server may give up root after it starts.
            Some([_, effective]) if !self.users.contains(&effective) => self.users.push(effective),
            Some(_) => {}
            None => (self.process, self.polls_since_exit) = (None, self.polls_since_exit + 1),
        }
        if self.sampled && !std::mem::replace(&mut self.announced, true) {
            emit(false, Vec::new());
        }
        let Some(root) = &self.root else { return };
        for followed in &mut self.files {
            // Opening comes first, because some runtimes delete the file when they end.
            // After that end, none appears.
            let mut outcome = match self.polls_since_exit {
                0 | 1 => followed.reopen(root, &self.users, self.started),
                _ => Ok(()),
            };
            if self.sampled {
                let is_dump = followed.dump.is_some();
                outcome = outcome.and(followed.read_on(|symbols| emit(is_dump, symbols)));
                if !is_dump && self.polls_since_exit > 0 && !followed.unparsed.is_empty() {
                    emit(false, parse_finished_perf_map(&std::mem::take(&mut followed.unparsed)));
                }
            }
            match outcome {
                Ok(()) if followed.file.is_some() => followed.refusal = None,
                Ok(()) => {}
                Err(why) => followed.refusal = Some(why.to_string()),
            }
        }
    }

    fn refusals(&self) -> impl Iterator<Item = String> {
        self.files.iter().filter(|_| self.sampled).filter_map(|file| {
            let path = file.path.display();
            let why = file.refusal.as_ref()?;
            Some(format!("{path} was not read, so JIT code lacks names: {why}"))
        })
    }
}

impl Followed {
    /// Opens the file if it has appeared or has been replaced.
    fn reopen(&mut self, root: &Root, users: &[u32], started: SystemTime) -> io::Result<()> {
        let file = match root.open_unlinked(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            opened => opened?,
        };
        let metadata = file.metadata()?;
        if self
            .file
            .as_ref()
            .and_then(|file| file.metadata().ok())
            .is_some_and(|opened| opened.ino() == metadata.ino())
        {
            return Ok(());
        }
        if !users.contains(&metadata.uid()) {
            let owner = metadata.uid();
            return Err(io::Error::other(format!("it belongs to another user ({owner})")));
        }
        if started.duration_since(metadata.modified()?).is_ok_and(|age| age > CLOCK_SLACK) {
            return Err(io::Error::other("an earlier process with the same number left it"));
        }
        self.file = Some(file);
        self.start_over();
        Ok(())
    }

    fn start_over(&mut self) {
        (self.read, self.tail, self.unparsed, self.damage) = Default::default();
        self.dump = self.dump.take().map(|_| DumpParser::default());
    }

    fn read_on(&mut self, mut emit: impl FnMut(Vec<JitSymbol>)) -> io::Result<()> {
        let Some(file) = self.file.as_ref().map(File::try_clone).transpose()? else {
            return Ok(());
        };
        let mut tail = vec![0; self.tail.len()];
        if file.read_exact_at(&mut tail, self.read - self.tail.len() as u64).is_err()
            || tail != self.tail
        {
            self.start_over();
        }
        let size = file.metadata()?.len();
        let limit = if self.dump.is_some() { MAX_DUMP_BYTES } else { MAX_MAP_BYTES };
        if size > limit {
            return Err(too_large(limit));
        }
        while self.read < size && self.damage.is_none() {
            if self.unparsed.len() > MAX_RECORD_BYTES {
                return Err(io::Error::other("one of its entries is larger than 64 MB"));
            }
            let mut chunk = vec![0; (size - self.read).min(CHUNK_BYTES) as usize];
            file.read_exact_at(&mut chunk, self.read)?;
            self.read += chunk.len() as u64;
            self.tail = chunk[chunk.len().saturating_sub(64)..].to_vec();
            self.unparsed.extend(chunk);
            let mut symbols = Vec::new();
            let parsed = match &mut self.dump {
                Some(parser) => parser.parse(&self.unparsed, &mut symbols),
                None => {
                    symbols = parse_perf_map(&self.unparsed);
                    Ok(memchr::memrchr(b'\n', &self.unparsed).map_or(0, |last| last + 1))
                }
            };
            if !symbols.is_empty() {
                emit(symbols);
            }
            match parsed {
                Ok(length) => drop(self.unparsed.drain(..length)),
                Err(why) => self.damage = Some(why),
            }
        }
        self.damage.map_or(Ok(()), |why| Err(io::Error::other(why)))
    }
}

pub(super) fn is_running(pid: i32) -> bool {
    TaskStatus::read(pid).is_ok_and(|status| !status.has_process_ended())
}

/// Through its open folder, which a later process of the same number does not take over.
fn status_of(process: &Process) -> Option<TaskStatus> {
    TaskStatus::from_file(process.open_relative("status").ok()?).ok()
}

fn start_time(process: &Process) -> Option<SystemTime> {
    let since_boot = process.stat().ok()?.starttime as f64 / procfs::ticks_per_second() as f64;
    let uptime = nix::time::clock_gettime(nix::time::ClockId::CLOCK_BOOTTIME).ok()?;
    let age = Duration::from(uptime).saturating_sub(Duration::from_secs_f64(since_boot));
    SystemTime::now().checked_sub(age)
}
