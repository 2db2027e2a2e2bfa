//! Where the user is and what they have chosen, by names, so that it holds for a newer profile too.

use std::collections::HashSet;
use std::sync::Arc;

use selfprof_core::load::{Catalog, FunctionId, FunctionKind, Pattern, Shape};

/// A function, without the id that one catalog gives it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Named {
    pub name: Arc<str>,
    pub binary: Arc<str>,
    /// Tells static functions of one name apart.
    start: Option<u64>,
}

impl Named {
    pub fn of(catalog: &Catalog, id: FunctionId) -> Self {
        let start = match &catalog[id].kind {
            FunctionKind::Physical(symbol) => Some(symbol.start.0),
            _ => None,
        };
        Self { name: catalog[id].name.clone(), binary: catalog.module_of(id).name.clone(), start }
    }

    pub fn find(&self, catalog: &Catalog) -> Option<FunctionId> {
        let mut ids = (0..catalog.functions.len() as u32).map(FunctionId);
        ids.find(|id| catalog[*id].name == self.name && Self::of(catalog, *id) == *self)
    }

    pub fn pattern(&self) -> Pattern {
        Pattern::function(self.name.clone())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Page {
    Functions {
        by_total: bool,
    },
    Neighbours(Named),
    /// With the paths that were opened or closed by hand.
    Tree(HashSet<(PathHash, bool)>),
    Annotation(Named),
    Threads,
    Warnings,
    Help,
}

/// A hash of the functions that lead to a node.
pub type PathHash = u64;

/// What a line stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Nothing,
    Heading,
    Function(Named),
    Node {
        path: PathHash,
        function: Named,
    },
    /// One thread, or all.
    Thread(Option<i32>),
}

#[derive(Clone)]
pub struct Position {
    pub page: Page,
    pub selected: usize,
    /// That of the selected line, which the selection follows when the lines change.
    pub subject: Subject,
    pub top: usize,
    pub left: u16,
}

impl Position {
    pub fn on(page: Page) -> Self {
        Self { page, selected: 0, subject: Subject::Nothing, top: 0, left: 0 }
    }
}

/// A change of the stacks that a key has made.
#[derive(Clone, PartialEq)]
pub enum Step {
    Focus(Named),
    Hide(Named),
    Own,
}

impl Step {
    pub fn shape(&self) -> Shape {
        match self {
            Self::Focus(function) => Shape::default().focus(function.pattern()),
            Self::Hide(function) => Shape::default().hide(function.pattern()),
            Self::Own => Shape::default().own(None),
        }
    }
}

/// Which samples and frames the pages show.
#[derive(Clone, Default)]
pub struct Choices {
    /// The first, unless one of this name exists.
    pub event: String,
    pub thread: Option<i32>,
    pub steps: Vec<Step>,
    /// `None` shows all frames.
    pub folding: Option<Shape>,
}

#[derive(Clone)]
pub struct Bookmark {
    pub here: Position,
    pub history: Vec<Position>,
    pub choices: Choices,
    pub search: String,
    pub typing: bool,
    pub message: Option<String>,
}

impl Bookmark {
    /// The list of functions. `folding` is what the flags make of runtime frames.
    pub fn start(folding: Option<Shape>) -> Self {
        Self {
            here: Position::on(Page::Functions { by_total: false }),
            history: Vec::new(),
            choices: Choices { folding, ..Choices::default() },
            search: String::new(),
            typing: false,
            message: None,
        }
    }
}
