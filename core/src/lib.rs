//! The library behind the selfprof profiler: it records Linux programs, and reads, shapes and
//! compares perf.data files, whether selfprof or perf wrote them. It never prints and never exits.
//!
//! Most programs need only these:
//!
//! | to | use |
//! |---|---|
//! | Record | [`Recorder`](capture::Recorder) and its [`Options`](capture::Options) |
//! | Read a file | [`Reader`](perfdata::Reader), [`Loader`](load::Loader) and [`Profile`](profile::Profile) |
//! | See each sample in order | A [`Sink`](load::Sink) of your own, given to [`Loader::stream`](load::Loader::stream) |
//! | Choose samples and frames | [`Filters`](load::Filters) and [`Shape`](load::Shape) |
//! | Ask where the time went | [`analysis::flat`], [`analysis::tree`] and [`analysis::threads`] |
//! | Compare recordings | [`analysis::diff`] |
//! | Write another tool's format | [`export`] |
//!
//! The other modules are the layers below these. Each uses only those that are declared before it.
//!
//! # Read a file
//!
//! This prints the ten hottest functions.
//!
//! ```
//! use selfprof_core::analysis::flat::{self, FlatOptions, SortKey};
//! use selfprof_core::load::{LoadOptions, Loader};
//! use selfprof_core::{perfdata::Reader, profile::Profile};
//! # let enter_folder_with = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/front_page/folder.rs"));
//! # let _folder = enter_folder_with(&["perf.data"])?;
//!
//! let loader = Loader::new(Reader::open("perf.data".as_ref())?, LoadOptions::default())?;
//! let profile = Profile::load(loader, Vec::new())?;
//! let options = FlatOptions { keys: vec![SortKey::Symbol], ..FlatOptions::default() };
//! let rows = flat::rows(&profile, &profile.events[0], &options);
//! for row in rows.iter().take(10) {
//!     println!("{:8} {}", row.own.samples, row.values[0]);
//! }
//! # let samples: u64 = rows.iter().map(|row| row.own.samples).sum();
//! # assert!(samples > 0 && samples == profile.events[0].total.samples);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Shape it
//!
//! This gives the C library's time to its callers, folds recursion, and writes folded stacks.
//!
//! ```
//! use selfprof_core::export::folded::{self, FoldedOptions};
//! use selfprof_core::load::{LoadOptions, Loader, Shape};
//! use selfprof_core::{perfdata::Reader, profile::Profile};
//! # let enter_folder_with = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/front_page/folder.rs"));
//! # let _folder = enter_folder_with(&["perf.data"])?;
//!
//! let shape = Shape::default().hide(r"^libc\.so".parse()?).fold_recursion();
//! let loader = Loader::new(Reader::open("perf.data".as_ref())?, LoadOptions::default())?;
//! let profile = Profile::load(loader.with_shape(shape), Vec::new())?;
//! let options = FoldedOptions { inline: false, by_period: false };
//! let mut text = Vec::new();
//! folded::write(&profile.recording.catalog, &profile.events[0], options, &mut text)?;
//! # let text = String::from_utf8(text)?;
//! # assert!(!text.is_empty() && !text.contains("__libc_start"), "{text}");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Compare two
//!
//! Each side is a list of runs. With several runs a side, the verdicts allow for their noise.
//!
//! ```
//! use selfprof_core::analysis::diff::{DiffOptions, Matching, Run, compare};
//! use selfprof_core::load::{LoadError, LoadOptions, Loader};
//! use selfprof_core::{perfdata::Reader, profile::Profile, symbol::Detail};
//! # let enter_folder_with = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/front_page/folder.rs"));
//! # let _folder = enter_folder_with(&["old.data", "new.data"])?;
//!
//! fn load(path: &str) -> Result<Profile, LoadError> {
//!     // With lines, a function is matched even if only one build has inlined it.
//!     let options = LoadOptions { detail: Detail::Lines, ..LoadOptions::default() };
//!     Profile::load(Loader::new(Reader::open(path.as_ref())?, options)?, Vec::new())
//! }
//!
//! let (old, new) = (load("old.data")?, load("new.data")?);
//! let sides = [vec![Run::new("old", &old)], vec![Run::new("new", &new)]];
//! let comparison = compare(&sides, &Matching::new(&sides, &[]), &DiffOptions::default())?;
//! let total = comparison.events[0].total;
//! println!("{:.2} times the cost: {}", total.ratio.ratio, total.ratio.verdict);
//! # assert_eq!(total.costs(), [old.events[0].total, new.events[0].total]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Record
//!
//! The recorder uses perf events, or ptrace where they are refused.
//!
//! ```
//! use selfprof_core::capture::{Options, Output, Recorder};
//! use selfprof_core::sys::{Launch, Stop};
//! # let enter_folder_with = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/front_page/folder.rs"));
//! # let _folder = enter_folder_with(&[])?;
//!
//! let command = ["sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"];
//! let options = Options {
//!     command: Some(Launch { arguments: command.map(Into::into).into(), ..Launch::default() }),
//!     output: Output::Path("perf.data".into()),
//!     ..Options::default()
//! };
//! // Another thread could end the recording early, with `stop.request()`.
//! let stop = Stop::new()?;
//! let summary = Recorder::new(&options).record(&stop, &mut |_progress| {})?;
//! println!("{} samples in {} bytes", summary.events[0].samples, summary.bytes);
//! # assert!(summary.events[0].samples > 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

#[doc(hidden)]
pub mod text;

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
