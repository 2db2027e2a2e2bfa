//! Why a probe cannot be set.

/// Why a probe cannot be set. Its text names the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(super) String);

impl Error {
    /// Names the probe that this is about.
    pub(super) fn in_probe(self, text: &str) -> Self {
        Self(format!("probe `{text}`: {}", self.0))
    }
}

/// Returns an [`Error`] with a formatted text.
macro_rules! refuse {
    ($($text:tt)*) => {
        return Err($crate::probe::Error(format!($($text)*)))
    };
}
pub(super) use refuse;
