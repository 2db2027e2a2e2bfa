//! Stacks are whole, or marked as cut, and never hold a frame that was not there.
#![cfg(target_arch = "x86_64")]

mod completion;
mod deep;
pub mod folded;
mod generated;
mod go;
mod runtimes;
mod shapes;
mod tables;
