//! The terminal while it is explored. It is put back as it was, however that ends.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEvent, KeyEventKind};
use selfprof_core::sys::{Stop, wait_readable};
use signal_hook::low_level::{emulate_default_handler, register};

use crate::signals::stop_on_signals;

/// The terminal that keys come from, and its settings before the first screen.
static KEYBOARD: OnceLock<(File, libc::termios)> = OnceLock::new();
static IS_OPEN: AtomicBool = AtomicBool::new(false);

pub struct Screen {
    pub terminal: DefaultTerminal,
    keyboard: &'static File,
    stop: &'static Stop,
}

pub enum Input {
    Key(KeyEvent),
    /// The screen must be drawn again.
    Other,
    Nothing,
    /// A signal asks to end, or the terminal is gone.
    End,
}

impl Screen {
    pub fn open() -> io::Result<Self> {
        let stop = stop_on_signals()?;
        let keyboard = match io::stdin().is_terminal() {
            true => File::from(io::stdin().as_fd().try_clone_to_owned()?),
            false => File::open("/dev/tty")?,
        };
        // SAFETY: zeros are valid settings, and the pointer is to a local.
        let settings = unsafe {
            let mut settings: libc::termios = std::mem::zeroed();
            nix::errno::Errno::result(libc::tcgetattr(keyboard.as_raw_fd(), &raw mut settings))?;
            settings
        };
        let (keyboard, _) = KEYBOARD.get_or_init(|| (keyboard, settings));
        let abort = || {
            leave_in_handler();
            let _ = emulate_default_handler(libc::SIGABRT);
        };
        // SAFETY: both calls are made for signal handlers.
        unsafe { register(libc::SIGABRT, abort) }?;
        IS_OPEN.store(true, SeqCst);
        let terminal = ratatui::try_init().inspect_err(|_| leave_in_handler())?;
        Ok(Self { terminal, keyboard, stop })
    }

    /// Waits at most `patience`.
    pub fn input(&self, patience: Duration) -> io::Result<Input> {
        // The library cannot wait for a signal, and spins on a terminal that has hung up.
        let is_over = || self.stop.is_requested() || !self.keyboard.is_terminal();
        let has_event = || Ok::<_, io::Error>(!is_over() && event::poll(Duration::ZERO)?);
        if !has_event()? {
            wait_readable(&[self.stop.as_fd(), self.keyboard.as_fd()], Some(patience))?;
            if !has_event()? {
                return Ok(if is_over() { Input::End } else { Input::Nothing });
            }
        }
        Ok(match event::read()? {
            Event::Key(key) if key.kind == KeyEventKind::Press => Input::Key(key),
            _ => Input::Other,
        })
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // These fail only if the terminal is gone.
        let _ = self.terminal.show_cursor();
        let _ = ratatui::try_restore();
        IS_OPEN.store(false, SeqCst);
    }
}

/// Puts the terminal back, if a screen is open, for a signal handler that will end the process.
pub fn leave_in_handler() {
    const MAIN_SCREEN_WITH_CURSOR: &str = "\x1b[?1049l\x1b[?25h";
    if let Some((keyboard, settings)) = KEYBOARD.get().filter(|_| IS_OPEN.swap(false, SeqCst)) {
        let text = MAIN_SCREEN_WITH_CURSOR;
        // SAFETY: both calls are safe in a signal handler, and read only static data.
        unsafe {
            libc::tcsetattr(keyboard.as_raw_fd(), libc::TCSANOW, settings);
            libc::write(libc::STDOUT_FILENO, text.as_ptr().cast(), text.len());
        }
    }
}
