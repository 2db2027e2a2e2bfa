//! The part of a profile that the user has chosen, in the shapes that the pages show.

use std::cell::OnceCell;

use selfprof_core::analysis::tree::{self, Node, TreeOptions};
use selfprof_core::load::{Catalog, Shape};
use selfprof_core::profile::{EventProfile, Profile};

use super::bookmark::{Choices, Named, Step};

/// Below this, a tree of many distinct stacks has millions of nodes.
const LEAST_PERCENT: f64 = 0.01;

pub struct Samples {
    /// The chosen event, with the samples of all threads.
    pub whole: EventProfile,
    /// That event alone, after the user's choices, with all runtime frames.
    pub chosen: Profile,
    folding: Option<Shape>,
    tree: OnceCell<(Profile, Vec<Node>)>,
}

impl Samples {
    pub fn choose(profile: &Profile, choices: &Choices) -> Self {
        let catalog = &profile.recording.catalog;
        let named = profile.events.iter().find(|event| event.name == choices.event);
        let whole = named.or(profile.events.first()).cloned().unwrap_or_default();
        let mut event = whole.clone();
        event
            .entries
            .retain(|entry| choices.thread.is_none_or(|tid| tid == catalog[entry.thread].tid));
        event.total = event.entries.iter().map(|entry| entry.weight).sum();
        let mut chosen = copy(catalog, event);
        let mut folding = choices.folding.clone();
        for step in &choices.steps {
            chosen.reshape(&step.shape());
            folding = match step {
                Step::Focus(function) => folding.map(|folding| folding.spare(function.pattern())),
                Step::Hide(_) => folding,
                Step::Own => None,
            };
        }
        Self { whole, chosen, folding, tree: OnceCell::new() }
    }

    pub fn catalog(&self) -> &Catalog {
        &self.chosen.recording.catalog
    }

    pub fn event(&self) -> &EventProfile {
        &self.chosen.events[0]
    }

    pub fn folds(&self) -> bool {
        self.folding.is_some()
    }

    /// The same with runtime frames folded, if they are to be, but for `spared` and its callers in
    /// libraries.
    pub fn folded(&self, spared: Option<&Named>) -> Profile {
        let mut profile = copy(self.catalog(), self.event().clone());
        if let Some(folding) = self.folding.clone() {
            profile.reshape(&match spared {
                Some(function) => folding.spare(function.pattern()).spare_libraries(),
                None => folding,
            });
        }
        profile
    }

    /// The call tree, and what its nodes refer to.
    pub fn tree(&self) -> (&Catalog, &[Node]) {
        let (profile, nodes) = self.tree.get_or_init(|| {
            let profile = self.folded(None);
            let options = TreeOptions { inline: true, by_line: false };
            let catalog = &profile.recording.catalog;
            let nodes = tree::callees_above(catalog, &profile.events[0], options, LEAST_PERCENT);
            (profile, nodes)
        });
        (&profile.recording.catalog, nodes)
    }
}

fn copy(catalog: &Catalog, event: EventProfile) -> Profile {
    let mut profile = Profile { events: vec![event], ..Profile::default() };
    profile.recording.catalog = catalog.clone();
    profile
}
