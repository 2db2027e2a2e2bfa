//! Showing a page in the user's browser.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::invoker;
use crate::output::tell;

/// A browser that has not failed by then has opened the page, and may run on.
const PATIENCE: Duration = Duration::from_secs(1);

/// Opens `page` if there is a browser, and says where it is in any case.
pub fn show(page: &Path) {
    let page = std::path::absolute(page).unwrap_or_else(|_| page.into());
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let chosen = std::env::var("BROWSER").unwrap_or_default();
    // Without a display, xdg-open would take the terminal for a browser that shows only text.
    let usual = (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")).then_some("xdg-open");
    match chosen.split(':').chain(usual).any(|browser| open(browser, &page).is_some()) {
        true => tell(format_args!("opened {}", page.display())),
        false => tell(format_args!("found no browser; the page is {}", page.display())),
    }
}

/// `browser` is a command line, in which `%s` may stand for the page.
fn open(browser: &str, page: &Path) -> Option<()> {
    let mut words: Vec<OsString> = shlex::split(browser)?.into_iter().map(Into::into).collect();
    let program = (!words.is_empty()).then(|| words.remove(0))?;
    match words.iter_mut().find(|word| *word == "%s") {
        Some(word) => *word = page.into(),
        None => words.push(page.into()),
    }
    let mut command = invoker::command(program);
    command.args(words).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // A later Ctrl-C in this terminal is not meant for it.
    let mut child = command.process_group(0).spawn().ok()?;
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        if let Some(status) = child.try_wait().ok()? {
            return status.success().then_some(());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Some(())
}
