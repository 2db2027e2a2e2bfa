//! Sums each run's samples into rows that all runs share.

use hashbrown::HashMap;

use super::{BinaryId, CommonEvent, MatchId, Matching, Run, RunId};
use crate::analysis::by_location::ByLocation;
use crate::analysis::flat::SortKey;
use crate::analysis::numbered::Numbered;
use crate::analysis::sums::{Sums, sum};
use crate::load::LocationId;
use crate::profile::{Entry, LabelValue, Profile};
use crate::text::file_name;

/// The kernel cuts a thread's name to this many bytes.
const MAX_COMM: usize = 15;

/// The part of a row's identity that a frame decides.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Code<'a> {
    pub binary: Option<BinaryId>,
    pub function: Option<MatchId>,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
}

/// The identities of rows.
pub(super) struct Identities<'a> {
    keys: &'a [SortKey],
    matching: &'a Matching,
    pub codes: Numbered<Code<'a>>,
    /// A value for each key, which is unknown for those that the code decides.
    pub contexts: Numbered<Vec<LabelValue>>,
}

/// One run's entries, by the identities of their rows.
pub(super) struct Keyed<'a> {
    run: Run<'a>,
    entries: Vec<(u32, &'a Entry)>,
    /// By location, innermost first.
    codes: ByLocation<u32>,
}

impl<'a> Identities<'a> {
    pub fn new(keys: &'a [SortKey], matching: &'a Matching) -> Self {
        Self { keys, matching, codes: Numbered::default(), contexts: Numbered::default() }
    }

    pub fn key(&mut self, id: RunId, run: Run<'a>, event: &CommonEvent<'a>) -> Keyed<'a> {
        let catalog = run.catalog();
        let matching = self.matching;
        let [by_dso, by_symbol, by_file, by_line] =
            [SortKey::Dso, SortKey::Symbol, SortKey::SrcFile, SortKey::SrcLine]
                .map(|key| self.keys.contains(&key));
        let mut codes = ByLocation::default();
        for (location, located) in (0..).map(LocationId).zip(&catalog.locations) {
            let mut callee = 0;
            let code = |(frame, function): (usize, MatchId)| {
                // A line is the instruction's own, even in the function that it is inlined in.
                let source = &located.frames[std::mem::replace(&mut callee, frame + 1)];
                let file = source.file.as_deref().filter(|_| by_file || by_line);
                self.codes.number(Code {
                    binary: by_dso.then_some(matching[function].binary),
                    function: by_symbol.then_some(function),
                    file: file.map(file_name),
                    line: source.line.filter(|_| by_line),
                })
            };
            codes.push(matching.real_frames(id, location).map(code));
        }
        let mut known = HashMap::new();
        let entries = event.entries(id, catalog).map(|entry| {
            let context = known.entry((entry.thread, entry.labels)).or_insert_with(|| {
                let values = self.keys.iter().map(|key| self.context(key, id, run.profile, entry));
                self.contexts.number(values.collect())
            });
            (*context, entry)
        });
        Keyed { run, entries: entries.collect(), codes }
    }

    fn context(&self, key: &SortKey, id: RunId, profile: &Profile, entry: &Entry) -> LabelValue {
        if *key != SortKey::Comm || id.side != 0 {
            return key.of_entry(profile, entry);
        }
        // A program's threads are named after it.
        let comm = |name: &str| name[..name.floor_char_boundary(MAX_COMM)].to_owned();
        let name = profile.recording.catalog[entry.thread].name().into_owned();
        let renamed = self.matching.renamed.iter().rfind(|binary| comm(&binary.old) == name);
        LabelValue::Text(renamed.map_or(name, |binary| comm(&binary.new)).into())
    }
}

impl Keyed<'_> {
    pub fn tally(&self, children: bool) -> Sums {
        let _phase = tracing::info_span!("report.analyze", records = self.entries.len()).entered();
        sum(self.run.catalog(), self.entries.iter().copied(), &self.codes, children)
    }
}
