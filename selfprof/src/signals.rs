//! What signals do to selfprof.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use libc::{
    SIGALRM, SIGHUP, SIGINT, SIGIO, SIGPROF, SIGPWR, SIGQUIT, SIGSTKFLT, SIGTERM, SIGUSR1, SIGUSR2,
    SIGVTALRM, SIGXCPU, SIGXFSZ,
};
use nix::sys::signal::{SigHandler, Signal, signal};
use selfprof_core::sys::{Stop, now};
use signal_hook::low_level::register;

/// When `SIGUSR2` last came, until a recorder has saved a file for it.
pub static SAVE_REQUESTED: AtomicU64 = AtomicU64::new(0);

/// The request that Ctrl-C, `SIGTERM` and the other signals that would end selfprof make from now
/// on. `SIGUSR1` then does nothing, and `SIGUSR2` sets [`SAVE_REQUESTED`].
pub fn stop_on_signals() -> io::Result<&'static Stop> {
    static STOP: OnceLock<Stop> = OnceLock::new();
    if let Some(stop) = STOP.get() {
        return Ok(stop);
    }
    let fresh = Stop::new()?;
    let stop = STOP.get_or_init(|| fresh);
    // One that is ignored, as the hang-up is under nohup, must stay so for the workload too.
    let others = [SIGHUP, SIGQUIT, SIGALRM, SIGVTALRM, SIGPROF, SIGIO, SIGPWR, SIGSTKFLT, SIGXCPU];
    let others = others.into_iter().chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
    // The ptrace sampler's timer has this one.
    let others = others.filter(|signal| *signal != libc::SIGRTMAX() - 3 && !is_ignored(*signal));
    for signal in [SIGINT, SIGTERM].into_iter().chain(others) {
        // SAFETY: the handler only writes to a descriptor.
        unsafe { register(signal, || stop.request()) }?;
    }
    // SAFETY: the handler only reads the clock and stores a number.
    unsafe { register(SIGUSR2, || SAVE_REQUESTED.store(now(), SeqCst)) }?;
    // With a handler, a file past `ulimit -f` is an error of the write, like a full disk.
    for signal in [SIGXFSZ, SIGUSR1].into_iter().filter(|signal| !is_ignored(*signal)) {
        // SAFETY: the handler does nothing.
        unsafe { register(signal, || {}) }?;
    }
    Ok(stop)
}

fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeros are a valid action, and without a new action the call changes nothing.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut present);
        present.sa_sigaction == libc::SIG_IGN
    }
}

/// Recordings and binaries are mapped, and reading one that has since shrunk raises `SIGBUS`.
pub fn explain_bus_errors() {
    extern "C" fn explain(_: libc::c_int) {
        const TEXT: &str = "error: a recording or a binary shrank while it was being read; \
                            try again once nothing writes to it\n";
        crate::explorer::leave_in_handler();
        // SAFETY: both calls are safe in a signal handler, and the text is static.
        unsafe {
            libc::write(libc::STDERR_FILENO, TEXT.as_ptr().cast(), TEXT.len());
            libc::_exit(1);
        }
    }
    // SAFETY: the handler touches no state of the program.
    let _ = unsafe { signal(Signal::SIGBUS, SigHandler::Handler(explain)) };
}
