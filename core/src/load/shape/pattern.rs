//! How users say which frames they mean.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::load::{Catalog, Frame};

/// A regular expression. A frame matches if its function's name, its source file or its binary
/// contains a match.
#[derive(Clone, Debug)]
pub struct Pattern(Form);

#[derive(Clone, Debug)]
enum Form {
    Expression(regex_lite::Regex),
    Function(Arc<str>),
}

/// Text that is no regular expression.
#[derive(Debug, thiserror::Error)]
#[error(
    "{0}; it is a regular expression, so write \\ before each of ( [ {{ * + ? that is part of a name"
)]
pub struct BadPattern(String);

impl FromStr for Pattern {
    type Err = BadPattern;

    fn from_str(text: &str) -> Result<Self, BadPattern> {
        let expression = regex_lite::Regex::new(text).map_err(|why| BadPattern(why.to_string()))?;
        Ok(Self(Form::Expression(expression)))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Expression(expression) => expression.fmt(f),
            Form::Function(name) => name.fmt(f),
        }
    }
}

impl Pattern {
    /// Matches the functions of exactly this name, and nothing else.
    pub fn function(name: Arc<str>) -> Self {
        Self(Form::Function(name))
    }

    pub(super) fn matches_name(&self, name: &str) -> bool {
        match &self.0 {
            Form::Expression(expression) => expression.is_match(name),
            Form::Function(wanted) => **wanted == *name,
        }
    }

    pub(super) fn matches(&self, catalog: &Catalog, frame: &Frame) -> bool {
        self.matches_name(&catalog[frame.function].name)
            || matches!(&self.0, Form::Expression(expression)
                if frame.file.as_deref().is_some_and(|file| expression.is_match(file))
                    || expression.is_match(&catalog.module_of(frame.function).name))
    }
}
