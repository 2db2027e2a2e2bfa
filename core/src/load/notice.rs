//! Warnings as values, which a view can merge, rank and leave out.

use super::Recording;

/// Something that the reader of a result should know.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Notice {
    kind: &'static str,
    message: String,
    share: Option<f64>,
}

impl Notice {
    /// `kind` is a few words in lower case, such as `cut-stacks`; programs rely on it, so it stays
    /// when the wording changes. `message` gives the cause, and then the remedy.
    pub fn new(kind: &'static str, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), share: None }
    }

    /// The same, about `part` of `whole` samples, or of as much running time.
    #[must_use]
    pub fn touching(self, part: u64, whole: u64) -> Self {
        Self { share: Some((part as f64 / whole.max(1) as f64).min(1.0)), ..self }
    }

    /// What it is about.
    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// Its words.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The share of the samples that it touches, from 0 to 1; `None` if that is not known.
    pub fn share(&self) -> Option<f64> {
        self.share
    }
}

/// `1 sample`, `2 samples`.
pub(crate) fn counted(number: u64, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

impl std::fmt::Display for Notice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl Recording {
    /// [`Recording::warnings`], each with its kind and its share of the samples.
    pub fn notices(&self) -> &[Notice] {
        &self.notices
    }

    /// Adds a notice, and its message to the warnings.
    pub fn notify(&mut self, notice: Notice) {
        self.warnings.push(notice.message.clone());
        self.notices.push(notice);
    }
}
