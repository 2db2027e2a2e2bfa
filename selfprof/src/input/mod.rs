//! The flags that all commands share for choosing a recording and its samples.

mod filters;
mod opened;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use selfprof_core::analysis::flat::{FlatOptions, SortKey};
use selfprof_core::analysis::latency::SlowerThan;
use selfprof_core::binary::Binaries;
use selfprof_core::capture::Window;
use selfprof_core::event::{EventKind, WALL_CLOCK};
use selfprof_core::load::{Callers, Filters, LoadOptions, Loader};
use selfprof_core::perfdata::Reader;
use selfprof_core::profile::Label;
use selfprof_core::symbol::{Detail, KnownNames};

use self::filters::FilterArgs;
pub use self::opened::{Loaded, Opened, Summed};
use crate::search::SearchArgs;
use crate::shape::ShapeArgs;
use crate::weight::Weight;

/// One recording, and how to read it.
#[derive(Clone, clap::Args)]
pub struct InputArgs {
    /// The recording; - reads standard input
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    pub input: PathBuf,
    #[command(flatten)]
    pub reading: ReadingArgs,
}

/// How to read recordings.
#[derive(Clone, Default, clap::Args)]
pub struct ReadingArgs {
    /// Fail if a recording is cut or unfinished
    #[arg(long)]
    strict: bool,
    /// Show the one event wall-clock: running, preempted and blocked time together
    #[arg(long)]
    wall: bool,
    #[command(flatten)]
    filters: FilterArgs,
    #[command(flatten)]
    shape: ShapeArgs,
    #[command(flatten)]
    pub search: SearchArgs,
}

/// What a view needs of the loader beyond functions and stacks.
#[derive(Clone, Default)]
pub struct Needs {
    pub detail: Detail,
    /// Whether the user has ruled out lines, which patterns would otherwise look at.
    pub refuses_lines: bool,
    pub branches: bool,
    pub callers: Callers,
    pub labels: Vec<Label>,
    /// A page is made to be passed on, so it takes source only from folders that the user chose.
    pub embeds_source: bool,
    /// Whether it wants the event `wall-clock` beside recorded waits, also without `--wall`.
    pub wall_clock: bool,
    /// Whether it is for people, to whom a wait is shown at the user's own function.
    pub charges_waits: bool,
}

impl Needs {
    /// What rows by `keys` need, and lines in any case if `wants_lines`.
    pub fn of_keys(keys: Vec<SortKey>, wants_lines: bool) -> Self {
        let by_source = keys.iter().any(|key| matches!(key, SortKey::SrcLine | SortKey::SrcFile));
        let label = |key| if let SortKey::Label(label) = key { Some(label) } else { None };
        Self {
            detail: if wants_lines || by_source { Detail::Lines } else { Detail::Functions },
            labels: keys.into_iter().filter_map(label).collect(),
            ..Self::default()
        }
    }
}

/// The keys that `--sort` names, each once, or else the usual ones.
pub fn sort_keys(named: &[SortKey]) -> Vec<SortKey> {
    if named.is_empty() {
        return FlatOptions::default().keys;
    }
    let firsts = named.iter().enumerate().filter(|(at, key)| !named[..*at].contains(key));
    firsts.map(|(_, key)| key.clone()).collect()
}

impl InputArgs {
    pub fn open(&self, needs: Needs) -> anyhow::Result<Opened> {
        self.reading.open(&self.input, needs)
    }
}

impl ReadingArgs {
    pub fn unfiltered(search: SearchArgs) -> Self {
        Self { search, ..Self::default() }
    }

    pub fn shaped(self, shape: ShapeArgs) -> Self {
        Self { shape, ..self }
    }

    /// See [`ShapeArgs::folding`].
    pub fn folding(&self) -> Option<selfprof_core::load::Shape> {
        self.shape.folding()
    }

    pub fn weight(&self) -> Option<Weight> {
        self.shape.weight.weight
    }

    pub fn asks_for_wall(&self) -> bool {
        self.wall
    }

    /// As if `--wall` were given, if `wall`. Commands that record have that flag for both purposes.
    pub fn with_wall(self, wall: bool) -> Self {
        Self { wall, ..self }
    }

    /// As if `--event` were given, and not `--wall`.
    pub fn of_event(mut self, name: &str) -> Self {
        self.filters.only_events = vec![name.into()];
        self.with_wall(false)
    }

