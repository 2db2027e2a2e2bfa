//! Keeping what the recording needs for its names, away from the path of the samples.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use hashbrown::HashSet;
use tracing::info_span;

use super::waiting;
use super::write::Writing;
use crate::binary::Binaries;
use crate::perfdata::{ListedBuildId, Note};
use crate::process::Module;
use crate::symbol::Keeper;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub(super) enum ModuleUse {
    /// A process mapped it.
    Mapped(i32, Arc<Module>),
    /// It is in a sample.
    Sampled(Arc<Module>),
    /// No process maps it any more. If one does later, it is a new module.
    Unmapped(Arc<Module>),
}

pub(super) struct Kept {
    pub build_ids: Vec<ListedBuildId>,
    pub warnings: Vec<String>,
}

/// Runs until all its senders have ended.
pub(super) fn run(
    binaries: Arc<Binaries>,
    module_uses: &Receiver<ModuleUse>,
    to_writer: &Sender<Writing>,
) -> Kept {
    let write = |notes: Vec<Note>| {
        if !notes.is_empty() {
            // It fails only once the writer has failed.
            let _ = to_writer.send(Writing::Notes(notes));
        }
    };
    let mut keeper = Keeper::new(binaries);
    let mut sampled = HashSet::new();
    let mut build_ids = Vec::new();
    let mut polled = Instant::now();
    loop {
        let module_use =
            waiting(|| module_uses.recv_timeout(POLL_INTERVAL.saturating_sub(polled.elapsed())));
        let _span = info_span!("record.keep").entered();
        match module_use {
            Ok(ModuleUse::Mapped(pid, module)) => keeper.mapped(pid, &module.key),
            Ok(ModuleUse::Sampled(module)) if sampled.insert(module.id) => {
                let key = &module.key;
                keeper.sampled(key);
                let listed =
                    |id| ListedBuildId { path: key.path.clone(), id, kernel: key.is_kernel() };
                build_ids.extend(key.build_id.map(listed));
            }
            Ok(ModuleUse::Unmapped(module)) if sampled.remove(&module.id) => {
                let key = &module.key;
                keeper.unmapped(key);
                build_ids
                    .retain(|listed| Some(listed.id) != key.build_id || listed.path != key.path);
                let _ = to_writer.send(Writing::Unmapped(key.identity()));
            }
            Ok(ModuleUse::Sampled(_) | ModuleUse::Unmapped(_)) | Err(RecvTimeoutError::Timeout) => {
            }
            Err(RecvTimeoutError::Disconnected) => {
                let (notes, warnings) = keeper.finish();
                write(notes);
                return Kept { build_ids, warnings };
            }
        }
        if polled.elapsed() >= POLL_INTERVAL {
            write(keeper.poll());
            polled = Instant::now();
        }
    }
}
