//! What signals do to selfprof.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use nix::sys::signal::{SigHandler, Signal, signal};
use selfprof_core::sys::Stop;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

/// The request that Ctrl-C, `SIGTERM` and `SIGHUP` make from now on, in place of ending selfprof.
pub fn stop_on_signals() -> io::Result<&'static Stop> {
    static STOP: OnceLock<Stop> = OnceLock::new();
    if let Some(stop) = STOP.get() {
        return Ok(stop);
    }
    let fresh = Stop::new()?;
    let stop = STOP.get_or_init(|| fresh);
    // Under nohup the hang-up is ignored, and must stay so for the workload too.
    for signal in
        [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|it| *it != SIGHUP || !is_ignored(*it))
    {
        // SAFETY: the handler only writes to a descriptor.
        unsafe { signal_hook::low_level::register(signal, || stop.request()) }?;
    }
    // With a handler, a file past `ulimit -f` is an error of the write, like a full disk.
    signal_hook::flag::register(SIGXFSZ, Arc::<AtomicBool>::default())?;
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
        // SAFETY: both calls are safe in a signal handler, and the text is static.
        unsafe {
            libc::write(libc::STDERR_FILENO, TEXT.as_ptr().cast(), TEXT.len());
            libc::_exit(1);
        }
    }
    // SAFETY: the handler touches no state of the program.
    let _ = unsafe { signal(Signal::SIGBUS, SigHandler::Handler(explain)) };
}