    /// For the view of calls itself, which has the wall clock beside them and says which are slow.
    pub fn for_latency(&self) -> (Self, Option<SlowerThan>) {
        let mut reading = self.clone().with_wall(true);
        let slower_than = reading.shape.calls.slower_than.take();
        (reading, slower_than)
    }

    /// See [`ShapeArgs::charges_waits`].
    pub fn charges_waits(&self) -> bool {
        self.shape.charges_waits()
    }

    /// Whether stacks are shaped, for which they are named while they are read.
    pub fn shapes_stacks(&self) -> bool {
        !self.shape.shape().is_plain()
    }

    /// Whether some samples are left out.
    pub fn chooses_samples(&self) -> bool {
        let Filters { events, pids, tids, comms, dsos, symbols, cpus, phases, time } =
            self.filters.parse();
        let names = [events, comms, dsos, symbols, phases].concat();
        let numbers = pids.len() + tids.len() + cpus.len();
        names.len() + numbers > 0 || time.is_some() || self.shape.chooses_samples()
    }

    pub fn open(&self, path: &Path, needs: Needs) -> anyhow::Result<Opened> {
        let _phase = tracing::info_span!("report.open").entered();
        let name = describe(path);
        let mut reader = open_reader(path)?;
        reader.read_metadata().with_context(|| name.clone())?;
        let binaries =
            Arc::new(Binaries::new(self.search.options().for_recording(path, reader.metadata())));
        self.prepare(name, Some(path), reader, &KnownNames::new(binaries), needs)
    }

    /// Opens a part of a recording that goes on.
    pub fn open_window(
        &self,
        window: &Window,
        known: &KnownNames,
        needs: Needs,
    ) -> anyhow::Result<Opened> {
        crate::output::forget_kinds();
        let mut reader = window.reader()?;
        reader.read_metadata()?;
        self.prepare("the samples".into(), None, reader, known, needs)
    }

    fn prepare(
        &self,
        name: String,
        path: Option<&Path>,
        reader: Reader,
        known: &KnownNames,
        needs: Needs,
    ) -> anyhow::Result<Opened> {
        let binaries = known.binaries().clone();
        let Needs { detail, refuses_lines, branches, callers, labels, embeds_source, .. } = needs;
        let mut filters = self.filters.parse();
        if self.wall && !needs.wall_clock {
            filters.events = vec![WALL_CLOCK.into()];
        }
        let events = &reader.metadata().events;
        let has_waits = events.iter().any(|event| event.description().is_stretch());
        let wants_wall = self.wall
            || needs.wall_clock && has_waits
            || filters.events.iter().any(|name| name == WALL_CLOCK);
        let calls = self.shape.calls.spans(path, || Self::unfiltered(self.search.clone()))?;
        if calls.is_some() && filters.events.is_empty() {
            // The probes that timed the calls say nothing of what happened in them.
            let events = reader.metadata().events.iter();
            let others = events.filter(|event| event.description().kind() != EventKind::Hits);
            filters.events = others.map(|event| event.name.clone()).collect();
            filters.events.extend(wants_wall.then(|| WALL_CLOCK.into()));
        }
        let shape = self.shape.shape();
        let options = LoadOptions {
            binaries: binaries.clone(),
            detail: if shape.needs_lines() && !refuses_lines { Detail::Lines } else { detail },
            filters,
            branches,
            skip_callers: false,
        };
        let mut loader = Loader::new(reader, options).with_context(|| name.clone())?;
        if wants_wall {
            loader = loader.with_wall_clock();
        }
        if let Some(calls) = calls {
            loader = loader.with_calls(calls);
        }
        if needs.charges_waits && self.shape.charges_waits() {
            loader = loader.with_charged_waits();
        }
        let loader = loader.with_known_names(known.clone());
        let loader = loader.with_elapsed_weights(self.weight() == Some(Weight::Elapsed));
        let loader = Box::new(loader.with_callers(callers).with_shape(shape));
        let mut sources = self.search.sources(&binaries);
        if embeds_source {
            sources = sources.confined_to(&std::env::current_dir()?);
            sources = sources.allowing(crate::commands::export::public_source_folders());
        }
        Ok(Opened { name, strict: self.strict, labels, loader, binaries, sources: sources.into() })
    }
}

pub fn open_reader(path: &Path) -> anyhow::Result<Reader> {
    let is_terminal = path == Path::new("-") && std::io::IsTerminal::is_terminal(&std::io::stdin());
    ensure!(!is_terminal, "standard input is a terminal; pipe a recording into it, or name a file");
    Reader::open(path).with_context(|| describe(path))
}

/// What errors about the input at `path` begin with.
pub fn describe(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}
