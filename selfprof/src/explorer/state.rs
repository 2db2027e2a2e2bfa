//! What each key does.

use std::ops::ControlFlow;

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use selfprof_core::analysis::annotate::Annotator;
use selfprof_core::load::Shape;

use super::bookmark::{Bookmark, Named, Page, Position, Step, Subject};
use super::pages::{Line, Pages};
use super::samples::Samples;
use crate::input::Loaded;

const SIDEWAYS_STEP: u16 = 8;

pub struct Explorer<'a> {
    pub pages: Pages<'a>,
    pub user: Bookmark,
    pub title: String,
    pub lines: Vec<Line>,
    pub height: usize,
    /// Shown before the hints.
    pub status: Option<String>,
}

impl<'a> Explorer<'a> {
    /// Opens a profile where the user was in this one, or in an earlier one.
    pub fn at(Loaded { profile, binaries, sources }: &'a Loaded, user: Bookmark) -> Self {
        let annotator = Annotator::new(profile, binaries, sources);
        let pages = Pages { profile, annotator, samples: Samples::choose(profile, &user.choices) };
        let mut explorer =
            Self { pages, user, title: String::new(), lines: Vec::new(), height: 1, status: None };
        explorer.refresh();
        explorer
    }

    pub fn press(&mut self, key: KeyEvent) -> ControlFlow<()> {
        self.user.message = None;
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return ControlFlow::Break(());
            }
            code if self.user.typing => self.type_search(code),
            KeyCode::Char('q') => return ControlFlow::Break(()),
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::PageUp => self.step(-(self.height as isize)),
            KeyCode::PageDown | KeyCode::Char(' ') => self.step(self.height as isize),
            KeyCode::Home | KeyCode::Char('g') => self.step(isize::MIN),
            KeyCode::End | KeyCode::Char('G') => self.step(isize::MAX),
            KeyCode::Left | KeyCode::Char('h') => self.sideways(false),
            KeyCode::Right | KeyCode::Char('l') => self.sideways(true),
            KeyCode::Enter => self.enter(),
            KeyCode::Esc | KeyCode::Backspace => self.back(),
            KeyCode::Char(letter) => self.command(letter),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn command(&mut self, letter: char) {
        match letter {
            'f' => self.open(Page::Functions { by_total: false }),
            'c' => self.open(Page::Functions {
                by_total: self.user.here.page != Page::Functions { by_total: true },
            }),
            't' => self.open(Page::Tree(Default::default())),
            'T' => self.open(Page::Threads),
            'w' => self.open(Page::Warnings),
            '?' if self.user.here.page == Page::Help => self.back(),
            '?' => self.open(Page::Help),
            'a' => self.host().into_iter().for_each(|host| self.open(Page::Annotation(host))),
            '/' => (self.user.typing, self.user.search) = (true, String::new()),
            'n' => self.find(1, false),
            'N' => self.find(1, true),
            'e' => self.next_event(),
            'F' => self.take_step(self.real_function().map(Step::Focus)),
            'H' => self.take_step(self.real_function().map(Step::Hide)),
            'o' => self.take_step(Some(Step::Own)),
            'u' => match self.user.choices.steps.pop() {
                Some(_) => self.choose_samples(),
                None => self.user.message = Some("nothing is focused or hidden".into()),
            },
            'A' => {
                let folding = &mut self.user.choices.folding;
                *folding = folding.is_none().then(|| Shape::default().fold_runtime());
                self.choose_samples();
            }
            _ => {}
        }
    }

    fn next_event(&mut self) {
        let events = &self.pages.profile.events;
        let current = events.iter().position(|event| event.name == self.pages.samples.whole.name);
        match current.filter(|_| events.len() > 1) {
            Some(index) => {
                self.user.choices.event = events[(index + 1) % events.len()].name.clone();
                self.choose_samples();
            }
            None => self.user.message = Some("there is only one event".into()),
        }
    }

    fn take_step(&mut self, step: Option<Step>) {
        match step {
            Some(step) if self.user.choices.steps.contains(&step) => {}
            Some(step) => {
                self.user.choices.steps.push(step);
                self.choose_samples();
            }
            None => self.user.message = Some("select a function first; A shows folded ones".into()),
        }
    }

