//! The signals of a process in which a thread traces others.

use std::cell::Cell;
use std::io;
use std::os::unix::thread::JoinHandleExt;
use std::sync::Mutex;
use std::thread::JoinHandle;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};
use nix::sys::time::TimeSpec;

use super::stop_signals::{StopSignals, counting};
use super::tracee::release_ending_threads;

const JOB_CONTROL: [Signal; 3] = [Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU];
const TIME_TO_PASS_SIGNALS_ON: Duration = Duration::from_millis(100);

thread_local! {
    static IS_SEIZING: Cell<bool> = const { Cell::new(false) };
}

/// Ends the calling thread's waits at a steady rate, since `waitid` takes no time limit.
pub(crate) struct Ticker(libc::timer_t);

impl Ticker {
    /// From now on the thread takes no other signal, so that no handler holds it up.
    pub fn new() -> io::Result<Self> {
        extern "C" fn wake(_: libc::c_int) {
            if IS_SEIZING.get() {
                let errno = Errno::last_raw();
                release_ending_threads();
                Errno::set_raw(errno);
            }
        }
        let tick = tick_signal();
        let mut blocked = SigSet::all();
        // Blocked, it would be queued and wake another thread; unblocked, it is dropped.
        blocked.remove(Signal::SIGCHLD);
        let mut blocked = *blocked.as_ref();
        // SAFETY: zeros are valid for both structures, every pointer is to a local of the right
        // type, and the handler makes only system calls.
        unsafe {
            libc::sigdelset(&raw mut blocked, tick);
            libc::pthread_sigmask(libc::SIG_SETMASK, &raw const blocked, std::ptr::null_mut());
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = wake as *const () as usize;
            Errno::result(libc::sigaction(tick, &raw const action, std::ptr::null_mut()))?;
            let mut event: libc::sigevent = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, tick);
            event.sigev_notify_thread_id = libc::gettid();
            let mut timer = std::ptr::null_mut();
            Errno::result(libc::timer_create(
                libc::CLOCK_MONOTONIC,
                &raw mut event,
                &raw mut timer,
            ))?;
            Ok(Self(timer))
        }
    }

    /// Runs `seize`. Seizing a thread waits for its process's exec, which waits for the threads
    /// that have been seized to end, which wait for their tracer; so each tick lets those go.
    pub fn while_seizing<T>(&self, seize: impl FnOnce() -> T) -> T {
        IS_SEIZING.set(true);
        self.tick_every(10_000_000);
        let seized = seize();
        IS_SEIZING.set(false);
        seized
    }

    /// Ends the present wait of a `thread` that has made a ticker.
    pub fn wake<T>(thread: &JoinHandle<T>) {
        // SAFETY: the handle keeps the thread's id valid, and the signal has its handler.
        unsafe { libc::pthread_kill(thread.as_pthread_t(), tick_signal()) };
    }

    pub fn tick_every(&self, nanoseconds: u64) {
        let interval = *TimeSpec::from(Duration::from_nanos(nanoseconds)).as_ref();
        let setting = libc::itimerspec { it_interval: interval, it_value: interval };
        // SAFETY: the timer is ours, and the kernel only reads the setting.
        unsafe { libc::timer_settime(self.0, 0, &raw const setting, std::ptr::null_mut()) };
    }
}

fn tick_signal() -> libc::c_int {
    libc::SIGRTMAX() - 3
}

impl Drop for Ticker {
    fn drop(&mut self) {
        // SAFETY: the timer is ours, and is not used again.
        unsafe { libc::timer_delete(self.0) };
    }
}

/// How many [`TracerSignals`] there are, and the signals whose default they replaced.
static REPLACED: Mutex<(usize, Vec<Signal>)> = Mutex::new((0, Vec::new()));

/// While this lives, the process outlasts Ctrl-Z for a moment: its tracees get the signal too, but
/// only through their tracer. It is also spared a `SIGCHLD` for each of their stops.
pub(crate) struct TracerSignals(());

impl TracerSignals {
    pub fn install() -> Self {
        let mut replaced = REPLACED.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        replaced.0 += 1;
        if replaced.0 == 1 {
            let quiet = SigAction::new(SigHandler::SigDfl, SaFlags::SA_NOCLDSTOP, SigSet::empty());
            let wanted = JOB_CONTROL.map(|signal| (signal, late_stop()));
            for (signal, action) in wanted.into_iter().chain([(Signal::SIGCHLD, quiet)]) {
                match set_action(signal, &action) {
                    Some(earlier) if !matches!(earlier.handler(), SigHandler::SigDfl) => {
                        set_action(signal, &earlier);
                    }
                    _ => replaced.1.push(signal),
                }
            }
        }
        Self(())
    }

    /// Asks for a `SIGCHLD` for each stop after all, until the last tracer ends. `None` if the
    /// program has its own use for that signal.
    pub fn of_stops() -> Option<StopSignals> {
        let replaced = REPLACED.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        replaced
            .1
            .contains(&Signal::SIGCHLD)
            .then(|| set_action(Signal::SIGCHLD, &counting()))??;
        Some(StopSignals::new())
    }
}

impl Drop for TracerSignals {
    fn drop(&mut self) {
        let mut replaced = REPLACED.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        replaced.0 -= 1;
        if replaced.0 == 0 {
            replaced.1.drain(..).for_each(|signal| _ = set_action(signal, &default_action()));
        }
    }
}

fn late_stop() -> SigAction {
    /// The signal is left pending meanwhile, so that a `SIGCONT` still cancels it.
    extern "C" fn stop_late(number: libc::c_int) {
        let Ok(signal) = Signal::try_from(number) else { return };
        let errno = Errno::last_raw();
        let _ = raise(signal);
        std::thread::sleep(TIME_TO_PASS_SIGNALS_ON);
        let ours = set_action(signal, &default_action());
        let _ = SigSet::from(signal).thread_unblock();
        ours.inspect(|ours| _ = set_action(signal, ours));
        Errno::set_raw(errno);
    }
    SigAction::new(SigHandler::Handler(stop_late), SaFlags::SA_RESTART, SigSet::empty())
}

fn default_action() -> SigAction {
    SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty())
}

fn set_action(signal: Signal, action: &SigAction) -> Option<SigAction> {
    // SAFETY: the action is the default, one that was installed before, or one of ours, which
    // make only calls that are safe in a handler.
    unsafe { sigaction(signal, action) }.ok()
}
