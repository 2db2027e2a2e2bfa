//! The library behind the selfprof profiler. It never prints and never exits.
//!
//! Data flows one way: each module uses only those that are declared before it. [`capture`]
//! records; [`load`] and [`profile`] read; [`analysis`] and [`export`] ask and convert.
//!
//! The hottest functions of a recording:
//!
//! ```no_run
//! use selfprof_core::analysis::flat::{self, FlatOptions};
//! use selfprof_core::load::{LoadOptions, Loader};
//! use selfprof_core::{perfdata::Reader, profile::Profile};
//!
//! let reader = Reader::open("perf.data".as_ref())?;
//! let profile = Profile::load(Loader::new(reader, LoadOptions::default())?, Vec::new())?;
//! for event in &profile.events {
//!     for row in flat::rows(&profile, event, &FlatOptions::default()).iter().take(10) {
//!         println!("{:8} {} {}", row.own.samples, row.values[0], row.values[1]);
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

pub mod address;

pub mod event;

pub mod arch;

pub mod sys;

pub mod perfdata;

pub mod binary;

pub mod process;

mod schedule;

pub mod unwind;

pub mod symbol;

pub mod probe;

pub mod capture;

pub mod load;

pub mod profile;

pub mod analysis;

pub mod export;
