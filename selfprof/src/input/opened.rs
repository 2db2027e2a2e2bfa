//! A recording on its way from open to loaded.

use std::sync::Arc;

use anyhow::Context;
use selfprof_core::binary::Binaries;
use selfprof_core::load::{Filters, Loader, Recording, Sink, Unnamed};
use selfprof_core::profile::{Label, Profile, ProfileBuilder};
use selfprof_core::symbol::SourceFiles;

use crate::output::while_waiting;

/// A recording that is open and not yet read.
pub struct Opened {
    pub(super) name: String,
    pub(super) strict: bool,
    pub(super) labels: Vec<Label>,
    /// Boxed, or each call that passes it on would keep a copy on the stack while it loads.
    pub(super) loader: Box<Loader>,
    pub binaries: Arc<Binaries>,
    pub sources: Arc<SourceFiles>,
}

/// A recording that is read and summed, and not yet named.
pub struct Summed {
    pub unnamed: Unnamed,
    name: String,
    strict: bool,
    builder: ProfileBuilder,
    filters: Filters,
    binaries: Arc<Binaries>,
    sources: Arc<SourceFiles>,
}

/// A profile, with the binaries and the source that go with it.
pub struct Loaded {
    pub profile: Profile,
    pub binaries: Arc<Binaries>,
    pub sources: Arc<SourceFiles>,
}

impl Opened {
    /// The filters, in which relative times have become absolute.
    pub fn filters(&self) -> &Filters {
        &self.loader.options().filters
    }

    pub fn stream(self, sink: &mut impl Sink) -> anyhow::Result<Recording> {
        let recording = self.loader.stream(sink).context(self.name.clone())?;
        if_whole_enough(recording, self.strict).context(self.name)
    }

    pub fn load(self) -> anyhow::Result<Loaded> {
        self.load_beside(&mut ())
    }

    /// Loads the profile, and gives the stream to `sink` in the same pass.
    pub fn load_beside(self, sink: &mut impl Sink) -> anyhow::Result<Loaded> {
        self.sum_beside(sink)?.name()
    }

    /// The same, up to the naming.
    pub fn sum_beside(self, sink: &mut impl Sink) -> anyhow::Result<Summed> {
        let filters = self.filters().clone();
        let Self { name, strict, labels, loader, binaries, sources } = self;
        let mut builder = ProfileBuilder::new(labels);
        let read = || loader.stream_unnamed(&mut (&mut builder, sink));
        let unnamed = while_waiting(format!("reading {name}"), read).context(name.clone())?;
        Ok(Summed { unnamed, name, strict, builder, filters, binaries, sources })
    }
}

impl Summed {
    pub fn name(self) -> anyhow::Result<Loaded> {
        let Self { unnamed, name, strict, builder, filters, binaries, sources } = self;
        let recording = while_waiting(format!("naming the code in {name}"), || unnamed.name());
        let profile = builder.finish(if_whole_enough(recording, strict).context(name)?, &filters);
        crate::output::learn_kinds(profile.recording.notices());
        Ok(Loaded { profile, binaries, sources })
    }
}

fn if_whole_enough(recording: Recording, strict: bool) -> anyhow::Result<Recording> {
    crate::output::learn_kinds(recording.notices());
    match &recording.gap {
        Some(gap) if strict => anyhow::bail!("{gap}; leave out --strict to see what precedes that"),
        _ => Ok(recording),
    }
}
