//! What keeps a recording nameable after a rebuild, a reboot, or the end of a JIT compiler.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};

use super::jit::Watcher;
use super::kernel::keep_symbols;
use crate::binary::{Binaries, ModuleKey, ModuleKind};
use crate::perfdata::Note;
use crate::text::some_of;

/// Runs beside a recorder: copies sampled binaries into the cache on a thread of its own, reads
/// the names of JIT code, and makes the notes that a [`Symbolizer`](super::Symbolizer) learns from.
pub struct Keeper {
    binaries: Arc<Binaries>,
    watcher: Watcher,
    jobs: Sender<ModuleKey>,
    notes: Receiver<Note>,
    copier: std::io::Result<JoinHandle<Vec<String>>>,
    /// The sampled files that have not proved ambiguous.
    files: Vec<ModuleKey>,
    kernel_sampled: bool,
}

impl Keeper {
    /// Starts the thread.
    pub fn new(binaries: Arc<Binaries>) -> Self {
        let (jobs, queue) = channel();
        let (noted, notes) = channel();
        let shared = binaries.clone();
        let copier = thread::Builder::new()
            .name("keeper".into())
            .spawn(move || keep_all(&shared, queue, noted));
        let watcher = Watcher::new(binaries.clone());
        Self { binaries, watcher, jobs, notes, copier, files: Vec::new(), kernel_sampled: false }
    }

    /// Call for each new mapping, while its process is likely to live.
    pub fn mapped(&mut self, pid: i32, key: &ModuleKey) {
        self.watcher.mapped(pid, key);
    }

    /// Call once for each module that appears in a stack.
    pub fn sampled(&mut self, key: &ModuleKey) {
        match key.kind {
            ModuleKind::File | ModuleKind::Vdso => self.files.push(key.clone()),
            ModuleKind::Kernel { .. } | ModuleKind::KernelModule { .. } if !self.kernel_sampled => {
                self.kernel_sampled = true;
            }
            ModuleKind::Anonymous { pid } => return self.watcher.sampled(pid),
            _ => return,
        }
        // If the thread is gone, `finish` says so.
        let _ = self.jobs.send(key.clone());
    }

    /// Call for a sampled module that no process maps any more.
    pub(crate) fn unmapped(&mut self, key: &ModuleKey) {
        self.files.retain(|file| file != key);
    }

    /// The notes that have arisen. Call it a few times a second.
    pub fn poll(&mut self) -> Vec<Note> {
        let _span = tracing::info_span!("record.names").entered();
        let mut notes = self.watcher.poll();
        notes.extend(self.notes.try_iter());
        self.files.retain(|key| self.binaries.refusal(key).map(|note| notes.push(note)).is_none());
        notes
    }

    /// Waits for the copies, and returns the last notes and any warnings.
    pub fn finish(self) -> (Vec<Note>, Vec<String>) {
        let _span = tracing::info_span!("record.names").entered();
        drop(self.jobs);
        let (mut notes, mut warnings) = self.watcher.finish();
        match self.copier.map(JoinHandle::join) {
            Ok(Ok(failures)) => warnings.extend(failures),
            Ok(Err(panic)) => std::panic::resume_unwind(panic),
            Err(error) => warnings.push(format!("no thread could fill the cache: {error}")),
        }
        notes.extend(self.notes.try_iter());
        notes.extend(self.files.iter().filter_map(|key| self.binaries.refusal(key)));
        warnings.extend(self.files.iter().filter(|key| self.binaries.has_shrunk(key)).map(|key| {
            format!(
                "{} was overwritten while recording, so stacks through it may be cut; replace a \
                 file that is in use by renaming a new one over it",
                key.file_path().display()
            )
        }));
        (notes, warnings)
    }
}

/// Returns one warning for each cause of failure.
fn keep_all(binaries: &Binaries, queue: Receiver<ModuleKey>, noted: Sender<Note>) -> Vec<String> {
    let mut failures = std::collections::BTreeMap::<String, Vec<String>>::new();
    for key in queue {
        let _span = tracing::info_span!("record.cache", binary = key.short_name()).entered();
        let send = |note| drop(noted.send(note));
        let kept = match key.is_kernel() {
            true => keep_symbols(&binaries.search).map(send),
            false => binaries.keep(&key, send),
        };
        if let Err(why) = kept {
            failures.entry(why.to_string()).or_default().push(key.short_name());
        }
    }
    let warnings = failures.into_iter().map(|(why, mut names)| {
        names.sort();
        format!(
            "no copy was kept of {}, so a rebuild or a reboot will lose the names: {why}",
            some_of(names)
        )
    });
    warnings.collect()
}
