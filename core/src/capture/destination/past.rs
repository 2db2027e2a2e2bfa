//! What the records before a moment leave for those after it: the threads that live, with their
//! names and mappings, and the kernel's code. A clone shares nearly all its memory.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use rpds::RedBlackTreeMapSync;

use super::blocks::LiveBlocks;
use super::layout::{Layout, Timed};
use crate::address::{FileOffset, RuntimeAddress};
use crate::binary::{ModuleKey, ModuleKind};
use crate::event::{Comm, CpuMode, Mmap, Origin, Record, RecordKind, Task, encode_record};
use crate::process::{AddressSpace, Mapping, Module, ModuleId};
use crate::sys::now;

/// The record of a thread's end may be lost, so the kernel is asked this often which are gone.
const SWEEP_INTERVAL: u64 = 20_000_000_000;

#[derive(Clone, Default)]
pub(super) struct Past {
    /// The records that map the kernel and its modules.
    kernel: Arc<Vec<u8>>,
    /// Functions that the kernel made at run time: their lengths and names, by address.
    generated: RedBlackTreeMapSync<u64, (u32, Vec<u8>)>,
    processes: RedBlackTreeMapSync<i32, Process>,
    blocks: LiveBlocks,
    /// When the last sweep was, and the threads that it did not find, each with its process.
    swept: u64,
    missed: Arc<Vec<(i32, i32)>>,
}

/// The keys of its modules hold what the records said, and are not interpreted.
#[derive(Clone, Default)]
struct Process {
    threads: RedBlackTreeMapSync<i32, Option<Arc<[u8]>>>,
    code: AddressSpace,
    data: AddressSpace,
}

impl Past {
    pub fn follow(&mut self, layout: &Layout, timed: &Timed) {
        use RecordKind as Kind;
        self.blocks.follow(layout, timed);
        if !matches!(
            timed.raw.kind,
            Kind::MMAP | Kind::MMAP2 | Kind::COMM | Kind::FORK | Kind::EXIT | Kind::KSYMBOL
        ) {
            return;
        }
        let Ok((_, record)) = layout.decoder.decode(timed.raw, timed.event) else { return };
        match record {
            Record::Mmap(Mmap { mode: CpuMode::Kernel, .. }) => {
                timed.raw.write_to(Arc::make_mut(&mut self.kernel));
            }
            Record::Mmap(mmap @ Mmap { mode: CpuMode::User, length: 1.., .. }) => self.map(&mmap),
            Record::Comm(Comm { pid, tid, name, exec }) => {
                if exec {
                    self.processes.remove_mut(&pid);
                }
                self.change(pid, |process| process.threads.insert_mut(tid, Some(name.into())));
            }
            Record::Fork(task) => self.fork(&task),
            Record::Exit(task) => self.end_thread(task.pid, task.tid),
            Record::KernelSymbol { address, removed: true, .. } => {
                self.generated.remove_mut(&address);
            }
            Record::KernelSymbol { address, length, name, .. } => {
                self.generated.insert_mut(address, (length, name.into()));
            }
            _ => {}
        }
    }

    /// Takes the word that it has followed all records before `time`.
    pub fn reach(&mut self, time: u64) {
        // What a sweep finds holds only for the records after it.
        if time < self.swept + SWEEP_INTERVAL {
            return;
        }
        let is_gone = |tid| kill(Pid::from_raw(tid), None) == Err(Errno::ESRCH);
        for &(pid, tid) in std::mem::take(&mut self.missed).iter().filter(|(_, tid)| is_gone(*tid))
        {
            self.end_thread(pid, tid);
        }
        let threads = self.processes.iter().flat_map(|(&pid, process)| {
            let alone = process.threads.is_empty().then_some(pid);
            process.threads.keys().copied().chain(alone).map(move |tid| (pid, tid))
        });
        self.missed = Arc::new(threads.filter(|(_, tid)| is_gone(*tid)).collect());
        self.swept = now();
    }

