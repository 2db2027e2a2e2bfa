//! The last step of loading, which a comparison puts off until it knows the builds of all sides.

use hashbrown::HashSet;

use super::feed::Ending;
use super::naming::Namer;
use super::quality::Tally;
use super::{Notice, Place, Recording};
use crate::binary::ModuleKey;
use crate::process::ModuleId;
use crate::symbol::Detail;

/// A recording that has been read, and whose locations may still lack names.
pub struct Unnamed {
    pub(super) recording: Recording,
    pub(super) namer: Namer,
    pub(super) tally: Tally,
    pub(super) ending: Ending,
    pub(super) caller_places: HashSet<Place>,
    pub(super) notices: Vec<Notice>,
}

impl Unnamed {
    /// All that the recording maps.
    pub fn modules(&self) -> impl Iterator<Item = &ModuleKey> {
        self.recording.catalog.modules.iter().map(|module| &module.key)
    }

    /// Gives the `wanted` modules at least this detail, and locations for their noted callers.
    pub fn look_closer(&mut self, wanted: impl Fn(&ModuleKey) -> bool, detail: Detail) {
        let catalog = &mut self.recording.catalog;
        let modules = catalog.modules.iter().filter(|module| wanted(&module.key));
        let modules: HashSet<ModuleId> = modules.map(|module| module.id).collect();
        let is_wanted =
            |place: &Place| place.module != ModuleId::TRUNCATED && modules.contains(&place.module);
        let mut places: Vec<_> = self.caller_places.extract_if(is_wanted).collect();
        places.sort_unstable_by_key(|place| {
            (place.module, place.offset.0, place.is_call, place.epoch)
        });
        places.into_iter().for_each(|place| _ = catalog.intern_location(place));
        if detail == Detail::Lines {
            self.namer.modules_with_lines.extend(modules);
        }
    }

    /// Names every location, and says how far the recording can be trusted.
    pub fn name(mut self) -> Recording {
        self.namer.name_new_locations(&mut self.recording.catalog);
        let _phase = tracing::info_span!("report.load").entered();
        self.tally.conclude(self.ending, &self.namer, &mut self.recording);
        self.notices.into_iter().for_each(|notice| self.recording.notify(notice));
        self.recording
    }
}
