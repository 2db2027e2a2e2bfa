//! Threads that begin, run an exec, and end.

use std::sync::atomic::Ordering::SeqCst;

use nix::unistd::getpid;

use super::Tracer;
use crate::capture::ptrace::attach::withheld_privileges;
use crate::capture::ptrace::thread::Thread;
use crate::sys::trace::{Follow, Tracee};
use crate::sys::{TaskStatus, now};

impl Tracer {
    pub(super) fn add(&mut self, pid: Option<i32>, tid: i32) -> Option<&mut Thread> {
        match Thread::open(pid?, tid) {
            Ok(thread) => {
                self.attention.add(thread.pid, tid, now());
                Some(self.threads.entry(tid).insert(thread).into_mut())
            }
            Err(error) => {
                if error.raw_os_error() == Some(libc::EMFILE) {
                    let text = "some threads were left out, because each needs two open files; \
                                raise `ulimit -Hn`";
                    self.warnings.insert(text.into());
                }
                None
            }
        }
    }

    /// Takes in a thread that is new. Its own first stop and its maker's come in either order.
    pub(super) fn adopt(&mut self, tid: i32, maker: Option<i32>) {
        if self.threads.contains_key(&tid) {
            return;
        }
        let Ok(status) = TaskStatus::read(tid) else { return };
        let Some(pid) = status.get::<i32>("Tgid") else { return };
        // A brief one may have come and gone before its maker's stop.
        let is_ours = status.get("TracerPid") == Some(nix::unistd::gettid().as_raw());
        if !is_ours || pid == tid && self.follow != Follow::ThreadsAndChildren {
            return;
        }
        let parent = match maker.and_then(|maker| self.threads.get(&maker)) {
            Some(maker) => (maker.pid, maker.tid),
            None if pid != tid => (pid, pid),
            None => status.get("PPid").map_or((0, 0), |parent| (parent, parent)),
        };
        let is_enabled = self.is_enabled;
        let Some(thread) = self.add(Some(pid), tid) else { return };
        if is_enabled {
            thread.begin_tally_at_birth(now());
        }
        if let Some(sampling) = &mut self.sampling {
            sampling.started(&self.threads[&tid], parent.0, parent.1);
            if maker.is_none() {
                sampling.named(&self.threads[&tid], false);
            }
        }
    }

    pub(super) fn executed(&mut self, tracee: Tracee) {
        tracee.acknowledge_exec();
        let pid = tracee.0;
        // Any thread that calls exec takes over the number of its process, whose others are gone.
        if let Some(former) = tracee.message().filter(|former| *former != pid) {
            self.remove(pid, true);
            self.remove(former, true);
            let is_enabled = self.is_enabled;
            if let Some(thread) = self.add(Some(pid), pid).filter(|_| is_enabled) {
                thread.begin_tally(now());
            }
        }
        self.awaits_exec = false;
        self.enable_if_told();
        self.warnings.extend(withheld_privileges(pid));
        let Some(thread) = self.threads.get_mut(&pid) else { return };
        thread.look();
        self.sampling.iter_mut().for_each(|sampling| sampling.named(thread, true));
    }

    pub(super) fn bury(&mut self, tracee: Tracee) -> bool {
        self.remove(tracee.0, false);
        let is_own_child = TaskStatus::read(tracee.0).is_ok_and(|status| {
            (status.get("Tgid"), status.get("PPid")) == (Some(tracee.0), Some(getpid().as_raw()))
        });
        if !is_own_child {
            tracee.reap();
        }
        !is_own_child
    }

    /// `is_gone` if its number is already another's.
    pub(super) fn remove(&mut self, tid: i32, is_gone: bool) {
        if !is_gone {
            self.read_schedule(tid, now());
        }
        let Some(mut thread) = self.threads.remove(&tid) else { return };
        let was_last = self.attention.remove(thread.pid, tid);
        self.close_account(&mut thread, is_gone);
        self.sampling.iter_mut().for_each(|sampling| sampling.ended(&thread, was_last));
        self.shared.all_ended.store(self.threads.is_empty(), SeqCst);
    }

    pub(super) fn close_account(&mut self, thread: &mut Thread, is_gone: bool) {
        if !is_gone && thread.look().is_some_and(|look| look.was_renamed) {
            self.sampling.iter_mut().for_each(|sampling| sampling.named(thread, false));
        }
        if let Some(account) = thread.account(now(), is_gone) {
            self.totals.running_ns += account.usage.running_ns;
            self.accounts.push(account);
        }
    }
}
