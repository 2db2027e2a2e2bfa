//! `report --tui` and `top`: a profile to walk through in the terminal.

mod bookmark;
mod draw;
mod pages;
mod samples;
mod screen;
mod state;

use std::io::IsTerminal;
use std::time::Duration;

use ratatui::crossterm::event::KeyCode;
use selfprof_core::load::Shape;

use self::bookmark::{Bookmark, Subject};
pub use self::screen::leave_in_handler;
use self::screen::{Input, Screen};
use self::state::Explorer;
use crate::input::Loaded;
use crate::output::WrongUsage;

/// How often a screen that gets no keys looks for a newer profile, or a new size.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Newer profiles, for an explorer that shows a running program.
pub trait Feed {
    /// The next, if it is due.
    fn next(&mut self) -> anyhow::Result<Option<Loaded>>;
    /// A few words before the hints.
    fn status(&self) -> String;
    /// Takes each letter that is typed outside a search, and may have a message.
    fn press(&mut self, letter: char) -> Option<String>;
}

pub fn check_terminal() -> Result<(), WrongUsage> {
    let message = "--tui needs a terminal; leave it out for text, or use `export -o profile.html`";
    if std::io::stdout().is_terminal() { Ok(()) } else { Err(WrongUsage(message.into())) }
}

pub fn explore(loaded: &Loaded, folding: Option<Shape>) -> anyhow::Result<()> {
    anyhow::ensure!(!loaded.profile.events.is_empty(), "the recording has no events to explore");
    let mut explorer = Explorer::at(loaded, Bookmark::start(folding));
    interact(&mut Screen::open()?, &mut explorer, None).map(drop)
}

/// Begins with the `event` of this name, if there is one.
pub fn explore_live(
    mut loaded: Loaded,
    folding: Option<Shape>,
    event: &str,
    feed: &mut dyn Feed,
) -> anyhow::Result<()> {
    let mut screen = Screen::open()?;
    let mut user = Bookmark::start(folding);
    user.choices.event = event.into();
    loop {
        let mut explorer = Explorer::at(&loaded, user);
        let Some(newer) = interact(&mut screen, &mut explorer, Some(feed))? else { return Ok(()) };
        user = explorer.user.clone();
        drop(explorer);
        // Whoever has not moved down wants to see the top, whichever function is there.
        if user.here.selected == 0 {
            user.here.subject = Subject::Nothing;
        }
        loaded = newer;
    }
}

/// Returns a newer profile, or `None` at the end.
fn interact(
    screen: &mut Screen,
    explorer: &mut Explorer,
    mut feed: Option<&mut dyn Feed>,
) -> anyhow::Result<Option<Loaded>> {
    let mut input = Input::Other;
    loop {
        if !matches!(input, Input::Nothing) {
            explorer.status = feed.as_ref().map(|feed| feed.status());
            screen.terminal.draw(|frame| draw::draw(explorer, frame))?;
        }
        input = screen.input(POLL_INTERVAL)?;
        match input {
            Input::End => return Ok(None),
            Input::Key(key) => {
                let is_command = !explorer.user.typing;
                if explorer.press(key).is_break() {
                    return Ok(None);
                }
                if let (Some(feed), KeyCode::Char(letter), true) = (&mut feed, key.code, is_command)
                    && let Some(message) = feed.press(letter)
                {
                    explorer.user.message = Some(message);
                }
            }
            Input::Other | Input::Nothing => {}
        }
        if let Some(newer) = feed.as_mut().map(|feed| feed.next()).transpose()?.flatten() {
            return Ok(Some(newer));
        }
    }
}
