//! What changed between recordings.
