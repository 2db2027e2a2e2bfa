//! `report --tui`: a profile to walk through in the terminal.

mod bookmark;
mod draw;
mod pages;
mod samples;
mod state;

use std::io::IsTerminal;
use std::ops::ControlFlow;

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};

use self::bookmark::Bookmark;
use self::state::Explorer;
use crate::input::Loaded;
use crate::output::WrongUsage;

pub fn check_terminal() -> Result<(), WrongUsage> {
    let message = "--tui needs a terminal; leave it out for text, or use `export -o profile.html`";
    if std::io::stdout().is_terminal() { Ok(()) } else { Err(WrongUsage(message.into())) }
}

pub fn explore(loaded: &Loaded, folding: Option<selfprof_core::load::Shape>) -> anyhow::Result<()> {
    anyhow::ensure!(!loaded.profile.events.is_empty(), "the recording has no events to explore");
    let result =
        interact(&mut ratatui::try_init()?, Explorer::at(loaded, Bookmark::start(folding)));
    ratatui::try_restore()?;
    result
}

fn interact(terminal: &mut DefaultTerminal, mut explorer: Explorer) -> anyhow::Result<()> {
    loop {
        terminal.draw(|frame| draw::draw(&mut explorer, frame))?;
        if let Event::Key(key) = event::read()?
            && key.kind == KeyEventKind::Press
            && explorer.press(key) == ControlFlow::Break(())
        {
            return Ok(());
        }
    }
}
