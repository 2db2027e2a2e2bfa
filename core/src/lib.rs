//! The library behind the selfprof profiler. It never prints and never exits.
//!
//! Data flows one way: each module uses only those that are declared before it.

#![warn(missing_docs)]

pub mod address;

pub mod arch;

pub mod sys;

pub mod event;

pub mod perfdata;

pub mod binary;

pub mod process;

pub mod unwind;

pub mod symbol;

pub mod probe;

pub mod capture;

pub mod load;

pub mod profile;

pub mod analysis;

pub mod export;
