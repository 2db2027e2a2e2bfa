//! End-to-end tests of the `selfprof` binary.

mod annotating;
mod comparing;
mod cpus;
mod formats;
mod heap;
mod manual;
mod names;
mod pictures;
mod probes;
mod processes;
mod reading;
mod recording;
mod released;
mod reporting;
mod services;
mod stacks;
mod supervising;
mod support;
mod threads;
mod tracing;
mod waiting;