    fn subject(&self) -> &Subject {
        self.lines.get(self.user.here.selected).map_or(&Subject::Nothing, |line| &line.subject)
    }

    /// The function that the selected line, or else the page, is about.
    fn function(&self) -> Option<&Named> {
        match (self.subject(), &self.user.here.page) {
            (Subject::Function(function) | Subject::Node { function, .. }, _)
            | (_, Page::Neighbours(function) | Page::Annotation(function)) => Some(function),
            _ => None,
        }
    }

    /// The same, unless it only stands for folded frames.
    fn real_function(&self) -> Option<Named> {
        self.function()
            .filter(|function| function.find(self.pages.samples.catalog()).is_some())
            .cloned()
    }

    fn host(&self) -> Option<Named> {
        self.pages.host_of(self.function()?)
    }

    fn enter(&mut self) {
        if let Subject::Thread(thread) = *self.subject() {
            self.user.choices.thread = thread;
            self.back();
            self.choose_samples();
        } else if let Some(function) = self.host() {
            self.open(Page::Neighbours(function));
        }
    }

    fn open(&mut self, page: Page) {
        if page != self.user.here.page {
            self.user.history.push(std::mem::replace(&mut self.user.here, Position::on(page)));
            self.refresh();
        }
    }

    fn back(&mut self) {
        if let Some(before) = self.user.history.pop() {
            self.user.here = before;
            self.refresh();
        }
    }

    fn choose_samples(&mut self) {
        self.pages.samples = Samples::choose(self.pages.profile, &self.user.choices);
        self.refresh();
    }

    /// Lists the page anew. The selection stays with its subject, unless it was on the first line.
    fn refresh(&mut self) {
        let here = &mut self.user.here;
        (self.title, self.lines) = self.pages.list(&here.page);
        if here.selected > 0 && !matches!(here.subject, Subject::Nothing | Subject::Heading) {
            let same =
                self.lines.iter().enumerate().filter(|(_, line)| line.subject == here.subject);
            let nearest =
                same.map(|(index, _)| index).min_by_key(|index| index.abs_diff(here.selected));
            here.selected = nearest.unwrap_or(here.selected);
        }
        self.step(0);
    }

    fn step(&mut self, lines: isize) {
        self.select(self.user.here.selected.saturating_add_signed(lines));
    }

    fn select(&mut self, index: usize) {
        self.user.here.selected = index.min(self.lines.len().saturating_sub(1));
        self.user.here.subject = self.subject().clone();
    }

    fn sideways(&mut self, right: bool) {
        let here = &mut self.user.here;
        let line = self.lines.get(here.selected).filter(|line| line.is_open == Some(!right));
        match (line.map(|line| &line.subject), &mut here.page) {
            (Some(Subject::Node { path, .. }), Page::Tree(by_hand)) if right || here.left == 0 => {
                by_hand.remove(&(*path, !right));
                by_hand.insert((*path, right));
                self.refresh();
            }
            _ if right => here.left = here.left.saturating_add(SIDEWAYS_STEP),
            _ => here.left = here.left.saturating_sub(SIDEWAYS_STEP),
        }
    }

    fn type_search(&mut self, code: KeyCode) {
        match code {
            KeyCode::Char(letter) => self.user.search.extend(letter.to_lowercase()),
            KeyCode::Backspace => drop(self.user.search.pop()),
            KeyCode::Esc => (self.user.typing, self.user.search) = (false, String::new()),
            _ => self.user.typing = false,
        }
        self.find(0, false);
    }

    /// Selects the nearest match that is at least `distance` lines away, going round the page.
    fn find(&mut self, distance: usize, backwards: bool) {
        let count = self.lines.len();
        let here = self.user.here.selected;
        let search = &self.user.search;
        let mut indices = (distance..distance + count)
            .map(|step| if backwards { here + count - step } else { here + step } % count);
        match indices
            .find(|index| self.lines[*index].parts.concat().to_lowercase().contains(search))
        {
            Some(index) => self.select(index),
            None => self.user.message = Some(format!("no line of this page has `{search}`")),
        }
    }
}
