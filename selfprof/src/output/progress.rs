//! A sign of life during long work.

use std::cell::Cell;
use std::io::IsTerminal;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use indicatif::ProgressBar;

const PATIENCE: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

thread_local! {
    static IS_SILENT: Cell<bool> = const { Cell::new(false) };
}

/// Does `work`, for a command whose screen or log a spinner would spoil.
pub fn without_spinner<T>(work: impl FnOnce() -> T) -> T {
    let before = IS_SILENT.replace(true);
    let done = work();
    IS_SILENT.set(before);
    done
}

/// Does `work`. If that takes a while and standard error is a terminal, a spinner says `what`.
pub fn while_waiting<T>(what: String, work: impl FnOnce() -> T) -> T {
    if IS_SILENT.get() || !std::io::stderr().is_terminal() {
        return work();
    }
    let (working, done) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let lasts = |time| done.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            if lasts(PATIENCE) {
                let spinner =
                    ProgressBar::new_spinner().with_message(super::printable(&what).into_owned());
                while lasts(TICK) {
                    spinner.tick();
                }
                spinner.finish_and_clear();
            }
        });
        let _working = working;
        work()
    })
}
