//! The screen: what was sampled, a page, and a line of hints.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use super::pages::Subject;
use super::state::Explorer;
use crate::output::{printable, what_is_amiss, what_was_sampled};

const HINTS: &str =
    "? help  Enter callers  a annotate  t tree  / search  T thread  e event  q quit";
const HOT: f64 = 0.05;

pub fn draw(explorer: &mut Explorer, frame: &mut Frame) {
    let one = Constraint::Length(1);
    let [head, amiss, title, body, foot] =
        Layout::vertical([one, one, one, Constraint::Fill(1), one]).areas(frame.area());
    explorer.height = body.height.max(1).into();
    let here = &mut explorer.here;
    here.top = here.top.clamp(here.selected.saturating_sub(explorer.height - 1), here.selected);

    let text = |text: &str| Line::from(printable(text).into_owned());
    let thread = explorer.thread.map_or(String::new(), |tid| format!("thread {tid}, "));
    frame.render_widget(
        text(
            &(thread + &what_was_sampled(&explorer.pages.profile.recording, &explorer.pages.shown)),
        ),
        head,
    );
    if let Some(summary) = what_is_amiss(&explorer.pages.profile.recording) {
        frame.render_widget(
            text(&format!("{summary} (w explains)")).style(Style::new().yellow()),
            amiss,
        );
    }
    frame.render_widget(text(&explorer.title).style(Style::new().bold().underlined()), title);

    let visible = explorer.lines.iter().enumerate().skip(here.top).take(explorer.height);
    let lines = visible.map(|(index, line)| {
        let style = match line.subject {
            Subject::Heading => Style::new().bold(),
            _ if line.heat >= HOT => Style::new().red().bold(),
            _ => Style::new(),
        };
        text(&line.text).style(if index == here.selected { style.reversed() } else { style })
    });
    frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()).scroll((0, here.left)), body);

    let hint = match &explorer.message {
        _ if explorer.typing => format!("/{}", explorer.search),
        Some(message) => message.clone(),
        None => HINTS.into(),
    };
    frame.render_widget(text(&hint).style(Style::new().dim()), foot);
}
