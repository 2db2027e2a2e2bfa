//! The state of the recorded machine, advanced by records in time order.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;

use hashbrown::HashMap;

use super::modules::Modules;
use super::{AddressSpace, Mapping, Module};
use crate::address::{FileOffset, RuntimeAddress};
use crate::binary::{ModuleKey, ModuleKind};
use crate::event::{Comm, CpuMode, Mmap, Record, Task};
use crate::perfdata::ListedBuildId;

/// Samples of a process may follow its exit, so the mappings of this many are kept.
const EXITED_PROCESSES_KEPT: usize = 256;

/// The index of a [`Thread`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(pub u32);

/// A thread under one name: renaming it, or reusing its number, makes a new one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thread {
    /// Its process.
    pub pid: i32,
    /// Its number.
    pub tid: i32,
    /// Its name. The first that it gets also holds for the time before.
    pub comm: Option<Arc<str>>,
}

impl Thread {
    /// Its name, or `:TID` if it has none.
    pub fn name(&self) -> Cow<'_, str> {
        self.comm.as_deref().map_or_else(|| format!(":{}", self.tid).into(), Cow::from)
    }
}

#[derive(Debug, Default)]
struct Process {
    space: Arc<AddressSpace>,
    /// Those whose start was seen. The first thread may end before the others do.
    live_threads: hashbrown::HashSet<i32>,
    /// Whether it has ended, which is only known if its start was seen.
    ended: bool,
    start_seen: bool,
}

/// Threads, processes and the kernel at the time of the last record applied.
#[derive(Debug, Default)]
pub struct Machine {
    modules: Modules,
    kernel: Arc<AddressSpace>,
    nothing: Arc<AddressSpace>,
    processes: HashMap<i32, Process>,
    exited: VecDeque<i32>,
    threads: Vec<Thread>,
    by_tid: HashMap<i32, ThreadId>,
    last_version: u64,
    /// A thread is never forgotten, so a recorder, which needs none, keeps none.
    ignores_threads: bool,
}

impl Machine {
    /// One that follows the mappings alone.
    pub(crate) fn of_mappings() -> Self {
        Self { ignores_threads: true, ..Self::default() }
    }

    /// Now and then drops and returns the modules that nothing refers to any more. From then on,
    /// [`Self::modules`] is no longer by id.
    pub(crate) fn forget_unmapped(&mut self) -> Vec<Arc<Module>> {
        self.modules.forget_unused()
    }

    /// States the build ids of later mappings that carry none.
    pub fn list_build_ids(&mut self, listed: &[ListedBuildId]) {
        self.modules
            .listed_build_ids
            .extend(listed.iter().map(|listed| (listed.path.clone(), listed.id)));
    }

    /// Advances by one record. Returns the mapping that it added, if it added one.
    pub fn apply(&mut self, record: &Record) -> Option<Mapping> {
        match *record {
            Record::Mmap(ref mmap) => return self.map(mmap),
            Record::Comm(ref comm) => self.rename(comm),
            Record::Fork(ref task) => self.fork(task),
            Record::Exit(ref task) => self.exit(task),
            Record::KernelSymbol { address, length, name, removed: false } => {
                let kind = ModuleKind::KernelGenerated { start: address };
                let module =
                    self.modules.intern(ModuleKey::new(kind, &*String::from_utf8_lossy(name)));
                return self.insert(None, module, address, length.into(), address);
            }
            _ => {}
        }
        None
    }

    /// The thread that has the number `tid` now.
    #[inline(always)]
    pub fn thread(&mut self, pid: i32, tid: i32) -> ThreadId {
        match self.by_tid.get(&tid) {
            Some(id) => *id,
            None => self.add_unannounced_thread(pid, tid),
        }
    }

    #[cold]
    fn add_unannounced_thread(&mut self, pid: i32, tid: i32) -> ThreadId {
        self.add_thread(pid, tid, (tid == 0).then(|| "swapper".into()))
    }

    /// The mappings of process `pid` now. A clone of the `Arc` is a snapshot.
    #[inline]
    pub fn space(&self, pid: i32) -> &Arc<AddressSpace> {
        self.processes.get(&pid).map_or(&self.nothing, |process| &process.space)
    }

