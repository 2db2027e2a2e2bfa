//! The screen: what was sampled, a page, and a line of hints.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;
use selfprof_core::symbol::fit_name;

use super::bookmark::{Choices, Step, Subject};
use super::state::Explorer;
use crate::output::{printable, what_is_amiss, what_was_sampled, with_short_names};

const HINTS: &str = "? help  Enter callers  a annotate  t tree  F focus  H hide  / search  q quit";
const FEWER_HINTS: &str = "? help  Enter callers  q quit";
const HOT: f64 = 0.05;
const STEP_COLUMNS: usize = 24;

pub fn draw(explorer: &mut Explorer, frame: &mut Frame) {
    let one = Constraint::Length(1);
    let [head, amiss, title, body, foot] =
        Layout::vertical([one, one, one, Constraint::Fill(1), one]).areas(frame.area());
    explorer.height = body.height.max(1).into();
    let here = &mut explorer.user.here;
    here.top = here.top.clamp(here.selected.saturating_sub(explorer.height - 1), here.selected);
    let user = &explorer.user;
    let recording = &explorer.pages.profile.recording;

    let text = |text: &str| Line::from(printable(text).into_owned());
    let sampled = what_was_sampled(recording, explorer.pages.samples.event());
    let thread = user.choices.thread.map_or(String::new(), |tid| format!("thread {tid}, "));
    frame.render_widget(text(&(thread + &sampled)), head);
    let summary = what_is_amiss(recording).map(|summary| format!("{summary} (w explains)"));
    let remarks: Vec<_> = steps_taken(&user.choices).into_iter().chain(summary).collect();
    frame.render_widget(text(&remarks.join("; ")).style(Style::new().yellow()), amiss);
    frame.render_widget(text(&explorer.title).style(Style::new().bold().underlined()), title);

    let visible = explorer.lines.iter().enumerate().skip(user.here.top).take(explorer.height);
    let parts = visible.clone().map(|(_, line)| line.parts.each_ref().map(|part| printable(part)));
    let width = if user.here.left > 0 { usize::MAX } else { body.width.into() };
    let texts = with_short_names(&parts.collect::<Vec<_>>(), width);
    let lines = visible.zip(texts).map(|((index, line), text)| {
        let style = match line.subject {
            Subject::Heading => Style::new().bold(),
            _ if line.heat >= HOT => Style::new().red().bold(),
            _ if line.is_quiet => Style::new().dim(),
            _ => Style::new(),
        };
        Line::from(text).style(if index == user.here.selected { style.reversed() } else { style })
    });
    frame
        .render_widget(Paragraph::new(lines.collect::<Vec<_>>()).scroll((0, user.here.left)), body);

    let hint = match (&user.message, &explorer.status) {
        _ if user.typing => format!("/{}", user.search),
        (Some(message), _) => message.clone(),
        (None, Some(status)) => format!("{status}  {FEWER_HINTS}"),
        (None, None) => HINTS.into(),
    };
    frame.render_widget(text(&hint).style(Style::new().dim()), foot);
}

/// `focus on parse, hiding memcpy (u undoes)`.
fn steps_taken(choices: &Choices) -> Option<String> {
    let describe = |step: &Step| match step {
        Step::Focus(function) => format!("focus on {}", fit_name(&function.name, STEP_COLUMNS)),
        Step::Hide(function) => format!("hiding {}", fit_name(&function.name, STEP_COLUMNS)),
        Step::Own => "own code".into(),
    };
    let steps: Vec<_> = choices.steps.iter().map(describe).collect();
    (!steps.is_empty()).then(|| format!("{} (u undoes)", steps.join(", ")))
}