    pub fn has_process(&self, pid: i32) -> bool {
        self.processes.contains_key(&pid)
    }

    /// The records with which a recording that begins at `start` describes what exists.
    pub fn records(&self, layout: &Layout, start: u64) -> Vec<u8> {
        let mut out = self.kernel.to_vec();
        let mut add = |pid, tid, record: Record| {
            let origin = Origin { pid, tid, ..Origin::default() };
            // What was once a record fits in one.
            let _ = encode_record(&layout.attrs[0], &origin, &record, &mut out);
        };
        for (&address, &(length, ref name)) in &self.generated {
            add(-1, 0, Record::KernelSymbol { address, length, name, removed: false });
        }
        for (&pid, process) in &self.processes {
            // perf takes a process's fork for the end of any earlier one of its number.
            let in_order = process.threads.iter().map(|(&tid, name)| ((tid != pid, tid), name));
            for ((_, tid), name) in in_order.collect::<BTreeMap<_, _>>() {
                let parent_pid = if tid == pid { 0 } else { pid };
                let parent_tid = parent_pid;
                let task = Task { pid, tid, parent_pid, parent_tid, time: 0, preexisting: true };
                add(pid, tid, Record::Fork(task));
                if let Some(name) = name {
                    add(pid, tid, Record::Comm(Comm { pid, tid, name, exec: false }));
                }
            }
            for (space, executable) in [(&process.data, false), (&process.code, true)] {
                for Mapping { start, end, offset, module } in space.mappings() {
                    let mmap = Mmap {
                        mode: CpuMode::User,
                        pid,
                        tid: pid,
                        start: start.0,
                        length: end.0 - start.0,
                        file_offset: offset.0,
                        build_id: module.key.build_id,
                        inode: module.key.inode,
                        executable,
                        path: module.key.path.as_os_str().as_bytes(),
                    };
                    add(pid, pid, Record::Mmap(mmap));
                }
            }
        }
        self.blocks.write(layout, start, &mut out);
        out
    }

    fn change(&mut self, pid: i32, change: impl FnOnce(&mut Process)) {
        match self.processes.get_mut(&pid) {
            Some(process) => change(process),
            None if pid > 0 => {
                let mut process = Process::default();
                change(&mut process);
                self.processes.insert_mut(pid, process);
            }
            None => {}
        }
    }

    fn map(&mut self, mmap: &Mmap) {
        let Mmap { build_id, inode, .. } = *mmap;
        let path = OsStr::from_bytes(mmap.path).into();
        let key = ModuleKey { kind: ModuleKind::Unknown, path, build_id, inode };
        let mapping = Mapping {
            start: RuntimeAddress(mmap.start),
            end: RuntimeAddress(mmap.start.saturating_add(mmap.length)),
            offset: FileOffset(mmap.file_offset),
            module: Arc::new(Module { id: ModuleId::UNKNOWN, key, name: Arc::default() }),
        };
        self.change(mmap.pid, |process| match mmap.executable {
            true => process.code.insert(mapping, 0),
            false => process.data.insert(mapping, 0),
        });
    }

    fn fork(&mut self, task: &Task) {
        let parent = self.processes.get(&task.parent_pid).filter(|_| !task.preexisting);
        let name = parent.and_then(|parent| parent.threads.get(&task.parent_tid)?.clone());
        if task.pid != task.parent_pid && !task.preexisting {
            let threads = RedBlackTreeMapSync::default();
            let child = Process { threads, ..parent.cloned().unwrap_or_default() };
            self.processes.insert_mut(task.pid, child);
        }
        self.change(task.pid, |process| {
            if !(task.preexisting && process.threads.contains_key(&task.tid)) {
                process.threads.insert_mut(task.tid, name);
            }
        });
    }

    fn end_thread(&mut self, pid: i32, tid: i32) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        process.threads.remove_mut(&tid);
        if process.threads.is_empty() {
            self.processes.remove_mut(&pid);
        }
    }
}
