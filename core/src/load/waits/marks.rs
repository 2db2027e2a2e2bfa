//! What the names of functions tell of a wait that passes through them.

use crate::event::WaitKind;
use crate::load::{Catalog, FunctionId};

/// The kernel's functions, by the starts of their names.
const IN_KERNEL: &[(WaitKind, &str)] = &[
    (WaitKind::Lock, "futex_ __futex_ do_futex"),
    (WaitKind::Sleep, "do_nanosleep hrtimer_nanosleep"),
    (
        WaitKind::Disk,
        "io_schedule folio_wait wait_on_page __lock_page __folio_lock vfs_fsync do_fsync ksys_sync \
         sync_ filemap_ jbd2_ ext4_ xfs_ btrfs_ nfs_ fuse_ blkdev_ blk_ submit_bio iomap_ \
         __iomap_ balance_dirty_pages do_swap_page",
    ),
    (
        WaitKind::Socket,
        "sock_ sk_ inet_ inet6_ tcp_ udp_ unix_ __skb_wait __sys_recv __sys_send __sys_accept \
         __sys_connect",
    ),
    (WaitKind::Pipe, "pipe_ anon_pipe_ fifo_"),
    (WaitKind::Poll, "ep_poll do_epoll_ do_sys_poll do_poll do_select core_sys_select io_cqring_"),
    (WaitKind::Child, "do_wait kernel_wait wait_for_vfork kernel_clone"),
];

/// Libraries' functions, by parts of their names, for when the kernel's frames have none.
const IN_LIBRARIES: &[(WaitKind, &str)] = &[
    (WaitKind::Lock, "futex lll_lock pthread_cond_ pthread_mutex_ pthread_rwlock_ sem_wait"),
    (WaitKind::Sleep, "nanosleep usleep"),
    (WaitKind::Disk, "fsync fdatasync"),
    (WaitKind::Socket, "recv accept connect sendto sendmsg"),
    (WaitKind::Poll, "poll select"),
    (WaitKind::Child, "wait4 waitpid waitid"),
];

/// Where a runtime parks a thread that has no work, or a thread waits for the end of others.
const PARKED: &str = "tokio::runtime::park:: ::worker::Context::park \
    current_thread::Context::park ::park::Parker blocking::pool::Inner rayon_core::sleep:: \
    rayon_core::latch:: async_io::reactor futures_executor::local_pool::run_executor \
    pthread_join pthread_clockjoin std::thread::scoped::scope std::thread::join \
    runtime.stopm runtime.mPark runtime.sysmon runtime.netpoll runtime.templateThread \
    runtime.notetsleepg runtime.stoplockedm uv__io_poll uv_cond_wait gomp_barrier_wait \
    gomp_team_barrier_wait __kmp_suspend epoll_wait epoll_pwait ep_poll sigwait sigtimedwait";

/// Ways to wait for the next piece of work, which are also ways to wait for a result.
const FOR_A_SIGNAL: &str = "pthread_cond_ condition_variable Condvar sem_wait sem_timedwait \
    ::mpsc:: ::mpmc:: crossbeam_channel:: std::thread::park";

/// What runs async tasks.
const EXECUTORS: &str = "tokio::runtime::scheduler:: ::block_on tokio::task::local:: \
    async_task::raw:: futures_executor:: Future::poll {async_fn# {async_block#";

/// Where a runtime lets code block.
const MAY_BLOCK: &str = "::block_in_place ::BlockingTask blocking::pool::";

#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    pub kind: Option<WaitKind>,
    pub is_parked: bool,
    pub awaits_signal: bool,
    /// Whether what it calls is an async task, if it settles that.
    pub runs_tasks: Option<bool>,
}

/// By function.
#[derive(Default)]
pub(super) struct KnownMarks(Vec<Option<Marks>>);

impl KnownMarks {
    pub fn of(&mut self, catalog: &Catalog, function: FunctionId) -> Marks {
        if self.0.len() < catalog.functions.len() {
            self.0.resize(catalog.functions.len(), None);
        }
        *self.0[function.0 as usize].get_or_insert_with(|| {
            let module = catalog.module_of(function);
            read(&catalog[function].name, module.key.is_kernel(), module.name.starts_with("lib"))
        })
    }
}

fn read(name: &str, is_in_kernel: bool, is_in_library: bool) -> Marks {
    let path = &bare_path(name);
    let has = |parts: &str| parts.split(' ').any(|part| path.contains(part));
    let begins = |starts: &str| starts.split(' ').any(|start| name.starts_with(start));
    let kind = match is_in_kernel {
        true => IN_KERNEL.iter().find(|(_, starts)| begins(starts)),
        false => IN_LIBRARIES.iter().find(|(_, parts)| is_in_library && has(parts)),
    };
    Marks {
        kind: kind.map(|(kind, _)| *kind),
        is_parked: has(PARKED),
        awaits_signal: has(FOR_A_SIGNAL),
        runs_tasks: if has(MAY_BLOCK) { Some(false) } else { has(EXECUTORS).then_some(true) },
    }
}

/// Type arguments name code that is not running. `<a::B<C> as D>::e` becomes `a::B as D::e`.
fn bare_path(name: &str) -> String {
    let (outer, name) = name.strip_prefix('<').map_or((0, name), |rest| (1, rest));
    let (mut depth, mut outer) = (0_usize, outer);
    let is_kept = |letter: &char| {
        match letter {
            '<' => depth += 1,
            '>' if depth == 0 && outer > 0 => outer = 0,
            '>' => depth = depth.saturating_sub(1),
            _ => return depth == 0,
        }
        false
    };
    name.chars().filter(is_kept).collect()
}
