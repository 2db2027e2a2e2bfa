//! `diff` and `ab`.