    /// The kernel's mappings now.
    #[inline]
    pub fn kernel(&self) -> &Arc<AddressSpace> {
        &self.kernel
    }

    /// Every thread so far, by [`ThreadId`].
    pub fn threads(&self) -> &[Thread] {
        &self.threads
    }

    /// Every module so far, by [`ModuleId`](super::ModuleId).
    pub fn modules(&self) -> &[Arc<Module>] {
        &self.modules.all
    }

    fn add_thread(&mut self, pid: i32, tid: i32, comm: Option<Arc<str>>) -> ThreadId {
        let id = ThreadId(self.threads.len() as u32);
        self.threads.push(Thread { pid, tid, comm });
        self.by_tid.insert(tid, id);
        id
    }

    fn rename(&mut self, comm: &Comm) {
        if comm.exec {
            let live_threads = [comm.tid].into();
            self.processes
                .insert(comm.pid, Process { live_threads, start_seen: true, ..Process::default() });
        }
        if self.ignores_threads {
            return;
        }
        let name = String::from_utf8_lossy(comm.name);
        let id = self.thread(comm.pid, comm.tid);
        match &mut self.threads[id.0 as usize].comm {
            unnamed @ None => *unnamed = Some(name.into()),
            Some(old) if **old == *name => {}
            Some(_) => drop(self.add_thread(comm.pid, comm.tid, Some(name.into()))),
        }
    }

    fn fork(&mut self, task: &Task) {
        let parent = self.by_tid.get(&task.parent_tid).filter(|_| !task.preexisting);
        let comm = parent.and_then(|id| self.threads[id.0 as usize].comm.clone());
        if !(self.ignores_threads || task.preexisting && self.by_tid.contains_key(&task.tid)) {
            self.add_thread(task.pid, task.tid, comm);
        }
        if task.pid != task.parent_pid && !task.preexisting {
            let space = self.space(task.parent_pid).clone();
            self.processes
                .insert(task.pid, Process { space, start_seen: true, ..Process::default() });
        }
        self.processes.entry(task.pid).or_default().live_threads.insert(task.tid);
    }

    fn exit(&mut self, task: &Task) {
        let Some(process) = self.processes.get_mut(&task.pid) else { return };
        if !process.live_threads.remove(&task.tid) || !process.live_threads.is_empty() {
            return;
        }
        process.ended = process.start_seen;
        self.exited.push_back(task.pid);
        if self.exited.len() > EXITED_PROCESSES_KEPT
            && let Some(oldest) = self.exited.pop_front()
            && self.processes.get(&oldest).is_some_and(|process| process.ended)
        {
            self.processes.remove(&oldest);
        }
    }

    fn map(&mut self, mmap: &Mmap) -> Option<Mapping> {
        let pid = match mmap.mode {
            CpuMode::Kernel => None,
            CpuMode::GuestKernel | CpuMode::GuestUser => return None,
            _ if mmap.executable => Some(mmap.pid),
            _ => return None,
        };
        let module = self.modules.of(mmap);
        let (mut start, mut length) = (mmap.start, mmap.length);
        // A recorder that may not know where the kernel is gives it no length.
        if length == 0 && matches!(module.key.kind, ModuleKind::Kernel { .. }) {
            (start, length) = (0, u64::MAX);
        }
        let offset = match module.key.kind {
            ModuleKind::File => mmap.file_offset,
            ModuleKind::Vdso | ModuleKind::Truncated => 0,
            _ => start,
        };
        self.insert(pid, module, start, length, offset)
    }

    fn insert(
        &mut self,
        pid: Option<i32>,
        module: Arc<Module>,
        start: u64,
        length: u64,
        offset: u64,
    ) -> Option<Mapping> {
        let (start, end) = (RuntimeAddress(start), RuntimeAddress(start.saturating_add(length)));
        let mapping = Mapping { start, end, offset: FileOffset(offset), module };
        let space = match pid {
            Some(pid) => &mut self.processes.entry(pid).or_default().space,
            None => &mut self.kernel,
        };
        if start == end || space.has(&mapping) {
            return None;
        }
        self.last_version += 1;
        Arc::make_mut(space).insert(mapping.clone(), self.last_version);
        Some(mapping)
    }
}
