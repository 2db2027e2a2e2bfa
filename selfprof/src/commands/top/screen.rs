//! `top` in a terminal: the explorer, with a new profile each interval.

use std::time::Duration;

use selfprof_core::capture::Window;
use selfprof_core::event::WALL_CLOCK;
use selfprof_core::sys::Stop;

use super::{Views, describe};
use crate::commands::record::keep_flags::describe_saved;
use crate::explorer::{self, Feed};
use crate::input::Loaded;
use crate::output::tell;

struct Refreshing<'a, 'b> {
    views: &'a mut Views<'b>,
    on_view: Window,
    is_paused: bool,
    /// What was saved, to be said again once the screen is gone.
    saved: Vec<String>,
}

pub fn explore(views: &mut Views, stop: &Stop) -> anyhow::Result<()> {
    let Some(on_view) = views.wait_for_next(stop) else { return Ok(()) };
    let (first, _) = views.load(&on_view)?;
    let folding = views.reading.folding();
    let event = if views.args.flags.sampling.wall { WALL_CLOCK } else { "" };
    let mut feed = Refreshing { views, on_view, is_paused: false, saved: Vec::new() };
    let explored = explorer::explore_live(first, folding, event, &mut feed);
    feed.saved.iter().for_each(tell);
    explored
}

impl Feed for Refreshing<'_, '_> {
    fn next(&mut self) -> anyhow::Result<Option<Loaded>> {
        let next = (!self.is_paused).then(|| self.views.next(Duration::ZERO)).flatten();
        let Some(window) = next else { return Ok(None) };
        self.on_view = window;
        self.views.load(&self.on_view).map(|(loaded, _)| Some(loaded))
    }

    fn status(&self) -> String {
        let window = describe(&self.on_view);
        match (self.views.is_over, self.is_paused) {
            (true, _) => format!("ENDED, {window}  s save"),
            (false, true) => format!("PAUSED, {window}  p resume  s save"),
            (false, false) => format!("LIVE, {window}  p pause  s save"),
        }
    }

    fn press(&mut self, letter: char) -> Option<String> {
        match letter {
            'p' => self.is_paused = !self.is_paused,
            's' => match self.on_view.save_beside(&self.views.args.output) {
                Ok(saved) => {
                    self.saved.push(describe_saved(&saved));
                    return self.saved.last().cloned();
                }
                Err(error) => return Some(error.to_string()),
            },
            _ => {}
        }
        None
    }
}
