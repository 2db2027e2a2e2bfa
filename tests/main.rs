//! End-to-end tests of the `selfprof` binary.

mod names;
mod recording;
mod stacks;
mod support;
