//! Where the user is, and what each key does.

use std::ops::ControlFlow;

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use selfprof_core::analysis::annotate::{Annotator, choose};
use selfprof_core::load::{FunctionId, FunctionKind};
use selfprof_core::profile::EventProfile;

use super::pages::{Line, Page, Pages, Subject};
use crate::input::Loaded;

const SIDEWAYS_STEP: u16 = 8;

pub struct Position {
    page: Page,
    pub selected: usize,
    pub top: usize,
    pub left: u16,
}

pub struct Explorer<'a> {
    pub pages: Pages<'a>,
    event: usize,
    pub thread: Option<i32>,
    pub here: Position,
    history: Vec<Position>,
    pub title: String,
    pub lines: Vec<Line>,
    pub height: usize,
    pub search: String,
    pub typing: bool,
    pub message: Option<String>,
}

impl Position {
    fn on(page: Page) -> Self {
        Self { page, selected: 0, top: 0, left: 0 }
    }
}

impl<'a> Explorer<'a> {
    pub fn new(Loaded { profile, binaries, sources }: &'a Loaded) -> Self {
        let (annotator, event) = (Annotator::new(profile, binaries, sources), &profile.events[0]);
        let mut explorer = Self {
            pages: Pages { profile, annotator, event, shown: EventProfile::default() },
            event: 0,
            thread: None,
            here: Position::on(Page::Functions { by_total: false }),
            history: Vec::new(),
            title: String::new(),
            lines: Vec::new(),
            height: 1,
            search: String::new(),
            typing: false,
            message: None,
        };
        explorer.choose_samples();
        explorer
    }

    pub fn press(&mut self, key: KeyEvent) -> ControlFlow<()> {
        self.message = None;
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return ControlFlow::Break(());
            }
            code if self.typing => self.type_search(code),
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
                by_total: self.here.page != Page::Functions { by_total: true },
            }),
            't' => self.open(Page::Tree(Default::default())),
            'T' => self.open(Page::Threads),
            'w' => self.open(Page::Warnings),
            '?' if self.here.page == Page::Help => self.back(),
            '?' => self.open(Page::Help),
            'a' => self.function().into_iter().for_each(|it| self.open(Page::Annotation(it))),
            '/' => (self.typing, self.search) = (true, String::new()),
            'n' => self.find(1, false),
            'N' => self.find(1, true),
            'e' if self.pages.profile.events.len() == 1 => {
                self.message = Some("there is only one event".into())
            }
            'e' => {
                self.event = (self.event + 1) % self.pages.profile.events.len();
                self.choose_samples();
            }
            _ => {}
        }
    }

    fn subject(&self) -> Subject {
        self.lines.get(self.here.selected).map_or(Subject::Nothing, |line| line.subject)
    }

    /// The physical function that the selected line, or else the page, is about.
    fn function(&self) -> Option<FunctionId> {
        let function = match (self.subject(), &self.here.page) {
            (Subject::Function(function) | Subject::Node { function, .. }, _) => function,
            (_, Page::Neighbours(function) | Page::Annotation(function)) => *function,
            _ => return None,
        };
        let described = &self.pages.catalog()[function];
        match described.kind {
            FunctionKind::Inlined => {
                Some(choose(self.pages.profile, Some(&described.name)).ok()?.function)
            }
            _ => Some(function),
        }
    }

    fn enter(&mut self) {
        if let Subject::Thread(thread) = self.subject() {
            self.thread = thread;
            self.back();
            self.choose_samples();
        } else if let Some(function) = self.function() {
            self.open(Page::Neighbours(function));
        }
    }

    fn open(&mut self, page: Page) {
        if page != self.here.page {
            self.history.push(std::mem::replace(&mut self.here, Position::on(page)));
            self.refresh();
        }
    }

    fn back(&mut self) {
        if let Some(before) = self.history.pop() {
            self.here = before;
            self.refresh();
        }
    }

    fn choose_samples(&mut self) {
        let event = &self.pages.profile.events[self.event];
        let mut shown = event.clone();
        shown
            .entries
            .retain(|it| self.thread.is_none_or(|tid| tid == self.pages.catalog()[it.thread].tid));
        shown.total = shown.entries.iter().map(|entry| entry.weight).sum();
        (self.pages.event, self.pages.shown) = (event, shown);
        for position in self.history.iter_mut().chain([&mut self.here]) {
            // Other samples make another tree, in which the nodes have other numbers.
            if let Page::Tree(toggled) = &mut position.page {
                toggled.clear();
            }
        }
        self.refresh();
    }

    fn refresh(&mut self) {
        (self.title, self.lines) = self.pages.list(&self.here.page);
        self.step(0);
    }

    fn step(&mut self, lines: isize) {
        self.here.selected =
            self.here.selected.saturating_add_signed(lines).min(self.lines.len().saturating_sub(1));
    }

    fn sideways(&mut self, right: bool) {
        match (self.subject(), &mut self.here.page) {
            (Subject::Node { index, unfolded, .. }, Page::Tree(toggled)) if unfolded != right => {
                if !toggled.remove(&index) {
                    toggled.insert(index);
                }
                self.refresh();
            }
            _ if right => self.here.left = self.here.left.saturating_add(SIDEWAYS_STEP),
            _ => self.here.left = self.here.left.saturating_sub(SIDEWAYS_STEP),
        }
    }

    fn type_search(&mut self, code: KeyCode) {
        match code {
            KeyCode::Char(letter) => self.search.extend(letter.to_lowercase()),
            KeyCode::Backspace => drop(self.search.pop()),
            KeyCode::Esc => (self.typing, self.search) = (false, String::new()),
            _ => self.typing = false,
        }
        self.find(0, false);
    }

    /// Selects the nearest match that is at least `distance` lines away, going round the page.
    fn find(&mut self, distance: usize, backwards: bool) {
        let (count, here) = (self.lines.len(), self.here.selected);
        let mut indices = (distance..distance + count)
            .map(|step| if backwards { here + count - step } else { here + step } % count);
        match indices.find(|index| self.lines[*index].text.to_lowercase().contains(&self.search)) {
            Some(index) => self.here.selected = index,
            None => self.message = Some(format!("no line of this page has `{}`", self.search)),
        }
    }
}
