//! Hot paths, matched between recordings.
